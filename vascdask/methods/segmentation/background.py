"""CREVER's large median, taken on the cells of the coarse statistics, and the noise that goes with it."""

from dataclasses import dataclass

import numpy as np

from vascdask.core.boxes import Box, Index
from vascdask.methods.image_model import TEXTURE, Calibration
from vascdask.methods.segmentation.cell_filters import (
    FILL_CELLS,
    MEDIAN_CELLS,
    window_maximum,
    window_mean,
    window_median,
    window_opening,
)
from vascdask.methods.segmentation.coarse_statistics import BLANK, LEVEL, PEAK, ROUGHNESS, cell_shape

WIDE_CONTRAST = 0.35  # of a typical vessel's; a plateau dimmer than this is tissue...
WIDE_NOISE = 10.0  # ...and so is one within this many times the noise
WALL_STEEPNESS = 0.5  # of a plateau's height, within two cells; a gentler rise is uneven light
WALL_CELLS = 5  # the window in which the wall of a wide vessel makes the cells rough
LUMEN_NOISE = (5, 7)  # noise units; a higher plateau is a vessel, and a lower one is tissue unless it is even
LUMEN_SHARE = 0.7  # of the highest plateau nearby; a lower one is its slope or its haze
LUMEN_SPREAD = 0.4  # of a plateau's height: the range within its cells, above which it holds other things
LEAST_GROWTH = 0.85  # of the typical noise; a dark background alone never predicts less
NOISIER = 1.25  # a region's roughness may differ from what its level predicts by this factor upwards...
QUIETER = 1.5  # ...and this one downwards, before the noise follows it
DIMMEST_REGION = 0.08  # of the volume's noise; no region's is taken as less
CONTRAST_CELLS = 9  # the window in which the brightest cell stands for a vessel's contrast
LEAST_CONTRAST = 0.7  # of what its noise implies; a region with no vessels must not lower its thresholds without end
STEP_UNCERTAINTY = 0.08  # of the height of a shoulder in the background, counted as noise: the median rounds it off
STEEPEST_FALL = 1.0  # noise units; a cell's level is at most this far under its neighbour's
LEAST_STEP = 3.0  # noise units; if the cells around differ by more, the background is found voxel by voxel...
STEP_SHARE = 0.15  # ...if that holds for this share of the cells nearby
SURFACE_CELLS = 7  # the window in which empty space and brighter tissue together mark the specimen's surface
SURFACE_STEP = 3.0  # noise units between the two
DARK_SHARE = 0.15  # of that window must be empty space, or it is only a dark spot in the tissue
SURFACE_GLOW_CELLS = 5  # the window in which a bright surface hides what is dimmer than itself
GLOWING_SHARE = 0.5  # of a surface's cells must glow for it to be a bright edge, not vessels that reach it


@dataclass(frozen=True)
class Background:
    """The level of the tissue and the noise of the smoothed image, for a box of cells."""

    level: np.ndarray
    spread: np.ndarray  # how far under `level` the background of a voxel may lie; mostly 0
    noise: np.ndarray
    local_maximum: np.ndarray  # the contrast of the brightest thing nearby, in noise units
    surface_glow: np.ndarray  # near the specimen's surface, the mean contrast of that surface, in noise units
    lumen: np.ndarray  # the contrast of a wide vessel's even lumen, in noise units, or 0
    cells: Box

    @classmethod
    def of_level(cls, level: np.ndarray, cells: Box) -> "Background":
        zeros = np.zeros_like(level)
        return cls(level, zeros, zeros + 1, zeros, zeros, zeros, cells)


def background_reach(calibration: Calibration) -> Index:
    """The cells on each side that a cell's background depends on."""
    return tuple(
        edge + FILL_CELLS + MEDIAN_CELLS + 2 * SURFACE_CELLS
        for edge in _opening_cells(calibration.largest_radius, calibration)
    )


def estimate_background(maps: np.ndarray, cells: Box, calibration: Calibration, at_steps: bool = True) -> Background:
    """The background of the cells whose coarse statistics are `maps`. Without `at_steps`, it has no spread at those."""
    level, peak = tissue_level(maps, calibration.zero_is_missing), np.nan_to_num(maps[PEAK], nan=-np.inf)
    wide, floor = wide_vessels(level, calibration.largest_radius, calibration)
    wide = window_maximum(wide, 3)
    size = _opening_cells(calibration.largest_radius, calibration)
    lumen = np.maximum(level - _without_tubes(level, size) - np.float32(calibration.noise), 0)
    even = _even_lumens(maps, lumen)
    lumen *= np.maximum(np.interp(window_maximum(lumen, 3) / calibration.noise_floor, LUMEN_NOISE, (0, 1)), even > 0)
    level = np.where(wide, floor, level - lumen)
    # The level predicts the noise more precisely than the roughness shows it, but not across tiles or in texture.
    growth = 1 + calibration.noise_growth / calibration.noise**2 * (level - calibration.coarse_level)
    predicted, shown = np.sqrt(np.maximum(growth, LEAST_GROWTH**2)), relative_roughness(maps, calibration)
    if wide.any():  # its walls are rough, but are not noise
        shown = np.where(window_maximum(wide, WALL_CELLS), window_opening(shown, size), shown)
    gain = np.clip(predicted, shown / NOISIER, shown * QUIETER)
    # The haze beside a wide vessel is rough, but the capillaries in it are no brighter for that.
    noise = np.maximum(local_noise_floor(maps, np.minimum(gain, predicted), calibration), calibration.noise * gain)
    shoulder = window_maximum(np.maximum(level - window_mean(level, np.ones(level.shape, bool), 3), 0), 3)
    # Cells cannot say where in them a step lies, so the brighter side's level is carried over it.
    lowest, level = -window_maximum(-level, 3), np.maximum(level, window_maximum(level, 3) - STEEPEST_FALL * noise)
    noise = np.hypot(noise, STEP_UNCERTAINTY * shoulder)
    glow = _surface_glow(maps, level, noise, wide, calibration)
    local_maximum, crowding = (window_maximum(peak, 3) - level) / noise, np.float32(calibration.crowding) * gain
    spread = 2 * crowding + (_broad_steps(level - lowest - LEAST_STEP * noise) if at_steps else 0)
    level = level + np.float32(calibration.sign * calibration.background - calibration.coarse_level) * gain + crowding
    return Background(level, spread, noise, local_maximum, glow, even / noise, cells)


def _broad_steps(rise: np.ndarray) -> np.ndarray:
    """The positive rises, but for those at a mere bump, such as a trunk leaves in the level."""
    if not (is_step := rise > 0).any():
        return np.zeros_like(rise)
    return np.asarray(rise * (is_step & (window_mean(is_step, np.ones_like(is_step), WALL_CELLS) > STEP_SHARE)))


def _even_lumens(maps: np.ndarray, lumen: np.ndarray) -> np.ndarray:
    """The contrast of a plateau, in and beside it, if it is even and is not the slope of a brighter one."""
    if not lumen.any():
        return lumen
    spread = window_median(maps[PEAK] - maps[LEVEL], np.isnan(maps[LEVEL]))
    is_even = (lumen > LUMEN_SHARE * window_maximum(lumen, SURFACE_CELLS)) & (spread < LUMEN_SPREAD * lumen)
    return window_maximum(lumen * is_even, 3)


def _surface_glow(
    maps: np.ndarray, level: np.ndarray, noise: np.ndarray, wide: np.ndarray, calibration: Calibration
) -> np.ndarray:
    """The mean contrast of the specimen's surface nearby, if most of it glows.

    The surface is where tissue meets dark space that is not a mere spot. Missing data is not such space.
    """
    under_tissue = np.minimum(window_maximum(level, SURFACE_CELLS), calibration.coarse_level)
    under_tissue -= SURFACE_STEP * max(calibration.noise_floor, calibration.roughness)
    dark = (maps[PEAK] < under_tissue) & ~no_data(maps, calibration.zero_is_missing)
    if not dark.any():
        return np.zeros_like(level)
    outside = dark & (window_mean(dark, np.ones_like(dark), SURFACE_CELLS) > DARK_SHARE)
    surface = window_maximum(outside, 3) & ~outside & ~wide & (level >= under_tissue)
    near = window_maximum(outside, SURFACE_GLOW_CELLS)
    contrast = np.fmax(maps[PEAK] - level, 0) / noise
    glow = np.nan_to_num(window_mean(contrast, surface, SURFACE_CELLS))
    glowing = window_mean(contrast > SURFACE_STEP, surface, SURFACE_CELLS) > GLOWING_SHARE
    return (near & ~wide & glowing) * glow


def relative_roughness(maps: np.ndarray, calibration: Calibration) -> np.ndarray:
    """How many times the calibration's noise each cell has, by the roughness around it."""
    if not calibration.roughness:
        return np.ones_like(maps[LEVEL])
    least = min(max(calibration.rounding_noise / calibration.noise, DIMMEST_REGION), 1.0)
    return np.maximum(local_roughness(maps, calibration.zero_is_missing) / calibration.roughness, least)


def local_noise_floor(maps: np.ndarray, gain: np.ndarray, calibration: Calibration) -> np.ndarray:
    """The calibration's noise floor as each region would have it alone, given `gain` times the volume's noise.

    The brightest thing nearby stands for a vessel's contrast. It may be far off, so `gain` bounds it.
    """
    brightest = window_maximum(np.nan_to_num(maps[PEAK] - maps[LEVEL]), CONTRAST_CELLS)
    least, most = LEAST_CONTRAST * np.minimum(gain, 1), np.maximum(gain, 1)
    contrast = np.clip(brightest, least * calibration.contrast, most * calibration.contrast)
    return np.maximum(calibration.noise * gain, TEXTURE * contrast).astype(np.float32)


def no_data(maps: np.ndarray, zero_is_missing: bool) -> np.ndarray:
    """The cells with missing data. Zeros may reach from a blank cell into the next without filling an octant."""
    blank = (maps[BLANK] > 0) | window_maximum(maps[BLANK] == 1, 3) if zero_is_missing else False
    return np.isnan(maps[LEVEL]) | blank


def tissue_level(maps: np.ndarray, zero_is_missing: bool) -> np.ndarray:
    """The median of the cells' levels. Cells with no data take the level of the tissue beside them."""
    return window_median(maps[LEVEL], no_data(maps, zero_is_missing))


def local_roughness(maps: np.ndarray, zero_is_missing: bool) -> np.ndarray:
    """The median of the cells' roughness. At a step, that of the rougher side is carried over it."""
    return window_maximum(window_median(maps[ROUGHNESS], no_data(maps, zero_is_missing)), 3)


def wide_vessels(level: np.ndarray, radius: float, calibration: Calibration) -> tuple[np.ndarray, np.ndarray]:
    """Where the median has followed a vessel of up to this radius, and the level of the tissue around.

    Such a vessel is a plateau that is narrow, about as bright as other vessels, and has a steep wall.
    """
    size = _opening_cells(radius, calibration)
    floor = window_opening(level, size)
    wide = level - np.maximum(floor, calibration.coarse_level) > max(
        WIDE_CONTRAST * calibration.contrast, WIDE_NOISE * calibration.noise
    )
    if wide.any():
        wide &= window_maximum(local_rise(level), size) > WALL_STEEPNESS * (level - floor)
    return wide, floor


def local_rise(level: np.ndarray) -> np.ndarray:
    """From the darkest to the brightest of a cell and its neighbours."""
    return window_maximum(level, 3) + window_maximum(-level, 3)


def _without_tubes(level: np.ndarray, size: Index) -> np.ndarray:
    """The level less all that is narrower than `size` along two axes, however dim.

    A sheet of tissue stays. A plate that is deeper than the stack would fit into any vessel, and is not tried.
    """
    plates = [(*size[:axis], 1, *size[axis + 1 :]) for axis in range(3)]
    opened = [window_opening(level, plate) for plate in plates if np.less_equal(plate, level.shape).all()]
    return np.max(opened, axis=0) if opened else level


def _opening_cells(radius: float, calibration: Calibration) -> Index:
    """Four times the largest radius, as the thesis has it, which leaves room for a confluence."""
    edges = np.multiply(cell_shape(calibration.voxel_size), calibration.voxel_size)
    return tuple(2 * int(np.ceil(2 * radius / edge)) + 1 for edge in edges)
