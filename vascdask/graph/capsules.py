"""A vessel as a row of capsules: cylinders with round ends, whose radius changes evenly from one end to the other.

An array of capsules has the shape (n, 2, 4): the z, y, x and radius of both ends, in micrometres from the centre of the
volume's first voxel.
"""

import numpy as np

from vascdask.core.boxes import Box, Grid
from vascdask.core.jit import kernel, leaf
from vascdask.graph.vectors import distance

STRAIGHT = 0.993  # the least chord over arc of a capsule, which keeps its axis within 6% of a radius of the centreline


def capsules_along(points: np.ndarray, segment_ids: np.ndarray) -> np.ndarray:
    """The capsules of centrelines that are given as in the points table.

    A capsule spans several points where it stays straight and shorter than the radius, so the work of painting a
    vessel grows only with its volume.
    """
    return points.take(_choose_ends(points, segment_ids), axis=0)


def capsules_by_chunk(capsules: np.ndarray, grid: Grid, voxel_size: tuple[float, ...]) -> dict[int, np.ndarray]:
    """For each chunk that may hold any vessel, the capsules that reach it."""
    pairs = _pair_with_chunks(capsules, grid.shape, grid.chunk, grid.counts, tuple(map(float, voxel_size)))
    chunks, rows = np.divmod(np.sort(pairs), max(len(capsules), 1))
    firsts = np.flatnonzero(np.diff(chunks, prepend=-1))
    return dict(zip(chunks[firsts].tolist(), np.split(capsules.take(rows, axis=0), firsts[1:]), strict=False))


def paint_mask(capsules: np.ndarray, box: Box, voxel_size: tuple[float, ...]) -> np.ndarray:
    """A box of the mask, as uint8: 1 where a voxel's centre is in a capsule, or where a centreline runs through it.

    A vessel that is thinner than a voxel is therefore a line of voxels that touch at least at their corners.
    """
    mask = np.zeros(box.shape, np.uint8)
    _paint_capsules(capsules, box.start, box.stop, tuple(map(float, voxel_size)), mask)
    return mask


@leaf
def capsule_at(capsules: np.ndarray, index: int) -> tuple:
    """One capsule as tuples, which a loop over voxels can keep in registers."""
    a, b = capsules[index, 0], capsules[index, 1]
    return (
        (np.float64(a[0]), np.float64(a[1]), np.float64(a[2]), np.float64(a[3])),
        (np.float64(b[0]), np.float64(b[1]), np.float64(b[2]), np.float64(b[3])),
    )


@leaf
def signed_distance(capsule: tuple, z: float, y: float, x: float) -> float:
    """How far a position lies outside a capsule's wall; negative inside."""
    a, b = capsule
    z, y, x = z - a[0], y - a[1], x - a[2]
    dz, dy, dx = b[0] - a[0], b[1] - a[1], b[2] - a[2]
    t = min(max((z * dz + y * dy + x * dx) / (dz * dz + dy * dy + dx * dx + 1e-12), 0.0), 1.0)
    return np.sqrt((z - t * dz) ** 2 + (y - t * dy) ** 2 + (x - t * dx) ** 2) - (a[3] + t * (b[3] - a[3]))


@leaf
def voxel_span(capsule: tuple, axis: int, side: float, margin: float, start: int, stop: int) -> tuple[int, int]:
    """Of the voxels from `start` to `stop` along an axis, those with centres within `margin` voxels of a capsule."""
    a, b = capsule
    radius = max(a[3], b[3])
    low, high = (min(a[axis], b[axis]) - radius) / side, (max(a[axis], b[axis]) + radius) / side
    return max(int(np.ceil(low - margin)), start), min(int(np.floor(high + margin)) + 1, stop)


@kernel
def _choose_ends(points: np.ndarray, segment_ids: np.ndarray) -> np.ndarray:
    ends, count, first, run = np.empty((len(points), 2), np.int64), 0, 0, 0.0
    for row in range(1, len(points)):
        if segment_ids[row] != segment_ids[row - 1]:
            first, run = row, 0.0
            continue
        run += distance(points, row - 1, row)
        is_last = row + 1 == len(points) or segment_ids[row + 1] != segment_ids[row]
        longer = 0.0 if is_last else run + distance(points, row, row + 1)
        if is_last or longer > min(points[first, 3], points[row + 1, 3], distance(points, first, row + 1) / STRAIGHT):
            ends[count, 0], ends[count, 1] = first, row
            count, first, run = count + 1, row, 0.0
    return ends[:count]


@kernel
def _pair_with_chunks(capsules: np.ndarray, shape: tuple, chunk: tuple, counts: tuple, sides: tuple) -> np.ndarray:
    """Each pair is one integer: the chunk's number times the count of capsules, plus the capsule's row."""
    pairs = []
    for index in range(len(capsules)):
        capsule = capsule_at(capsules, index)
        z0, z1 = voxel_span(capsule, 0, sides[0], 0.5, 0, shape[0])
        y0, y1 = voxel_span(capsule, 1, sides[1], 0.5, 0, shape[1])
        x0, x1 = voxel_span(capsule, 2, sides[2], 0.5, 0, shape[2])
        for k in range(z0 // chunk[0], (z1 - 1) // chunk[0] + 1):
            for j in range(y0 // chunk[1], (y1 - 1) // chunk[1] + 1):
                for i in range(x0 // chunk[2], (x1 - 1) // chunk[2] + 1):
                    pairs.append(((k * counts[1] + j) * counts[2] + i) * len(capsules) + index)
    return np.array(pairs)


@leaf
def _paint_capsules(capsules: np.ndarray, start: tuple, stop: tuple, sides: tuple, mask: np.ndarray) -> None:
    for index in range(len(capsules)):
        capsule = capsule_at(capsules, index)
        _paint_axis(capsule, start, sides, mask)
        z0, z1 = voxel_span(capsule, 0, sides[0], 0.0, start[0], stop[0])
        y0, y1 = voxel_span(capsule, 1, sides[1], 0.0, start[1], stop[1])
        x0, x1 = voxel_span(capsule, 2, sides[2], 0.0, start[2], stop[2])
        for k in range(z0, z1):
            for j in range(y0, y1):
                row = mask[k - start[0], j - start[1]]
                for i in range(x0, x1):
                    is_inside = signed_distance(capsule, k * sides[0], j * sides[1], i * sides[2]) < 0
                    row[np.uint64(i - start[2])] |= np.uint8(is_inside)


@leaf
def _paint_axis(capsule: tuple, start: tuple, sides: tuple, mask: np.ndarray) -> None:
    """Set the nearest voxel at steps of less than a voxel."""
    a, b = capsule
    steps = int(max(abs(b[0] - a[0]) / sides[0], abs(b[1] - a[1]) / sides[1], abs(b[2] - a[2]) / sides[2])) + 1
    for step in range(steps + 1):
        t = step / steps
        k = int(np.floor((a[0] * (1 - t) + b[0] * t) / sides[0] + 0.5)) - start[0]
        j = int(np.floor((a[1] * (1 - t) + b[1] * t) / sides[1] + 0.5)) - start[1]
        i = int(np.floor((a[2] * (1 - t) + b[2] * t) / sides[2] + 0.5)) - start[2]
        if 0 <= k < mask.shape[0] and 0 <= j < mask.shape[1] and 0 <= i < mask.shape[2]:
            mask[k, j, i] = 1
