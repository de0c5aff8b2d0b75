import json
import os

import dask.array as da
import numpy as np
import pytest
import tifffile
import xarray

from vascdask.core.storage import StorePath
from vascdask.volumes import open_source, open_volume
from vascdask.volumes.ome import write_ome_zarr


def mark(source, **options):
    return open_source(source, (1, 1, 1), **options).identity()["fingerprint"]


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array, xarray.DataArray, lambda a: a.astype(">u2")[..., None]])
def test_arrays_become_lazy_volumes(voxels, refused, wrap):
    refused("--voxel-size", open_volume, wrap(voxels))
    volume = open_volume(wrap(voxels), (2, 1, 0.5))
    assert isinstance(volume.data, da.Array) and volume.dims == ("z", "y", "x")
    np.testing.assert_array_equal(volume.values, voxels, strict=True)
    np.testing.assert_array_equal(volume.x, np.arange(14) / 2)


def test_a_numpy_array_is_not_copied(voxels):
    source = open_source(voxels, (1, 1, 1))
    assert np.shares_memory(source.array, voxels) and source.array.flags.c_contiguous
    assert (source.name, source.origin) == ("array", (0, 0, 0))


@pytest.mark.parametrize(
    "size", [(1, 1), (1, 1, 0), (1, -1, 1), (1, 1, np.nan), (np.inf, 1, 1), 2, "123", (1, None, 1)]
)
def test_a_bad_voxel_size(voxels, refused, size):
    refused("--voxel-size must be three", open_source, voxels, size)


def test_a_bad_voxel_size_is_one_line_however_it_prints(voxels, refused):
    refused("--voxel-size must be three", open_source, voxels, np.eye(3))


def test_slicing_striding_flipping_and_transposing_keep_positions(tmp_path, voxels):
    write_ome_zarr(StorePath.of(tmp_path), voxels, (2, 0.32549, 0.1), (10, 20, 30))
    part = open_volume(tmp_path)[2:, ::3, 12:0:-2].transpose("x", "z", "y")
    source = open_source(part)
    assert (source.voxel_size, source.origin) == ((2, 0.97647, 0.2), (14, 20, 30.2))
    np.testing.assert_array_equal(source.array, voxels[2:, ::3, 2:13:2])


def test_xarray_units_channels_and_uneven_coordinates(voxels, refused):
    coordinates = {"z": ("z", np.arange(6) * 0.002, {"units": "mm"}), "y": np.arange(10), "x": np.arange(14) * 3}
    image = xarray.DataArray(np.stack([voxels, voxels + 1], -1), coordinates, ("z", "y", "x", "channel"))
    refused("--channel: 0, 1", open_source, image)
    source = open_source(image, channel=1)
    assert source.voxel_size == (2, 1, 3)
    np.testing.assert_array_equal(source.array, voxels + 1)
    refused("along y; pass --voxel-size", open_source, image.isel(y=[0, 1, 3]), channel=0)


def test_unusable_arrays(voxels, refused):
    lazy = da.from_array(voxels)
    for match, source in {
        "2-D": voxels[0],
        "no voxels": voxels[:0],
        "complex": voxels * 1j,
        "not list": [[[1]]],
        "not Dataset": xarray.Dataset(),
        "shape is unknown": lazy[lazy[:, 0, 0] > 0],
    }.items():
        refused(match, open_source, source, (1, 1, 1))
    refused("no channel 1", open_source, voxels, (1, 1, 1), channel=1)


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_an_arrays_fingerprint_follows_its_content(voxels, wrap):
    changed = voxels.copy()
    changed[3, 3, 3] += 1
    assert mark(wrap(voxels)) == mark(wrap(voxels.copy())) != mark(wrap(changed))


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_stores_fingerprint_follows_its_chunks(tmp_path, remote, voxels, is_remote):
    place = remote if is_remote else StorePath.of(tmp_path)
    stored = write_ome_zarr(place, voxels, (1, 1, 1))
    identity = open_source(place).identity()
    assert json.loads(json.dumps(identity)) == open_source(place).identity()
    assert identity.items() >= {"name": place.url, "shape": [6, 10, 14], "dtype": "uint16"}.items()
    lazy = mark(open_volume(place))
    assert lazy == mark(open_volume(place))
    stored[:3] = 7
    assert mark(place) != identity["fingerprint"]
    assert mark(open_volume(place)) != lazy


def test_a_files_fingerprint_follows_its_time(tmp_path, voxels):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, voxels)
    before = mark(path)
    assert mark(path) == before
    os.utime(path, (0, 0))
    assert mark(path) != before


def test_coordinates_that_only_count_voxels_are_no_voxel_size(voxels, refused):
    counted = xarray.DataArray(voxels, dict(zip("zyx", map(np.arange, voxels.shape), strict=True)))
    refused("no voxel size", open_source, counted)
    counted.z.attrs["units"] = "um"
    assert open_source(counted).voxel_size == (1, 1, 1)


def test_looking_at_a_folder_does_not_change_it(tmp_path, voxels):
    for z, plane in enumerate(voxels):
        tifffile.imwrite(tmp_path / f"{z}.tif", plane)
    before = open_source(tmp_path, (1, 1, 1)).identity()
    for name in (".DS_Store", "._3.tif", "Thumbs.db"):
        (tmp_path / name).write_bytes(b"left by a file manager")
    assert open_source(tmp_path, (1, 1, 1)).identity() == before


def test_a_folder_that_holds_a_volume_names_it(tmp_path, voxels, refused):
    np.save(tmp_path / "brain.npy", voxels)
    refused("name one file in it, such as brain.npy", open_source, tmp_path)
