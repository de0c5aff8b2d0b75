"""Every plane of a small stack, so that the page can show any of them."""

from typing import Any

import numpy as np

from vascdask.core.boxes import Box
from vascdask.reporting.encoding import encode_jpeg, encode_png, fit_grey_scale
from vascdask.reporting.slabs import MASK_GREY, Backdrop

MOST_VOXELS, MOST_BYTES = 2**26, 2**27  # that are read: 256 planes of 512 × 512, in 16 bits
MOST_PIXELS = 2**24  # that are kept, in at most about 10 MB of the page
LONGEST_EDGE = 4096  # voxels
SAMPLE_VOXELS = 2**16  # enough to set the grey scale


def encode_stack(image: Backdrop) -> dict[str, Any] | None:
    """A picture of each plane along z, all on one grey scale; None if the stack is too large.

    A pixel stands for `binning` voxels along y and along x.
    """
    whole = Box.of(image.array.shape)
    if whole.size > min(MOST_VOXELS, MOST_BYTES // image.array.dtype.itemsize) or max(whole.shape) > LONGEST_EDGE:
        return None
    voxels, binning = image.read(whole), int(np.ceil(np.sqrt(whole.size / MOST_PIXELS)))
    if image.is_mask:
        planes = [encode_png(_bin_plane(MASK_GREY * plane.astype(np.uint8), binning)) for plane in voxels]
    else:
        sample = np.unravel_index(np.random.default_rng(0).integers(whole.size, size=SAMPLE_VOXELS), whole.shape)
        to_grey = fit_grey_scale(voxels[sample])
        planes = [encode_jpeg(_bin_plane(to_grey(plane), binning)) for plane in voxels]
    return {"planes": planes, "binning": binning, "dark_vessels": image.dark_vessels}


def _bin_plane(plane: np.ndarray, binning: int) -> np.ndarray:
    """The means of squares of 8-bit pixels. The last row and column are repeated to fill their squares."""
    if binning == 1:
        return plane
    padded = np.pad(plane, [(0, -size % binning) for size in plane.shape], "edge").astype(np.uint16)
    sums = sum(padded[row::binning, column::binning] for row, column in np.ndindex(binning, binning))
    return np.asarray(sums // binning**2, np.uint8)
