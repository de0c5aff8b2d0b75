"""An image with its voxels averaged in small blocks, which are computed as they are read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vascdask.core.boxes import Box, Grid, Index
from vascdask.volumes.levels import FIRST_BLOCK_VOXELS, coarsen_block


@dataclass(frozen=True)
class BinnedImage:
    source: Any  # any array that a box's slices can read
    factors: Index  # powers of two

    @property
    def shape(self) -> Index:
        return Box.of(self.source.shape).coarsened(self.factors).shape

    def __getitem__(self, slices: tuple[slice, ...]) -> np.ndarray:
        """The source is read a block at a time, so that little of it is held."""
        box = Box(tuple(part.start for part in slices), tuple(part.stop for part in slices))
        blocks, binned = Grid.of(self.shape, FIRST_BLOCK_VOXELS // np.array(self.factors)), np.empty(box.shape, "f4")
        for part in (blocks.box(number) & box for number in blocks.touching(box)):
            fine = part.refined(self.factors) & Box.of(self.source.shape)
            voxels, left = np.asarray(self.source[fine.slices], np.float32), np.array(self.factors)
            while left.max() > 1:
                voxels, left = coarsen_block(voxels, np.minimum(left, 2), False), np.maximum(left // 2, 1)
            binned[part.within(box)] = voxels
        return binned
