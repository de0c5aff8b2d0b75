"""The noise of the smoothed image, and how it grows with the background."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from vascdask.methods.calibration.sampling import Patch
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.background import DIMMEST_REGION, Background, local_roughness, tissue_level
from vascdask.methods.segmentation.coarse_statistics import BLANK, LEVEL, PEAK, cell_shape
from vascdask.methods.segmentation.contrast import contrast_values, has_data

STRIDE = 4  # voxels between samples, whose noise is correlated anyway
LEVEL_BINS = 5
MODE_STEPS = 8  # of the mean shift
INTERIOR_SHARE = 0.25  # of the cells that are not zero lie well inside tissue; vessels alone have no such inside
LEAST_TISSUE = 0.15  # of the sample, whose patches were chosen for having structure
LEAST_LAG = 6  # voxels; more than the width of a stripe
SMOOTHING_LAGS = 3  # the lag is at least this many times the smoothing
DYNAMIC_RANGE = 1500  # of a contrast map; the noise is taken as at least the brightest contrast over this
STEP_SAMPLES = 4096  # voxels of each patch, among which the closest two levels are sought


def zero_is_missing(patches: list[Patch]) -> bool:
    """Are zeros a surround or a mask, around tissue that is itself never zero? Otherwise they are its dark level."""
    solid = [patch.maps[BLANK] == 0 for patch in patches]
    interior = (
        ndimage.minimum_filter(s, 3) & (p.maps[PEAK] > p.maps[LEVEL]) for s, p in zip(solid, patches, strict=True)
    )
    filled = sum((patch.maps[BLANK] < 1).sum() for patch in patches)
    return any((patch.maps[BLANK] == 1).any() for patch in patches) and bool(
        sum(map(np.sum, interior)) > INTERIOR_SHARE * filled
    )


def grey_step(patches: list[Patch]) -> float:
    """The least difference between two grey levels. An 8-bit image that was rescaled to 16 bits has one of 257."""
    samples = np.concatenate([patch.image.flat[:: patch.image.size // STEP_SAMPLES | 1] for patch in patches])
    steps = np.diff(np.unique(samples[np.isfinite(samples)]).astype(float))
    return float(steps.min()) if len(steps) else float(samples.dtype.kind != "f")


def estimate_noise(patches: list[Patch], calibration: Calibration) -> Calibration:
    """Measure the noise from second differences of the smoothed image, between its vessels.

    The lag is long enough for any correlation of the noise to have died away. A slow error in the background
    cancels. Only the darker triples of voxels count: their sum is independent of their second difference.
    """
    triples = [
        np.concatenate(found, axis=1) for found in zip(*(_triples(p, calibration) for p in patches), strict=True)
    ]
    level, roughness, value, total, difference = np.concatenate(triples, axis=1)
    along_x = np.arange(len(level)) >= triples[0].shape[1]
    if len(level) < 2 * LEVEL_BINS:
        return calibration
    rows = []
    for group in np.array_split(np.argsort(level, kind="stable"), LEVEL_BINS):
        dark = group[total[group] <= np.median(total[group])]
        deviations = [
            np.quantile(np.abs(difference[part]), 0.6827)
            for part in (dark[along_x[dark]], dark[~along_x[dark]])
            if len(part)
        ]
        rows.append(
            (np.median(level[group]), np.median(roughness[dark]), max(deviations))
        )  # stripes show along one axis only
    middle, rough, deviation = np.array(rows).T
    lit = level > np.quantile(level, 0.05) + 2 * deviation.min()  # the darkest even level may be the empty space around
    typical = float(np.median(level[lit] if lit.mean() > LEAST_TISSUE else level))
    low, high = np.triu_indices(LEVEL_BINS, 1)
    rise = middle[high] - middle[low]
    slopes = (deviation[high] ** 2 - deviation[low] ** 2)[rise > np.median(deviation)] / rise[
        rise > np.median(deviation)
    ]
    growth = float(calibration.sign * max(calibration.sign * np.median(slopes), 0)) if len(slopes) else 0.0
    noise = np.sqrt(max(np.median(deviation**2 - growth * (middle - typical)), 0))
    typical_roughness = float(noise * np.median(rough / np.where(deviation > 0, deviation, np.inf)))
    noise = float(max(noise, calibration.rounding_noise, total.max() / 3 / DYNAMIC_RANGE, 1e-6 * abs(typical), 1e-30))
    gain = np.maximum(roughness / typical_roughness, DIMMEST_REGION) if typical_roughness else 1.0
    return replace(
        calibration,
        background=calibration.sign * (typical + _mode(value / gain, noise)),
        coarse_level=typical,
        noise=noise,
        noise_growth=growth,
        roughness=typical_roughness,
    )


def residuals(patch: Patch, calibration: Calibration) -> tuple[np.ndarray, np.ndarray]:
    """The level of a patch's cells, and its smoothed image less that."""
    level = tissue_level(patch.maps, calibration.zero_is_missing)
    return level, contrast_values(patch.image, patch.box, Background.of_level(level, patch.cells), calibration)


def _triples(patch: Patch, calibration: Calibration) -> Iterator[np.ndarray]:
    """For triples of voxels along y, then x: the level and the roughness there, and three figures of their contrast.

    Those are the middle voxel's, the sum, and the second difference, scaled to have the deviation of the noise.
    """
    level, values = residuals(patch, calibration)
    roughness = local_roughness(patch.maps, calibration.zero_is_missing)
    known = has_data(patch.image, calibration)
    lattice = patch.box.start, cell_shape(calibration.voxel_size), patch.cells.start
    for axis in (1, 2):
        sigma = calibration.smoothing / calibration.voxel_size[axis]
        lag = max(int(np.ceil(SMOOTHING_LAGS * sigma)), LEAST_LAG)
        near, far = np.exp(-np.square([lag, 2 * lag]) / max(4 * sigma**2, 1e-6))  # the smoothing's correlation
        lags = lag * (np.arange(3) == axis)
        middles = [np.arange(lag, size - lag, STRIDE) for lag, size in zip(lags, values.shape, strict=True)]
        grids = [np.ix_(*map(np.add, middles, way * lags)) for way in (-1, 0, 1)]
        before, middle, after = (values[grid] for grid in grids)
        cells = np.ix_(*((m + start) // edge - first for m, start, edge, first in zip(middles, *lattice, strict=True)))
        difference = (before - 2 * middle + after) / np.sqrt(6 - 8 * near + 2 * far)
        found = np.stack([level[cells], roughness[cells], middle, before + middle + after, difference])
        yield found[:, known[grids[0]] & known[grids[2]]]


def _mode(values: np.ndarray, width: float) -> float:
    """The commonest value, by mean shift from the median. The bright tail of the vessels does not move it."""
    centre = np.median(values)
    for _ in range(MODE_STEPS):
        centre = np.average(values, weights=np.exp(-0.5 * np.minimum(((values - centre) / width) ** 2, 100)))
    return float(centre)
