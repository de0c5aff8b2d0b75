"""The part of the medial axis that a chunk's task looks at: a narrow halo, which widens only along wide vessels."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage

from vascdask.core.boxes import Box, Index, reach_in_voxels

EXTRACTION_HALO = 48  # voxels of the finest axis: the longest bridge, and what its ends depend on
CELL_VOXELS = 8  # along the finest axis
HALO_WALL_DISTANCES = 9  # a point near a junction on a wide vessel depends on the axis this many wall distances away...
BESIDE_WALL_DISTANCES = 3  # ...but only this far to the side of that vessel
_CORNERS = np.array(list(product((-1, 1), repeat=3)))


@dataclass(frozen=True)
class Sight:
    """All of `near`, and the cells of `window` that are `chosen`."""

    near: Box
    window: Box
    cell: Index
    chosen: np.ndarray

    @classmethod
    def of_box(cls, box: Box) -> "Sight":
        return cls(box, box, box.stop, np.zeros((1, 1, 1), bool))

    @classmethod
    def around(
        cls, core: Box, near: Box, window: Box, axis: np.ndarray, voxel_size: tuple[float, ...], factor: int = 1
    ) -> "Sight":
        """`axis` is that in the window, and `factor` multiplies the reach of its wide vessels."""
        cell, unit = reach_in_voxels(CELL_VOXELS, voxel_size, least=2), min(voxel_size)
        cells = window.coarsened(cell)
        widths = factor / unit * np.maximum(axis["wall_distance"], axis["wide"][:, 0])
        is_wide = HALO_WALL_DISTANCES * widths > factor * EXTRACTION_HALO
        widest, chosen = np.zeros(cells.shape, int), np.zeros(cells.shape, bool)
        np.maximum.at(
            widest, tuple((axis["voxel"][is_wide] // cell - cells.start).T), np.ceil(widths[is_wide]).astype(int)
        )
        for width in np.unique(widest[widest > 0]).tolist():
            beside = Box.of(reach_in_voxels(BESIDE_WALL_DISTANCES * width, voxel_size)).coarsened(cell).shape
            reached = (core.grown(reach_in_voxels(HALO_WALL_DISTANCES * width, voxel_size)) & window).coarsened(cell)
            part = reached.within(cells)
            chosen[part] |= ndimage.maximum_filter(widest == width, np.multiply(beside, 2) + 1)[part]
        return cls(near, window, cell, chosen)

    def holds(self, voxels: np.ndarray) -> np.ndarray:
        held = self.near.holds(voxels)
        rows = np.flatnonzero(~held)
        rows = rows[self.window.holds(voxels[rows])]
        held[rows] = self.chosen[tuple((voxels[rows] // self.cell - self.window.coarsened(self.cell).start).T)]
        return held

    def is_on_edge(self, voxels: np.ndarray, faces: Box) -> np.ndarray:
        """Which voxels have a neighbour that is within the faces, but out of sight."""
        found, inner = np.zeros(len(voxels), bool), self.near.grown(-1)
        rows = np.flatnonzero(~inner.holds(voxels))
        corners = (voxels[rows, None] + _CORNERS).clip(faces.start, np.subtract(faces.stop, 1))
        found[rows] = ~self.holds(corners.reshape(-1, 3)).reshape(-1, len(_CORNERS)).all(1)
        return found
