"""From a block of the image to the same block of the contrast map."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vascdask.core.boxes import Box, Index
from vascdask.errors import VascdaskError
from vascdask.methods.contrast_map import mark_clipped
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.background import Background
from vascdask.methods.segmentation.contrast import contrast_codes, contrast_reach
from vascdask.methods.segmentation.crever import apply_crever, crever_reach
from vascdask.methods.segmentation.level_set import LEVEL_SET_STEPS, apply_level_set
from vascdask.settings import Settings


@dataclass(frozen=True)
class Segmenter:
    """One way to decide which voxels of a contrast map are vessel."""

    apply: Callable[[np.ndarray, Box, Background, Calibration], None]  # sets the VESSEL bit in place
    reach: Callable[[Calibration], Index]  # the voxels on each side that its decision depends on
    needs_otsu: bool = False  # calibration must find Otsu's threshold for it
    is_given: bool = False  # it repeats the user's mask, which may have vessels where the image shows none


SEGMENTERS = {
    "crever": Segmenter(apply_crever, crever_reach),
    "level-set": Segmenter(apply_level_set, lambda _: (LEVEL_SET_STEPS,) * 3, needs_otsu=True),
}


def find_segmenter(name: str | Segmenter) -> Segmenter:
    if isinstance(name, Segmenter):
        return name
    if name not in SEGMENTERS:
        raise VascdaskError(f"the segmenter must be {' or '.join(SEGMENTERS)}, not {name!r}")
    return SEGMENTERS[name]


def segmentation_halo(calibration: Calibration) -> Index:
    """With any segmenter, a voxel of the contrast map depends on the image no further away than this."""
    reaches = np.max([segmenter.reach(calibration) for segmenter in SEGMENTERS.values()], axis=0)
    return tuple((contrast_reach(calibration) + reaches).tolist())


def segment(
    image: np.ndarray,
    box: Box,
    background: Background,
    calibration: Calibration,
    segmenter: str | Segmenter = Settings.segmenter,
) -> np.ndarray:
    """The contrast map of an image that fills `box`, with the mask in its top bit."""
    contrast_map = contrast_codes(image, box, background, calibration)
    find_segmenter(segmenter).apply(contrast_map, box, background, calibration)
    if calibration.clipping_level is not None:
        mark_clipped(contrast_map, image == calibration.clipping_level, sum(box.start))
    return contrast_map
