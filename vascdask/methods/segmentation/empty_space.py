"""Space so empty that it need not be filtered: padding, and the medium around a specimen.

It is judged cell by cell from the coarse statistics, and its contrast map is 0 whichever chunk holds it.
"""

import numpy as np
from scipy import ndimage

from vascdask.core.boxes import Box, Index
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.background import CONTRAST_CELLS, local_noise_floor, relative_roughness, tissue_level
from vascdask.methods.segmentation.cell_filters import FILL_CELLS, MEDIAN_CELLS
from vascdask.methods.segmentation.coarse_statistics import BLANK, PEAK

FAINTEST_SIGNAL = 2.0  # noise units; about what a thin vessel that is just bright enough to seed adds to an octant
LOCAL_MARGIN = 2.0  # on a quiet region's own noise floor, whose noise alone would otherwise reach that
MARGIN_CELLS = 4  # around any such signal: more than the longest bridge, whose glow is read from the contrast map
# The cells on each side that decide whether a cell is empty.
EMPTY_SPACE_REACH = MARGIN_CELLS + max(CONTRAST_CELLS // 2, FILL_CELLS + MEDIAN_CELLS // 2 + 2)


def find_empty_cells(maps: np.ndarray, calibration: Calibration) -> np.ndarray:
    """The cells near which nothing stands out, either of its surroundings or, as a wide lumen does, of the tissue."""
    level = tissue_level(maps, calibration.zero_is_missing)
    floor = ndimage.minimum_filter(np.fmin(level, calibration.coarse_level), 3, mode="nearest")
    local = local_noise_floor(maps, relative_roughness(maps, calibration), calibration)
    occupied = maps[PEAK] > floor + FAINTEST_SIGNAL * np.minimum(LOCAL_MARGIN * local, calibration.noise_floor)
    if calibration.zero_is_missing:
        occupied &= maps[BLANK] < 1
    return ~ndimage.maximum_filter(occupied, 2 * MARGIN_CELLS + 1) if occupied.any() else ~occupied


def occupied_box(empty: np.ndarray, box: Box, cell: Index) -> Box:
    """The least part of `box` that holds all its cells that are not empty. There must be some."""
    (found,), first = ndimage.find_objects((~empty).view(np.uint8)), box.coarsened(cell).start
    start, stop = (np.add(first, ends) * cell for ends in zip(*((s.start, s.stop) for s in found), strict=True))
    return Box.of(stop - start, start) & box


def clear_empty_cells(contrast_map: np.ndarray, empty: np.ndarray, box: Box, cell: Index) -> None:
    """Zero the empty cells. `contrast_map` fills `box`, and `empty` covers the cells that `box` touches."""
    lattice = zip(box.start, box.stop, cell, strict=True)
    z, y, x = (np.arange(start, stop) // edge - start // edge for start, stop, edge in lattice)
    for layer in np.flatnonzero(empty.any((1, 2))):
        contrast_map[slice(*np.searchsorted(z, [layer, layer + 1]))] *= ~empty[layer][y][:, x]
