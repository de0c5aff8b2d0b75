"""Arithmetic on points and directions within kernels, where each is a z, y, x tuple."""

import numpy as np

from vascdask.core.jit import kernel, leaf

ORIGIN = (0.0, 0.0, 0.0)


@leaf
def point_at(values: np.ndarray, i: int) -> tuple:
    """A row of an array. `i` must not be negative."""
    row = np.uint64(i)  # unsigned, which spares numba its check for a negative index
    return values[row, 0], values[row, 1], values[row, 2]


@leaf
def distance(points: np.ndarray, a: int, b: int) -> float:
    """Between two rows."""
    one, other = point_at(points, a), point_at(points, b)
    dz, dy, dx = one[0] - other[0], one[1] - other[1], one[2] - other[2]
    return np.sqrt(dz * dz + dy * dy + dx * dx)


@kernel
def translate(point: tuple, direction: tuple, by: float) -> tuple:
    return point[0] + by * direction[0], point[1] + by * direction[1], point[2] + by * direction[2]


@kernel
def dot(a: tuple, b: tuple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def scaled_length(direction: tuple, scales: tuple) -> float:
    """The length of a vector once each axis is scaled."""
    return np.sqrt((direction[0] * scales[0]) ** 2 + (direction[1] * scales[1]) ** 2 + (direction[2] * scales[2]) ** 2)
