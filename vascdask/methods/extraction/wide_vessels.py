"""The shape of wide vessels, taken on a level four times as coarse as the mask.

A wide vessel is seldom round: it has collapsed, its own shadow hides its lower half, or it is wider than the stack is
deep. Its distance to the wall then peaks on a sheet, which thins to strands and combs. The distance to the wall within
one plane peaks in the middle of that sheet, and the mean of those in the three planes peaks on a single line, where it
is close to the radius of a circle of equal area. On the axis of a round vessel all of them are its radius.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from vascdask.core.boxes import Box, Index, reach_in_voxels
from vascdask.core.jit import kernel, leaf

COARSENING = 4  # voxels along the finest axis in one coarse voxel
SOLID_SHARE = 0.8  # of a coarse voxel must be vessel for it to be solid, so that a gap of one voxel still parts two
NARROWEST = 2.0  # coarse voxels: the least half-width that counts as wide
SMOOTHING = 0.8  # coarse voxels
MAP_REACH = 4  # coarse voxels that the maps' maximum, smoothing and interpolation reach together
FLATTEST = 3.0  # times its depth is the greatest half-width, which keeps that of a wide vessel from a thin one nearby
FIRST_HALO = 8  # coarse voxels; it doubles until it holds the widest vessel


def coarse_voxel(voxel_size: tuple[float, ...]) -> Index:
    """The voxels in a coarse one, which is about a cube. Along x there are always four, which is half a byte."""
    octaves = np.round(np.log2(COARSENING * min(voxel_size) / np.asarray(voxel_size[:2])))
    return (*(int(2**n) for n in np.maximum(octaves, 0)), COARSENING)


def coarse_mask(bits: np.ndarray, shape: Index, step: Index) -> np.ndarray:
    """1 for each solid coarse voxel of a mask that has this shape, and is packed along x."""
    solid = np.zeros(Box.of(shape).coarsened(step).shape, np.uint8)
    _mark_solid(bits, shape[2], step, solid)
    return solid


@dataclass(frozen=True)
class WideVessels:
    """Two maps over the coarse voxels in `box`, in voxels of the finest axis. Both are 0 outside wide vessels."""

    depth: np.ndarray  # the mean of the distances to the wall in the three planes
    half_width: np.ndarray  # the greatest of them
    box: Box
    step: Index

    @classmethod
    def around(
        cls, window: Box, read_coarse_mask: Callable[[Box], np.ndarray], faces: Box, voxel_size: tuple[float, ...]
    ) -> "WideVessels | None":
        """The maps for a window of the volume, or None if it has no wide vessel. Its faces count as walls."""
        step = coarse_voxel(voxel_size)
        sides, whole = np.multiply(step, voxel_size) / min(voxel_size), faces.coarsened(step)
        wanted, halo = window.coarsened(step).grown(MAP_REACH) & whole, FIRST_HALO
        while True:
            box = wanted.grown(reach_in_voxels(halo * COARSENING / sides.min(), sides)) & whole
            maps = _planar_distances(read_coarse_mask(box), tuple(sides))[:, *wanted.within(box)]
            if maps[1].max() < (halo - 1) * COARSENING or box == whole:
                break
            halo *= 2
        if not (is_wide := maps[1] >= NARROWEST * COARSENING).any():
            return None
        (found,) = ndimage.find_objects(is_wide.view(np.uint8))
        part = Box(*zip(*((s.start, s.stop) for s in found), strict=True)).grown(MAP_REACH) & Box.of(wanted.shape)
        depth, half_width = (maps * is_wide)[:, *part.slices]
        smooth = partial(ndimage.gaussian_filter, sigma=SMOOTHING, mode="nearest", radius=2)
        box = Box.of(part.shape, np.add(wanted.start, part.start))
        return cls(smooth(depth), smooth(ndimage.maximum_filter(half_width, 3, mode="nearest")), box, step)

    def deepen(self, squares: np.ndarray, spans: np.ndarray, shape: Index, box: Box, removed: float, most: int) -> None:
        """Raise `squared_distances` to the depth, less what earlier rounds `removed`. Above `most` they become 255.

        `spans` are runs in an array of this shape, which holds `box`.
        """
        _deepen(squares, spans, shape, box.start, (self.depth, self.box.start, self.step), float(removed), most)

    def half_widths_at(self, voxels: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """At voxels of the medial axis that thinning found this deep."""
        places = ((voxels + 0.5) / self.step - 0.5 - self.box.start).T
        return np.minimum(ndimage.map_coordinates(self.half_width, places, order=1, mode="nearest"), FLATTEST * depths)


@kernel
def _mark_solid(bits: np.ndarray, width: int, step: Index, solid: np.ndarray) -> None:
    (nz, ny, size), (dz, dy, dx) = bits.shape, step
    high, low = np.empty(size, np.uint8), np.empty(size, np.uint8)
    for k in range(solid.shape[0]):
        for j in range(solid.shape[1]):
            high[:], low[:], rows = 0, 0, 0
            for z in range(k * dz, min(k * dz + dz, nz)):
                for y in range(j * dy, min(j * dy + dy, ny)):
                    row, rows = bits[z, y], rows + 1
                    for x in range(size):
                        pairs = np.uint8(row[x] - (row[x] >> 1 & 0x55))
                        counts = np.uint8((pairs & 0x33) + (pairs >> 2 & 0x33))
                        high[x], low[x] = high[x] + (counts >> 4), low[x] + (counts & 15)
            for i in range(solid.shape[2]):
                count = low[i >> 1] if i & 1 else high[i >> 1]
                solid[k, j, i] = count >= SOLID_SHARE * rows * min(dx, width - i * dx)


@kernel
def _planar_distances(solid: np.ndarray, sides: tuple) -> np.ndarray:
    """The mean and the greatest, at each solid voxel, of its distances to the wall in the three planes through it."""
    maps, (nz, ny, nx) = np.zeros((2, *solid.shape), np.float32), solid.shape
    along_x, along_y = _distances_along_rows(solid), _distances_along_rows(solid.transpose(0, 2, 1)).transpose(0, 2, 1)
    for z in range(nz):
        for y in range(ny):
            for x in range(nx):
                if solid[z, y, x]:
                    a = _nearest_wall(along_x[z, :, x], y, sides[1], sides[2])
                    b = _nearest_wall(along_x[:, y, x], z, sides[0], sides[2])
                    c = _nearest_wall(along_y[:, y, x], z, sides[0], sides[1])
                    maps[0, z, y, x], maps[1, z, y, x] = (a + b + c) / 3, max(a, b, c)
    return maps


@kernel
def _distances_along_rows(solid: np.ndarray) -> np.ndarray:
    """The steps along the last axis to a voxel that is not solid, or that is outside the array."""
    steps = np.zeros(solid.shape, np.uint16)
    for z in range(solid.shape[0]):
        for y in range(solid.shape[1]):
            run = 0
            for x in range(solid.shape[2] + 1):
                if x < solid.shape[2] and solid[z, y, x]:
                    run += 1
                elif run:
                    for k in range(run):
                        steps[z, y, x - 1 - k] = min(k + 1, run - k)
                    run = 0
    return steps


@leaf
def _nearest_wall(steps: np.ndarray, at: int, side: float, row_side: float) -> float:
    """The distance within a plane, from the `_distances_along_rows` on a line across its rows.

    The wall lies half a voxel short of the first one that is not solid.
    """
    best, k = ((steps[at] - 0.5) * row_side) ** 2, 1
    while ((k - 0.5) * side) ** 2 < best:
        least = min(steps[at - k] if at >= k else 0, steps[at + k] if at + k < len(steps) else 0)
        best, k = min(best, ((k - 0.5) * side) ** 2 + (max(least - 0.5, 0.0) * row_side) ** 2), k + 1
    return np.sqrt(best)


@leaf
def _deepen(
    squares: np.ndarray, spans: np.ndarray, shape: Index, start: Index, coarse: tuple, removed: float, most: int
) -> None:
    (depth, first, step), count = coarse, 0
    for span in range(len(spans)):
        row, column = divmod(spans[span, 0], shape[2])
        k, m, s = _between(start[0] + row // shape[1], step[0], first[0], depth.shape[0])
        j, n, t = _between(start[1] + row % shape[1], step[1], first[1], depth.shape[1])
        for x in range(start[2] + column, start[2] + column + spans[span, 1] - spans[span, 0]):
            i, o, u = _between(x, step[2], first[2], depth.shape[2])
            if depth[k, j, i] > 0:
                near = (depth[k, j, i] * (1 - u) + depth[k, j, o] * u) * (1 - t)
                near += (depth[k, n, i] * (1 - u) + depth[k, n, o] * u) * t
                far = (depth[m, j, i] * (1 - u) + depth[m, j, o] * u) * (1 - t)
                far += (depth[m, n, i] * (1 - u) + depth[m, n, o] * u) * t
                square = int(2 * max(near * (1 - s) + far * s - removed, 0.0) ** 2)
                squares[count] = max(squares[count], square if square <= most else 255)
            count += 1


@leaf
def _between(voxel: int, step: int, first: int, size: int) -> tuple:
    """Along one axis: the rows of the two coarse voxels nearest to a fine one, and the weight of the second."""
    place = min(max((voxel + 0.5) / step - 0.5 - first, 0.0), size - 1.0)
    return int(place), min(int(place) + 1, size - 1), place - int(place)
