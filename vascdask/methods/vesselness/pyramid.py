"""The image pyramid that the learned filter reads. Missing voxels are NaN at every level."""

from collections.abc import Sequence

import numpy as np

from vascdask.core.boxes import Index
from vascdask.core.jit import kernel

LEVELS = 5  # the coarsest has voxels 16 times as wide as the image's, and sees vessels of up to about 70 in radius
STORED_LEVEL = 2  # this level is kept for the whole volume, so that the coarse levels need no wide halo of the image


def level_factors(voxel_size: Sequence[float]) -> list[Index]:
    """For each level, and one more, how many of the image's voxels one of its own spans along each axis.

    An axis is halved only once the finest axis has caught up with it, so coarse voxels are about cubes.
    """
    delays = np.round(np.log2(np.asarray(voxel_size) / min(voxel_size))).astype(int)
    return [tuple((2 ** np.maximum(level - delays, 0)).tolist()) for level in range(LEVELS + 1)]


def level_steps(voxel_size: Sequence[float]) -> list[Index]:
    """For each level, how many of its voxels make one of the next: 1 or 2 along each axis."""
    factors = np.array(level_factors(voxel_size))
    return [tuple(step) for step in (factors[1:] // factors[:-1]).tolist()]


def as_brightness(image: np.ndarray, sign: float, zero_is_missing: bool) -> np.ndarray:
    """The finest level: float32s in which vessels are bright. `sign` is -1 where they are dark in the image."""
    values = np.multiply(image, np.float32(sign), dtype=np.float32, order="C", casting="unsafe")
    if zero_is_missing or image.dtype.kind == "f":
        _mark_missing(values.reshape(-1), np.float32(0 if zero_is_missing else np.inf))
    return values


@kernel
def _mark_missing(values: np.ndarray, missing: np.float32) -> None:
    for i in range(len(values)):
        values[i] = values[i] if (abs(values[i]) < np.float32(np.inf)) & (values[i] != missing) else np.float32(np.nan)


def stored_level_of(image: np.ndarray, voxel_size: Sequence[float]) -> np.ndarray:
    """From a block of the finest level that starts on the lattice of the stored one."""
    for step in level_steps(voxel_size)[:STORED_LEVEL]:
        image = coarsen(image, step)
    return image


@kernel
def coarsen(image: np.ndarray, step: Index) -> np.ndarray:
    """The next level: the mean of the known voxels in each block of `step`."""
    (nz, ny, nx), (dz, dy, dx) = image.shape, step
    out = np.empty((-(-nz // dz), -(-ny // dy), -(-nx // dx)), np.float32)
    width = out.shape[2] * dx
    total, count = np.zeros(width, np.float32), np.zeros(width, np.float32)
    for k in range(out.shape[0]):
        for j in range(out.shape[1]):
            total[:], count[:] = 0, 0
            for z in range(k * dz, min(k * dz + dz, nz)):
                for y in range(j * dy, min(j * dy + dy, ny)):
                    row = image[z, y]
                    for x in range(nx):
                        known = row[x] == row[x]
                        total[x] += row[x] if known else np.float32(0)
                        count[x] += np.float32(known)
            means = out[k, j]
            if dx == 2:
                for i in range(len(means)):
                    means[i] = (total[2 * i] + total[2 * i + 1]) / (count[2 * i] + count[2 * i + 1])
            else:
                for i in range(len(means)):
                    means[i] = total[i] / count[i]
    return out
