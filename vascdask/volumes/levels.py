"""The coarser levels of an image: their shapes, and their voxels from a block of a finer one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vascdask.boxes import Box, Grid, Index
from vascdask.storage import Place
from vascdask.volumes.arrays import StoredArray

CHUNK_VOXELS = 128  # along each axis; 4 MB of uint16
COARSEST_VOXELS = 64  # levels are added until no axis is longer
LEVELS_PER_PASS = 2  # made from one block; a third would be stored in very small chunks
_ANISOTROPY = 2.5  # an axis is not halved while its voxels are over this many times as long as the shortest


@dataclass(frozen=True)
class Pyramid:
    """The levels of the image at `place`. Level 0 is cut into blocks of `first_edge`, to make the first pass from.

    A mask's coarse voxel is the greatest of its fine ones, so that no vessel is lost or broken. An image's is the mean.
    """

    place: Place
    shape: Index
    voxel_size: tuple[float, ...]
    is_mask: bool
    first_edge: int = 2 * CHUNK_VOXELS

    @cached_property
    def factors(self) -> list[np.ndarray]:
        """For each level, how many voxels of level 0 one of its own spans along z, y and x."""
        factors = [np.ones(3, int)]
        while (counts := np.divide(self.shape, factors[-1])).max() > COARSEST_VOXELS:
            sizes = np.where(counts > 2, factors[-1] * self.voxel_size, np.inf)  # no level may be a single plane
            factors.append(factors[-1] * np.where(sizes <= _ANISOTROPY * sizes.min(), 2, 1))
        return factors

    def level(self, number: int) -> StoredArray:
        return StoredArray(self.place / str(number))

    def blocks(self, level: int) -> Grid:
        """The blocks of the level that a pass starts from. No two of them share a chunk of the levels below."""
        edge = self.first_edge if level == 0 else (4 if self.is_mask else 2) * CHUNK_VOXELS
        return Grid.of(Box.of(self.shape).coarsened(self.factors[level]).shape, edge)

    def create(self, dtype: np.dtype | type) -> None:
        """The arrays of all levels but 0, as zeros."""
        for level in range(1, len(self.factors)):
            start = (level - 1) // LEVELS_PER_PASS * LEVELS_PER_PASS
            blocks, step = self.blocks(start), self.factors[level] // self.factors[start]
            shape = blocks.whole.coarsened(step).shape
            chunks = Grid.of(shape, [_chunk_edge(edge) for edge in blocks.chunk // step]).box(0).shape
            StoredArray.create(self.level(level).place, shape, dtype, chunks)

    def write_below(self, start: int, box: Box, block: np.ndarray) -> None:
        """One pass for one of `blocks(start)`, whose voxels are given."""
        for level in range(start + 1, min(start + 1 + LEVELS_PER_PASS, len(self.factors))):
            step = self.factors[level] // self.factors[level - 1]
            box, block = box.coarsened(step), _halved(block, np.flatnonzero(step > 1), self.is_mask)
            if block.any():
                self.level(level)[box.slices] = block


def _chunk_edge(block_edge: int) -> int:
    """The largest stored chunk that divides a block."""
    return max(edge for edge in range(1, CHUNK_VOXELS + 1) if block_edge % edge == 0)


def _halved(block: np.ndarray, axes: np.ndarray, is_mask: bool) -> np.ndarray:
    dtype = block.dtype
    for axis in axes:
        if block.shape[axis] % 2:
            block = np.concatenate([block, block.take([-1], axis)], axis)
        even, odd = (block[(*[slice(None)] * axis, slice(first, None, 2))] for first in (0, 1))
        block = np.fmax(even, odd) if is_mask else np.add(even, odd, dtype=np.result_type(dtype, np.float32))
    if not is_mask:
        block /= 2 ** len(axes)
    return (block.round() if not is_mask and dtype.kind in "iu" else block).astype(dtype, copy=False)
