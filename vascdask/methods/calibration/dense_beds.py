"""Beds so dense that no tissue shows between the vessels, such as the liver's. The noise measured there is vessels."""

from dataclasses import replace

import numpy as np

from vascdask.methods.calibration.noise import LEAST_LAG
from vascdask.methods.calibration.sampling import Patch
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.contrast import contrast_values, has_data

UNCLEAR = (7.5, 9.0)  # noise units; typical peaks this low are only those that reach the threshold, and the rest do not
TAIL_NOISE = 2.0  # noise units, beyond which voxels count as bright or as dark
BRIGHT_EXCESS = (0.02, 0.05)  # the share of bright voxels less that of dark ones, which is 0 for noise or texture
WHITE_SHARES = (0.1, 0.2)  # of the noise is white; in a detector's, about all of it is
VESSEL_SHARE = 0.85  # of the measured noise is taken for vessels in a bed that is wholly dense
CROWDING = 2.5  # times what is taken for vessels: how far the valleys between them lie from their mean


def allow_for_dense_bed(patches: list[Patch], calibration: Calibration) -> Calibration:
    """Lower the noise, and let the background follow the valleys, as far as three things hold, each a matter of degree.

    Nothing stands clear of the noise; it is smoother than a detector's along both y and x; and it is mostly bright.
    """
    if not (unclear := np.interp(calibration.contrast / calibration.noise, UNCLEAR, (1, 0))):
        return calibration
    white, excess = _describe_noise(patches, calibration)
    dense = unclear * np.interp(white, WHITE_SHARES, (1, 0)) * np.interp(excess, BRIGHT_EXCESS, (0, 1))
    of_vessels = float(dense * VESSEL_SHARE * calibration.noise)
    return replace(
        calibration,
        noise=calibration.noise - of_vessels,
        noise_growth=calibration.noise_growth * (1 - of_vessels / calibration.noise) ** 2,
        background=calibration.background - calibration.sign * of_vessels,
        crowding=CROWDING * of_vessels,
    )


def _describe_noise(patches: list[Patch], calibration: Calibration) -> tuple[float, float]:
    """The share of the noise that is white, along the axis where it is most so, and the excess of bright voxels."""
    near, far, signs = [], [], []
    for patch in patches:
        missing = np.where(has_data(patch.image, calibration), np.float32(0), np.nan)
        values = contrast_values(patch.image, patch.box, patch.background(calibration), calibration) + missing
        near.append(_bends((patch.image + missing) * calibration.white_gain / calibration.noise_floor, 2))
        far.append(_bends(values, LEAST_LAG))
        signs.append((np.sum(values > TAIL_NOISE) - np.sum(values < -TAIL_NOISE), np.isfinite(values).sum()))
    (near_sum, near_count), (far_sum, far_count), (excess, count) = (
        np.sum(part, axis=0) for part in (near, far, signs)
    )
    if not far_sum.all():
        return 1.0, 0.0
    return float(np.max(near_sum * far_count / np.maximum(near_count * far_sum, 1e-30))), float(excess / count)


def _bends(values: np.ndarray, lag: int) -> np.ndarray:
    """The sum and the count of the known absolute second differences, along y and along x."""
    bends = [np.abs(np.diff(values[::2, ::lag, ::lag], 2, axis)) for axis in (1, 2)]
    return np.array([(np.nansum(part), np.isfinite(part).sum()) for part in bends]).T
