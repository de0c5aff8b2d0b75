"""Statistics of coarse cells that cover the whole volume, from which the background is estimated."""

from collections.abc import Sequence

import numpy as np

from vascdask.core.boxes import Box, Index, cubic_cell
from vascdask.core.jit import kernel

CELL_VOXELS = 8  # along the finest axis: wider than a capillary, finer than uneven light
MAP_NAMES = ("level", "peak", "blank", "roughness")
LEVEL, PEAK, BLANK, ROUGHNESS = range(len(MAP_NAMES))


def cell_shape(voxel_size: Sequence[float]) -> Index:
    """Cells that are about cubes in the specimen, with edges of 2, 4 or 8 voxels."""
    return cubic_cell(CELL_VOXELS, voxel_size, least=2)


def as_samples(image: np.ndarray) -> np.ndarray:
    """The image in one of the three types that the kernels are compiled for."""
    kind = image.dtype if image.dtype in (np.uint8, np.uint16) else np.float32
    return np.require(image, kind, ["C", "W"])


def coarse_statistics(image: np.ndarray, cell: Index, sign: float) -> np.ndarray:
    """Four maps, with an entry per cell, made from the means of its eight octants.

    LEVEL is the third darkest, which a capillary does not reach, and PEAK the brightest. BLANK is the share of the
    octants that are all zero. ROUGHNESS is how far the darkest lies below LEVEL, which follows the noise and the
    tissue's texture but not the vessels. Cells with no finite octant are NaN. `sign` is -1 where vessels are dark.
    """
    maps = np.zeros((len(MAP_NAMES), *Box.of(image.shape).coarsened(cell).shape), np.float32)
    samples = as_samples(image)
    if samples.flat[0] or samples.view(np.uint8).max():
        _rank_octants(_octant_means(samples, *(edge // 2 for edge in cell)), np.float32(sign), maps)
    else:
        maps[BLANK] = 1
    return maps


@kernel
def _octant_means(image: np.ndarray, dz: int, dy: int, dx: int) -> np.ndarray:
    nz, ny, nx = image.shape
    means = np.empty((-(-nz // dz), -(-ny // dy), -(-nx // dx)), np.float32)
    total = np.empty(nx, np.float32)
    for k in range(means.shape[0]):
        for j in range(means.shape[1]):
            total[:] = 0
            rows = 0
            for z in range(k * dz, min(k * dz + dz, nz)):
                for y in range(j * dy, min(j * dy + dy, ny)):
                    row = image[z, y]
                    rows += 1
                    for x in range(nx):
                        total[x] += np.float32(row[x])
            for i in range(means.shape[2]):
                width, value = min(dx, nx - i * dx), np.float32(0)
                for x in range(width):
                    value += total[i * dx + x]
                means[k, j, i] = value / np.float32(rows * width)
    return means


@kernel
def _rank_octants(means: np.ndarray, sign: np.float32, maps: np.ndarray) -> None:
    nz, ny, nx = means.shape
    infinite = np.float32(np.inf)
    for k in range(maps.shape[1]):
        for j in range(maps.shape[2]):
            for i in range(maps.shape[3]):
                first = second = third = infinite
                peak, zeros = -infinite, 0
                for octant in range(8):
                    z, y, x = 2 * k + (octant >> 2), 2 * j + (octant >> 1 & 1), 2 * i + (octant & 1)
                    value = sign * means[min(z, nz - 1), min(y, ny - 1), min(x, nx - 1)]
                    if abs(value) < infinite:
                        zeros += value == 0
                        peak = max(peak, value)
                        third = min(third, max(second, value))
                        second = min(second, max(first, value))
                        first = min(first, value)
                known = peak > -infinite
                maps[LEVEL, k, j, i] = min(third, peak) if known else np.nan
                maps[PEAK, k, j, i] = peak if known else np.nan
                maps[ROUGHNESS, k, j, i] = min(third, peak) - first if known else np.nan
                maps[BLANK, k, j, i] = zeros / 8
