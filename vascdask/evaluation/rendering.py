"""From a graph to the share of each voxel that its vessels fill."""

from collections.abc import Sequence

import numpy as np

from vascdask.core.jit import kernel
from vascdask.graph import polylines
from vascdask.graph.capsules import capsule_at, signed_distance, voxel_span
from vascdask.graph.tables import POINT, Graph

WIDE_RADIUS_UM = 6.0  # between the widest capillary and the narrowest wide vessel of a phantom
LUMEN_BRIGHTNESS = 0.04  # of the wall's: a wall stain leaves the lumen all but dark
SUBVOXEL_COUNT = 64  # one bit of a uint64 each
# In voxels from the centre. A rank-1 lattice, so that a flat wall across any axis meets 64 levels and not 4.
SUBVOXEL_OFFSETS = (np.outer(np.arange(SUBVOXEL_COUNT), (1, 19, 27)) % SUBVOXEL_COUNT + 0.5) / SUBVOXEL_COUNT - 0.5


def render(
    graph: Graph,
    shape: Sequence[int],
    voxel_size: Sequence[float],
    *,
    brightness: np.ndarray | None = None,
    wall_um: float | None = None,
) -> np.ndarray:
    """The dye in each voxel, as float32: by default the share of it that lies in a vessel. Tips are round.

    `brightness` has a value for each row of `graph.points`. With `wall_um`, wide vessels hold dye only in a wall of
    that thickness, inside their radius. Voxel i has its centre at i * voxel_size.
    """
    points = graph.points[POINT].to_numpy(float)
    first = np.flatnonzero(np.diff(polylines.owners(graph.offsets)) == 0)
    capsules = np.stack([points[first], points[first + 1]], axis=1)
    level = np.ones(len(first)) if brightness is None else (brightness[first] + brightness[first + 1]) / 2
    wide = capsules[:, :, 3].min(axis=1) >= WIDE_RADIUS_UM
    order = np.lexsort((-level, ~wide))  # wide vessels first, so that no capillary shows inside one
    capsules, level, wide = capsules[order], level[order], wide[order]
    if wall_um is not None:
        lumens = capsules[wide]
        lumens[:, :, 3] = np.maximum(lumens[:, :, 3] - wall_um, 0)
        capsules, level = np.concatenate([lumens, capsules]), np.concatenate([level[wide] * LUMEN_BRIGHTNESS, level])
    dye = np.zeros(shape, np.float32)
    voxel = np.asarray(voxel_size, float)
    _paint_capsules(capsules, level, voxel, SUBVOXEL_OFFSETS * voxel, np.zeros(shape, np.uint64), dye)
    return dye


@kernel
def _paint_capsules(
    capsules: np.ndarray, level: np.ndarray, voxel: np.ndarray, offsets: np.ndarray, taken: np.ndarray, dye: np.ndarray
) -> None:
    """Each subvoxel takes the level of the first capsule that holds it, so overlaps count once."""
    corner = np.sqrt(voxel[0] ** 2 + voxel[1] ** 2 + voxel[2] ** 2) / 2
    full = ~np.uint64(0)
    for index in range(len(capsules)):
        capsule = capsule_at(capsules, index)
        z0, z1 = voxel_span(capsule, 0, voxel[0], 0.5, 0, dye.shape[0])
        y0, y1 = voxel_span(capsule, 1, voxel[1], 0.5, 0, dye.shape[1])
        x0, x1 = voxel_span(capsule, 2, voxel[2], 0.5, 0, dye.shape[2])
        for k in range(z0, z1):
            for j in range(y0, y1):
                for i in range(x0, x1):
                    z, y, x = k * voxel[0], j * voxel[1], i * voxel[2]
                    bits = taken[k, j, i]
                    if bits == full or signed_distance(capsule, z, y, x) > corner:
                        continue
                    count = 0
                    for p in range(SUBVOXEL_COUNT):
                        bit = np.uint64(1) << np.uint64(p)
                        if (
                            not bits & bit
                            and signed_distance(capsule, z + offsets[p, 0], y + offsets[p, 1], x + offsets[p, 2]) < 0
                        ):
                            bits |= bit
                            count += 1
                    taken[k, j, i] = bits
                    dye[k, j, i] += level[index] * count / SUBVOXEL_COUNT
