"""Extraction where the user's mask comes with an image.

The mask alone says what is a vessel, as its maker may have seen one that is too faint or too odd for our own rules. The
image judges the bridges, which lie outside the mask, and then gives every vessel its centres and radii.
"""

import numpy as np

from vascdask.methods.extraction import probes
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph

FAINTEST_PROFILE = 3.0  # noise units; a fainter vessel keeps the centre and the radius that it has in the mask


def with_mask_contrast(skeleton: SkeletonGraph, context: BlockContext) -> SkeletonGraph:
    """The skeleton as `context.for_shapes` shows it."""
    if not context.calibration.mask_is_given:
        return skeleton
    return skeleton.replace_values(contrast=probes.contrasts_at(context.for_shapes.sampler, skeleton.position))


def cast_diameters_from_mask(
    context: BlockContext, points: np.ndarray, directions: np.ndarray, wall_distances: np.ndarray, limits: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `probes.cast_diameters`, from the axis of a mask that may be wider than the vessel, or lie beside it.

    The rays are cast a second time, from the centre and the width that they first found.
    """
    centres, widths, _ = probes.cast_diameters(context.sampler, points, directions, wall_distances, limits)
    inside = np.fmin(wall_distances, widths.max(1))
    centres, widths, peaks = probes.cast_diameters(context.sampler, centres, directions, inside, limits)
    unseen = peaks < FAINTEST_PROFILE
    centres[unseen], widths[unseen] = points[unseen], np.nan
    return centres, widths, peaks
