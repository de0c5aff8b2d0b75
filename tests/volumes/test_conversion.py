import gzip
import json

import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from ome_zarr_models.v05.image import Image
from skimage.measure import block_reduce

import vascdask
from vascdask.cli import main
from vascdask.engine import copying
from vascdask.volumes import open_source
from vascdask.volumes.levels import Pyramid
from vascdask.volumes.readers import raw
from vascdask.volumes.readers.tiff_stack import TiffStack

SIZE = (5, 1, 1)


@pytest.fixture(scope="module")
def image():
    return np.random.default_rng(0).integers(0, 60000, (20, 67, 530), dtype=np.uint16)


def levels(path):
    """The arrays of a valid image, each with how much coarser it is than the first, whose voxels it must straddle."""
    group = zarr.open_group(path, mode="r")
    Image.from_zarr(group)
    datasets = group.attrs["ome"]["multiscales"][0]["datasets"]
    frames = [[np.array(step[step["type"]]) for step in level["coordinateTransformations"]] for level in datasets]
    for scale, translation in frames:
        np.testing.assert_allclose(translation - scale / 2, frames[0][1] - frames[0][0] / 2)
    factors = [tuple((scale / frames[0][0]).round().astype(int).tolist()) for scale, _ in frames]
    return {factor: group[level["path"]][...] for factor, level in zip(factors, datasets, strict=True)}


def test_an_image_keeps_its_values_and_gains_means(tmp_path, image):
    tifffile.imwrite(tmp_path / "a.tif", image)
    found = levels(vascdask.convert(tmp_path / "a.tif", tmp_path / "out", voxel_size=SIZE))
    assert list(found) == [(1, 1, 1), (1, 2, 2), (2, 4, 4), (4, 8, 8), (8, 16, 16)]
    np.testing.assert_array_equal(found[1, 1, 1], image, strict=True)
    for factor, level in found.items():
        assert np.abs(level - block_reduce(image, factor, np.mean))[:-1, :-1, :-1].max() <= 2
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [*"01234", "zarr.json"]


def test_no_level_of_a_mask_loses_a_voxel(tmp_path, image):
    for factor, level in levels(vascdask.convert(image < 30, tmp_path / "out", voxel_size=SIZE)).items():
        np.testing.assert_array_equal(level, block_reduce(np.uint8(image < 30), factor, np.max), strict=True)


@pytest.mark.parametrize("chunk", [48, 512])
def test_the_mask_of_a_run_has_a_valid_pyramid(tmp_path, phantom, chunk):
    strip = np.tile(phantom.image[:30, :45], (1, 1, 3))[..., :301]
    vascdask.run(strip, tmp_path, voxel_size=phantom.voxel_size, chunk=chunk)
    found = levels(tmp_path / "mask.ome.zarr")
    assert len(found) == 4 and found[1, 1, 1].any()
    for factor, level in found.items():
        np.testing.assert_array_equal(level, block_reduce(found[1, 1, 1], factor, np.max))


def test_a_thin_stack_keeps_two_planes(remote):
    assert Pyramid(remote, (3, 9000, 9000), (1, 1, 1), True).factors[-1].tolist() == [2, 256, 256]


def test_planes_are_decoded_once_in_slabs_of_bounded_size(tmp_path, image, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", image, compression="zlib")
    monkeypatch.setattr(copying, "SLAB_BYTES", 9 * image[0].nbytes)
    regions, read = [], TiffStack._read_blocks
    monkeypatch.setattr(TiffStack, "_read_blocks", lambda self, wanted: regions.extend(wanted) or read(self, wanted))
    copy = open_source(vascdask.convert(tmp_path / "a.tif", tmp_path / "out", voxel_size=SIZE)).array
    assert sorted((z.start, z.stop) for z, _, _ in regions) == [(0, 8), (8, 16), (16, 20)]
    assert copy.chunks[0] > 8
    np.testing.assert_array_equal(copy[...], image)


def test_a_stream_is_decoded_once(tmp_path, image, monkeypatch):
    nibabel.Nifti1Image(image.T, np.eye(4)).to_filename(tmp_path / "a.nii.gz")
    monkeypatch.setattr(copying, "SLAB_BYTES", 4 * image[0].nbytes)
    opened = []
    monkeypatch.setitem(raw.CODECS, "gzip", lambda file: opened.append(file) or gzip.open(file))  # noqa: SIM115
    copy = open_source(vascdask.convert(tmp_path / "a.nii.gz", tmp_path / "out", voxel_size=SIZE)).array
    assert len(opened) == 2  # for the header, and for the voxels
    np.testing.assert_array_equal(copy[...], image)


def test_an_interrupted_conversion_does_not_open_and_resumes(tmp_path, image, monkeypatch, refused):
    tifffile.imwrite(path := tmp_path / "a.tif", image)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Pyramid, "write_below", lambda *_: 1 / 0)
        vascdask.convert(path, tmp_path / "out", voxel_size=SIZE)
    refused("there is no Zarr", open_source, tmp_path / "out")
    monkeypatch.setattr(TiffStack, "_read_blocks", None)
    assert all(level.any() for level in levels(vascdask.convert(path, tmp_path / "out", voxel_size=SIZE)).values())


def test_only_an_earlier_conversion_is_replaced(tmp_path, remote, voxels, refused):
    for output in (tmp_path / "out", remote):
        assert vascdask.convert(voxels, output, voxel_size=SIZE) == vascdask.convert(voxels, output, voxel_size=SIZE)
        refused("--overwrite", vascdask.convert, voxels + 1, output, voxel_size=SIZE)
        refused("overlap", vascdask.convert, output, output, overwrite=True)
        vascdask.convert(voxels + 1, output, voxel_size=SIZE, overwrite=True)
        np.testing.assert_array_equal(open_source(output).array[...], voxels + 1)
    zarr.create_group(tmp_path / "v2", zarr_format=2)
    zarr.create_group(tmp_path / "v3")
    for theirs in (tmp_path, tmp_path / "v2", tmp_path / "v3", tmp_path / "v3/zarr.json"):
        refused("other files|is a file", vascdask.convert, voxels, theirs, voxel_size=SIZE, overwrite=True)


def test_the_commands(tmp_path, voxels, capsys):
    path, output = str(tmp_path / "a.ome.tif"), str(tmp_path / "a.ome.zarr")
    with tifffile.TiffWriter(path) as file:
        file.write(voxels[0], metadata={"Name": "overview"})
        metadata = {"Name": "cortex", "axes": "CZYX", "Channel": {"Name": ["CD31", "SMA"]}, "PhysicalSizeX": 0.32549}
        file.write(np.stack([voxels, voxels]), metadata=metadata)

    def printed(*arguments, status=0):
        assert main(list(arguments)) == status
        return " ".join("".join(capsys.readouterr()).split())

    assert "series 0 overview 1 cortex problem" in printed("info", path)
    shown = printed("info", path, "--series", "cortex")
    assert all(part in shown for part in ("z 6, y 10, x 14", "y unknown, x 0.32549", "0 CD31 1 SMA", "--voxel-size"))
    assert "--series: 0 (overview), 1 (cortex)" in printed("convert", path, "-o", output, status=1)
    chosen = ["--series", "1", "--channel", "0", "--channel", "1", "--voxel-size", "2", "1", "1"]
    printed("convert", path, "-o", output, *chosen)
    facts = json.loads(printed("info", output, "--json"))
    assert facts.items() >= {"shape": [6, 10, 14], "voxel_size_um": [2, 1, 1], "problem": None}.items()
    np.testing.assert_array_equal(open_source(output).array[...], voxels * 2.0)


def test_an_output_with_damaged_metadata_is_left_alone(tmp_path, voxels, refused):
    (tmp_path / "zarr.json").write_text('{"attrib')
    refused("cannot read", vascdask.convert, voxels, tmp_path, voxel_size=(1, 1, 1), overwrite=True)
