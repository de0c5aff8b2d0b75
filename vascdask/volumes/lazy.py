"""What the arrays of all formats but Zarr have in common."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.volumes.fingerprints import Description
from vascdask.volumes.regions import Region, format_region, region_of, shape_of


@dataclass(frozen=True)
class LazyArray:
    """A z, y, x array that holds only names, and opens its files in whichever process reads it.

    `dtype` is in native byte order. `chunks` is the least that a read has to decode.
    """

    place: StorePath
    shape: tuple[int, ...]
    dtype: np.dtype
    chunks: tuple[int, ...]

    ndim = 3

    @property
    def is_stream(self) -> bool:
        """Must all that lies before a chunk be decoded to reach it?"""
        return False

    def __getitem__(self, key: Any) -> np.ndarray:
        region, dropped = region_of(key, self.shape)
        (block,) = self.read_regions([region]) if all(shape_of(region)) else [np.empty(shape_of(region), self.dtype)]
        return block.squeeze(dropped)

    def read_regions(self, regions: Iterable[Region]) -> Iterator[np.ndarray]:
        """Read regions one after another. A stream is decoded only once if they come in its order."""
        wanted = [region_of(region, self.shape)[0] for region in regions]
        blocks = self._read_blocks(wanted)
        for region in wanted:
            with explain_failure(f"cannot read {format_region(region)} of {self.place}"):
                block = next(blocks)
            yield np.ascontiguousarray(block, self.dtype)

    def describe(self) -> Description:
        """Say which voxels this array reads, for the input's fingerprint."""
        raise NotImplementedError

    def _describe_as(self, tag: str, facts: dict[str, Any]) -> Description:
        common = {"place": self.place, "shape": self.shape, "dtype": self.dtype, "chunks": self.chunks}
        return Description(tag, common | facts)

    def _read_blocks(self, regions: list[Region]) -> Iterator[np.ndarray]:
        raise NotImplementedError


def read_regions(array: Any, regions: Iterable[Region]) -> Iterator[np.ndarray]:
    """`LazyArray.read_regions` for any array."""
    return (
        array.read_regions(regions)
        if isinstance(array, LazyArray)
        else (np.asarray(array[region]) for region in regions)
    )


def native_dtype(dtype: Any) -> np.dtype:
    return np.dtype(dtype).newbyteorder("=")
