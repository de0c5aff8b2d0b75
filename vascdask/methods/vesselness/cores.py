"""The core of a vessel, which is what the learned filter is trained to give.

It is 1 on the centreline and falls as a Gaussian, whatever the vessel's stain, brightness or section. It is narrower
than the vessel, so vessels that touch have separate cores.
"""


import numpy as np

from vascdask.core.jit import kernel
from vascdask.methods.contrast_map import CODES_PER_OCTAVE, VESSEL, code_of
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.morphology import box_maximum

CORE_SHARE = 0.6  # of the radius: where the core of a wide vessel has fallen to half
LEAST_HALF_WIDTH = 0.7  # voxels, added in quadrature along each axis, so that every core is connected
FULL_CORE = 50.0  # the contrast, in a contrast map, that stands for a core of height 1
LOWEST_CORE = 0.22  # the mask holds what is at least this high...
PEAK_SHARE = 0.42  # ...and at least this share of its highest neighbour
CORE_MASK_REACH = 1  # voxels
WALL_RADII = CORE_SHARE * np.sqrt(-np.log2(LOWEST_CORE))  # how far the mask of a wide vessel reaches from its axis
INTERPOLATED_WIDTH = 0.25  # voxels squared, that interpolating a core adds to the square of its half-width
LEAST_RADIUS = 0.4  # voxels


def core_calibration(voxel_size: tuple[float, ...]) -> Calibration:
    """How the cores look to extraction: as a clear image, without blur."""
    return Calibration(voxel_size, smallest_radius=min(voxel_size), contrast=FULL_CORE, is_mask=False)


def mark_cores(codes: np.ndarray) -> np.ndarray:
    """Set the VESSEL bit in a map of cores, in place."""
    nearby = np.empty_like(codes)
    box_maximum(codes, (CORE_MASK_REACH,) * 3, nearby)
    _mark(
        codes.ravel(),
        nearby.ravel(),
        code_of(LOWEST_CORE * FULL_CORE),
        np.uint8(-CODES_PER_OCTAVE * np.log2(PEAK_SHARE)),
    )
    return codes


@kernel
def _mark(codes: np.ndarray, nearby: np.ndarray, lowest: np.uint8, most_fall: np.uint8) -> None:
    for i in range(len(codes)):
        is_core = (codes[i] >= lowest) & (np.uint8(nearby[i] - codes[i]) <= most_fall)
        codes[i] |= np.uint8(VESSEL) if is_core else np.uint8(0)


def radius_of_core(half_width: np.ndarray, side: np.ndarray) -> np.ndarray:
    """From a core's half-width at half height, along a direction in which a voxel has this side."""
    own = half_width**2 - (LEAST_HALF_WIDTH**2 + INTERPOLATED_WIDTH) * side**2
    return np.sqrt(np.maximum(own / CORE_SHARE**2, (LEAST_RADIUS * side) ** 2))
