"""The walls of random vessels on a grid. Unlike those that `synth` renders, they can be flat and rough."""

import numpy as np

from vascdask.core.jit import kernel

THINNEST = 0.7  # voxels; a thinner vessel is painted this wide, and dimmer
BEYOND_WALL = 0.5  # radii, to which the distance to the wall is painted, so that the wall can be roughened


@kernel
def _span(one: float, other: float, reach: float, side: float, size: int) -> range:
    return range(
        max(int(np.ceil((min(one, other) - reach) / side)), 0), min(int((max(one, other) + reach) / side) + 1, size)
    )


@kernel
def paint_walls(
    points: np.ndarray, links: np.ndarray, flattening: np.ndarray, shape: tuple, spacing: np.ndarray
) -> tuple:
    """For each voxel, its distance outside the nearest wall, and the row of `points` that the wall belongs to.

    `flattening` has, for each point, the direction in which its vessel has collapsed and the ratio of its two axes.
    The area of the section stays that of its radius.
    """
    outside, owner = np.full(shape, np.float32(1e3)), np.zeros(shape, np.int32)
    for row, other in links:
        a, span, radius = points[row], points[other, :3] - points[row, :3], max(points[row, 3], THINNEST)
        squared = max((span * span).sum(), 1e-9)
        normal = flattening[row, :3] - span * (flattening[row, :3] * span).sum() / squared
        ratio = 1 + (flattening[row, 3] - 1) * (normal * normal).sum()
        normal /= max(np.sqrt((normal * normal).sum()), 1e-9)
        reach = radius * np.sqrt(ratio) * (1 + BEYOND_WALL) + 1
        for z in _span(a[0], a[0] + span[0], reach, spacing[0], shape[0]):
            for y in _span(a[1], a[1] + span[1], reach, spacing[1], shape[1]):
                for x in _span(a[2], a[2] + span[2], reach, spacing[2], shape[2]):
                    dz, dy, dx = z * spacing[0] - a[0], y * spacing[1] - a[1], x * spacing[2] - a[2]
                    t = min(max((dz * span[0] + dy * span[1] + dx * span[2]) / squared, 0.0), 1.0)
                    dz, dy, dx = dz - t * span[0], dy - t * span[1], dx - t * span[2]
                    deep, whole = (dz * normal[0] + dy * normal[1] + dx * normal[2]) ** 2, dz * dz + dy * dy + dx * dx
                    distance = np.sqrt((whole - deep) / ratio + deep * ratio + 1e-9) - radius
                    if distance < outside[z, y, x]:
                        outside[z, y, x], owner[z, y, x] = distance, row
    return outside, owner
