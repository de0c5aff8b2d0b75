"""The shape of wide vessels, taken on a level four times as coarse as the mask.

A wide vessel is seldom round: it has collapsed, its own shadow hides its lower half, or it is wider than the stack is
deep. Its distance to the wall then peaks on a sheet, which thins to strands and combs. The distance to the wall within
one plane peaks in the middle of that sheet, and the mean of those in the three planes peaks on a single line, where it
is close to the radius of a circle of equal area. On the axis of a round vessel all of them are its radius.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vascdask.core.boxes import Box, Index, cubic_cell, reach_in_voxels
from vascdask.core.jit import kernel, leaf
from vascdask.methods.segmentation.cell_filters import window_maximum

COARSENING = 4  # voxels along the finest axis in one coarse voxel
SOLID_SHARE = 0.8  # of a coarse voxel must be vessel for it to be solid, so that a gap of one voxel still parts two
WIDE = 8.0  # voxels of the finest axis: the least half-width of a wide vessel
SMOOTHING = 0.8  # coarse voxels
MAP_REACH = 4  # coarse voxels that the maps' maximum, smoothing and interpolation reach together
FLATTEST = 3.0  # times its depth is the greatest half-width, which keeps that of a wide vessel from a thin one nearby
LOST_WIDTH = 2.2  # voxels: on average the coarse wall is 1.2 inside the true one, and the axis 1 off a voxel's centre
HALOS = (8, 16, 32, 64, 128)  # coarse voxels; the first that holds the widest vessel is used


def coarse_voxel(voxel_size: tuple[float, ...]) -> Index:
    """The voxels in a coarse one, which is about a cube. Along x there are always four, which is half a byte."""
    return (*cubic_cell(COARSENING, voxel_size)[:2], COARSENING)


def coarse_mask(bits: np.ndarray, shape: Index, step: Index) -> np.ndarray:
    """1 for each solid coarse voxel of a mask that has this shape, and is packed along x."""
    solid = np.zeros(Box.of(shape).coarsened(step).shape, np.uint8)
    _mark_solid(bits, shape[2], step, solid)
    return solid


@dataclass(frozen=True)
class WideVessels:
    """Maps over the coarse voxels in `box`, in voxels of the finest axis. They are 0 away from wide vessels."""

    depth: np.ndarray  # the mean of the distances to the wall in the three planes
    half_width: np.ndarray  # the greatest of them
    radius: np.ndarray  # the geometric mean of the greatest and the least
    box: Box
    step: Index

    @classmethod
    def around(
        cls, window: Box, read_coarse_mask: Callable[[Box], np.ndarray], faces: Box, voxel_size: tuple[float, ...]
    ) -> "WideVessels | None":
        """The maps for a window of the volume that `faces` bounds, or None if it has no wide vessel."""
        step = coarse_voxel(voxel_size)
        sides, whole = np.multiply(step, voxel_size) / min(voxel_size), faces.coarsened(step)
        wanted = window.coarsened(step).grown(MAP_REACH) & whole
        for halo in HALOS:
            box = wanted.grown(reach_in_voxels(halo * COARSENING / sides.min(), sides)) & whole
            first, limit = tuple(part.start for part in wanted.within(box)), float((halo - 1) * COARSENING)
            voxels, distances = _planar_distances(read_coarse_mask(box), first, wanted.shape, tuple(sides), limit)
            distances = _limit_to_volume(distances, voxels + wanted.start - whole.start, whole.shape, sides)
            if distances.max(initial=0) < limit:
                break
        if not (is_wide := distances.max(1) >= WIDE).any():
            return None
        voxels, distances = voxels[is_wide] + wanted.start, distances[is_wide]
        box = Box.of(np.ptp(voxels, axis=0) + 1, voxels.min(0)).grown(MAP_REACH) & wanted

        def smooth(values: np.ndarray, peaks: int) -> np.ndarray:
            spread = np.zeros(box.shape, np.float32)
            spread[tuple((voxels - box.start).T)] = values
            return _gaussian(window_maximum(spread, peaks))

        most, least = distances.max(1), distances.min(1)
        radius = np.sqrt((most + LOST_WIDTH) * (least + LOST_WIDTH))
        return cls(smooth(distances.mean(1), 1), smooth(most, 3), smooth(radius, 3), box, step)

    def deepen(self, squares: np.ndarray, spans: np.ndarray, shape: Index, box: Box, removed: float, most: int) -> None:
        """Raise `squared_distances` to the depth, less what earlier rounds `removed`. Above `most` they become 255.

        `spans` are runs in an array of this shape, which holds `box`.
        """
        _deepen(squares, spans, shape, box.start, (self.depth, self.box.start, self.step), float(removed), most)

    def sizes_at(self, voxels: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """The half-widths and the radii at voxels of the medial axis, which thinning found this deep."""
        voxels = np.ascontiguousarray(voxels)
        sizes = [_values_at((m, self.box.start, self.step), voxels) for m in (self.half_width, self.radius)]
        return np.minimum(sizes, np.outer([FLATTEST, np.sqrt(FLATTEST)], depths))


def _gaussian(values: np.ndarray) -> np.ndarray:
    """Over two coarse voxels on each side, with the faces repeated. It is several times as quick as SciPy's."""
    taps = np.exp(-0.5 / SMOOTHING**2 * np.arange(-2, 3) ** 2)
    values = np.pad(values, 2, "edge")
    smoothed = np.zeros_like(values)
    for stride in values.strides:
        _filter_across(values.ravel(), stride // values.itemsize, taps / taps.sum(), smoothed.ravel())
        values, smoothed = smoothed, values
    return values[2:-2, 2:-2, 2:-2].copy()


@leaf
def _filter_across(values: np.ndarray, step: int, taps: np.ndarray, out: np.ndarray) -> None:
    a, b, c, d, e, middle = (
        values,
        values[step:],
        values[2 * step :],
        values[3 * step :],
        values[4 * step :],
        out[2 * step :],
    )
    far, near, own = taps[0], taps[1], taps[2]
    for i in range(len(e)):
        middle[i] = c[i] * own + (np.float64(a[i]) + e[i]) * far + (np.float64(b[i]) + d[i]) * near


def _limit_to_volume(distances: np.ndarray, voxels: np.ndarray, shape: Index, sides: np.ndarray) -> np.ndarray:
    """Where a face cuts a vessel along its length, a plane through that face finds the far wall only, or none.

    Vessels run along the top and bottom of a stack, so those count as walls. The other faces cut across vessels, which
    must keep their width there. No distance is made less than the least of the three.
    """
    room = np.tile(np.multiply(shape, sides) / 2, (len(voxels), 1))
    room[:, 0] = np.minimum(voxels[:, 0] + 0.5, shape[0] - voxels[:, 0] - 0.5) * sides[0]
    in_plane = np.minimum(np.roll(room, 1, axis=1), np.roll(room, 2, axis=1))
    return np.minimum(distances, np.maximum(distances.min(1, keepdims=True), in_plane))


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
def _planar_distances(solid: np.ndarray, first: Index, shape: Index, sides: tuple, limit: float) -> tuple:
    """The solid voxels of a part of the array, and their distances to the wall in the planes across z, y and x.

    What lies outside the array is no wall. No distance is more than `limit`.
    """
    voxels = np.argwhere(solid[first[0] :, first[1] :, first[2] :][: shape[0], : shape[1], : shape[2]])
    along_x, along_y = np.zeros(solid.shape, np.uint8), np.zeros(solid.shape, np.uint8)
    for z in range(len(solid) if len(voxels) else 0):
        _count_steps(solid[z], along_x[z], along_y[z])
    distances = np.empty((len(voxels), 3), np.float32)
    for row in range(len(voxels)):
        z, y, x = voxels[row, 0] + first[0], voxels[row, 1] + first[1], voxels[row, 2] + first[2]
        distances[row, 0] = _nearest_wall(along_x[z, :, x], y, sides[1], sides[2], limit)
        distances[row, 1] = _nearest_wall(along_x[:, y, x], z, sides[0], sides[2], limit)
        distances[row, 2] = _nearest_wall(along_y[:, y, x], z, sides[0], sides[1], limit)
    return voxels, distances


@leaf
def _count_steps(solid: np.ndarray, along_x: np.ndarray, along_y: np.ndarray) -> None:
    """In a plane, the steps along each axis to a voxel that is not solid, up to 255."""
    ny, nx = solid.shape
    for y in range(ny):
        for x in range(nx):
            if solid[y, x]:
                along_x[y, x] = min(along_x[y, x - 1] + 1, 255) if x else 255
                along_y[y, x] = min(along_y[y - 1, x] + 1, 255) if y else 255
    for y in range(ny - 1, -1, -1):
        for x in range(nx - 1, -1, -1):
            if solid[y, x]:
                along_x[y, x] = min(along_x[y, x], along_x[y, min(x + 1, nx - 1)] + 1)
                along_y[y, x] = min(along_y[y, x], along_y[min(y + 1, ny - 1), x] + 1)


@leaf
def _nearest_wall(steps: np.ndarray, at: int, side: float, row_side: float, limit: float) -> float:
    """The distance within a plane, from the steps along its rows on a line across them.

    The wall lies half a voxel short of the first one that is not solid.
    """
    best, k = min((steps[at] - 0.5) * row_side, limit) ** 2, 1
    while ((k - 0.5) * side) ** 2 < best:
        least = min(steps[max(at - k, 0)], steps[min(at + k, len(steps) - 1)])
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
                square = int(2 * max(_blend(depth, (k, m, s), (j, n, t), (i, o, u)) - removed, 0.0) ** 2)
                squares[count] = max(squares[count], square if square <= most else 255)
            count += 1


@kernel
def _values_at(coarse: tuple, voxels: np.ndarray) -> np.ndarray:
    (values, first, step), out = coarse, np.empty(len(voxels), np.float32)
    for row in range(len(voxels)):
        z = _between(voxels[row, 0], step[0], first[0], values.shape[0])
        y = _between(voxels[row, 1], step[1], first[1], values.shape[1])
        out[row] = _blend(values, z, y, _between(voxels[row, 2], step[2], first[2], values.shape[2]))
    return out


@leaf
def _blend(values: np.ndarray, z: tuple, y: tuple, x: tuple) -> float:
    """Trilinear, from what `_between` gave for each axis."""
    (k, m, s), (j, n, t), (i, o, u) = z, y, x
    near = (values[k, j, i] * (1 - u) + values[k, j, o] * u) * (1 - t)
    near += (values[k, n, i] * (1 - u) + values[k, n, o] * u) * t
    far = (values[m, j, i] * (1 - u) + values[m, j, o] * u) * (1 - t)
    far += (values[m, n, i] * (1 - u) + values[m, n, o] * u) * t
    return near * (1 - s) + far * s


@leaf
def _between(voxel: int, step: int, first: int, size: int) -> tuple:
    """Along one axis: the rows of the two coarse voxels nearest to a fine one, and the weight of the second."""
    place = min(max((voxel + 0.5) / step - 0.5 - first, 0.0), size - 1.0)
    return int(place), min(int(place) + 1, size - 1), place - int(place)
