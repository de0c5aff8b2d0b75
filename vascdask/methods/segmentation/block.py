"""From a block of the image to the same block of the field."""

import numpy as np

from vascdask.core.boxes import Box, Index
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.background import Background
from vascdask.methods.segmentation.contrast import contrast_codes
from vascdask.methods.segmentation.crever import crever, crever_reach
from vascdask.methods.segmentation.level_set import LEVEL_SET_STEPS, level_set


def segmentation_halo(calibration: Calibration) -> Index:
    """A voxel of the field depends on the image no further away than this."""
    reaches = np.maximum(crever_reach(calibration), LEVEL_SET_STEPS).tolist()
    return tuple(len(calibration.smoothing_taps(axis)) // 2 + reach for axis, reach in enumerate(reaches))


def segment(
    image: np.ndarray, box: Box, background: Background, calibration: Calibration, segmenter: str = "crever"
) -> np.ndarray:
    contrast_map = contrast_codes(image, box, background, calibration)
    if segmenter == "crever":
        crever(contrast_map, box, background, calibration)
    else:
        level_set(contrast_map, calibration.otsu_code)
    return contrast_map
