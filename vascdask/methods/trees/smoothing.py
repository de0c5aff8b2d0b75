"""Gaussian smoothing that gives the same value for a voxel whichever block it is in."""

import numpy as np

from vascdask.core.jit import kernel

TRUNCATE = 3.5  # standard deviations


def gaussian_taps(sigma: float) -> np.ndarray:
    """`sigma` is in voxels."""
    reach = max(int(TRUNCATE * sigma + 0.5), 1)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return (taps / taps.sum()).astype(np.float32)


def smooth_image(image: np.ndarray, sigmas: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Both arrays are C-ordered float32. Faces repeat outwards."""
    along_z, along_y, along_x = (gaussian_taps(sigma) for sigma in sigmas)
    _convolve(image, along_z, along_y, along_x, out)
    return out


@kernel
def _convolve(
    image: np.ndarray, along_z: np.ndarray, along_y: np.ndarray, along_x: np.ndarray, out: np.ndarray
) -> None:
    """A plane and then a row at a time, so that the work stays in the cache."""
    nz, ny, nx = image.shape
    rz, ry, rx = len(along_z) // 2, len(along_y) // 2, len(along_x) // 2
    plane, padded = np.empty((ny, nx), np.float32), np.empty(nx + 2 * rx, np.float32)
    row = padded[rx : rx + nx]

    def begin(total: np.ndarray, tap: np.float32, middle: np.ndarray) -> None:
        for x in range(nx):
            total[x] = tap * middle[x]

    def add(total: np.ndarray, tap: np.float32, before: np.ndarray, after: np.ndarray) -> None:
        for x in range(nx):
            total[x] += tap * (before[x] + after[x])

    for z in range(nz):
        for y in range(ny):
            begin(plane[y], along_z[rz], image[z, y])
            for k in range(1, rz + 1):
                add(plane[y], along_z[rz + k], image[max(z - k, 0), y], image[min(z + k, nz - 1), y])
        for y in range(ny):
            begin(row, along_y[ry], plane[y])
            for k in range(1, ry + 1):
                add(row, along_y[ry + k], plane[max(y - k, 0)], plane[min(y + k, ny - 1)])
            for k in range(rx):
                padded[k], padded[rx + nx + k] = row[0], row[nx - 1]
            begin(out[z, y], along_x[rx], row)
            for k in range(1, rx + 1):
                add(out[z, y], along_x[rx + k], padded[rx - k :], padded[rx + k :])
