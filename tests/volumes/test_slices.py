import numpy as np
import pytest
import tifffile
from imageio import v3 as imageio

from vascdask.core.storage import StorePath
from vascdask.volumes import open_source
from vascdask.volumes.datasets import datasets_in

SIZE = (1, 1, 1)


@pytest.fixture
def stack():
    return np.random.default_rng(0).integers(1, 60000, (12, 10, 14), dtype=np.uint16)


def datasets(folder):
    return datasets_in(StorePath.of(folder), StorePath.of(folder).names())


def save(folder, stack, pattern, numbers=range(1, 13), **options):
    for number, plane in zip(numbers, stack, strict=True):
        path = folder / pattern.format(number)
        (imageio.imwrite if path.suffix == ".png" else tifffile.imwrite)(path, plane, **options)


@pytest.mark.parametrize("pattern", ["{}.tif", "Brain 2 slice {}.TIFF", "m1_Z{:04}_C00.tif", "s{}.png"])
def test_unpadded_slices_are_ordered_by_number_and_strays_ignored(tmp_path, stack, reads, pattern):
    save(tmp_path, stack, pattern)
    for stray in ("Thumbs.db", "notes1.txt", "notes2.txt", "._" + pattern.format(1), "._" + pattern.format(2)):
        (tmp_path / stray).write_text("stray")
    tifffile.imwrite(tmp_path / "MAX_projection 1.tif", stack[0, :3])
    reads(tmp_path, stack)
    assert list(datasets(tmp_path)) == [""]


def test_slices_may_differ_in_compression_byte_order_and_case(tmp_path, stack, reads):
    save(tmp_path, stack[:6], "s{}.tif", range(0, 120, 20), byteorder=">")
    save(tmp_path, stack[6:], "S{}.TIFF", range(120, 240, 20), compression="zlib")
    reads(tmp_path, stack)


@pytest.mark.parametrize("ending", ["tif", "png"])
def test_a_bad_slice_is_named(tmp_path, stack, refused, ending):
    pattern = "s{}." + ending
    save(tmp_path, stack, pattern)
    for match, plane in {
        f"s1.{ending} is 9 × 14 of uint16, but the other slices are 10 × 14": stack[0, 1:],
        f"s1.{ending} is 10 × 14 of uint8": stack[0].astype(np.uint8),
        f"s1.{ending} is a colour": np.zeros((10, 14, 3), np.uint8),
    }.items():
        save(tmp_path, [plane], pattern, [1])
        refused(match, open_source, tmp_path, SIZE)
    (tmp_path / pattern.format(1)).unlink()
    seventh = tmp_path / pattern.format(7)
    seventh.write_bytes(seventh.read_bytes()[:-60])
    refused(f"s7.{ending}.* truncated", lambda: open_source(tmp_path, SIZE).array[...])
    seventh.unlink()
    refused(f"lacks slice 7, which comes before s8.{ending}", open_source, tmp_path, SIZE)
    save(tmp_path, stack[:2], pattern, ["7", "07"])
    refused("two slices numbered 7", open_source, tmp_path, SIZE)


def test_channels_and_series_in_the_names(tmp_path, stack, reads, refused):
    save(tmp_path, stack, "a_C00_z{}.tif")
    save(tmp_path, stack + 1, "a_C01_z{}.tif")
    refused(r"--channel: 0 \(c0\), 1 \(c1\)", open_source, tmp_path)
    reads(tmp_path, stack + 1, channel=1)
    (tmp_path / "a_C01_z12.tif").unlink()
    refused("lacks slice 12 of this channel", open_source, tmp_path, channel=1)
    save(tmp_path, stack + 2, "red{}.tif")
    refused(r"--series: 0 \(a_c#_z#.tif\), 1 \(red#.tif\)", open_source, tmp_path)
    reads(tmp_path, stack + 2, series=1)


def test_folders_that_are_no_stack(tmp_path, stack, refused):
    refused("there is no .* numbered slices", open_source, tmp_path)
    for options in ({}, {"imagej": True, "truncate": True}):
        save(tmp_path, [stack, stack], "mouse{}.tif", [1, 2], **options)
        refused("mouse1.tif holds several planes", open_source, tmp_path)
    for name in ("a.h5", "a.xml", "b.MHD", "b.raw", "c.xml", "d.ome.tif"):
        (tmp_path / name).touch()
    alone = {name: [name] for name in ("d.ome.tif", "mouse1.tif", "mouse2.tif")}
    assert datasets(tmp_path) == {"a.xml": ["a.xml", "a.h5"], "b.MHD": ["b.MHD", "b.raw"]} | alone
    save(tmp_path, stack[:2], "tile{0}_z{0}.tif", [1, 2])
    refused("cannot tell which number in tile#_z#.tif", open_source, tmp_path, series=1)


@pytest.mark.parametrize("companion", [False, True])
def test_an_ome_tiff_set_opens_from_any_of_its_files(tmp_path, stack, reads, refused, companion):
    root = '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{}">{}</OME>'
    parts = [(c, z, f"c{c}_from{z}.ome.tif") for c in (0, 1) for z in (0, 6)]
    image = (
        '<Image><Pixels DimensionOrder="XYZCT" SizeX="14" SizeY="10" SizeZ="12" SizeC="2" SizeT="1" PhysicalSizeZ="2"'
        ' PhysicalSizeY="0.32549" PhysicalSizeX="0.5"><Channel Name="CD31"/><Channel Name="SMA"/>{}</Pixels></Image>'
    ).format(
        "".join(
            f'<TiffData FirstC="{c}" FirstZ="{z}" PlaneCount="6"><UUID FileName="{name}">{name}</UUID></TiffData>'
            for c, z, name in parts
        )
    )
    if companion:
        (tmp_path / "set.companion.ome").write_text(root.format("set", image))
    for c, z, name in parts:
        xml = root.format(name, '<BinaryOnly MetadataFile="set.companion.ome"/>' if companion else image)
        tifffile.imwrite(tmp_path / name, stack[z : z + 6] + c, description=xml, metadata=None)
    refused(r"--channel: 0 \(CD31\), 1 \(SMA\)", open_source, tmp_path)
    for path in (tmp_path, *tmp_path.iterdir()):
        reads(path, stack + 1, (2, 0.32549, 0.5), channel=1)
    assert [len(parts) for parts in datasets(tmp_path).values()] == [4 + companion]
    (tmp_path / "c1_from6.ome.tif").unlink()
    refused("needs c1_from6.ome.tif, which is missing", open_source, tmp_path / "c0_from0.ome.tif", channel=1)
