"""What the learned filter sees of the image at one cell, which is a voxel of the next coarser level.

It sees the 4 x 4 x 4 voxels around the cell, less their mean and over their spread. So it never sees a gain or an
offset, and a dim tile is filtered as it would be alone. Along an axis that is not halved, a voxel counts twice.
"""

from collections.abc import Sequence

import numpy as np

from vascdask.core.boxes import Index
from vascdask.core.jit import leaf
from vascdask.core.vectors import LANES, add, load, load_fours, multiply, repeat, store, total

PATCH = 64
MISSING, SPREAD, MEAN, IS_COARSEST, ASPECT = PATCH, PATCH + 6, PATCH + 7, PATCH + 8, PATCH + 9  # columns
IMAGE_FEATURES = ASPECT + 3
INHERITED_SPREAD = np.float32(0.45)  # of the parent cell's, so that a flat patch beside a vessel stays flat
LEAST_SPREAD = np.float32(2e-6)  # of the mean, which is well above the rounding of a float32
MOST_MEAN = np.float32(4)  # spreads of the parent cell
TINY = np.float32(1e-30)


def aspect_of(voxel_size: Sequence[float], cell: Index) -> np.ndarray:
    """The shape of a cell of so many voxels: the logarithm of each side over the shortest."""
    sides = np.multiply(voxel_size, cell)
    return np.log2(sides / sides.min()).astype(np.float32)


@leaf
def _taps(cell: int, step: int, start: int) -> tuple:
    """The four voxels of a patch along an axis, counted from `start`."""
    first = step * cell - start
    return first - 1, first, first + step - 1, first + step


@leaf
def read_patch(image: np.ndarray, start: Index, step: Index, cell: Index, out: np.ndarray) -> None:
    """Copy a cell's patch into `out`. `image` begins at voxel `start`, and what lies outside it is missing."""
    (nz, ny, nx), (k, j, i) = image.shape, cell
    zs, ys, xs = _taps(k, step[0], start[0]), _taps(j, step[1], start[1]), _taps(i, step[2], start[2])
    if step[2] == 2 and min(zs[0], ys[0], xs[0]) >= 0 and zs[3] < nz and ys[3] < ny and xs[3] < nx:
        for a in range(4):
            at = zs[a] * ny * nx + xs[0]
            store(
                out, LANES * a, load_fours(image, (at + ys[0] * nx, at + ys[1] * nx, at + ys[2] * nx, at + ys[3] * nx))
            )
    else:
        for place in range(PATCH):
            z, y, x = zs[place >> 4], ys[place >> 2 & 3], xs[place & 3]
            out[place] = image[z, y, x] if 0 <= z < nz and 0 <= y < ny and 0 <= x < nx else np.nan


@leaf
def normalise_patch(out: np.ndarray, parent: tuple, aspect: np.ndarray) -> tuple:
    """Turn the patch in `out` into the image's features. Returns its mean and spread.

    `parent` is the mean and spread of the cell above, and its spread is 0 at the coarsest level.
    """
    a, b, c, d = _quarters(out)
    mean, count = total(add(add(a, b), add(c, d))) / np.float32(PATCH), np.float32(PATCH)
    store(out, MISSING, repeat(0))
    if mean == mean:
        shift = repeat(-mean)
        a, b, c, d = add(a, shift), add(b, shift), add(c, shift), add(d, shift)
    else:
        mean, count = _centre_known(out)
        a, b, c, d = _quarters(out)
    spread = np.sqrt(total(add(add(multiply(a, a), multiply(b, b)), add(multiply(c, c), multiply(d, d)))) / count)
    least = max(LEAST_SPREAD * abs(mean), TINY)
    above_mean, above_spread = parent if parent[1] > 0 else (mean, max(spread, least))
    spread = max(spread + INHERITED_SPREAD * above_spread, least)
    for k, quarter in enumerate((a, b, c, d)):
        store(out, LANES * k, multiply(quarter, repeat(np.float32(1) / spread)))
    out[SPREAD] = min(np.log(spread / above_spread), MOST_MEAN)
    out[MEAN] = min(max((mean - above_mean) / above_spread, -MOST_MEAN), MOST_MEAN)
    out[IS_COARSEST] = parent[1] == 0
    for axis in range(3):
        out[ASPECT + axis] = aspect[axis]
    return mean, spread


@leaf
def _quarters(patch: np.ndarray) -> tuple:
    return load(patch, 0), load(patch, LANES), load(patch, 2 * LANES), load(patch, 3 * LANES)


@leaf
def _centre_known(out: np.ndarray) -> tuple:
    """Subtract the mean of the known voxels, zero the others, and note which of the patch's six faces lack any."""
    total, count = np.float32(0), np.float32(0)
    for i in range(PATCH):
        if out[i] == out[i]:
            total, count = total + out[i], count + np.float32(1)
    count = max(count, np.float32(1))
    mean = total / count
    for i in range(PATCH):
        if out[i] == out[i]:
            out[i] -= mean
        else:
            out[i] = 0
            for axis in range(3):
                tap = i >> (4 - 2 * axis) & 3
                if tap == 0 or tap == 3:
                    out[MISSING + 2 * axis + tap // 3] += np.float32(1 / 16)
    return mean, count
