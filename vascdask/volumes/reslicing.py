"""A volume with two of its axes exchanged as it is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from vascdask.core.boxes import Index

Value = TypeVar("Value")
SAME_AXES = (0, 1, 2)
DEEP_VOXEL = 1.2  # times both other sides; a longer side lies along the optical axis...
SQUARE_PIXEL = 1.1  # ...if those two differ by less than this factor


def optical_axis_first(voxel_size: Sequence[float]) -> Index:
    """The axes, with z and the optical axis exchanged. That is y or x in a resliced stack, or one saved as x, y, z."""
    least, middle, most = sorted(voxel_size)
    if most < DEEP_VOXEL * middle or middle > SQUARE_PIXEL * least:
        return SAME_AXES
    return (SAME_AXES, (1, 0, 2), (2, 1, 0))[int(np.argmax(voxel_size))]


def in_order(values: Sequence[Value], axes: Index) -> tuple[Value, ...]:
    """Values for z, y and x along these axes. An exchange is its own inverse, so this also turns them back."""
    return tuple(values[axis] for axis in axes)


def resliced(source: Any, axes: Index) -> Any:
    """Of any array that a box's slices can read."""
    if axes == SAME_AXES:
        return source
    return source.source if isinstance(source, ReslicedVolume) else ReslicedVolume(source, axes)


@dataclass(frozen=True)
class ReslicedVolume:
    source: Any
    axes: Index

    @property
    def shape(self) -> Index:
        return in_order(self.source.shape, self.axes)

    def __getitem__(self, slices: tuple[slice, ...]) -> np.ndarray:
        voxels = np.asarray(self.source[in_order(slices, self.axes)])
        turned = np.empty(in_order(voxels.shape, self.axes), voxels.dtype)
        kept = self.axes.index(3 - self.axes[0])  # the axis that is not exchanged
        for index in range(voxels.shape[kept]):  # a plane stays in the cache, and a block does not
            plane = (slice(None),) * kept + (index,)
            turned[plane] = voxels[plane].T
        return turned
