"""Run the learned filter over a box of the image, from the coarsest level to the finest.

Every level is computed on a lattice that is fixed to the volume, so no voxel depends on the box that holds it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vascdask.core.boxes import Box, Grid, Index
from vascdask.core.jit import leaf
from vascdask.methods.contrast_map import code_of
from vascdask.methods.vesselness.cores import FULL_CORE
from vascdask.methods.vesselness.features import aspect_of
from vascdask.methods.vesselness.network import (
    CORE,
    ODDS_SCALE,
    REACH,
    Level,
    Outputs,
    above_coarsest,
    is_needed,
    level_weights,
    run_level,
)
from vascdask.methods.vesselness.pyramid import (
    LEVELS,
    STORED_LEVEL,
    coarsen,
    level_factors,
    level_steps,
    stored_level_of,
)

TILE_CELLS = (72, 144, 144)  # of the finest level at a time
LEAST_SPREAD = 2.0  # times a given noise: about what a vessel of 4.5 times the noise adds to its patch
LEAST_ODDS = -3.5  # anything fainter has the code 0
ODDS_STEPS = 32  # for each unit of the log-odds, in the table that turns them into bytes
_BYTES = code_of(FULL_CORE / (1 + np.exp(-LEAST_ODDS - np.arange(10 * ODDS_STEPS) / ODDS_STEPS)))

Reader = Callable[[Box], np.ndarray]


@dataclass(frozen=True)
class Windows:
    """What each level must compute, and read, for the filter to be right in `box`, of a volume of this shape."""

    box: Box
    shape: Index
    voxel_size: Sequence[float]

    @cached_property
    def factors(self) -> list[Index]:
        return level_factors(self.voxel_size)

    @cached_property
    def steps(self) -> list[Index]:
        return level_steps(self.voxel_size)

    def whole(self, level: int) -> Box:
        return Box.of(self.shape).coarsened(self.factors[level])

    def cells(self, level: int) -> Box:
        wanted = self.cells(level - 1) if level else self.box
        return wanted.coarsened(self.steps[level]).grown(REACH) & self.whole(level + 1)

    def voxels(self, level: int, read_by: int) -> Box:
        """Of a level: those that make up all that this level or a coarser one, `read_by`, reads."""
        factor = np.floor_divide(self.factors[read_by + 1], self.factors[level])
        read = self.cells(read_by).grown(1)
        return Box.of(read.shape * factor, read.start * factor) & self.whole(level)

    @property
    def image(self) -> Box:
        return self.voxels(0, STORED_LEVEL - 1)

    @property
    def stored(self) -> Box:
        return self.voxels(STORED_LEVEL, LEVELS - 1)


def image_reach(voxel_size: Sequence[float]) -> np.ndarray:
    """The most voxels on each side of a box that its `Windows.image` can add."""
    factors = np.array(level_factors(voxel_size))
    return REACH * factors[1] + (REACH + 2) * factors[STORED_LEVEL] - 1


def find_cores(read_image: Reader, stored: np.ndarray, windows: Windows, noise: float = 0) -> np.ndarray:
    """The height of the vessels' cores in `windows.box`, as the codes of a contrast map.

    `stored` fills that window. The image is read, as float32s, only around the tiles that may hold a vessel. If
    the `noise` is given, there is no core where the image varies too little to stand out of it.
    """
    coarse, top = _levels(stored, windows, STORED_LEVEL, LEVELS), windows.cells(LEVELS - 1)
    outputs, cores = (
        _descend(coarse, above_coarsest(top.start, top.shape), windows),
        np.zeros(windows.box.shape, np.uint8),
    )
    for tile in _tiles(windows):
        if is_needed(outputs, tile.cells(STORED_LEVEL - 1)):
            finest = _descend(_levels(read_image(tile.image), tile, 0, STORED_LEVEL), outputs, tile)
            _write_cores(
                finest, LEAST_SPREAD * float(noise), tile.box.start, tile.box.stop, _BYTES, cores, windows.box.start
            )
    return cores


def _levels(image: np.ndarray, windows: Windows, first: int, stop: int) -> dict[int, Level]:
    levels, box = {}, windows.voxels(first, stop - 1)
    for level, step in list(enumerate(windows.steps))[first:stop]:
        levels[level] = Level(image, box.start, step, aspect_of(windows.voxel_size, windows.factors[level + 1]), level)
        if level + 1 < stop:
            image, box = coarsen(image, step), box.coarsened(step)
    return levels


def _descend(levels: dict[int, Level], outputs: Outputs, windows: Windows) -> Outputs:
    for level in sorted(levels, reverse=True):
        outputs = run_level(levels[level], outputs, windows.cells(level), level_weights(level))
    return outputs


def _tiles(windows: Windows) -> list[Windows]:
    """Equal parts of the box, few enough that their halos cost little, and small enough to bound the memory."""
    box, most = windows.box, np.multiply(TILE_CELLS, windows.steps[0])
    grid = Grid.of(box.shape, np.ceil(box.shape / np.ceil(box.shape / most)))
    return [replace(windows, box=Box.of(part.shape, np.add(box.start, part.start))) for part in map(grid.box, grid)]


@leaf
def _write_cores(
    outputs: Outputs, least_spread: float, start: Index, stop: Index, table: np.ndarray, cores: np.ndarray, first: Index
) -> None:
    """Fill the box from `start` to `stop` in `cores`, which begins at the voxel `first`."""
    (nz, ny, nx), (dz, dy, dx) = outputs.rows.shape, outputs.step
    for k in range(nz):
        for j in range(ny):
            for i in range(nx):
                row = outputs.rows[k, j, i]
                for octant in range(8 if row and outputs.moments[row, 1] >= least_spread else 0):
                    a, b, c = octant >> 2, octant >> 1 & 1, octant & 1
                    index = (outputs.values[row, octant, CORE] * ODDS_SCALE - LEAST_ODDS) * ODDS_STEPS
                    if index >= 1 and a < dz and b < dy and c < dx:
                        z, y = (k + outputs.start[0]) * dz + a, (j + outputs.start[1]) * dy + b
                        x = (i + outputs.start[2]) * dx + c
                        if start[0] <= z < stop[0] and start[1] <= y < stop[1] and start[2] <= x < stop[2]:
                            cores[z - first[0], y - first[1], x - first[2]] = table[int(min(index, len(table) - 1))]


def find_cores_in_memory(image: np.ndarray, voxel_size: Sequence[float]) -> np.ndarray:
    """For a whole volume of float32s, in which vessels are bright and missing voxels are NaN."""
    windows = Windows(Box.of(image.shape), image.shape, voxel_size)
    return find_cores(lambda box: np.ascontiguousarray(image[box.slices]), stored_level_of(image, voxel_size), windows)
