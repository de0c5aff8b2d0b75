"""Find projection tails. Blur is the same in both directions, but a tail rises fast and falls slowly."""

from itertools import product

import numpy as np
from scipy import ndimage

from vascdask.methods.calibration.sampling import Patch
from vascdask.methods.image_model import NO_TAILS, Calibration
from vascdask.methods.segmentation.contrast import has_data
from vascdask.methods.segmentation.tails import remove_tails

FEWEST_PLANES = 32  # in a thinner stack a tail cannot be told from a vessel's own depth
MOST_PATCHES = 8
LEAST_SKEW = 0.4  # of the steps along z, from -1 to 1; shadows and fading light give up to 0.3
SKEW_LAGS = (2, 4)  # planes
SURROUND_VOXELS = 17  # the window within a plane whose mean stands for the background
LAGS = (1, 2, 3, 4, 6, 8, 12)  # planes at which the two sides of bright voxels are compared
SHARES, LENGTHS = np.linspace(0.3, 0.9, 7), np.geomspace(1.2, 10, 6)  # that are tried; the lengths are in planes
OVERSHOOT = 1.25  # times the share and the length that only just remove a tail, whose noise would pass for vessels
MOST_SHARE = 0.97  # so that something is left of a vessel that runs along z


def estimate_tails(patches: list[Patch], calibration: Calibration) -> tuple[float, ...]:
    """The share and the length for `remove_tails`: those that make the image most alike above and below its vessels."""
    deep = [
        patch for patch in patches if len(patch.image) >= FEWEST_PLANES and has_data(patch.image, calibration).all()
    ]
    samples = [_columns(patch.image, calibration.sign) for patch in deep[:: len(deep) // MOST_PATCHES + 1]]
    skew = max(np.median([_skews(sample) for sample in samples], axis=0), key=abs) if samples else 0
    if abs(skew) < LEAST_SKEW:
        return NO_TAILS

    def asymmetry(tails: tuple[float, ...]) -> float:
        sums = np.sum([_side_sums(sample, tails) for sample in samples], axis=0)
        return float(np.linalg.norm(sums[0] / sums[1]))

    share, length = min(product(SHARES, np.sign(skew) * LENGTHS), key=asymmetry)
    return float(min(OVERSHOOT * share, MOST_SHARE)), float(OVERSHOOT * length * calibration.voxel_size[0])


def _columns(image: np.ndarray, sign: float) -> np.ndarray:
    """The contrast in every third column along z, smoothed in the planes only; 0 if a face cuts its vessel."""
    values = np.float32(sign) * image.astype(np.float32)
    surround = ndimage.uniform_filter(values, (1, SURROUND_VOXELS, SURROUND_VOXELS))
    columns = (ndimage.uniform_filter(values, (1, 3, 3)) - surround)[:, 1::3, 1::3]
    return np.asarray(columns * (np.abs(columns[[0, -1]]).max(0) < np.abs(columns).max(0) / 2))


def _skews(columns: np.ndarray) -> list[float]:
    cubes = [(columns[lag:] - columns[:-lag]).astype(float) ** 3 for lag in SKEW_LAGS]
    return [cube.sum() / max(np.abs(cube).sum(), 1e-300) for cube in cubes]


def _side_sums(columns: np.ndarray, tails: tuple[float, ...]) -> np.ndarray:
    """By lag, without these tails: how much brighter it is below bright voxels than above, and how bright they are."""
    remove_tails(values := columns.astype(float).reshape(len(columns), 1, -1), tails, 1.0)
    weights = np.maximum(values, 0) ** 2
    return np.transpose(
        [
            (np.vdot(weights[k:-k], values[2 * k :] - values[: -2 * k]), np.vdot(weights[k:-k], values[k:-k]))
            for k in LAGS
        ]
    )
