"""The background voxel by voxel, where cells are too coarse for it: at a step, on a steep slope, and in a dense bed.

There the cells give only a range, and within it the background is a grey opening of the smoothed image. An opening
follows any step exactly, and passes under any vessel that is thinner than its box.
"""

import numpy as np
from scipy import ndimage

from vascdask.core.boxes import Box, Grid
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.background import Background
from vascdask.methods.segmentation.cell_filters import window_maximum
from vascdask.methods.segmentation.coarse_statistics import cell_shape

OPENING_HALF_WIDTHS = 1.5, 2.0  # of a thin vessel, on each side of the box: at steps, and in a dense bed
WIDEST_OPENING = 10  # voxels on each side; bounds the halo
RIM_SHARE = 0.5  # of the box's half-width; a step is carried this far, as the box does not fit into a curved rim
OPENING_DIP = 2.0  # noise units by which the opening of noise lies under its mean
TILE_VOXELS = 128  # along each axis, at most, are opened at a time, which bounds the memory


def opening_reach(calibration: Calibration) -> np.ndarray:
    """The voxels on each side that the opening depends on."""
    return np.add(*_half_widths(calibration))


def _half_widths(calibration: Calibration) -> tuple[np.ndarray, np.ndarray]:
    """Of the boxes that erode and then dilate, along each axis."""
    dense = calibration.denseness
    voxels = np.interp(dense, (0, 1), OPENING_HALF_WIDTHS) * calibration.thin_half_widths / calibration.spacing
    erosion = np.clip(np.rint(voxels), 1, WIDEST_OPENING).astype(int)
    return erosion, erosion + np.ceil(RIM_SHARE * (1 - dense) * erosion).astype(int)


def uncertain_boxes(background: Background, box: Box, calibration: Calibration) -> list[Box]:
    """Parts of `box` that hold every voxel whose background the cells leave open."""
    if not background.spread.any():
        return []
    tiles = Grid.of(box.stop, TILE_VOXELS)
    return [
        part for tile in tiles.touching(box) for part in _open_parts(background, tiles.box(tile) & box, calibration)
    ]


def _open_parts(background: Background, box: Box, calibration: Calibration) -> list[Box]:
    cell = cell_shape(calibration.voxel_size)
    cells = box.coarsened(cell).grown(1) & background.cells
    if not (is_open := background.spread[cells.within(background.cells)] > 0).any():
        return []
    found = ndimage.find_objects(ndimage.label(window_maximum(is_open, 3))[0])
    parts = (Box.of([s.stop - s.start for s in part], np.add(cells.start, [s.start for s in part])) for part in found)
    return [voxels for part in parts if (voxels := part.refined(cell) & box).size]


def over_opening(
    most: np.ndarray, floor: np.ndarray, noise: np.ndarray, known: np.ndarray, calibration: Calibration
) -> np.ndarray:
    """The contrast over the opening, from `most`, which is that over `floor`. An empty `known` means every voxel."""
    smoothed = most * noise + floor
    if known.size:
        smoothed[~known] = np.inf
    erosion, dilation = (tuple(2 * voxels + 1) for voxels in _half_widths(calibration))
    with np.errstate(invalid="ignore"):
        height = smoothed - window_maximum(-window_maximum(-smoothed, erosion), dilation)
    return np.fmin(height / noise - np.float32(OPENING_DIP * calibration.noise / calibration.noise_floor), most)
