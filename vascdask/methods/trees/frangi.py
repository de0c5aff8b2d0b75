"""Frangi's vesselness (Zhang, 2.6) and non-maximum suppression at one scale, to a fraction of a voxel.

Derivatives are those of the cubic B-spline through a smoothed image, in physical units. Images have a RIM of voxels.
"""

import numpy as np

from vascdask.core.jit import kernel

RIM = 2
SPLINE_VARIANCE = 1 / 3  # voxels squared: the blur that the spline adds
SHAPE = 0.5  # the thesis's alpha and beta
BEST_SHAPE = 1 - np.exp(-0.5 / SHAPE**2)  # what the two shape terms give a perfect tube
OWN = 0.55  # voxels; a crest this near a voxel's centre is its own, with a little overlap so that none is lost
NEWTON_STEPS = 3
POSITION, TANGENT, VESSELNESS, CURVATURE = slice(0, 3), slice(3, 6), 6, 7  # columns of `crests`


@kernel
def candidates(smooth: np.ndarray, spacing: np.ndarray, least: float, reach: float) -> np.ndarray:
    """Voxels where the image curves down by over `least` in all, and whose slope would level off within `reach`."""
    nz, ny, nx = smooth.shape
    wz, wy, wx = (1 / spacing**2).astype(np.float32)
    floor, slack = np.float32(least), np.float32(4 * reach**2)
    found, count, chosen = np.empty((1024, 3), np.int64), 0, np.empty(nx - 2 * RIM, np.uint8)
    for z in range(RIM, nz - RIM):
        for y in range(RIM, ny - RIM):
            here, left, right = smooth[z, y, RIM:], smooth[z, y, RIM - 1 :], smooth[z, y, RIM + 1 :]
            under, over = smooth[z - 1, y, RIM:], smooth[z + 1, y, RIM:]
            front, back = smooth[z, y - 1, RIM:], smooth[z, y + 1, RIM:]
            for x in range(len(chosen)):
                twice = here[x] + here[x]
                bend = wz * (twice - under[x] - over[x]) + wy * (twice - front[x] - back[x])
                bend += wx * (twice - left[x] - right[x])
                dz, dy, dx = over[x] - under[x], back[x] - front[x], right[x] - left[x]
                chosen[x] = (bend > floor) & (wz * dz * dz + wy * dy * dy + wx * dx * dx < slack * bend * bend)
            if count + nx > len(found):
                found = np.concatenate((found, np.empty((count + nx, 3), np.int64)))
            count = _noted(chosen, z, y, found, count)
    return found[:count]


@kernel
def _noted(chosen: np.ndarray, z: int, y: int, found: np.ndarray, count: int) -> int:
    for x in range(len(chosen)):
        if chosen[x]:
            found[count, 0], found[count, 1], found[count, 2] = z, y, x + RIM
            count += 1
    return count


@kernel
def crests(smooth: np.ndarray, spacing: np.ndarray, voxels: np.ndarray, contrast: float) -> np.ndarray:
    """From each voxel, climb across the tangent to the crest; if that is in another voxel, the vesselness is 0.

    A row holds the crest's offset in voxels, its tangent, its vesselness, and the mean curvature across it.
    `contrast` is the thesis's gamma.
    """
    found, weights, slopes = np.zeros((len(voxels), 8)), np.empty((3, 3, 4)), np.empty(9)
    for i in range(len(voxels)):
        offset = found[i]
        for step in range(NEWTON_STEPS):
            _derivatives(smooth, spacing, voxels[i], offset, weights, slopes)
            gz, gy, gx, zz, yy, xx, zy, zx, yx = slopes
            along, weak, strong, tz, ty, tx = _eigen(zz, yy, xx, zy, zx, yx)
            if not (weak < 0 and along < -weak):
                break
            rise = gz * tz + gy * ty + gx * tx
            gz, gy, gx, total, product = gz - rise * tz, gy - rise * ty, gx - rise * tx, weak + strong, weak * strong
            offset[0] -= (total * gz - zz * gz - zy * gy - zx * gx) / (product * spacing[0])
            offset[1] -= (total * gy - zy * gz - yy * gy - yx * gx) / (product * spacing[1])
            offset[2] -= (total * gx - zx * gz - yx * gy - xx * gx) / (product * spacing[2])
            if not max(abs(offset[0]), abs(offset[1]), abs(offset[2])) < (1.0 if step == 0 else OWN):
                break
        else:
            tube = np.exp(-0.5 * along**2 / product / SHAPE**2) * -np.expm1(-0.5 * (weak / strong / SHAPE) ** 2)
            found[i, VESSELNESS] = tube * -np.expm1(-0.5 * (along**2 + weak**2 + strong**2) / contrast**2)
            found[i, 3], found[i, 4], found[i, 5], found[i, CURVATURE] = tz, ty, tx, -total / 2
    return found


@kernel
def curvatures(smooth: np.ndarray, spacing: np.ndarray, voxels: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The mean curvature across crests that were `found` at another scale."""
    across, weights, slopes = np.empty(len(voxels)), np.empty((3, 3, 4)), np.empty(9)
    for i in range(len(voxels)):
        _derivatives(smooth, spacing, voxels[i], found[i], weights, slopes)
        _, _, _, zz, yy, xx, zy, zx, yx = slopes
        z, y, x = found[i, 3], found[i, 4], found[i, 5]
        across[i] = zz * (z * z - 1) + yy * (y * y - 1) + xx * (x * x - 1) + 2 * (zy * z * y + zx * z * x + yx * y * x)
    return across / 2


@kernel
def _derivatives(
    smooth: np.ndarray, spacing: np.ndarray, voxel: np.ndarray, offset: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """The gradient, then zz, yy, xx, zy, zx and yx of the Hessian, less than a voxel from `voxel`."""
    for axis in range(3):
        t, h = offset[axis] + (offset[axis] < 0), 1 / spacing[axis]
        for k, u, sign in ((0, 1 - t, -h), (3, t, h)):
            weights[axis, 0, k], weights[axis, 1, k], weights[axis, 2, k] = u**3 / 6, sign * u * u / 2, h * h * u
        for k, u, sign in ((1, t, h), (2, 1 - t, -h)):
            weights[axis, 0, k], weights[axis, 1, k] = 2 / 3 + u * u * (u / 2 - 1), sign * u * (1.5 * u - 2)
            weights[axis, 2, k] = h * h * (3 * u - 2)
    z0, y0, x0 = voxel[0] - 1 - (offset[0] < 0), voxel[1] - 1 - (offset[1] < 0), voxel[2] - 1 - (offset[2] < 0)
    gz = gy = gx = zz = yy = xx = zy = zx = yx = 0.0
    for k in range(4):
        flat = dy = dx = dyy = dxx = dyx = 0.0
        for j in range(4):
            level = slope = bend = 0.0
            for i in range(4):
                value = smooth[np.uint64(z0 + k), np.uint64(y0 + j), np.uint64(x0 + i)]
                level += weights[2, 0, i] * value
                slope += weights[2, 1, i] * value
                bend += weights[2, 2, i] * value
            a, b, c = weights[1, 0, j], weights[1, 1, j], weights[1, 2, j]
            flat, dy, dyy = flat + a * level, dy + b * level, dyy + c * level
            dx, dyx, dxx = dx + a * slope, dyx + b * slope, dxx + a * bend
        a, b, c = weights[0, 0, k], weights[0, 1, k], weights[0, 2, k]
        gz, gy, gx, zz, yy, xx = gz + b * flat, gy + a * dy, gx + a * dx, zz + c * flat, yy + a * dyy, xx + a * dxx
        zy, zx, yx = zy + b * dy, zx + b * dx, yx + a * dyx
    out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7], out[8] = gz, gy, gx, zz, yy, xx, zy, zx, yx


@kernel
def _eigen(zz: float, yy: float, xx: float, zy: float, zx: float, yx: float) -> tuple[float, ...]:
    """The eigenvalues of a symmetric matrix from highest to lowest, and the unit eigenvector of the highest."""
    mean = (zz + yy + xx) / 3
    a, b, c = zz - mean, yy - mean, xx - mean
    size = np.sqrt((a * a + b * b + c * c + 2 * (zy * zy + zx * zx + yx * yx)) / 6)
    determinant = a * (b * c - yx * yx) - zy * (zy * c - yx * zx) + zx * (zy * yx - b * zx)
    cosine = np.cos(np.arccos(min(max(determinant / (2 * size**3), -1.0), 1.0)) / 3)
    high, low = mean + 2 * size * cosine, mean - size * (cosine + np.sqrt(max(3 - 3 * cosine * cosine, 0.0)))
    a, b, c = zz - high, yy - high, xx - high  # each row of this matrix's adjugate is along the eigenvector
    pzz, pyy, pxx = b * c - yx * yx, a * c - zx * zx, a * b - zy * zy
    pzy, pzx, pyx = zx * yx - zy * c, zy * yx - zx * b, zy * zx - yx * a
    z, y, x = (pzz, pzy, pzx) if pzz >= max(pyy, pxx) else (pzy, pyy, pyx) if pyy >= pxx else (pzx, pyx, pxx)
    length = np.sqrt(z * z + y * y + x * x)
    return high, 3 * mean - high - low, low, z / length, y / length, x / length
