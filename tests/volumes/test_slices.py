import re

import numpy as np
import pytest
import tifffile
from imageio import v3 as imageio
from PIL import Image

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


@pytest.mark.parametrize(
    ("pattern", "positions"),
    [
        ("000000_{:06.0f}.tif", 16.25 * np.arange(12)),
        ("z{:.0f}um.tif", 2.6 * np.arange(-5, 7)),
        ("z_{:+.2f}.tif", 1.625 * np.arange(-5, 7)),
        ("scan 1.5x {:g}.png", 0.5 * np.arange(-3, 9)),
        ("scan-{}.tif", range(12)),
        ("mouse1.{}.tif", range(12)),
    ],
)
def test_slices_named_by_position(tmp_path, stack, reads, refused, pattern, positions):
    save(tmp_path, stack, pattern, positions)
    reads(tmp_path, stack)
    (tmp_path / pattern.format(positions[7])).unlink()
    refused("lacks slice .* before " + re.escape(pattern.format(positions[8])), open_source, tmp_path, SIZE)


def test_steps_that_change_are_no_rounding(tmp_path, stack, refused):
    save(tmp_path, stack, "z{}.tif", np.cumsum([2] * 6 + [3] * 6))
    refused("not evenly spaced", open_source, tmp_path, SIZE)


def test_the_tiles_of_an_ultramicroscope_are_series(tmp_path, stack, reads, refused):
    for tile, c in np.ndindex(2, 2):
        name = f"10-00-00_s_UltraII[0{tile} x 00]_C0{c}_xyz-Table Z{{:04}}_UltraII Filter000{c}.ome.tif"
        save(tmp_path, stack + 2 * tile + c, name, range(12), ome=False)
    refused(r"2 series; .* 1 \(.*\[1 x 0\]", open_source, tmp_path)
    reads(tmp_path, stack + 3, series=1, channel=1)


def save_ome_slices(folder, stack, pattern="s_C{}_Z{}.ome.tif", has_uuids=True, channels=(0, 1)):
    root = '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"{}>{}</OME>'
    names = {(c, z): pattern.format(c, z) for c in channels for z in range(12)}
    planes = "".join(
        f'<TiffData FirstC="{c}" FirstZ="{z}" IFD="0"><UUID FileName="{name}">urn:{name}</UUID></TiffData>'
        for (c, z), name in names.items()
    )
    image = (
        f'<Image><Pixels DimensionOrder="XYZCT" SizeX="14" SizeY="10" SizeZ="12" SizeC="{len(channels)}" SizeT="1"'
        f' PhysicalSizeZ="2" PhysicalSizeY="1" PhysicalSizeX="1">{planes}</Pixels></Image>'
    )
    for (c, z), name in names.items():
        xml = root.format(f' UUID="urn:{name}"' * has_uuids, image)
        tifffile.imwrite(folder / name, stack[z] + c, description=xml, metadata=None)
    return {key: folder / name for key, name in names.items()}


@pytest.mark.parametrize("has_uuids", [True, False])
def test_renamed_ome_slices(tmp_path, stack, reads, refused, has_uuids):
    for (c, z), file in save_ome_slices(tmp_path, stack, has_uuids=has_uuids).items():
        file.rename(tmp_path / f"mouse{2 * z + c}.ome.tif")
    if has_uuids:
        reads(tmp_path, stack + 1, (2, 1, 1), channel=1)
        return
    refused("24 slices, but their OME metadata says 12 planes", open_source, tmp_path)
    for z in range(12):
        (tmp_path / f"mouse{2 * z}.ome.tif").unlink()
    reads(tmp_path, stack + 1, (2, 1, 1))
    (tmp_path / "mouse1.ome.tif").unlink()
    refused("no voxel size along z", open_source, tmp_path)


def test_partly_copied_ome_slices(tmp_path, stack, reads, refused):
    files = save_ome_slices(tmp_path, stack)
    for (c, z), file in files.items():
        if c == 0 or z < 2:
            file.unlink()
    reads(tmp_path, stack[2:] + 1, (2, 1, 1), channel=1)
    refused("needs s_C0_Z0.ome.tif, which is missing", open_source, tmp_path, channel=0)
    files[1, 3].unlink()
    refused("needs s_C1_Z3.ome.tif, which is missing", open_source, tmp_path, channel=1)
    for z in range(5, 12, 2):
        files[1, z].unlink()
    reads(tmp_path, stack[2::2] + 1, (4, 1, 1), channel=1)


def test_tiles_that_are_each_an_ome_set_are_series(tmp_path, stack, reads, refused):
    for tile in (0, 1):
        save_ome_slices(tmp_path, stack + tile, f"s[00 x 0{tile}]_C{{}}_Z{{}}.ome.tif", channels=(0,))
    refused("2 series", open_source, tmp_path)
    reads(tmp_path, stack + 1, (2, 1, 1), series=1)


@pytest.mark.parametrize("is_shared", [True, False])
def test_a_palette_gives_labels_or_else_brightness(tmp_path, stack, reads, is_shared):
    labels, greys = np.uint8(stack % 3), np.uint8([0, 90, 255])
    for z, plane in enumerate(labels):
        shift = 0 if is_shared else z
        picture = Image.fromarray((plane + shift) % 3)
        picture.putpalette(np.roll(greys, shift).repeat(3).tolist())
        picture.save(tmp_path / f"{z}.png")
    reads(tmp_path, labels if is_shared else greys[labels])


@pytest.mark.parametrize("kind", ["png", "tif", "stack"])
def test_what_is_transparent_is_zero(tmp_path, stack, reads, refused, kind):
    def write(grey):
        pixels, options = np.uint8(np.stack([grey, 255 * (stack % 2)], -1)), {"extrasamples": ["unassalpha"]}
        if kind == "stack":
            tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="minisblack", **options)
            return tmp_path / "a.tif"
        save(tmp_path, pixels, "{}." + kind, **{"tif": options | {"photometric": "minisblack"}}.get(kind, {}))
        return tmp_path

    reads(write(stack), np.uint8(stack * (stack % 2)))
    refused("black on a transparent layer", open_source(write(0 * stack), SIZE).array.__getitem__, ...)
