"""The noise of the smoothed image, and how it grows with the background."""

from dataclasses import replace

import numpy as np

from vascdask.calibration.sampling import Patch
from vascdask.optics import Optics
from vascdask.segmentation.background import Background, tissue_level
from vascdask.segmentation.contrast import contrast_values
from vascdask.segmentation.survey import BLANK, LEVEL, PEAK, cell_shape

STRIDE = 3  # voxels between samples, whose noise is correlated anyway
BINS = 5
RANGE = 1500  # the noise is taken as at least the brightest contrast over this, which is all that a field can hold
ROUNDING = 0.2  # grey levels; an integer image is never quieter than its rounding


def zero_is_missing(patches: list[Patch]) -> bool:
    """Are zeros a surround or a mask, around tissue that is itself never zero? Otherwise they are its dark level."""
    maps = np.concatenate([patch.maps.reshape(3, -1) for patch in patches], axis=1)
    solid, partial = maps[BLANK] == 0, (maps[BLANK] > 0) & (maps[BLANK] < 1)
    textured = solid & (maps[PEAK] > maps[LEVEL])
    return bool((maps[BLANK] == 1).any() and textured.sum() > 2 * partial.sum())


def with_noise(patches: list[Patch], optics: Optics) -> Optics:
    """Measure the noise on the dark side of the background, where there are no vessels."""
    levels, residuals = [], []
    for patch in patches:
        level = tissue_level(patch.maps, optics.zero_is_missing)
        values = contrast_values(patch.image, patch.box, Background(level, np.ones_like(level), patch.cells), optics)
        voxels = [np.arange(a, b, STRIDE) for a, b in zip(patch.box.start, patch.box.stop, strict=True)]
        cells = (v // c - s for v, c, s in zip(voxels, cell_shape(optics.voxel_size), patch.cells.start, strict=True))
        raw = patch.image[::STRIDE, ::STRIDE, ::STRIDE]
        known = np.isfinite(raw) & ((raw != 0) | (not optics.zero_is_missing))
        levels.append(level[np.ix_(*cells)][known])
        residuals.append(values[::STRIDE, ::STRIDE, ::STRIDE][known])
    level, residual = np.concatenate(levels), np.concatenate(residuals)
    if not len(level):
        return optics
    bins = np.array_split(np.argsort(level, kind="stable"), min(BINS, len(level)))
    middle, centre, spread = np.array([(np.median(level[rows]), *_dark_side(residual[rows])) for rows in bins]).T
    typical, (low, high) = float(np.median(middle)), np.triu_indices(len(bins), 1)
    rise = middle[high] - middle[low]
    slopes = (spread[high] ** 2 - spread[low] ** 2)[rise > np.median(spread)] / rise[rise > np.median(spread)]
    growth = float(optics.sign * max(optics.sign * np.median(slopes), 0)) if len(slopes) else 0.0
    noise = np.sqrt(max(np.median(spread**2 - growth * (middle - typical)), 0))
    least = max(residual.max() / RANGE, 1e-6 * abs(typical), 1e-30)
    if patches[0].image.dtype.kind != "f":
        least = max(least, ROUNDING * np.sqrt(np.prod([(optics.smoothing_taps(a) ** 2).sum() for a in range(3)])))
    background = optics.sign * (typical + float(np.median(centre)))
    return replace(
        optics, background=background, surveyed_level=typical, noise=float(max(noise, least)), noise_growth=growth
    )


def _dark_side(values: np.ndarray) -> tuple[float, float]:
    """The centre and standard deviation of the normal part of values that have a bright tail."""
    values, count = np.sort(values), len(values)
    for _ in range(6):
        centre = values[count // 2]
        spread = centre - values[int(0.1587 * count)]
        count = max(int(np.searchsorted(values, centre + 2.5 * spread, "right")), 1)
    return float(centre), float(spread)
