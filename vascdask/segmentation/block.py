"""From a block of the image to the same block of the field."""

import numpy as np

from vascdask.boxes import Box, Index
from vascdask.optics import Optics
from vascdask.segmentation.background import Background
from vascdask.segmentation.contrast import contrast_codes
from vascdask.segmentation.crever import crever, crever_reach


def segmentation_halo(optics: Optics) -> Index:
    """A voxel of the field depends on the image no further away than this."""
    return tuple(len(optics.smoothing_taps(axis)) // 2 + reach for axis, reach in enumerate(crever_reach(optics)))


def segment(image: np.ndarray, box: Box, background: Background, optics: Optics) -> np.ndarray:
    field = contrast_codes(image, box, background, optics)
    crever(field, box, background, optics)
    return field
