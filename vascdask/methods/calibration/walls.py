"""Find whether the typical vessel is hollow, and the radius of its lumen."""

from collections.abc import Iterable

import numpy as np

from vascdask.core.boxes import Box
from vascdask.methods.contrast_map import VESSEL
from vascdask.methods.extraction.thinning import medial_axis
from vascdask.methods.segmentation.lumens import fill_balls, lumen_balls
from vascdask.methods.segmentation.walls import WIDEST_CLOSED

HOLLOW_SHARE = 0.24  # of the axis lies in filled lumens or their walls; hollow trunks in a small stack give about 0.17
WALL_VOXELS = 2


def estimate_lumen_radius(contrast_maps: Iterable[np.ndarray], voxel_size: tuple[float, ...]) -> float:
    """In micrometres, or 0 if most vessels are solid."""
    radii, hollow, length = [np.empty(0)], 0, 0
    for contrast_map in contrast_maps:
        box, filled = Box.of(contrast_map.shape), contrast_map.copy()
        fill_balls(filled, box, balls := lumen_balls(contrast_map, box, voxel_size), voxel_size)
        axis, near = medial_axis(filled >= VESSEL, voxel_size)["voxel"], np.zeros_like(filled)
        fill_balls(near, box, balls + np.array([0, 0, 0, WALL_VOXELS]), voxel_size)
        radii.append(balls[:, 3])
        hollow, length = hollow + int(np.count_nonzero(near[tuple(axis.T)])), length + len(axis)
    if hollow <= HOLLOW_SHARE * length or (radius := np.median(np.concatenate(radii))) > WIDEST_CLOSED:
        return 0.0
    return float(radius * min(voxel_size))
