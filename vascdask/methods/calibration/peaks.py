"""A first estimate of the vessels' contrast, from the local maxima of some patches, before anything is traced."""

import numpy as np

from vascdask.core.boxes import Index, voxel_keys
from vascdask.methods.calibration.sampling import Patch
from vascdask.methods.contrast_map import CODES_PER_OCTAVE, CONTRAST, code_of
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.contrast import contrast_codes
from vascdask.methods.segmentation.crever import SEED_NOISE, half_widths
from vascdask.methods.segmentation.morphology import box_maximum

FAINT_PEAK = 0.25  # of the typical peak; fainter ones are not counted as vessels
PEAK_STEPS = 4  # times that those are left out; with many more, the estimate could slide down to the texture
SPECK_CODES = 2 * CODES_PER_OCTAVE  # a peak counts as at most four times the brightest thing around it...
AROUND = np.delete(np.array(list(np.ndindex(3, 3, 3))) - 1, 13, axis=0)  # ...in these directions


def typical_peak(patches: list[Patch], calibration: Calibration) -> float:
    """In noise units, leaving out the maxima that noise or texture explains."""
    maps = (contrast_codes(patch.image, patch.box, patch.background(calibration), calibration) for patch in patches)
    peaks = np.concatenate([_peaks(codes, half_widths(calibration)) for codes in maps])
    if not len(octaves := np.log2(CONTRAST[peaks])):
        return SEED_NOISE
    typical = trimmed_mean(octaves[octaves >= np.quantile(octaves, 0.8)])
    for _ in range(PEAK_STEPS):
        typical = np.average(octaves, weights=np.clip(octaves - typical - np.log2(FAINT_PEAK) + 0.5, 0, 1))
    return float(2**typical)


def trimmed_mean(values: np.ndarray) -> float:
    """Unlike the median, it does not jump from one cluster of values to another."""
    return float(values.clip(*np.quantile(values, [0.25, 0.75])).mean())


def _peaks(codes: np.ndarray, reach: Index) -> np.ndarray:
    """Their codes. `reach` is a thin vessel's half-widths.

    A vessel runs on from its peak, so a speck counts for little more than what lies around it.
    """
    nearby, least, steps = np.empty_like(codes), code_of(SEED_NOISE), 2 * np.array(reach) + 1
    box_maximum(codes, reach, nearby)
    found = np.flatnonzero((codes == nearby) & (codes >= least))
    padded = np.pad(nearby, np.column_stack([steps, steps]))
    keys = voxel_keys(np.column_stack(np.unravel_index(found, codes.shape)), padded.shape)
    around = padded.take(keys[:, None] + voxel_keys((AROUND + 1) * steps, padded.shape)).max(1, initial=least)
    return np.minimum(codes.take(found), around + SPECK_CODES)
