import numpy as np
import pytest
import zarr

from vascdask.core.storage import StorePath
from vascdask.volumes import open_source, open_volume
from vascdask.volumes.arrays import StoredArray
from vascdask.volumes.ome import write_ome_zarr

TYPES = {"c": "channel", "t": "time"}


def write_ome(path, data, names, scale, units, version="0.5", translation=None, outer=(), labels=()):
    axes = [
        {"name": name, "type": TYPES.get(name, "space")} | ({"unit": units[name]} if name in units else {})
        for name in names
    ]
    steps = [{"type": "scale", "scale": scale}]
    steps += [{"type": "translation", "translation": translation}] if translation else []
    multiscale = {"axes": axes, "datasets": [{"path": "s0", "coordinateTransformations": steps}]}
    multiscale |= {"coordinateTransformations": outer} if outer else {}
    ome = {"multiscales": [multiscale], "omero": {"channels": [{"label": label} for label in labels]}}
    attributes = {"ome": ome | {"version": version}} if version == "0.5" else ome
    group = zarr.create_group(path, zarr_format=3 if version == "0.5" else 2, attributes=attributes)
    group.create_array("s0", data=np.ascontiguousarray(data), chunks=(4,) * data.ndim)
    return path


@pytest.mark.parametrize("options", [{"zarr_format": 2}, {}, {"shards": (4, 8, 8)}])
def test_plain_zarr_needs_a_voxel_size(tmp_path, voxels, refused, options):
    zarr.create_array(tmp_path, data=voxels, chunks=(2, 4, 4), **options)
    refused("--voxel-size", open_source, tmp_path)
    assert isinstance(open_source(tmp_path, (2, 1, 1)).array, StoredArray)
    np.testing.assert_array_equal(open_volume(tmp_path, (2, 1, 1)), voxels)


def test_plain_zarr_dimension_names_are_honoured(tmp_path, voxels):
    zarr.create_array(tmp_path, data=voxels.T.copy(), dimension_names=("x", "y", "z"))
    np.testing.assert_array_equal(open_volume(tmp_path, (1, 1, 1)), voxels)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_axis_order_units_and_both_levels_of_transformation(tmp_path, voxels, version):
    outer = [{"type": "scale", "scale": [2, 1, 3]}, {"type": "translation", "translation": [100, 0.001, 5]}]
    units = {"x": "nanometer", "z": "millimeter", "y": "micrometer"}
    write_ome(tmp_path, voxels.transpose(2, 0, 1), "xzy", [350, 0.002, 0.5], units, version, [1000, 0.01, -1], outer)
    volume = open_volume(tmp_path)
    assert volume.attrs == {"voxel_size_um": (2, 1.5, 0.7), "origin_um": (11, 2, 2.1)}
    np.testing.assert_array_equal(volume, voxels)
    np.testing.assert_array_equal(volume.z, [11, 13, 15, 17, 19, 21])
    overridden = open_source(tmp_path, (4, 5, 6))
    assert (overridden.voxel_size, overridden.origin) == ((4, 5, 6), (11, 2, 2.1))


@pytest.mark.parametrize(("unit", "size"), [(None, 1), ("pixel", 1), ("micrometer", 0), ("micrometer", -1)])
def test_a_scale_that_is_no_length(tmp_path, voxels, refused, unit, size):
    write_ome(tmp_path, voxels, "zyx", [size, 1, 1], {"z": unit, "y": "micrometer", "x": "micrometer"})
    refused("no voxel size along z; pass --voxel-size", open_source, tmp_path)


def test_channels_and_times(tmp_path, voxels, refused):
    data = voxels + np.arange(6, dtype=np.uint16).reshape(3, 2, 1, 1, 1)
    write_ome(tmp_path, data, "tczyx", [1] * 5, dict.fromkeys("zyx", "micrometer"), labels=["CD31", "SMA"])
    refused(r"--channel: 0 \(CD31\), 1 \(SMA\)$", open_source, tmp_path)
    refused("--time: 0, 1, 2$", open_source, tmp_path, channel=1)
    refused("no channel 2", open_source, tmp_path, channel=2, time=0)
    refused("no time -1", open_source, tmp_path, channel=0, time=-1)
    np.testing.assert_array_equal(open_volume(tmp_path, channel=1, time=2), voxels + 5)
    assert len({open_source(tmp_path, channel=c, time=0).identity()["fingerprint"] for c in (0, 1)}) == 2


def test_unusable_stores(tmp_path, voxels, refused):
    zarr.create_group(tmp_path / "group")
    zarr.create_group(tmp_path / "odd", attributes={"multiscales": [{"datasets": []}]})
    zarr.create_array(tmp_path / "flat", data=voxels[0])
    zarr.create_array(tmp_path / "four", data=np.stack([voxels] * 2, axis=1))
    zarr.create_array(tmp_path / "complex", data=voxels * 1j)
    write_ome(tmp_path / "channels", voxels, "cyx", [1] * 3, {})
    (write_ome(tmp_path / "hollow", voxels, "zyx", [1] * 3, {}) / "s0/zarr.json").unlink()
    (write_ome(tmp_path / "cut", voxels, "zyx", [1] * 3, {}) / "zarr.json").write_text('{"attr')
    (tmp_path / "folder").mkdir()
    (tmp_path / "notes.txt").write_text("no image")
    for name, match in {
        "group": "no OME-Zarr image",
        "odd": "no valid OME-Zarr",
        "flat": "2-D",
        "four": "4 axes",
        "complex": "complex128",
        "channels": "2-D",
        "hollow": "cannot open the Zarr array .*s0",
        "cut": "cannot read .*cut",
        "folder": "no Zarr array",
        "notes.txt": "no Zarr array",
        "absent": "absent does not exist",
    }.items():
        refused(match, open_source, tmp_path / name, (1, 1, 1))


def test_the_images_of_bioformats2raw_are_series(tmp_path, voxels, reads, refused):
    zarr.create_group(tmp_path, attributes={"ome": {"version": "0.5", "bioformats2raw.layout": 3}})
    for number in range(2):
        write_ome_zarr(StorePath.of(tmp_path / str(number)), voxels + number, (number + 1, 1, 1))
    refused("--series: 0, 1", open_source, tmp_path)
    reads(tmp_path, voxels + 1, (2, 1, 1), series=1)
