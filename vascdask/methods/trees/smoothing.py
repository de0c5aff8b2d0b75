"""Gaussian smoothing that gives the same value for a voxel whichever block it is in, and on either device."""

import numpy as np

from vascdask.core.devices import CPU, Array, Device
from vascdask.core.jit import RUN_LENGTH, fused, kernel, share_out

TRUNCATE = 3.5  # standard deviations


def gaussian_taps(sigma: float) -> np.ndarray:
    """`sigma` is in voxels."""
    reach = max(int(TRUNCATE * sigma + 0.5), 1)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return (taps / taps.sum()).astype(np.float32)


def smooth_planes(image: Array, sigmas: np.ndarray, planes: range, out: Array, device: Device = CPU) -> None:
    """Smooth some planes of `image` into `out`. Both are C-ordered float32.

    Each axis is filtered on the flattened array, which keeps the loops long. So the image must extend past `planes` as
    far as the taps do, and the voxels of `out` that are within that reach of its sides mean nothing.
    """
    xp, (_, rows, columns) = device.xp, image.shape
    along_z, along_y, along_x = (xp.asarray(gaussian_taps(sigma)) for sigma in sigmas)
    area, source, target = rows * columns, image.reshape(-1), out.reshape(-1)
    together = len(planes) if device.is_gpu else 1  # one plane stays in a CPU's cache
    first = xp.empty(together * area, np.float32)
    second = xp.empty(len(first) - (len(along_y) - 1) * columns, np.float32)
    count, skipped = len(second) - len(along_x) + 1, len(along_y) // 2 * columns + len(along_x) // 2
    for z in planes[::together]:
        device.launch(convolve, len(first), source[(z - len(along_z) // 2) * area :], along_z, area, first)
        device.launch(convolve, len(second), first, along_y, columns, second)
        device.launch(convolve, count, second, along_x, 1, target[z * area + skipped :][:count])


@fused
def convolve(values: np.ndarray, taps: np.ndarray, stride: int, out: np.ndarray) -> None:
    """`out[i]` is the sum of `taps[k] * values[i + k * stride]`. The taps are symmetric."""
    reach = len(taps) // 2
    for run in share_out(-(-len(out) // RUN_LENGTH)):
        start = run * RUN_LENGTH
        total, middle = out[start : start + RUN_LENGTH], values[start + reach * stride :]
        for i in range(len(total)):
            total[i] = taps[reach] * middle[i]
        for k in range(reach):
            tap, before, after = taps[k], values[start + k * stride :], values[start + (2 * reach - k) * stride :]
            for i in range(len(total)):
                total[i] += tap * (before[i] + after[i])


def sample_smoothed(image: np.ndarray, sigmas: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The smoothed image at rows of z, y, x, in voxels, interpolated linearly. Faces repeat outwards."""
    taps = tuple(np.pad(gaussian_taps(sigma), 1) for sigma in sigmas)
    return _sample(image, taps, np.clip(points, 0, np.subtract(image.shape, 1)))


@kernel
def _sample(image: np.ndarray, taps: tuple, points: np.ndarray) -> np.ndarray:
    """Interpolating the smoothed image is the same as interpolating the taps, which have a zero at each end."""
    out, longest = np.zeros(len(points)), max(len(taps[0]), len(taps[1]), len(taps[2]))
    weights, voxels = np.empty((3, longest)), np.empty((3, longest), np.uint64)
    for point in range(len(points)):
        for axis in range(3):
            below, along = int(points[point, axis]), taps[axis]
            for k in range(len(along) - 1):
                weights[axis, k] = along[k + 1] + (points[point, axis] - below) * (along[k] - along[k + 1])
                voxels[axis, k] = min(max(below + k + 1 - len(along) // 2, 0), image.shape[axis] - 1)
        for k in range(len(taps[0]) - 1):
            for j in range(len(taps[1]) - 1):
                row = 0.0
                for i in range(len(taps[2]) - 1):
                    row += weights[2, i] * image[voxels[0, k], voxels[1, j], voxels[2, i]]
                out[point] += weights[0, k] * weights[1, j] * row
    return out
