"""The nearest vessel wall to each of some points, in one pass over the centrelines."""

import numpy as np

from vascdask.methods.measures.steps import Steps, column_norms, ratio

POINTS_AT_ONCE = 2**14  # each is tried against some tens of steps


class NearestWalls:
    """`distances` are negative inside a vessel, and infinite while there is none. `segments` are rows, or -1."""

    def __init__(self, positions: np.ndarray) -> None:
        """`positions` has the shape (3, n)."""
        self.positions = positions
        self.distances, self.segments = np.full(positions.shape[1], np.inf), np.full(positions.shape[1], -1)

    def add_nodes(self, nodes: np.ndarray, segments: np.ndarray) -> None:
        """Start from nodes of shape (4, n) and a segment at each, so that far centrelines need not be tried."""
        from scipy.spatial import KDTree

        if nodes.size:
            apart, nearest = KDTree(nodes[:3].T, balanced_tree=False, compact_nodes=False).query(self.positions.T)
            self.distances, self.segments = apart - nodes[3, nearest], segments[nearest]

    def add(self, steps: Steps, counted: np.ndarray, first_segment: int) -> None:
        """Try the `counted` steps. They are taken in groups of like size, so that a wide vessel hides no thin one."""
        rows = np.flatnonzero(counted & (steps.length > 0))
        reach = steps.middles[3, rows] + (steps.length[rows] + np.abs(steps.moves[3, rows])) / 2
        low, high = steps.points[:3].min(1)[:, None], steps.points[:3].max(1)[:, None]
        gaps = column_norms(self.positions - self.positions.clip(low, high))
        near, octaves = np.flatnonzero(gaps - reach.max(initial=0) < self.distances), np.log2(1 + reach).astype(int)
        for octave in np.unique(octaves) if len(near) else ():
            self._try_steps(steps, rows[octaves == octave], reach[octaves == octave].max(), near, first_segment)

    def _try_steps(self, steps: Steps, rows: np.ndarray, reach: float, near: np.ndarray, first_segment: int) -> None:
        """No wall of these steps is further than `reach` from its step's middle."""
        from scipy.spatial import KDTree

        tree = KDTree(steps.middles[:3, rows].T, balanced_tree=False)
        for points in np.array_split(near, len(near) // POINTS_AT_ONCE + 1):
            farthest = max(self.distances[points].max() + reach, 0)
            apart = tree.query(self.positions[:, points].T, distance_upper_bound=farthest)[0]
            is_hopeful = apart - reach < self.distances[points]
            if not len(points := points[is_hopeful]):
                continue
            radii = np.minimum(self.distances[points], apart[is_hopeful]) + reach
            found = tree.query_ball_point(self.positions[:, points].T, radii + 1e-9, return_sorted=False)
            points, tried = points.repeat([*map(len, found)]), rows[np.concatenate(found).astype(int)]
            distances = _distances_to_walls(steps, tried, self.positions[:, points])
            np.minimum.at(self.distances, points, distances)
            is_best = distances == self.distances[points]
            self.segments[points[is_best]] = first_segment + np.searchsorted(steps.offsets, tried[is_best], "right") - 1


def _distances_to_walls(steps: Steps, rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """From each position to the nearest point of a step's centreline, less the radius there."""
    to_end, moves = steps.points[:3, rows] - positions, steps.moves[:, rows]
    back = ratio((to_end * moves[:3]).sum(0), steps.length[rows] ** 2).clip(0, 1)
    return column_norms(to_end - back * moves[:3]) - (steps.points[3, rows] - back * moves[3])
