"""Trace a patch roughly, and sample the image across the vessels that it holds."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from vascdask.methods.calibration.blur import Diameters
from vascdask.methods.calibration.noise import residuals
from vascdask.methods.calibration.sampling import Patch
from vascdask.methods.contrast_map import VESSEL
from vascdask.methods.extraction import lines, profiles
from vascdask.methods.extraction.selection import prune_skeleton
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.extraction.thinning import medial_axis
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.block import segment
from vascdask.methods.segmentation.crever import SEED_NOISE

AXIAL_BLUR_VOXELS = 3.0  # assumed at least, when cutting sections, so that those of a blurred image close along z
POOLED_ROWS = 12  # on each side


@dataclass(frozen=True)
class SampledSections:
    diameters: Diameters  # of the sections that are closed and far from a vessel's ends
    peaks: np.ndarray  # the contrast at their centres
    traced: int  # points of the axis
    tubular: int  # those of them that are far from its ends, and have a wall on both sides


def sample_sections(patch: Patch, calibration: Calibration, sharp: Calibration) -> SampledSections:
    """`sharp` has the smoothing of the image in which the diameters are sampled."""
    contrast_map = segment(patch.image, patch.box, patch.background(calibration), calibration)
    context, axis = BlockContext.whole(contrast_map, calibration), medial_axis(contrast_map >= VESSEL, sharp.voxel_size)
    skeleton = prune_skeleton(SkeletonGraph.of_axis(axis, context), context)
    blur = np.maximum(calibration.blur, calibration.spacing * (AXIAL_BLUR_VOXELS, 1, 1))
    sections = profiles.measure_sections(skeleton, replace(context, calibration=replace(calibration, blur=tuple(blur))))
    offsets, (raw, smooth) = skeleton.chains.offsets, (residuals(patch, each)[1] for each in (sharp, calibration))
    # Each section is placed and sized by its neighbours, or its own noise would make its profile look sharp.
    sigmas = np.full(len(sections.centres), 1 + calibration.smoothing / context.unit)
    centres = lines.smooth_lines(sections.centres, offsets, sigmas)
    height = ndimage.map_coordinates(smooth, (centres / calibration.spacing).T, order=1, mode="nearest")
    clear = profiles.far_from_ends(skeleton) & (sections.peaks > SEED_NOISE)
    closed = clear & np.isfinite(sections.widths).all(1)
    *widths, height = (
        lines.running_midmean(values, closed, offsets, POOLED_ROWS)[closed]
        for values in (*sections.widths.T.copy(), height.astype(float))
    )
    is_clipped = sections.excess[closed, 0] > 0
    diameters = Diameters.sample(
        raw, centres[closed], sections.directions[closed], np.transpose(widths), height, is_clipped, calibration
    )
    return SampledSections(diameters, height, len(closed), int((clear & np.isfinite(sections.widths).any(1)).sum()))
