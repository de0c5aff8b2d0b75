"""Tests of the shape of the contrast around one voxel, which tell a vessel from haze or a stripe."""

import numpy as np

from vascdask.core.jit import kernel
from vascdask.methods.contrast_map import CONTRAST

RIDGE_FALL = 0.3  # of its contrast, that a ridge loses within one half-width in both directions across it
STRIPE_STEP = 12  # voxels; a stripe is still lit one and two of these away, both ways...
STRIPE_SHARE = 0.4  # ...by this share of its contrast


@kernel
def _voxel_contrast(codes: np.ndarray, z: int, y: int, x: int) -> float:
    nz, ny, nx = codes.shape
    return CONTRAST[codes[min(max(z, 0), nz - 1), min(max(y, 0), ny - 1), min(max(x, 0), nx - 1)]]


@kernel
def on_ridge(codes: np.ndarray, z: int, y: int, x: int, widths: tuple) -> bool:
    """Does the Hessian have two eigenvalues below -2 RIDGE_FALL times the contrast? Haze and sheets have not."""
    a, b, c = widths
    centre = _voxel_contrast(codes, z, y, x) * (2 - 2 * RIDGE_FALL)
    zz = _voxel_contrast(codes, z - a, y, x) + _voxel_contrast(codes, z + a, y, x) - centre
    yy = _voxel_contrast(codes, z, y - b, x) + _voxel_contrast(codes, z, y + b, x) - centre
    xx = _voxel_contrast(codes, z, y, x - c) + _voxel_contrast(codes, z, y, x + c) - centre
    zy = zx = yx = 0.0
    for s in (-1, 1):
        zy += s * (_voxel_contrast(codes, z + a, y + s * b, x) - _voxel_contrast(codes, z - a, y + s * b, x)) / 4
        zx += s * (_voxel_contrast(codes, z + a, y, x + s * c) - _voxel_contrast(codes, z - a, y, x + s * c)) / 4
        yx += s * (_voxel_contrast(codes, z, y + b, x + s * c) - _voxel_contrast(codes, z, y - b, x + s * c)) / 4
    trace, minors = zz + yy + xx, zz * yy + zz * xx + yy * xx - zy * zy - zx * zx - yx * yx
    determinant = zz * (yy * xx - yx * yx) - zy * (zy * xx - yx * zx) + zx * (zy * yx - yy * zx)
    # Descartes' rule counts the negative eigenvalues by the sign changes among these.
    return int(trace < 0) + int(trace * minors < 0) + int(minors * determinant < 0) >= 2


@kernel
def on_stripe(codes: np.ndarray, z: int, y: int, x: int) -> bool:
    """A light sheet's stripes run dead straight along y or x."""
    least, along_y, along_x = STRIPE_SHARE * _voxel_contrast(codes, z, y, x), np.inf, np.inf
    for step in (-2 * STRIPE_STEP, -STRIPE_STEP, STRIPE_STEP, 2 * STRIPE_STEP):
        along_y = min(along_y, _voxel_contrast(codes, z, y + step, x))
        along_x = min(along_x, _voxel_contrast(codes, z, y, x + step))
        if max(along_y, along_x) < least:
            return False
    return True
