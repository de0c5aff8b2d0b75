"""Morphology on bytes, a row at a time so that it vectorises."""

import numpy as np

from vascdask.core.jit import kernel


@kernel
def box_maximum(values: np.ndarray, reach: tuple, out: np.ndarray) -> None:
    """The largest value within a box around each voxel. `out` may be `values`."""
    (nz, ny, nx), (rz, ry, rx) = values.shape, reach
    ring = np.empty((2 * rz + 1, ny * nx), np.uint8)
    wide, padded = np.zeros((ny + 2 * ry) * nx, np.uint8), np.zeros(nx + 2 * rx, np.uint8)
    for z in range(nz + rz):
        if z < nz:
            for y in range(ny):
                _copy(padded[rx : rx + nx], values[z, y])
                _sliding_maximum(wide[(y + ry) * nx : (y + ry + 1) * nx], padded, 1, rx)
            _sliding_maximum(ring[z % len(ring)], wide, nx, ry)
        if z >= rz:
            plane = out[z - rz].ravel()
            _copy(plane, ring[(z - rz) % len(ring)])
            for k in range(max(z - 2 * rz, 0), min(z + 1, nz)):
                _raise(plane, ring[k % len(ring)])


@kernel
def _sliding_maximum(out: np.ndarray, padded: np.ndarray, stride: int, reach: int) -> None:
    _copy(out, padded[: len(out)])
    for k in range(1, 2 * reach + 1):
        _raise(out, padded[k * stride : k * stride + len(out)])


@kernel
def _copy(out: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = values[i]


@kernel
def _raise(out: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = max(out[i], values[i])
