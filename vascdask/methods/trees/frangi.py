"""Frangi's vesselness (Zhang, 2.6) and non-maximum suppression at one scale, to a fraction of a voxel.

Derivatives are those of the cubic B-spline through a smoothed image, in physical units. They need a RIM of voxels
around the one that is asked about. The public kernels are portable: see `core.devices`.
"""

import math

import numpy as np

from vascdask.core.jit import RUN_LENGTH, fused, share_out

RIM = 2
SPLINE_VARIANCE = 1 / 3  # voxels squared: the blur that the spline adds
SHAPE = 0.5  # the thesis's alpha and beta
BEST_SHAPE = 1 - np.exp(-0.5 / SHAPE**2)  # what the two shape terms give a perfect tube
OWN = 0.55  # voxels; a ridge this near a voxel's centre is its own, with a little overlap so that none is lost
NEWTON_STEPS = 3
# Before each step, the share of the least norm that the Hessian must have. It is lower beside a ridge than on it.
NORM_SHARES = (0.7, 0.9, 0.9)
POSITION, TANGENT, VESSELNESS, CURVATURE = slice(0, 3), slice(3, 6), 6, 7  # columns of `find_ridges`


def least_norm(vesselness: float, contrast: float) -> float:
    """The norm of the Hessian below which even a perfect tube has less than this vesselness."""
    return contrast * math.sqrt(-2 * math.log1p(-min(vesselness / BEST_SHAPE, 0.99)))


@fused
def mark_candidates(
    smooth: np.ndarray, spacing: tuple, corner: tuple, least: float, reach: float, out: np.ndarray
) -> None:
    """Mark the voxels where the image curves down by over `least` in all, and would level off within `reach`.

    `out` covers a box of `smooth` that starts at `corner`.
    """
    (planes, rows, columns), floor, slack = out.shape, np.float32(least), np.float32(4 * reach**2)
    wz, wy, wx = np.float32(spacing[0] ** -2), np.float32(spacing[1] ** -2), np.float32(spacing[2] ** -2)
    runs = -(-columns // RUN_LENGTH)
    for run in share_out(planes * rows * runs):
        k, j, i = run // runs // rows, run // runs % rows, run % runs * RUN_LENGTH
        z, y, x, marks = corner[0] + k, corner[1] + j, corner[2] + i, out[k, j, i : i + RUN_LENGTH]
        here, left, right = smooth[z, y, x:], smooth[z, y, x - 1 :], smooth[z, y, x + 1 :]
        under, over, front, back = (
            smooth[z - 1, y, x:],
            smooth[z + 1, y, x:],
            smooth[z, y - 1, x:],
            smooth[z, y + 1, x:],
        )
        for n in range(len(marks)):
            twice = here[n] + here[n]
            bend = wz * (twice - under[n] - over[n]) + wy * (twice - front[n] - back[n])
            bend += wx * (twice - left[n] - right[n])
            dz, dy, dx = over[n] - under[n], back[n] - front[n], right[n] - left[n]
            marks[n] = (bend > floor) & (wz * dz * dz + wy * dy * dy + wx * dx * dx < slack * bend * bend)


@fused
def find_ridges(
    smooth: np.ndarray, spacing: tuple, voxels: np.ndarray, contrast: float, least: float, out: np.ndarray
) -> None:
    """From each voxel, climb across the tangent to the ridge by Newton's method.

    A row of `out` gets the ridge's offset in voxels, its tangent, its vesselness, and the mean curvature across it. It
    is left alone if the ridge is in another voxel, or if the norm of its Hessian would stay under `least`. `contrast`
    is the thesis's gamma.
    """
    for i in share_out(len(voxels)):
        voxel, oz, oy, ox = (voxels[i, 0], voxels[i, 1], voxels[i, 2]), 0.0, 0.0, 0.0
        gz, gy, gx, zz, yy, xx, zy, zx, yx = _derivatives(smooth, spacing, voxel, (0.0, 0.0, 0.0), 3)
        for step in range(NEWTON_STEPS):
            if step:
                gz, gy, gx, zz, yy, xx, zy, zx, yx = _derivatives(smooth, spacing, voxel, (oz, oy, ox), 4)
            squared_norm = zz * zz + yy * yy + xx * xx + 2 * (zy * zy + zx * zx + yx * yx)
            if squared_norm < (NORM_SHARES[step] * least) ** 2:
                break
            along, weak, strong, tz, ty, tx = _eigen(zz, yy, xx, zy, zx, yx)
            if not (weak < 0 and along < -weak):
                break
            rise = gz * tz + gy * ty + gx * tx
            gz, gy, gx, total, product = gz - rise * tz, gy - rise * ty, gx - rise * tx, weak + strong, weak * strong
            oz -= (total * gz - zz * gz - zy * gy - zx * gx) / (product * spacing[0])
            oy -= (total * gy - zy * gz - yy * gy - yx * gx) / (product * spacing[1])
            ox -= (total * gx - zx * gz - yx * gy - xx * gx) / (product * spacing[2])
            limit = 1.0 if step == 0 else OWN
            if not (abs(oz) < limit and abs(oy) < limit and abs(ox) < limit):
                break
        else:
            tube = math.exp(-0.5 * along**2 / product / SHAPE**2) * -math.expm1(-0.5 * (weak / strong / SHAPE) ** 2)
            out[i, 0], out[i, 1], out[i, 2], out[i, 3], out[i, 4], out[i, 5] = oz, oy, ox, tz, ty, tx
            out[i, VESSELNESS], out[i, CURVATURE] = tube * -math.expm1(-0.5 * squared_norm / contrast**2), -total / 2


@fused
def measure_curvatures(
    smooth: np.ndarray, spacing: tuple, voxels: np.ndarray, found: np.ndarray, out: np.ndarray
) -> None:
    """The mean curvature across ridges that were `found` at another scale."""
    for i in share_out(len(voxels)):
        voxel, offset = (voxels[i, 0], voxels[i, 1], voxels[i, 2]), (found[i, 0], found[i, 1], found[i, 2])
        _, _, _, zz, yy, xx, zy, zx, yx = _derivatives(smooth, spacing, voxel, offset, 4)
        z, y, x = found[i, 3], found[i, 4], found[i, 5]
        out[i] = (zz * (z * z - 1) + yy * (y * y - 1) + xx * (x * x - 1)) / 2 + zy * z * y + zx * z * x + yx * y * x


@fused
def _spline(offset: float) -> tuple:
    """The weights of four voxels in a row for the spline's value, its slope and its second derivative."""
    t = offset + (offset < 0)
    u = 1 - t
    values = u * u * u / 6, 2 / 3 + t * t * (t / 2 - 1), 2 / 3 + u * u * (u / 2 - 1), t * t * t / 6
    return values, (-u * u / 2, t * (1.5 * t - 2), u * (2 - 1.5 * u), t * t / 2), (u, 3 * t - 2, 3 * u - 2, t)


@fused
def _derivatives(smooth: np.ndarray, spacing: tuple, voxel: tuple, offset: tuple, width: int) -> tuple:
    """The gradient, then zz, yy, xx, zy, zx and yx of the Hessian, less than a voxel from `voxel`.

    The spline spans a `width` of four voxels along each axis, or three at a voxel's centre.
    """
    wz, wy, wx = _spline(offset[0]), _spline(offset[1]), _spline(offset[2])
    z0, y0, x0 = voxel[0] - 1 - (offset[0] < 0), voxel[1] - 1 - (offset[1] < 0), voxel[2] - 1 - (offset[2] < 0)
    gz = gy = gx = zz = yy = xx = zy = zx = yx = 0.0
    for k in range(width):
        flat = dy = dx = dyy = dxx = dyx = 0.0
        for j in range(width):
            level = slope = bend = 0.0
            for i in range(width):
                value = smooth[np.uint64(z0 + k), np.uint64(y0 + j), np.uint64(x0 + i)]
                level, slope, bend = level + wx[0][i] * value, slope + wx[1][i] * value, bend + wx[2][i] * value
            a, b, c = wy[0][j], wy[1][j], wy[2][j]
            flat, dy, dyy = flat + a * level, dy + b * level, dyy + c * level
            dx, dyx, dxx = dx + a * slope, dyx + b * slope, dxx + a * bend
        a, b, c = wz[0][k], wz[1][k], wz[2][k]
        gz, gy, gx, zz, yy, xx = gz + b * flat, gy + a * dy, gx + a * dx, zz + c * flat, yy + a * dyy, xx + a * dxx
        zy, zx, yx = zy + b * dy, zx + b * dx, yx + a * dyx
    z, y, x = 1 / spacing[0], 1 / spacing[1], 1 / spacing[2]
    return gz * z, gy * y, gx * x, zz * z * z, yy * y * y, xx * x * x, zy * z * y, zx * z * x, yx * y * x


@fused
def _eigen(zz: float, yy: float, xx: float, zy: float, zx: float, yx: float) -> tuple[float, ...]:
    """The eigenvalues of a symmetric matrix from highest to lowest, and the unit eigenvector of the highest."""
    mean = (zz + yy + xx) / 3
    a, b, c = zz - mean, yy - mean, xx - mean
    size = math.sqrt((a * a + b * b + c * c + 2 * (zy * zy + zx * zx + yx * yx)) / 6)
    determinant = a * (b * c - yx * yx) - zy * (zy * c - yx * zx) + zx * (zy * yx - b * zx)
    cosine = math.cos(math.acos(min(max(determinant / (2 * size**3), -1.0), 1.0)) / 3)
    high, low = mean + 2 * size * cosine, mean - size * (cosine + math.sqrt(max(3 - 3 * cosine * cosine, 0.0)))
    a, b, c = zz - high, yy - high, xx - high  # each row of this matrix's adjugate is along the eigenvector
    pzz, pyy, pxx = b * c - yx * yx, a * c - zx * zx, a * b - zy * zy
    pzy, pzx, pyx = zx * yx - zy * c, zy * yx - zx * b, zy * zx - yx * a
    z, y, x = (pzz, pzy, pzx) if pzz >= max(pyy, pxx) else (pzy, pyy, pyx) if pyy >= pxx else (pzx, pyx, pxx)
    length = math.sqrt(z * z + y * y + x * x)
    return high, 3 * mean - high - low, low, z / length, y / length, x / length
