"""CREVER's large median, taken on the survey's cells, and the noise that goes with it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from vascdask.boxes import Box, Index
from vascdask.optics import Optics
from vascdask.segmentation.survey import BLANK, LEVEL, PEAK, cell_shape

MEDIAN_CELLS = 5
FILL_CELLS = 5  # how far the tissue's level is carried into cells with no data
WIDE_CONTRAST = 0.5  # of a typical vessel's; a plateau dimmer than this is tissue
WALL_STEEPNESS = 0.5  # of a plateau's height, within two cells; a gentler rise is uneven light
QUIETEST = 0.5  # of the typical noise; dark regions are never trusted further than this
LOUDEST = 3.0
NOISE_POWER = 0.4
GLARE_CELLS = 3
STEP_DOUBT = 0.15  # of a step in the background, counted as noise: cells cannot say where in them it lies


@dataclass(frozen=True)
class Background:
    """The level of the tissue and the noise of the smoothed image, for a box of cells."""

    level: np.ndarray
    noise: np.ndarray
    glare: np.ndarray  # the contrast of the brightest thing nearby, in noise units
    cells: Box

    @classmethod
    def flat_noise(cls, level: np.ndarray, cells: Box) -> "Background":
        return cls(level, np.ones_like(level), np.zeros_like(level), cells)


def background_reach(optics: Optics) -> Index:
    """The cells on each side that a cell's background depends on."""
    return tuple(edge + FILL_CELLS + MEDIAN_CELLS + 4 for edge in _opening_cells(optics.largest_radius, optics))


def background(maps: np.ndarray, cells: Box, optics: Optics) -> Background:
    """The background of the cells whose survey is `maps`."""
    level = tissue_level(maps, optics.zero_is_missing)
    wide, floor = wide_vessels(level, optics.largest_radius, optics)
    level = np.where(ndimage.maximum_filter(wide, 3), floor, level)
    relative = 1 + optics.noise_growth / optics.noise**2 * (level - optics.surveyed_level)
    bend = np.abs(level - ndimage.uniform_filter(level.astype(float), 3, mode="nearest").astype(np.float32))
    doubt = 3 * STEP_DOUBT * ndimage.maximum_filter(bend, 3)
    noise = np.sqrt(optics.clutter**2 * np.clip(relative, QUIETEST**2, LOUDEST**2) ** NOISE_POWER + doubt**2).astype(
        np.float32
    )
    glare = (ndimage.maximum_filter(np.nan_to_num(maps[PEAK], nan=-np.inf), GLARE_CELLS) - level) / noise
    return Background(level + np.float32(optics.sign * optics.background - optics.surveyed_level), noise, glare, cells)


def tissue_level(maps: np.ndarray, zero_is_missing: bool) -> np.ndarray:
    """The median of the cells' levels, axis by axis. Cells with no data take the level of the tissue beside them."""
    level = maps[LEVEL]
    missing = np.isnan(level)
    if zero_is_missing:
        missing |= ndimage.maximum_filter(maps[BLANK] > 0, 3)
    if missing.any():
        level = np.where(missing, -np.inf, level)
        for _ in range(FILL_CELLS):
            level = np.where(np.isinf(level), ndimage.maximum_filter(level, 3), level)
        level = np.where(np.isinf(level), np.nan_to_num(maps[LEVEL]), level)
    for axis in range(3):
        level = _median_of_five(level, axis)
    return level


def wide_vessels(level: np.ndarray, radius: float, optics: Optics) -> tuple[np.ndarray, np.ndarray]:
    """Where the median has followed a vessel of up to this radius, and the level of the tissue around.

    Such a vessel is a plateau that is narrow, about as bright as other vessels, and has a steep wall.
    """
    size = _opening_cells(radius, optics)
    floor = ndimage.grey_opening(level, size, mode="mirror")
    height = level - floor
    wide = height > WIDE_CONTRAST * optics.contrast
    if wide.any():
        wall = ndimage.maximum_filter(ndimage.morphological_gradient(level, 3), size)
        wide &= wall > WALL_STEEPNESS * height
    return wide, floor


def _opening_cells(radius: float, optics: Optics) -> Index:
    """Four times the largest radius, as the thesis has it, which leaves room for a confluence."""
    edges = np.multiply(cell_shape(optics.voxel_size), optics.voxel_size)
    return tuple(2 * int(np.ceil(2 * radius / edge)) + 1 for edge in edges)


def _median_of_five(values: np.ndarray, axis: int) -> np.ndarray:
    padded = np.pad(np.moveaxis(values, axis, 0), ((2, 2), (0, 0), (0, 0)), "reflect")
    a, b, c, d, e = (padded[k : k + values.shape[axis]] for k in range(MEDIAN_CELLS))
    low, high = np.maximum(np.minimum(a, b), np.minimum(c, d)), np.minimum(np.maximum(a, b), np.maximum(c, d))
    return np.moveaxis(np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), e)), 0, axis)
