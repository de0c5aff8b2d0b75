"""Read the field between its voxels: across a vessel, and along a path. Points and directions are z, y, x tuples."""

import numpy as np

from vascdask.field import CONTRAST, VESSEL
from vascdask.jit import kernel

RAYS = 8  # around a cross-section; the first is at right angles to z, where the image is sharpest
LEVELS = (0.8, 0.5, 0.35)  # of the peak: where a ray's crossings are recorded
MOST_SAMPLES = 96


@kernel
def contrast_at(view: tuple, point: tuple) -> float:
    """Trilinear; past the field's faces, the nearest voxel."""
    field, start, per_um = view
    z = min(max(point[0] * per_um[0] - start[0], 0.0), field.shape[0] - 1.0)
    y = min(max(point[1] * per_um[1] - start[1], 0.0), field.shape[1] - 1.0)
    x = min(max(point[2] * per_um[2] - start[2], 0.0), field.shape[2] - 1.0)
    k, j, i = np.uint32(z), np.uint32(y), np.uint32(x)
    z, y, x = z - k, y - j, x - i
    m, n, o = np.uint32(k + (z > 0)), np.uint32(j + (y > 0)), np.uint32(i + (x > 0))
    a = CONTRAST[field[k, j, i]] * (1 - x) + CONTRAST[field[k, j, o]] * x
    b = CONTRAST[field[k, n, i]] * (1 - x) + CONTRAST[field[k, n, o]] * x
    c = CONTRAST[field[m, j, i]] * (1 - x) + CONTRAST[field[m, j, o]] * x
    d = CONTRAST[field[m, n, i]] * (1 - x) + CONTRAST[field[m, n, o]] * x
    return (a + y * (b - a)) * (1 - z) + (c + y * (d - c)) * z


@kernel
def in_mask(view: tuple, point: tuple) -> bool:
    field, start, per_um = view
    z = int(np.floor(point[0] * per_um[0] + 0.5) - start[0])
    y = int(np.floor(point[1] * per_um[1] + 0.5) - start[1])
    x = int(np.floor(point[2] * per_um[2] + 0.5) - start[2])
    nz, ny, nx = field.shape
    return 0 <= z < nz and 0 <= y < ny and 0 <= x < nx and field[z, y, x] >= VESSEL


@kernel
def row_of(values: np.ndarray, i: int) -> tuple:
    return values[i, 0], values[i, 1], values[i, 2]


@kernel
def moved(point: tuple, direction: tuple, by: float) -> tuple:
    return point[0] + by * direction[0], point[1] + by * direction[1], point[2] + by * direction[2]


@kernel
def dot(a: tuple, b: tuple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def across(tangent: tuple) -> tuple:
    """Two unit vectors at right angles to a unit tangent and to each other. The first has no z."""
    tz, ty, tx = tangent
    size = np.sqrt(ty * ty + tx * tx)
    uy, ux = (tx / size, -ty / size) if size > 1e-6 else (1.0, 0.0)
    return (0.0, uy, ux), (ty * ux - tx * uy, -tz * ux, tz * uy)


@kernel
def _ray(view: tuple, centre: tuple, direction: tuple, inside: float, limit: float, out: np.ndarray) -> float:
    """Fill `out` with the distances at which the contrast falls through LEVELS, NaN past `limit`; return the peak.

    The peak is sought within `inside`, so that a vessel stained in its wall is measured to the wall's outer edge.
    """
    per_um = view[2]
    pace = np.sqrt((direction[0] * per_um[0]) ** 2 + (direction[1] * per_um[1]) ** 2 + (direction[2] * per_um[2]) ** 2)
    step = max(0.7 / pace, limit / MOST_SAMPLES)
    peak = last = contrast_at(view, centre)
    out[:] = np.nan
    level = 0
    for k in range(1, int(limit / step) + 2):
        point = moved(centre, direction, k * step)
        value = contrast_at(view, point)
        if value > peak and k * step <= inside:
            peak, level = value, 0
            out[:] = np.nan
        while level < len(LEVELS) and value < LEVELS[level] * peak:
            out[level] = (k - (LEVELS[level] * peak - value) / (last - value)) * step
            level += 1
        if level == len(LEVELS):
            if k * step >= inside or not in_mask(view, point):
                break
            if value < 0.5 * peak and k * step < 0.5 * inside:  # a dark lumen or a pinhole, not the edge
                peak, level = value, 0
                out[:] = np.nan
        last = value
    return peak


@kernel
def cross_sections(
    view: tuple, points: np.ndarray, tangents: np.ndarray, depths: np.ndarray, spread: float, rays: int
) -> tuple:
    """Cast `rays` rays out from each point, at right angles to its tangent.

    Returns the centres of the sections; their half-widths along each diameter, at each of LEVELS, NaN where a ray ran
    into a branch; and their peak contrasts. `spread` is the longest blur.
    """
    centres, peaks = points.copy(), np.empty(len(points))
    widths = np.empty((len(points), rays // 2, len(LEVELS)))
    ahead, behind = np.empty(len(LEVELS)), np.empty(len(LEVELS))
    turns = [(np.cos(2 * np.pi * k / rays), np.sin(2 * np.pi * k / rays)) for k in range(rays // 2)]
    for i in range(len(points)):
        centre, (u, v) = row_of(points, i), across(row_of(tangents, i))
        limit = 1.5 * depths[i] + 2 * spread + 1 / max(view[2])
        shift, peaks[i] = (0.0, 0.0, 0.0), 0
        for k, (cos, sin) in enumerate(turns):
            direction = moved((0.0, cos * u[1], cos * u[2]), v, sin)
            one = _ray(view, centre, direction, depths[i], limit, ahead)
            other = _ray(view, centre, (-direction[0], -direction[1], -direction[2]), depths[i], limit, behind)
            peaks[i] += max(one, other) / len(turns)
            for level in range(len(LEVELS)):
                widths[i, k, level] = (ahead[level] + behind[level]) / 2
            if not np.isnan(widths[i, k, 1]):
                shift = moved(shift, direction, (ahead[1] - behind[1]) / len(turns))
        centres[i, 0], centres[i, 1], centres[i, 2] = moved(centre, shift, 1.0)
    return centres, widths, peaks


@kernel
def along_paths(view: tuple, paths: np.ndarray, flanks: np.ndarray) -> np.ndarray:
    """For each path of points: the share outside the mask, and over that part the mean contrast and ridge height.

    The ridge height is the second difference across the path, `flanks` to each side, in the direction where it is least.
    """
    out = np.zeros((len(paths), 3))
    for i in range(len(paths)):
        path = paths[i]
        chord = moved(row_of(path, len(path) - 1), row_of(path, 0), -1.0)
        u, v = across(moved((0.0, 0.0, 0.0), chord, 1 / max(np.sqrt(dot(chord, chord)), 1e-9)))
        count, centre, beside_u, beside_v = 0, 0.0, 0.0, 0.0
        for k in range(len(path)):
            point = row_of(path, k)
            if not in_mask(view, point):
                count += 1
                centre += contrast_at(view, point)
                for by in (-flanks[i], flanks[i]):
                    beside_u += contrast_at(view, moved(point, u, by)) / 2
                    beside_v += contrast_at(view, moved(point, v, by)) / 2
        if count:
            out[i, 0], out[i, 1] = count / len(path), centre / count
            out[i, 2] = (centre - max(beside_u, beside_v)) / count
    return out


@kernel
def run_in_mask(view: tuple, points: np.ndarray, directions: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """How far each ray goes before it leaves the mask, up to its limit."""
    out, step = np.zeros(len(points)), 0.25 / max(view[2])
    for i in range(len(points)):
        while out[i] < limits[i] and in_mask(view, moved(row_of(points, i), row_of(directions, i), out[i] + step / 2)):
            out[i] += step
    return out


@kernel
def contrasts_at(view: tuple, points: np.ndarray) -> np.ndarray:
    out = np.empty(len(points))
    for i in range(len(points)):
        out[i] = contrast_at(view, row_of(points, i))
    return out
