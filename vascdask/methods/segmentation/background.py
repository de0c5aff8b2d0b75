"""CREVER's large median, taken on the cells of the coarse statistics, and the noise that goes with it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from vascdask.core.boxes import Box, Index
from vascdask.methods.image_model import TEXTURE, Calibration
from vascdask.methods.segmentation.coarse_statistics import BLANK, LEVEL, PEAK, cell_shape

MEDIAN_CELLS = 5
FILL_CELLS = 5  # how far the tissue's level is carried into cells with no data
WIDE_CONTRAST = 0.35  # of a typical vessel's; a plateau dimmer than this is tissue...
WIDE_NOISE = 10.0  # ...and so is one within this many times the noise
WALL_STEEPNESS = 0.5  # of a plateau's height, within two cells; a gentler rise is uneven light
LEAST_NOISE_RATIO = 0.5  # of the typical noise; the noise of a dark region is never taken as less
MOST_NOISE_RATIO = 5.0  # nor that of a bright region as more
TEXTURE_POWER = 0.2  # texture grows with the background as this power of the noise's growth in variance
LEAST_NOISE = 0.8  # of the modelled noise, which the unit of the contrast map never falls below
STEP_UNCERTAINTY = 0.3  # of a bend in the background, counted as noise: cells cannot say where in them a step lies
RANGE_NOISE = 0.65  # of the median range of a cell's octants; white noise has 0.53 of it
CONTRAST_CELLS = 9  # the window in which the brightest cell stands for a vessel's contrast
DIMMEST_REGION = 0.08  # of the volume's noise floor; no region's is taken as less
RIM_CELLS = 7  # the window in which empty space and brighter tissue together mark the specimen's surface
RIM_STEP = 3.0  # noise units between the two
SURFACE_GLOW_CELLS = 5  # the window in which a bright surface hides what is dimmer than itself
GLOWING_SHARE = 0.5  # of a surface's cells must glow for it to be a bright edge, not vessels that reach it


@dataclass(frozen=True)
class Background:
    """The level of the tissue and the noise of the smoothed image, for a box of cells."""

    level: np.ndarray
    noise: np.ndarray
    local_maximum: np.ndarray  # the contrast of the brightest thing nearby, in noise units
    surface_glow: np.ndarray  # near the specimen's surface, the mean contrast of that surface, in noise units
    cells: Box

    @classmethod
    def of_level(cls, level: np.ndarray, cells: Box) -> "Background":
        return cls(level, np.ones_like(level), np.zeros_like(level), np.zeros_like(level), cells)


def background_reach(calibration: Calibration) -> Index:
    """The cells on each side that a cell's background depends on."""
    return tuple(
        edge + FILL_CELLS + MEDIAN_CELLS + 2 * RIM_CELLS
        for edge in _opening_cells(calibration.largest_radius, calibration)
    )


def estimate_background(maps: np.ndarray, cells: Box, calibration: Calibration) -> Background:
    """The background of the cells whose coarse statistics are `maps`."""
    level, peak = tissue_level(maps, calibration.zero_is_missing), np.nan_to_num(maps[PEAK], nan=-np.inf)
    wide, floor = wide_vessels(level, calibration.largest_radius, calibration)
    wide = _window_maximum(wide, 3)
    level = np.where(wide, floor, level)
    # The median rounds off a specimen, so the tissue's level is carried out over its surface.
    tissue = np.minimum(_window_maximum(level, RIM_CELLS), calibration.coarse_level)
    outside = (peak < tissue - RIM_STEP * calibration.noise_floor) | no_data(maps, calibration.zero_is_missing)
    rim = _window_maximum(outside, RIM_CELLS) & ~wide
    level = np.where(rim, np.maximum(level, tissue), level)
    growth = 1 + calibration.noise_growth / calibration.noise**2 * (level - calibration.coarse_level)
    growth = np.clip(growth, LEAST_NOISE_RATIO**2, MOST_NOISE_RATIO**2)
    deviation = np.maximum(
        calibration.noise_floor * growth**TEXTURE_POWER, LEAST_NOISE * calibration.noise * np.sqrt(growth)
    )
    deviation = np.minimum(deviation, local_noise_floor(maps, calibration))
    noise = np.hypot(
        deviation, STEP_UNCERTAINTY * _window_maximum(np.abs(level - _window_sum(level, 3) / 27), 3)
    ).astype(np.float32)
    surface_glow = np.zeros_like(level)
    if rim.any():
        surface = _window_maximum(outside, 3) & ~outside & ~wide
        glow = np.where(surface, np.maximum(peak - level, 0) / noise, 0)
        count = _window_sum(surface.astype(np.float32), RIM_CELLS)
        glowing = _window_sum((glow > RIM_STEP).astype(np.float32), RIM_CELLS) > GLOWING_SHARE * count
        surface_glow = (
            (_window_maximum(outside, SURFACE_GLOW_CELLS) & ~wide & glowing)
            * _window_sum(glow, RIM_CELLS)
            / np.maximum(count, RIM_CELLS)
        )
    shift = np.float32(calibration.sign * calibration.background - calibration.coarse_level)
    return Background(level + shift, noise, (_window_maximum(peak, 3) - level) / noise, surface_glow, cells)


def local_noise_floor(maps: np.ndarray, calibration: Calibration) -> np.ndarray:
    """The calibration's noise floor as a region would have it alone, from its cells' ranges; infinity if unknown.

    The median range bounds the noise, and the greatest stands for a vessel's contrast. Both follow the light and gain.
    """
    ranges = np.where(no_data(maps, calibration.zero_is_missing), np.inf, maps[PEAK] - maps[LEVEL]).astype(np.float32)
    usual = ranges
    for axis in range(3):
        usual = _median_of_five(usual, axis)
    octant_gain = np.sqrt(8 / np.prod(cell_shape(calibration.voxel_size)))
    noise = _window_maximum(usual, 3) * np.float32(RANGE_NOISE * calibration.white_gain / octant_gain)
    texture = np.float32(TEXTURE) * _window_maximum(ranges, CONTRAST_CELLS)
    return np.maximum(np.maximum(noise, texture), np.float32(DIMMEST_REGION * calibration.noise_floor))


def no_data(maps: np.ndarray, zero_is_missing: bool) -> np.ndarray:
    return np.isnan(maps[LEVEL]) | (_window_maximum(maps[BLANK] > 0, 3) if zero_is_missing else False)


def tissue_level(maps: np.ndarray, zero_is_missing: bool) -> np.ndarray:
    """The median of the cells' levels, axis by axis. Cells with no data take the level of the tissue beside them."""
    level, missing = maps[LEVEL], no_data(maps, zero_is_missing)
    if missing.any():
        level = np.where(missing, np.inf, level)
        for _ in range(FILL_CELLS):
            level = np.where(np.isinf(level), -_window_maximum(-level, 3), level)
        level = np.where(np.isinf(level), np.nan_to_num(maps[LEVEL]), level)
    for axis in range(3):
        level = _median_of_five(level, axis)
    return level


def wide_vessels(level: np.ndarray, radius: float, calibration: Calibration) -> tuple[np.ndarray, np.ndarray]:
    """Where the median has followed a vessel of up to this radius, and the level of the tissue around.

    Such a vessel is a plateau that is narrow, about as bright as other vessels, and has a steep wall.
    """
    size = _opening_cells(radius, calibration)
    floor = _window_maximum(-_window_maximum(-level, size), size)
    height = level - floor
    wide = level - np.maximum(floor, calibration.coarse_level) > max(
        WIDE_CONTRAST * calibration.contrast, WIDE_NOISE * calibration.noise
    )
    if wide.any():
        wall = _window_maximum(_window_maximum(level, 3) + _window_maximum(-level, 3), size)
        wide &= wall > WALL_STEEPNESS * height
    return wide, floor


def _opening_cells(radius: float, calibration: Calibration) -> Index:
    """Four times the largest radius, as the thesis has it, which leaves room for a confluence."""
    edges = np.multiply(cell_shape(calibration.voxel_size), calibration.voxel_size)
    return tuple(2 * int(np.ceil(2 * radius / edge)) + 1 for edge in edges)


def _window_maximum(values: np.ndarray, size: int | Index) -> np.ndarray:
    """The maximum in a window of odd size. Doubling the reach at each step is several times as quick as SciPy."""
    for axis, width in enumerate(np.broadcast_to(size, 3)):
        values, reach = np.moveaxis(values, axis, 0), 0
        while (step := min(reach + 1, width // 2 - reach)) > 0:
            before, values, reach = values, values.copy(order="K"), reach + step
            np.maximum(values[step:], before[:-step], out=values[step:])
            np.maximum(values[:-step], before[step:], out=values[:-step])
        values = np.moveaxis(values, 0, axis)
    return values


def _window_sum(values: np.ndarray, size: int) -> np.ndarray:
    """The sum in a window. Unlike a running sum, it does not depend on where the array starts."""
    for axis in range(3):
        values = ndimage.correlate1d(values, np.ones(size), axis, mode="nearest")
    return values


def _median_of_five(values: np.ndarray, axis: int) -> np.ndarray:
    padded = np.pad(np.moveaxis(values, axis, 0), ((2, 2), (0, 0), (0, 0)), "reflect")
    a, b, c, d, e = (padded[k : k + values.shape[axis]] for k in range(MEDIAN_CELLS))
    low, high = np.maximum(np.minimum(a, b), np.minimum(c, d)), np.minimum(np.maximum(a, b), np.maximum(c, d))
    return np.moveaxis(np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), e)), 0, axis)
