"""A 3-D Zarr array that travels between processes as its name."""

import threading
import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import zarr
from numpy.typing import ArrayLike, DTypeLike
from zarr.codecs import BloscCodec
from zarr.storage import LocalStore, ObjectStore

from vascdask.core import transfers
from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath, prefetch
from vascdask.errors import VascdaskError
from vascdask.volumes import blosc_chunks
from vascdask.volumes.axes import ZYX, AxisView
from vascdask.volumes.fingerprints import Description
from vascdask.volumes.regions import Region, format_region, region_of, shape_of
from vascdask.volumes.web import WebStore

# The best measured, for images and masks alike. Blosc's own blocks of 32 kB would take twice as long on a mask.
COMPRESSOR = BloscCodec(cname="zstd", clevel=1, shuffle="bitshuffle", blocksize=2**18)

# Zarr's configuration is global, so an array is opened under this lock and keeps the pipeline that it was opened with.
_CONFIG_LOCK = threading.Lock()
_ZARR_PIPELINE = {"codec_pipeline.path": "zarr.core.codec_pipeline.BatchedCodecPipeline"}
_ZARRS_PIPELINE = {
    "codec_pipeline.path": "zarrs.ZarrsCodecPipeline",
    "codec_pipeline.chunk_concurrent_minimum": 1,
    "codec_pipeline.chunk_concurrent_maximum": 1,
    "threading.max_workers": 1,
}
_POOL_THREADS = 32  # the most that asyncio's own pool would have; they start on demand


def quick_compressor(dtype: DTypeLike) -> BloscCodec:
    """For work files. On an image it is seven times as quick as COMPRESSOR, and its files are a third larger."""
    return BloscCodec(cname="lz4", clevel=1, shuffle="shuffle" if np.dtype(dtype).itemsize > 1 else "noshuffle")


@dataclass(frozen=True)
class StoredArray:
    """A z, y, x view of a Zarr array, opened afresh at each use. Two tasks must never write to one chunk."""

    place: StorePath
    view: AxisView = ZYX

    ndim = 3

    @classmethod
    def create(
        cls,
        place: StorePath,
        shape: tuple[int, ...],
        dtype: DTypeLike,
        chunks: tuple[int, ...],
        compressor: BloscCodec = COMPRESSOR,
    ) -> "StoredArray":
        """A Zarr v3 array of zeros, replacing whatever is at `place`."""
        with explain_failure(f"cannot create {place}"), _CONFIG_LOCK, zarr.config.set(_ZARR_PIPELINE):
            zarr.create_array(
                store_path(place, read_only=False),
                shape=tuple(map(int, shape)),
                dtype=np.dtype(dtype).newbyteorder("="),
                chunks=tuple(map(int, chunks)),
                compressors=compressor,
                dimension_names=("z", "y", "x"),
                zarr_format=3,
                overwrite=True,
            )
        return cls(place)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.view.of(open_zarr(self.place).shape)

    @property
    def chunks(self) -> tuple[int, ...]:
        return self.view.of(open_zarr(self.place).chunks)

    @property
    def dtype(self) -> np.dtype:
        return open_zarr(self.place).dtype.newbyteorder("=")

    def describe(self) -> Description:
        """Say which voxels this array reads, for the input's fingerprint."""
        return Description("StoredArray", {"place": self.place, "index": self.view.index, "axes": self.view.axes})

    def __getitem__(self, key: Any) -> np.ndarray:
        array = open_zarr(self.place)
        region, dropped = region_of(key, self.view.of(array.shape))
        self.place.finish_writes()
        if self._reads_own_files(array, region):
            block = blosc_chunks.read(self.place, array, self.view.stored_region(region))
        else:
            block = self._read_by_zarr(array, region)
        block = self.view.to_zyx(block)
        return np.ascontiguousarray(block, block.dtype.newbyteorder("=")).squeeze(dropped)

    def __setitem__(self, key: Any, value: ArrayLike) -> None:
        """Only for an array that `create` made, and without steps. Each chunk's file is replaced at once."""
        array = open_zarr(self.place)
        region, dropped = region_of(key, array.shape)
        block = np.expand_dims(np.broadcast_to(value, np.delete(shape_of(region), dropped)), dropped)
        blosc_chunks.write(self.place, array, region, block)

    def prefetch(self, key: Any) -> None:
        """Start to fetch from an object store what `self[key]` is about to read."""
        if not self.place.path:
            array = open_zarr(self.place)
            region, _ = region_of(key, self.view.of(array.shape))
            if self._reads_own_files(array, region):
                prefetch(file for file, _ in blosc_chunks.files(self.place, array, self.view.stored_region(region)))

    def _reads_own_files(self, array: zarr.Array, region: Region) -> bool:
        """A web server may refuse a chunk that it lacks, which `WebStore` allows for."""
        return not self.place.is_web and all(span.step == 1 for span in region) and blosc_chunks.is_plain(array)

    def _read_by_zarr(self, array: zarr.Array, region: Region) -> np.ndarray:
        """After a failure the region is read again, file by file, to name the bad one."""
        try:
            with explain_failure(f"cannot read {format_region(region)} of {self.place}"):
                return np.asarray(array[self.view.stored_region(region)])
        except VascdaskError:
            for file, part in blosc_chunks.files(self.place, array, self.view.stored_region(region)):
                with explain_failure(f"cannot read the chunk {file}"):
                    array[part]
            raise


def open_zarr(place: StorePath) -> zarr.Array:
    """The whole stored array, to read, with the codec pipeline that suits it.

    zarrs is the quicker, but it needs a local disk, native byte order and C order. `blosc_chunks` does without it.
    """
    if place.path and (metadata := place / "zarr.json").is_file():
        return _open_cached(place, metadata.read())
    if not place.path and (pending := transfers.current()) and pending.run:
        return _open_cached(place, pending.run)
    return _open_afresh(place)


@lru_cache
def _open_cached(place: StorePath, version: bytes) -> zarr.Array:
    """Opening takes as long as reading a chunk. `version` differs whenever the metadata may."""
    return _open_afresh(place)


def _open_afresh(place: StorePath) -> zarr.Array:
    # The warnings are of other writers' harmless habits, and of codecs that zarrs hands back to zarr.
    quiet = warnings.catch_warnings(action="ignore", category=UserWarning)
    with explain_failure(f"cannot open the Zarr array {place}"), _CONFIG_LOCK, quiet:
        # The first call that sees "threading.max_workers" sizes zarr's thread pool for good. It must not see our 1.
        pool = {"threading.max_workers": zarr.config.get("threading.max_workers") or _POOL_THREADS}
        with zarr.config.set(_ZARR_PIPELINE | pool):
            array = zarr.open_array(store_path(place, read_only=True), mode="r")
        if not place.path or not array.dtype.isnative or array.order == "F" or blosc_chunks.is_plain(array):
            return array
        with zarr.config.set(_ZARRS_PIPELINE):
            return zarr.Array(zarr.AsyncArray(array.metadata, array.store_path))  # type: ignore[call-overload]


def store_path(place: StorePath, *, read_only: bool) -> zarr.storage.StorePath:
    if place.path:
        return zarr.storage.StorePath(LocalStore(place.path, read_only=read_only))
    store, key = place.as_store()
    return zarr.storage.StorePath((WebStore if place.is_web else ObjectStore)(store, read_only=read_only), key)
