"""Read a box of a volume from the finest stored level at which it is small enough to show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vascdask.core.boxes import Box
from vascdask.volumes.arrays import StoredArray
from vascdask.volumes.cropping import Cropped
from vascdask.volumes.readers.zarr_images import list_coarser_levels
from vascdask.volumes.source import Source


@dataclass(frozen=True, eq=False)
class Level:
    """One resolution of a volume. A voxel spans `factor` of the source's, whose first is at `start` in the finest."""

    array: Any
    factor: np.ndarray
    start: np.ndarray

    def cover(self, box: Box) -> Box:
        """The voxels of this level that cover a box of the source."""
        low, high = (np.array([box.start, box.stop]) + self.start) / self.factor
        stop = np.minimum(np.ceil(high), self.array.shape).astype(int)
        return Box(tuple(np.minimum(low, stop - 1).astype(int).tolist()), tuple(stop.tolist()))

    def centre_of(self, voxel: Sequence[int]) -> np.ndarray:
        """Where a voxel of this level lies among those of the source."""
        return (np.array(voxel) + 0.5) * self.factor - 0.5 - self.start


def open_levels(source: Source) -> list[Level]:
    """From fine to coarse. Only an OME-Zarr image has more than one."""
    array, start = source.array, np.zeros(3)
    if isinstance(array, Cropped):
        array, start = array.whole, np.array(array.start)
    coarser = list_coarser_levels(array, source.files[0]) if isinstance(array, StoredArray) and source.files else []
    return [Level(each, factor, start) for each, factor in [(array, np.ones(3)), *coarser]]


def choose_level(levels: list[Level], box: Box, longest: np.ndarray) -> Level:
    """The finest at which no side of the box has more voxels than `longest`, or else the coarsest."""
    return next((level for level in levels if (box.shape / level.factor <= longest).all()), levels[-1])
