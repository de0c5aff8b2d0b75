"""Find whether the typical vessel is hollow, and the radius of its lumen."""

from collections.abc import Iterable

import numpy as np

from vascdask.core.boxes import Box
from vascdask.methods.contrast_map import VESSEL
from vascdask.methods.extraction.thinning import medial_axis
from vascdask.methods.segmentation.lumens import fill_balls, lumen_balls
from vascdask.methods.segmentation.walls import WIDEST_CLOSED

HOLLOW_SHARE = 0.15  # of the axis runs through filled lumens; the rest of a hollow vessel's is in spurs on its wall


def estimate_lumen_radius(contrast_maps: Iterable[np.ndarray], voxel_size: tuple[float, ...]) -> float:
    """In micrometres, or 0 if most vessels are solid."""
    radii, hollow, length = [np.empty(0)], 0, 0
    for contrast_map in contrast_maps:
        box, filled = Box.of(contrast_map.shape), contrast_map.copy()
        fill_balls(filled, box, balls := lumen_balls(contrast_map, box, voxel_size), voxel_size)
        on_axis = contrast_map[tuple(medial_axis(filled >= VESSEL, voxel_size)["voxel"].T)]
        radii.append(balls[:, 3])
        hollow, length = hollow + int((on_axis < VESSEL).sum()), length + len(on_axis)
    if hollow <= HOLLOW_SHARE * length or (radius := np.median(np.concatenate(radii))) > WIDEST_CLOSED:
        return 0.0
    return float(radius * min(voxel_size))
