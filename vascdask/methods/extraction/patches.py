"""What the learned model is shown of a point on the axis: the contrast around it, with the vessel straightened out.

A patch is a stack of cross-sections along the chain, spaced in the vessel's own half-width, blur included. Each has
rings of samples, of which the least, the mean and the greatest are kept. Three have a line along z, on which a ghost
finds its source. A patch is turned so that its brighter side comes first, so a mirror image gives the same patches.
"""

from collections.abc import Iterator

import numpy as np

from vascdask.core.jit import kernel, leaf
from vascdask.graph import polylines
from vascdask.methods.contrast_map import CONTRAST
from vascdask.methods.extraction import lines
from vascdask.methods.extraction.discs import blur_along, directions_across
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph

SECTIONS = np.array([-5.5, -3.8, -2.3, -1, 0, 1, 2.3, 3.8, 5.5])  # half-widths along the chain
MIDDLE = len(SECTIONS) // 2
RINGS = ((0, 1), (0.8, 4), (1.5, 8), (2.4, 10), (3.8, 12))  # the radius of each in half-widths, and its samples
FINE_RINGS = 3  # are interpolated; the others take the nearest voxel, which is quicker
RING_STARTS = polylines.offsets_of(np.array([count for _, count in RINGS]))
RING_OFFSETS = np.concatenate([radius * np.exp(2j * np.pi * np.arange(count) / count) for radius, count in RINGS])
Z_SECTIONS = np.array([MIDDLE - 2, MIDDLE, MIDDLE + 2])
Z_STEPS = np.array([-8, -6.6, -5.3, -4.2, -3.2, -2.3, -1.5, 1.5, 2.3, 3.2, 4.2, 5.3, 6.6, 8])  # half-widths
WIDEST = np.array([7, 12, 12, 3])  # voxels: the largest half-widths along, across and in z, for the halo to hold
WALL_SHARE = 0.8  # of the wall distance counts in a half-width, as the mask includes some of the blur
WALL_ROWS = 3  # on each side, over which the wall distance is pooled
BATCH_ROWS = 1024  # patches at a time, which bounds their memory


def patch_features(skeleton: SkeletonGraph, rows: np.ndarray, context: BlockContext) -> Iterator[np.ndarray]:
    """In batches: for each of these entries of the chains, its patch, and the figures that give the patch its scale."""
    chains, path, calibration, unit = skeleton.chains, skeleton.path, context.calibration, context.unit
    tangents, ends = lines.tangents(path, chains.offsets, 3), chains.end_rows[chains.owners[rows]]
    walls = skeleton.wall_distance[chains.vertices]
    wall = lines.running_midmean(walls, walls > 0, chains.offsets, WALL_ROWS)[rows]
    upward = np.broadcast_to((1.0, 0, 0), (len(rows), 1, 3))
    frame = np.concatenate([tangents[rows, None], directions_across(tangents[rows]), upward], axis=1)
    widths = np.minimum(np.hypot(WALL_SHARE * wall[:, None], blur_along(frame, calibration.total_blur)), WIDEST * unit)

    arc = np.cumsum(lines.steps_along(skeleton.position, chains.vertices, chains.offsets)) + chains.owners
    wanted = arc[rows, None] + widths[:, :1] * SECTIONS
    centres = _points_along(path, tangents, arc, rows, ends, wanted)
    steps = (frame * widths[..., None])[:, 1:].copy()

    to_ends = np.minimum(np.abs(arc[ends] - arc[rows, None]) / widths[:, :1], SECTIONS[-1]) / SECTIONS[-1]
    is_tip = skeleton.degree[chains.vertices[ends]] == 1
    to_faces = np.abs(path[rows, None] - context.bounds).min(1)
    figures = np.column_stack(
        [
            np.log(wall / unit),
            np.log(walls[rows] / wall),
            np.log(widths / unit),
            np.abs(frame[:, 0, 0]),
            np.sort(np.where(is_tip, to_ends, 1)),
            np.sort(np.where(is_tip, 1, to_ends)),
            np.minimum(to_faces[:, 0] / widths[:, 3] / 3, 2),
            np.minimum(to_faces[:, 1:].min(1) / widths[:, 1] / 3, 2),
        ]
    )
    for start in range(0, len(rows), BATCH_ROWS):
        part = slice(start, start + BATCH_ROWS)
        yield np.hstack([_turned_patches(centres[part], steps[part], context), figures[part]], dtype=np.float32)


@kernel
def _points_along(
    path: np.ndarray, tangents: np.ndarray, arc: np.ndarray, rows: np.ndarray, ends: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """The points at the `wanted` arc lengths on the chain through each row. Past its `ends` it goes straight on."""
    out = np.empty((len(rows), wanted.shape[1], 3))
    for i in range(len(rows)):
        row, first, last = rows[i], ends[i, 0], ends[i, 1]
        for k in range(wanted.shape[1]):
            while row > first and arc[row] > wanted[i, k]:
                row -= 1
            while row < last and arc[row + 1] <= wanted[i, k]:
                row += 1
            beyond = wanted[i, k] - arc[row]
            for axis in range(3):
                slope = tangents[row, axis]
                if row < last and beyond >= 0:
                    slope = (path[row + 1, axis] - path[row, axis]) / (arc[row + 1] - arc[row])
                out[i, k, axis] = slope * beyond + path[row, axis]
    return out


def _turned_patches(centres: np.ndarray, steps: np.ndarray, context: BlockContext) -> np.ndarray:
    """From -2 where there is no contrast to 2, with 0 at the contrast of the middle; and then that contrast."""
    count = len(centres)
    sections = np.empty((count, len(SECTIONS), 3 * len(RINGS) - 2), np.float32)
    columns = np.empty((count, len(Z_SECTIONS), len(Z_STEPS)), np.float32)
    # Past the volume's faces, and so in any padding, the contrast is that on the face.
    seen, spacing = context.box & context.faces, context.calibration.spacing
    bounds, codes = np.array([seen.start, np.subtract(seen.stop, 1)]), context.contrast_map
    _sample_patches(codes, context.box.start, bounds, centres / spacing, steps / spacing, sections, columns)
    backwards = sections[:, :MIDDLE].sum((1, 2), float) < sections[:, MIDDLE + 1 :].sum((1, 2), float)
    sections[backwards], columns[backwards] = sections[backwards, ::-1], columns[backwards, ::-1]
    upside_down = np.sqrt([2, 7, 3]) @ (columns - columns[..., ::-1]) @ Z_STEPS > 0  # weights that never tie
    columns[upside_down] = columns[upside_down, :, ::-1]
    level = sections[:, MIDDLE, :4].max(1, keepdims=True, initial=1)
    values = np.hstack([sections.reshape(count, -1), columns.reshape(count, -1)])
    return np.hstack([2 * (values - level) / (values + level), np.log(level)])


@kernel
def _sample_patches(
    codes: np.ndarray,
    start: tuple,
    bounds: np.ndarray,
    centres: np.ndarray,
    steps: np.ndarray,
    sections: np.ndarray,
    columns: np.ndarray,
) -> None:
    """All lengths are in voxels. A patch's points count from a voxel of its own, so they round alike in any chunk."""
    width, fine = len(SECTIONS), RING_STARTS[FINE_RINGS] * len(SECTIONS)
    points = np.empty((3, len(RING_OFFSETS) * width + len(Z_SECTIONS) * len(Z_STEPS)))
    values, places = np.empty(points.shape[1], np.float32), np.empty(points.shape[1], np.int64)
    flat, strides = codes.ravel(), (codes.shape[1] * codes.shape[2], codes.shape[2], 1)
    for i in range(len(centres)):
        places[:] = 0
        for axis in range(3):
            own = int(centres[i, MIDDLE, axis])
            _place_points(centres[i], steps[i], axis, own, points[axis])
            limits = float(bounds[0, axis] - own), float(bounds[1, axis] - own)
            _add_places(points[axis], limits, fine, own - start[axis], strides[axis], places)
        _look_up(flat, strides, places, points, fine, values)
        for ring in range(len(RING_STARTS) - 1):
            for k in range(width):
                least, total, most = np.float32(np.inf), np.float32(0), np.float32(0)
                for sample in range(RING_STARTS[ring], RING_STARTS[ring + 1]):
                    value = values[np.uint64(sample * width + k)]
                    least, total, most = min(least, value), total + value, max(most, value)
                sections[i, k, max(3 * ring - 2, 0)], sections[i, k, 3 * ring] = least, most
                sections[i, k, max(3 * ring - 1, 0)] = total / (RING_STARTS[ring + 1] - RING_STARTS[ring])
        for k in range(len(Z_SECTIONS)):
            for step in range(len(Z_STEPS)):
                columns[i, k, step] = values[len(RING_OFFSETS) * width + k * len(Z_STEPS) + step]


@leaf
def _place_points(centres: np.ndarray, steps: np.ndarray, axis: int, own: int, out: np.ndarray) -> None:
    """Along one axis: each sample of the rings in every section, and then the columns."""
    for sample in range(len(RING_OFFSETS)):
        offset = RING_OFFSETS[sample].real * steps[0, axis] + RING_OFFSETS[sample].imag * steps[1, axis] - own
        for k in range(len(SECTIONS)):
            out[sample * len(SECTIONS) + k] = centres[k, axis] + offset
    for k in range(len(Z_SECTIONS)):
        first, centre = len(RING_OFFSETS) * len(SECTIONS) + k * len(Z_STEPS), centres[Z_SECTIONS[k], axis] - own
        for step in range(len(Z_STEPS)):
            out[first + step] = centre + Z_STEPS[step] * steps[2, axis]


@leaf
def _add_places(points: np.ndarray, limits: tuple, fine: int, first: int, stride: int, places: np.ndarray) -> None:
    """Add one axis to the points' flat indices, and leave their fractions. Past `fine`, the voxel is the nearest."""
    for j in range(len(points)):
        point = min(max(points[j], limits[0]), limits[1])
        voxel = np.floor(point + (0.0 if j < fine else 0.5))
        points[j], places[j] = point - voxel, places[j] + (np.int64(voxel) + first) * stride


@leaf
def _look_up(
    codes: np.ndarray, strides: tuple, places: np.ndarray, fractions: np.ndarray, fine: int, out: np.ndarray
) -> None:
    for j in range(fine):
        at, z, y, x = places[j], fractions[0, j], fractions[1, j], fractions[2, j]
        below, beside = strides[0] * (z > 0), strides[1] * (y > 0)
        a, b = _along_x(codes, at, x), _along_x(codes, at + beside, x)
        c, d = _along_x(codes, at + below, x), _along_x(codes, at + below + beside, x)
        upper, lower = a + y * (b - a), c + y * (d - c)
        out[j] = upper + z * (lower - upper)
    for j in range(np.uint64(fine), np.uint64(len(out))):
        out[j] = CONTRAST[codes[np.uint64(places[j])]]


@leaf
def _along_x(codes: np.ndarray, at: int, x: float) -> float:
    left = CONTRAST[codes[np.uint64(at)]]
    return left + x * (CONTRAST[codes[np.uint64(at + (x > 0))]] - left)
