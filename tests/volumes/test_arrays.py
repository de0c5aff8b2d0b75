import copy
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zarr
from numcodecs import Blosc
from zarr.codecs import BloscCodec, BytesCodec, TransposeCodec

from vascdask.core.storage import StorePath
from vascdask.volumes import open_source
from vascdask.volumes.arrays import COMPRESSOR, StoredArray, open_zarr, store_path
from vascdask.volumes.axes import AxisView
from vascdask.volumes.ome import create_ome_zarr, write_ome_zarr

KEYS = [np.s_[...], np.s_[1:5, 3:, :9], np.s_[2], np.s_[..., -1], np.s_[::2, 1::3], np.s_[4:2], np.s_[1, 2, 3:99]]


@pytest.fixture(params=["disk", "object store"])
def place(request, tmp_path, remote):
    return (StorePath.of(tmp_path) if request.param == "disk" else remote) / "a.zarr"


def test_slices_match_numpy_after_pickling(place, voxels):
    StoredArray.create(place, voxels.shape, voxels.dtype, (4, 4, 4))[...] = voxels
    stored = pickle.loads(pickle.dumps(StoredArray(place)))
    assert (stored.shape, stored.dtype, stored.chunks, stored.ndim) == ((6, 10, 14), np.uint16, (4, 4, 4), 3)
    for key in KEYS:
        np.testing.assert_array_equal(stored[key], voxels[key], strict=True)
        assert stored[key].flags.c_contiguous and stored[key].flags.writeable


def test_a_recreated_array_is_seen_afresh(place, voxels):
    stored = StoredArray.create(place, voxels.shape, voxels.dtype, (4, 4, 4))
    stored[...] = voxels
    assert stored[...].any()
    StoredArray.create(place, (3, 3, 3), bool, (2, 2, 2))[0] = True
    assert (stored.shape, stored.dtype, stored[...].sum()) == ((3, 3, 3), bool, 9)


@pytest.mark.parametrize("dtype", ["<u2", ">u2"])
@pytest.mark.parametrize("order", "CF")
def test_a_view_of_five_axes_in_any_order(tmp_path, voxels, dtype, order):
    whole = zarr.create_array(
        tmp_path,
        shape=(14, 2, 6, 3, 10),
        chunks=(5, 2, 1, 2, 4),
        dtype=dtype,
        order=order,
        zarr_format=2,
        compressors=Blosc(),
    )
    view = StoredArray(StorePath.of(tmp_path), AxisView((2, 4, 0), (1, 2)))
    whole[:, 1, :, 2, :] = voxels.transpose(2, 0, 1)
    assert (view.shape, view.chunks, view.dtype) == (voxels.shape, (1, 4, 5), np.uint16)
    for key in KEYS:
        np.testing.assert_array_equal(view[key], voxels[key], strict=True)
        assert view[key].flags.c_contiguous


@pytest.mark.parametrize("compressors", [COMPRESSOR, None])
@pytest.mark.parametrize("kept", [0, 0.02, 0.5])
@pytest.mark.parametrize("key", [np.s_[0:6, 0:10, 0:14], np.s_[5:6, 8:10, 0:14]])
def test_a_cut_chunk_is_named(place, voxels, refused, compressors, kept, key):
    zarr.create_array(
        store_path(place, read_only=False), data=voxels // 1000, chunks=voxels.shape, compressors=compressors
    )
    stored, chunk = StoredArray(place), place / "c/0/0/0"
    chunk.write(chunk.read()[: int(kept * len(chunk.read()))])
    refused(r"cannot read the chunk .*a\.zarr/c/0/0/0", stored.__getitem__, key)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16, np.float32, np.float64])
@pytest.mark.parametrize(
    "options",
    [
        *({"compressors": BloscCodec(cname=name, shuffle="bitshuffle")} for name in ("zstd", "lz4hc", "zlib")),
        {"compressors": BloscCodec(cname="blosclz", shuffle="shuffle", blocksize=256)},
        {"compressors": Blosc("lz4", 5, Blosc.BITSHUFFLE), "zarr_format": 2},
        {"compressors": COMPRESSOR, "serializer": BytesCodec(endian="big")},
        {"compressors": COMPRESSOR, "filters": TransposeCodec(order=(2, 0, 1))},
        {"compressors": COMPRESSOR, "shards": (10, 14, 22)},
    ],
)
def test_blosc_chunks_of_other_writers_are_read_as_zarr_reads_them(tmp_path, voxels, dtype, options):
    array = zarr.create_array(tmp_path, shape=(12, 10, 14), chunks=(5, 7, 11), dtype=dtype, fill_value=1, **options)
    array[:6] = (voxels % 5).astype(dtype)
    for key in KEYS:
        np.testing.assert_array_equal(StoredArray(StorePath.of(tmp_path))[key], array[...][key], strict=True)


def test_zarr_reads_what_we_write_in_pieces(tmp_path, voxels):
    stored, expected = StoredArray.create(StorePath.of(tmp_path), voxels.shape, voxels.dtype, (4, 4, 4)), voxels.copy()
    stored[...] = voxels
    for key, value in ((np.s_[:4, :4, :4], 0), (np.s_[3:5, 7:, 1], 9)):
        stored[key] = expected[key] = value
    np.testing.assert_array_equal(zarr.open_array(tmp_path, mode="r")[...], expected)
    assert not (tmp_path / "c/0/0/0").exists()


def test_a_chunk_of_another_size_is_named(tmp_path, voxels, refused):
    stored = StoredArray.create(StorePath.of(tmp_path), voxels.shape, voxels.dtype, (4, 4, 4))
    for size in (8, 1000):
        (stored.place / "c/0/0/0").write(Blosc().encode(np.ones(size, np.uint16)))
        refused("cannot read the chunk .*c/0/0/0", stored.__getitem__, ...)


def test_a_missing_array_is_named(place, refused):
    refused(r"cannot open the Zarr array .*a\.zarr", StoredArray(place).__getitem__, ...)


def test_threads_leave_zarrs_configuration_alone(tmp_path, voxels):
    before = copy.deepcopy(zarr.config.config)
    stored = StoredArray.create(StorePath.of(tmp_path), voxels.shape, voxels.dtype, (1, 10, 14))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(stored.__setitem__, range(6), voxels))
        np.testing.assert_array_equal(list(pool.map(stored.__getitem__, range(6))), voxels)
    zarr.create_array(tmp_path, data=voxels, overwrite=True)
    assert type(open_zarr(stored.place).async_array.codec_pipeline).__name__ == "ZarrsCodecPipeline"
    assert zarr.config.config == before


def test_a_fresh_process_imports_little_and_keeps_zarrs_threads(tmp_path, voxels):
    write_ome_zarr(StorePath.of(tmp_path), voxels, (1, 1, 1))
    script = """
import sys, numpy, vascdask.volumes as volumes
assert not {"zarr", "tifffile", "dask", "xarray"} & set(sys.modules)
source = volumes.open_source(sys.argv[1])
source.array[...], source.identity(), volumes.open_source(numpy.ones((2, 2, 2)), (1, 1, 1)).identity()
assert not {"dask.array", "xarray"} & set(sys.modules)
assert sys.modules["zarr.core.sync"]._executor._max_workers > 1
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_ome_zarr_round_trip(place, voxels):
    write_ome_zarr(place, voxels, np.array([2, 0.32549, 0.5]), (10, -4, 0.25))
    source = open_source(place.url)
    assert (source.voxel_size, source.origin) == ((2, 0.32549, 0.5), (10, -4, 0.25))
    np.testing.assert_array_equal(source.array[...], voxels)


def test_ome_zarr_metadata(tmp_path):
    create_ome_zarr(StorePath.of(tmp_path), (4, 5, 6), np.uint8, (2, 1, 0.5), (7, 8, 9), (2, 2, 2))
    group = zarr.open_group(tmp_path, mode="r")
    (multiscale,) = group.attrs["ome"]["multiscales"]
    assert group.attrs["ome"]["version"] == "0.5"
    assert multiscale["axes"] == [{"name": axis, "type": "space", "unit": "micrometer"} for axis in "zyx"]
    steps = [{"type": "scale", "scale": [2, 1, 0.5]}, {"type": "translation", "translation": [7, 8, 9]}]
    assert multiscale["datasets"] == [{"path": "0", "coordinateTransformations": steps}]
    assert group["0"].metadata.dimension_names == ("z", "y", "x")
    codec = json.loads((tmp_path / "0/zarr.json").read_text())["codecs"][1]["configuration"]
    assert codec.items() >= {"cname": "zstd", "clevel": 1, "shuffle": "bitshuffle", "typesize": 1}.items()


@pytest.mark.parametrize("block_bytes", [2**12, 2**17, 100_000])
@pytest.mark.parametrize("level", [0, 1])
def test_some_planes_of_a_chunk_are_read_as_zarr_reads_them(tmp_path, block_bytes, level):
    values = np.random.default_rng(0).poisson(50, (40, 64, 64)).astype(np.uint16)
    codec = BloscCodec(cname="zstd", clevel=level, shuffle="bitshuffle", blocksize=block_bytes)
    zarr.create_array(tmp_path / "a.zarr", data=values, chunks=(32, 64, 64), compressors=codec)
    stored = StoredArray(StorePath.of(tmp_path / "a.zarr"))
    for key in (np.s_[:1], np.s_[5:9, 3:50, 7:], np.s_[31:33, 63:], np.s_[15:17], np.s_[17:]):
        assert (stored[key] == values[key]).all()
