"""The distance from tissue to the wall of the nearest vessel, in one pass over the centrelines."""

import numpy as np

from vascdask.core.jit import kernel
from vascdask.methods.measures.steps import Steps
from vascdask.results.measured_space import even_counts, lattice

SAMPLES_PER_SEGMENT = 30
LEAF_POINTS = 64  # a far sample is about as near to many points of a wall, so small leaves only add work
FEWEST_SAMPLES, MOST_SAMPLES = 2**17, 2**21  # the most give a region of a thousandth of the volume 2,000


class Distances:
    """A lattice of samples. Each step of a vessel offers its wall to those within one spacing, which is exact.

    Samples that lie further off take the nearest of the wall points that those found.
    """

    def __init__(self, bounds: np.ndarray, segments: int) -> None:
        extent = np.ptp(bounds, axis=0)
        counts = even_counts(extent, int(np.clip(SAMPLES_PER_SEGMENT * segments, FEWEST_SAMPLES, MOST_SAMPLES)))
        self.spacing = extent / counts
        self.first = bounds[0] + self.spacing / 2
        self.positions = lattice(
            [a + b * np.arange(n) for a, b, n in zip(self.first, self.spacing, counts, strict=True)]
        )
        self._nearest = np.full((*counts, 4), np.inf)  # a point on a wall, and the distance to it

    def add(self, steps: Steps, rows: np.ndarray) -> None:
        rows = rows[steps.length[rows] > 0]
        _offer(np.ascontiguousarray(steps.points), rows, self.first, self.spacing, self._nearest)

    def of(self, wanted: np.ndarray) -> np.ndarray:
        """For these samples: negative inside a vessel, and infinite if there are no vessels."""
        from scipy.spatial import KDTree

        nearest = self._nearest.reshape(-1, 4)
        distances, walls = nearest[wanted, 3], nearest[np.isfinite(nearest[:, 3]), :3]
        far = distances > self.spacing.max()
        if len(walls) and far.any():
            tree = KDTree(walls, LEAF_POINTS, compact_nodes=False, balanced_tree=False)
            distances[far] = np.minimum(distances[far], tree.query(self.positions[:, wanted][:, far].T)[0])
        return distances


@kernel
def _offer(points: np.ndarray, rows: np.ndarray, first: np.ndarray, spacing: np.ndarray, nearest: np.ndarray) -> None:
    low, high, spread = np.empty(3, np.int64), np.empty(3, np.int64), spacing.max()
    for row in rows:
        z0, y0, x0, r0 = points[0, row - 1], points[1, row - 1], points[2, row - 1], points[3, row - 1]
        dz, dy, dx, dr = points[0, row] - z0, points[1, row] - y0, points[2, row] - x0, points[3, row] - r0
        reach, inverse = max(r0, r0 + dr) + spread, 1 / (dz * dz + dy * dy + dx * dx)
        for axis in range(3):
            a, b = points[axis, row - 1] - first[axis], points[axis, row] - first[axis]
            low[axis] = max(np.ceil((min(a, b) - reach) / spacing[axis]), 0)
            high[axis] = min(np.floor((max(a, b) + reach) / spacing[axis]) + 1, nearest.shape[axis])
        for k in range(low[0], high[0]):
            for j in range(low[1], high[1]):
                for i in range(low[2], high[2]):
                    z, y, x = (
                        first[0] + k * spacing[0] - z0,
                        first[1] + j * spacing[1] - y0,
                        first[2] + i * spacing[2] - x0,
                    )
                    t = min(max((z * dz + y * dy + x * dx) * inverse, 0.0), 1.0)
                    z, y, x, radius = z - t * dz, y - t * dy, x - t * dx, r0 + t * dr
                    apart = np.sqrt(z * z + y * y + x * x)
                    if apart - radius < nearest[k, j, i, 3]:
                        out = radius / max(apart, 1e-9)
                        nearest[k, j, i, 0] = z0 + t * dz + out * z
                        nearest[k, j, i, 1] = y0 + t * dy + out * y
                        nearest[k, j, i, 2] = x0 + t * dx + out * x
                        nearest[k, j, i, 3] = apart - radius
