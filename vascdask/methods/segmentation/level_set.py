"""Almasi's alternative to CREVER (4.4.1): local normalisation, Otsu's threshold, then a level set."""

import numpy as np
from scipy import ndimage

from vascdask.core.boxes import Box
from vascdask.methods.contrast_map import CODES_PER_OCTAVE, TOP_CODE, VESSEL, code_of
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.background import Background
from vascdask.methods.segmentation.crever import FLOOR_NOISE

LEVEL_SET_STEPS = 4  # also its reach, in voxels
REGION_WEIGHT = 27 / CODES_PER_OCTAVE  # a voxel an octave from the threshold outweighs all of its neighbours


def otsu_code(contrast_maps: list[np.ndarray]) -> int:
    """The lowest contrast code on the bright side of Otsu's split; never one that noise often reaches."""
    from skimage.filters import threshold_otsu

    counts = sum(np.bincount(contrast_map.ravel() & TOP_CODE, minlength=VESSEL) for contrast_map in contrast_maps)
    split = threshold_otsu(hist=counts) + 1 if np.count_nonzero(counts) > 1 else 0
    return int(max(split, code_of(FLOOR_NOISE)))


def apply_level_set(codes: np.ndarray, box: Box, background: Background, calibration: Calibration) -> None:
    """Set the VESSEL bit in a block of locally normalised contrast codes.

    The front moves by threshold dynamics: Chan and Vese's region term against the curvature of a 3 x 3 x 3 vote.
    """
    split = calibration.otsu_code
    votes_needed = np.rint(13.5 - REGION_WEIGHT * (np.arange(VESSEL) - split + 0.5)).clip(0, 28).astype(np.uint8)[codes]
    inside = (codes >= split).view(np.uint8)
    for _ in range(LEVEL_SET_STEPS):
        for axis in range(3):
            inside = ndimage.correlate1d(inside, [1, 1, 1], axis, mode="nearest")
        inside = (inside >= votes_needed).view(np.uint8)
    codes |= inside * np.uint8(VESSEL)
