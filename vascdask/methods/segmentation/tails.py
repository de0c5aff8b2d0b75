"""Remove the tail that each vessel draws along z, as in OCT angiography, where moving blood disturbs all light below.

From each voxel is taken a share of the mean contrast of those before it, weighted by a falling exponential. That is the
inverse of an exponential tail.
"""

import numpy as np
from scipy import ndimage

TAIL_LENGTHS = 3.0  # the filter reaches this many times its length...
MOST_PLANES = 40  # ...and at most this far, which bounds the halo
ROWS_AT_A_TIME = 16


def tail_reach(tails: tuple[float, ...], voxel_depth: float) -> int:
    """In planes. `tails` is the share, and the length in micrometres, which is negative if they point to lower z."""
    share, length = tails
    return min(int(np.ceil(TAIL_LENGTHS * abs(length) / voxel_depth)), MOST_PLANES) if share else 0


def remove_tails(contrast: np.ndarray, tails: tuple[float, ...], voxel_depth: float) -> None:
    """Filter a block of contrasts in place."""
    (share, length), reach = tails, tail_reach(tails, voxel_depth)
    if not reach:
        return
    weights = np.exp(-np.arange(reach) * voxel_depth / abs(length))
    taps = np.concatenate([np.zeros(reach), [1], -share * weights / weights.sum()])[:: 1 if length > 0 else -1]
    for first in range(0, contrast.shape[1], ROWS_AT_A_TIME):
        rows = contrast[:, first : first + ROWS_AT_A_TIME]
        rows[:] = ndimage.convolve1d(rows, taps, axis=0, mode="constant")
