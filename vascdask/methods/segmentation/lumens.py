"""Fill vessels that are stained only in their wall.

From the middle of a lumen, most directions meet the wall at about one distance. From the middle of a capillary loop
only those in its plane do, and in a dense bed the distances are all different, so neither is filled.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from vascdask.core.boxes import Box, Index, reach_in_voxels
from vascdask.core.jit import kernel, leaf
from vascdask.methods.contrast_map import TOP_CODE, VESSEL, code_of_voxel, vessel_bits

WIDEST_LUMEN = 20  # voxels of radius
WALL_RATIO = 1.7  # the wall lies within this many times its least distance...
WALL_DIRECTIONS = 20  # ...in this many of the 26 directions; a cylinder gives 20 to 24
LINE_VOXELS = 3  # between the lines that are searched; narrower lumens are pinholes, which thinning deals with
WALL_CODES = 12  # a wall is at least twice as bright as its lumen
FILLED_RANK = 9  # a ball is filled out to the wall's distance of this rank, so that it ends inside the wall
_DIRECTIONS = np.array([d for d in np.ndindex(3, 3, 3) if d != (1, 1, 1)]) - 1


def lumen_reach(voxel_size: tuple[float, ...]) -> Index:
    """The voxels on each side that the filling of a voxel depends on."""
    return reach_in_voxels(4 * WIDEST_LUMEN, voxel_size, least=4)


def lumen_balls(contrast_map: np.ndarray, box: Box, voxel_size: tuple[float, ...]) -> np.ndarray:
    """Rows of z, y, x (voxels of the volume) and radius (voxels of the finest axis) that together fill the lumens."""
    return _balls_in((contrast_map, False, box.shape), vessel_bits(contrast_map), box, voxel_size)


def fill_balls(contrast_map: np.ndarray, box: Box, balls: np.ndarray, voxel_size: tuple[float, ...]) -> None:
    """Mark the balls as vessel."""
    _paint_balls(contrast_map, balls - np.append(box.start, 0), np.array(voxel_size) / min(voxel_size))


def filled_planes(
    contrast_map: np.ndarray, is_packed: bool, box: Box, window: Box, voxel_size: tuple[float, ...]
) -> Iterator[np.ndarray]:
    """The mask that is thinned, in a window of the box that the contrast map fills, plane by plane.

    Only its bits are kept meanwhile, so the contrast map is freed before thinning makes its own array.
    """
    bits = contrast_map if is_packed else vessel_bits(contrast_map)
    balls, (planes, rows, columns) = (
        _balls_in((contrast_map, is_packed, box.shape), bits, box, voxel_size),
        window.within(box),
    )
    reach = balls[:, 3] * min(voxel_size) / voxel_size[0] + 1

    def fill(plane: np.ndarray, z: int) -> np.ndarray:
        codes = np.unpackbits(plane[None, rows], axis=2)
        if len(near := balls[np.abs(balls[:, 0] - z) <= reach]):
            fill_balls(codes, Box.of(codes.shape, (z, window.start[1], box.start[2])), near, voxel_size)
        return codes[0, :, columns] != 0

    return map(fill, bits[planes], count(window.start[0]))


def filled_mask(contrast_map: np.ndarray, voxel_size: tuple[float, ...]) -> np.ndarray:
    """The same of a whole small contrast map."""
    box = Box.of(contrast_map.shape)
    return np.stack(list(filled_planes(contrast_map, False, box, box, voxel_size)))


def _balls_in(codes: tuple, bits: np.ndarray, box: Box, voxel_size: tuple[float, ...]) -> np.ndarray:
    """`codes` are a contrast map, whether it is packed, and its shape in voxels. `bits` are its packed mask."""
    sides = np.array(voxel_size) / min(voxel_size)
    strides = np.maximum(LINE_VOXELS // sides, 1).astype(np.int64)
    on_lattice = (np.arange(*ends) % stride == 0 for *ends, stride in zip(box.start, box.stop, strides, strict=True))
    balls = _find_lumens(codes, bits, sides, *on_lattice)
    balls[:, :3] += box.start
    return balls


@kernel
def _find_lumens(
    codes: tuple, bits: np.ndarray, sides: np.ndarray, on_z: np.ndarray, on_y: np.ndarray, on_x: np.ndarray
) -> np.ndarray:
    """Try the middle of each short gap along x and along y, on a lattice of lines."""
    nz, ny, nx = codes[2]
    found, distances, last_row = [(0.0, 0.0, 0.0, 0.0)][:0], np.empty(26), np.empty(nx, np.int64)
    for z in range(nz):
        last_row[:] = -ny - 4 * WIDEST_LUMEN
        for y in range(ny if on_z[z] else 0):
            last = -nx - 4 * WIDEST_LUMEN
            for byte in range(bits.shape[2]):
                if not bits[z, y, byte]:
                    continue
                for x in range(8 * byte, min(8 * byte + 8, nx)):
                    if not code_of_voxel(bits, True, z, y, x):
                        continue
                    for axis, gap in ((2, (x - last) * on_y[y]), (1, (y - last_row[x]) * on_x[x])):
                        if gap > 1 and gap * sides[axis] <= 2 * WIDEST_LUMEN:
                            j, i = (y, x - gap // 2) if axis == 2 else (y - gap // 2, x)
                            ball = _lumen_at(codes, (z, j, i), sides, distances)
                            if ball[3]:
                                found.append(ball)
                    last, last_row[x] = x, y
    balls = np.empty((len(found), 4))
    for k, ball in enumerate(found):
        balls[k] = ball
    return balls


@leaf
def _steps_to_wall(codes: tuple, start: tuple, direction: tuple, wall: int, most: float) -> float:
    """The steps to the first voxel that is at least `wall`, or infinity past `most`. A face repeats outward."""
    contrast_map, is_packed, (nz, ny, nx) = codes
    for n in range(1, int(most) + 1):
        z, y, x = start[0] + n * direction[0], start[1] + n * direction[1], start[2] + n * direction[2]
        z, y, x = min(max(z, 0), nz - 1), min(max(y, 0), ny - 1), min(max(x, 0), nx - 1)
        if code_of_voxel(contrast_map, is_packed, z, y, x) >= wall:
            return n
    return np.inf


@kernel
def _lumen_at(codes: tuple, start: tuple, sides: np.ndarray, distances: np.ndarray) -> tuple:
    """The ball to fill in the lumen that holds a voxel; its radius is 0 if there is none."""
    (z, y, x), shortest, second, none = start, np.inf, np.inf, (0.0, 0.0, 0.0, 0.0)
    wall = VESSEL + min(code_of_voxel(codes[0], codes[1], z, y, x) + WALL_CODES, TOP_CODE)
    for axis in (2, 1, 0):
        dz, dy, dx = int(axis == 0), int(axis == 1), int(axis == 2)
        most = 2 * WIDEST_LUMEN / sides[axis]
        ahead = _steps_to_wall(codes, (z, y, x), (dz, dy, dx), wall, most)
        behind = _steps_to_wall(codes, (z, y, x), (-dz, -dy, -dx), wall, most - ahead if ahead < most else 0)
        half = (ahead + behind) * sides[axis] / 2
        if half < 2 * shortest:
            shift = int((ahead - behind) / 2)
            z, y, x = z + shift * dz, y + shift * dy, x + shift * dx
        shortest, second = min(shortest, half), min(second, max(shortest, half))
    slack, misses = sides.max() + 0.5, 0
    if not second < WALL_RATIO * shortest + slack:
        return none
    for ray in range(26):
        dz, dy, dx = _DIRECTIONS[ray]
        step = np.sqrt((dz * sides[0]) ** 2 + (dy * sides[1]) ** 2 + (dx * sides[2]) ** 2)
        distances[ray] = (
            _steps_to_wall(codes, (z, y, x), (dz, dy, dx), wall, (WALL_RATIO * shortest + slack) / step + 0.5) - 0.5
        ) * step
        misses += distances[ray] == np.inf
        if misses > 26 - WALL_DIRECTIONS:
            return none
    distances.sort()
    if distances[WALL_DIRECTIONS - 1] > WALL_RATIO * distances[0] + slack:
        return none
    return float(z), float(y), float(x), min(distances[FILLED_RANK], WIDEST_LUMEN) + 1


@kernel
def _paint_balls(mask: np.ndarray, balls: np.ndarray, sides: np.ndarray) -> None:
    for z, y, x, radius in balls:
        for k in range(max(int(z - radius / sides[0]), 0), min(int(z + radius / sides[0]) + 1, mask.shape[0])):
            for j in range(max(int(y - radius / sides[1]), 0), min(int(y + radius / sides[1]) + 1, mask.shape[1])):
                left = radius**2 - ((k - z) * sides[0]) ** 2 - ((j - y) * sides[1]) ** 2
                if left >= 0:
                    half = int(np.sqrt(left) / sides[2])
                    mask[k, j, max(int(x) - half, 0) : max(int(x) + half + 1, 0)] = VESSEL
