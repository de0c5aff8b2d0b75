"""From a block of the image to the same block of the field."""

import numpy as np

from vascdask.boxes import Box, Index
from vascdask.optics import Optics
from vascdask.segmentation.background import Background
from vascdask.segmentation.contrast import contrast_codes
from vascdask.segmentation.crever import crever, crever_reach
from vascdask.segmentation.level_set import LEVEL_SET_STEPS, level_set


def segmentation_halo(optics: Optics) -> Index:
    """A voxel of the field depends on the image no further away than this."""
    reaches = np.maximum(crever_reach(optics), LEVEL_SET_STEPS).tolist()
    return tuple(len(optics.smoothing_taps(axis)) // 2 + reach for axis, reach in enumerate(reaches))


def segment(
    image: np.ndarray, box: Box, background: Background, optics: Optics, segmenter: str = "crever"
) -> np.ndarray:
    field = contrast_codes(image, box, background, optics)
    if segmenter == "crever":
        crever(field, box, background, optics)
    else:
        level_set(field, optics.otsu_code)
    return field
