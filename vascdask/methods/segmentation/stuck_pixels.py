"""Remove a detector's stuck pixels and spikes, which stand far above their neighbours as no blurred thing can."""

import numpy as np

from vascdask.core.jit import kernel, leaf
from vascdask.methods.segmentation.coarse_statistics import as_samples

STUCK_BLOCK = (2, 16, 16)  # a pixel is judged within its block of a lattice fixed to the volume, so it needs no halo
FEWEST_PIXELS = 8  # in a tile's plane at a face; fewer say nothing of their range
STUCK_RANGES = 8.0  # how far it stands above the rest of its 4 x 4 tile, in their range; blur keeps a vessel lower
MOST_SPIKES = 4  # in a block; an outlier in one plane only must stand as far above all but this many of its voxels


def remove_stuck_pixels(image: np.ndarray) -> np.ndarray:
    """The image, or a copy in which each stuck pixel is as bright as the next in its tile. It starts on the lattice."""
    if len(found := _find_stuck_pixels(as_samples(image))):
        image = image.copy()
        image[tuple(found[:, :3].astype(int).T)] = found[:, 3]
    return image


@kernel
def _find_stuck_pixels(image: np.ndarray) -> np.ndarray:
    """Rows of z, y, x and the level to put there."""
    (nz, ny, nx), found = image.shape, [(0.0, 0.0, 0.0, 0.0)][:0]
    most, suspect = np.empty(nx, np.float32), np.ones(-(-nx // 4), np.bool_)
    for z in range(nz):
        for y in range(0, ny, 4):
            rows = image[z, y], image[z, min(y + 1, ny - 1)], image[z, min(y + 2, ny - 1)], image[z, min(y + 3, ny - 1)]
            for x in range(nx):
                most[x] = max(max(rows[0][x], rows[1][x]), max(rows[2][x], rows[3][x]))
            for i in range(nx // 4):  # a quick test that no stuck pixel fails, on the brightest of each column
                a, b, c, d = most[4 * i], most[4 * i + 1], most[4 * i + 2], most[4 * i + 3]
                second, least = max(min(max(a, b), max(c, d)), max(min(a, b), min(c, d))), min(min(a, b), min(c, d))
                suspect[i] = max(max(a, b), max(c, d)) - second > np.float32(STUCK_RANGES) * (second - least)
            for i in range(len(suspect)):
                if not suspect[i]:
                    continue
                row, column, level = _outlier(image, z, y, 4 * i)
                if row >= 0 and (
                    _outlier(image, min(z ^ 1, nz - 1), y, 4 * i)[:2] == (row, column)
                    or _is_spike(image, z, row, column, level)
                ):
                    found.append((float(z), float(row), float(column), level))
    out = np.empty((len(found), 4))
    for k, row in enumerate(found):
        out[k] = row
    return out


@leaf
def _is_spike(image: np.ndarray, z: int, y: int, x: int, level: float) -> bool:
    """Whether hardly a voxel of its block comes near an outlier that stands on this level. Single photons do."""
    (depth, edge, _), near, count = STUCK_BLOCK, level + (image[z, y, x] - level) / STUCK_RANGES, 0
    for plane in image[z - z % depth :][:depth]:
        for row in plane[y - y % edge :][:edge]:
            for value in row[x - x % edge :][:edge]:
                count += value > near
            if count > MOST_SPIKES:
                return False
    return True


@leaf
def _outlier(image: np.ndarray, z: int, y: int, x: int) -> tuple:
    """The y and x of the pixel that stands out of a tile's plane, or -1; and the level of the next brightest."""
    first, second, least, place, count = -np.inf, -np.inf, np.inf, (-1, -1), 0
    for j in range(y, min(y + 4, image.shape[1])):
        for i in range(x, min(x + 4, image.shape[2])):
            value, count = np.float64(image[z, j, i]), count + 1
            second, least = max(second, min(first, value)), min(least, value)
            if value > first:
                first, place = value, (j, i)
    (j, i), edge = place, STUCK_BLOCK[1]
    beside = second  # the flank of a vessel in the next tile is no outlier
    for k, m in ((j - 1, i), (j + 1, i), (j, i - 1), (j, i + 1)):
        if k // edge == y // edge and m // edge == x // edge and k < image.shape[1] and m < image.shape[2]:
            beside = max(beside, np.float64(image[z, k, m]))
    place = place if count >= FEWEST_PIXELS and first - beside > STUCK_RANGES * (second - least) else (-1, -1)
    return place[0], place[1], second
