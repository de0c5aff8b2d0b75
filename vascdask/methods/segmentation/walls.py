"""Make solid the capillaries of an image in which only the walls are stained, and patchily, as by CD31 or a lectin."""

import numpy as np

from vascdask.core.boxes import Index
from vascdask.methods.contrast_map import code_of
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.morphology import box_maximum

WIDEST_CLOSED = 8  # voxels of radius; a wider lumen is left to `lumens`, as closing it would join vessels
WALL_SHARE = 0.6  # of the typical contrast; brighter patches are cut down to this, so that they draw no axis aside
FAINTEST_WALL = 3.0  # noise units; what is fainter is cleared, or closing would make a haze of the noise


def closing_reach(calibration: Calibration) -> Index:
    """Per axis, the half-width of the box by which lumens are closed. Closing reaches twice as far."""
    voxels = np.minimum(np.rint(calibration.lumen_radius / calibration.spacing), WIDEST_CLOSED)
    return tuple(voxels.astype(int).tolist())


def close_lumens(codes: np.ndarray, calibration: Calibration) -> None:
    """Give each lumen the contrast of its wall, in a block of contrast codes."""
    if any(reach := closing_reach(calibration)):
        codes *= codes >= code_of(FAINTEST_WALL)
        for _ in range(2):
            box_maximum(codes, reach, codes)
            np.invert(codes, out=codes)
        highest = max(WALL_SHARE * calibration.contrast / calibration.noise_floor, 3 * FAINTEST_WALL)
        np.minimum(codes, code_of(highest), out=codes)
