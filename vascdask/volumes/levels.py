"""The coarser levels of an image: their shapes, and their voxels from a block of a finer one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vascdask.core.boxes import Box, Grid, Index
from vascdask.core.storage import StorePath
from vascdask.volumes.arrays import StoredArray

CHUNK_VOXELS = 128  # along each axis; 4 MB of uint16
FIRST_BLOCK_VOXELS = 2 * CHUNK_VOXELS  # the edge of the blocks of level 0 that the first pass is made from
COARSEST_VOXELS = 64  # levels are added until no axis is longer
LEVELS_PER_PASS = 2  # made from one block; a third would be stored in very small chunks
_ANISOTROPY = 2.5  # an axis is not halved while its voxels are over this many times as long as the shortest


@dataclass(frozen=True)
class Pyramid:
    """The levels of the image at `place`.

    A mask's coarse voxel is the greatest of its fine ones, so that no vessel is lost or broken. An image's is the mean.
    """

    place: StorePath
    shape: Index
    voxel_size: tuple[float, ...]
    is_mask: bool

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
        edge = FIRST_BLOCK_VOXELS if level == 0 else (4 if self.is_mask else 2) * CHUNK_VOXELS
        return Grid.of(Box.of(self.shape).coarsened(self.factors[level]).shape, edge)

    def chunks(self, level: int) -> Grid:
        """The stored chunks of any level but 0: the largest that divide what a block of its pass comes down to."""
        start = (level - 1) // LEVELS_PER_PASS * LEVELS_PER_PASS
        blocks, step = self.blocks(start), self.factors[level] // self.factors[start]
        edges = [
            max(n for n in range(1, CHUNK_VOXELS + 1) if edge % n == 0) for edge in (blocks.chunk // step).tolist()
        ]
        return Grid.of(shape := blocks.whole.coarsened(step).shape, np.minimum(edges, shape))

    def create(self, dtype: np.dtype | type) -> None:
        """The arrays of all levels but 0, as zeros."""
        for level in range(1, len(self.factors)):
            grid = self.chunks(level)
            StoredArray.create(self.level(level).place, grid.shape, dtype, grid.chunk)

    def write_below(self, start: int, box: Box, block: np.ndarray) -> None:
        """One pass for one of `blocks(start)`, whose voxels are given."""
        for level in range(start + 1, min(start + 1 + LEVELS_PER_PASS, len(self.factors))):
            step = self.factors[level] // self.factors[level - 1]
            box, block = box.coarsened(step), coarsen_block(block, step, self.is_mask)
            self.level(level)[box.slices] = block


def coarsen_block(block: np.ndarray, step: np.ndarray, is_mask: bool) -> np.ndarray:
    """Halve the axes whose `step` is 2. It takes two planes at a time, which stay in the cache."""
    coarse = np.empty(Box.of(block.shape).coarsened(step).shape, block.dtype)
    for z in range(0, len(block), 2):
        coarse[z // step[0] : (z + 2) // step[0]] = _halve_axes(block[z : z + 2], np.flatnonzero(step > 1), is_mask)
    return coarse


def _halve_axes(block: np.ndarray, axes: np.ndarray, is_mask: bool) -> np.ndarray:
    dtype = block.dtype
    for axis in axes:
        if block.shape[axis] % 2:
            block = np.concatenate([block, block.take([-1], axis)], axis)
        even, odd = (block[(*[slice(None)] * axis, slice(first, None, 2))] for first in (0, 1))
        block = np.fmax(even, odd) if is_mask else np.add(even, odd, dtype=np.result_type(dtype, np.float32))
    if not is_mask:
        block /= 2 ** len(axes)
    return (block.round() if not is_mask and dtype.kind in "iu" else block).astype(dtype, copy=False)
