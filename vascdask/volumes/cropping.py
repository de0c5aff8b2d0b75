"""A box of a volume, as a volume."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from vascdask.core.boxes import Box, Index
from vascdask.errors import VascdaskError
from vascdask.volumes.fingerprints import Description
from vascdask.volumes.lazy import LazyArray, read_regions
from vascdask.volumes.regions import Region

THINNEST_VOXELS = 2  # a single plane is not a volume


@dataclass(frozen=True)
class Cropped(LazyArray):
    whole: Any
    start: Index

    @property
    def is_stream(self) -> bool:
        return getattr(self.whole, "is_stream", False)

    def describe(self) -> Description:
        return self._describe_as("Cropped", {"whole": self.whole.describe(), "start": self.start})

    def _read_blocks(self, regions: list[Region]) -> Iterator[np.ndarray]:
        def shift(span: slice, by: int) -> slice:
            return slice(span.start + by, span.stop + by, span.step)

        return read_regions(self.whole, [tuple(map(shift, region, self.start)) for region in regions])


def crop_array(array: Any, box: Box) -> Any:
    """Nothing is read."""
    if not hasattr(array, "place"):
        return array[box.slices]
    return Cropped(array.place, box.shape, array.dtype, tuple(map(min, array.chunks, box.shape)), array, box.start)


def is_blockwise(array: Any) -> bool:
    """Is this a Zarr array, or a crop of one, of which a block can be read without decoding far more?"""
    from vascdask.volumes.arrays import StoredArray  # and with it zarr, which a TIFF does not need

    if isinstance(array, Cropped):
        return is_blockwise(array.whole)
    return isinstance(array, StoredArray) and int(np.prod(np.maximum(array.chunks, 256))) <= 8 * 256**3


def box_of_roi(roi: Any, shape: Index) -> Box:
    """From the user's Z0 Z1 Y0 Y1 X0 X1."""
    ends = list(roi) if np.iterable(roi) else []
    if len(ends) != 6 or not all(isinstance(end, Integral) for end in ends):
        raise VascdaskError(f"--roi must be six whole numbers of voxels, Z0 Z1 Y0 Y1 X0 X1, not {roi}")
    box = Box(tuple(map(int, ends[::2])), tuple(map(int, ends[1::2])))
    for axis, start, stop, size in zip("zyx", box.start, box.stop, shape, strict=True):
        if stop - start < THINNEST_VOXELS:
            rule = f"each end must be at least {THINNEST_VOXELS} above its start, in the order Z0 Z1 Y0 Y1 X0 X1"
            raise VascdaskError(f"--roi has {axis} {start}:{stop}; {rule}")
        if start < 0 or stop > size:
            raise VascdaskError(f"--roi has {axis} {start}:{stop}, outside the volume's voxels, {Box.of(shape)}")
    return box
