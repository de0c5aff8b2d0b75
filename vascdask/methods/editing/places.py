"""Find the centreline nearest to each place that a person has marked."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from vascdask.methods.measures.steps import Steps, column_norms

TOLERANCE_UM, TOLERANCE_VOXELS = 5.0, 2  # by default, how far outside a vessel's wall a mark may lie: the larger


class Hit(NamedTuple):
    """The point of a centreline that is nearest to a place."""

    distance: float
    line: int
    arc: float  # along the centreline, from its start
    radius: float


class Places:
    """Marked positions, of shape (n, 3). One is near a vessel within `tolerance` of its wall, or within its radius."""

    def __init__(self, positions: np.ndarray, tolerance: float) -> None:
        self.positions, self.tolerance, self._tree = positions, tolerance, KDTree(positions)
        self.paths: dict[int, np.ndarray] = {}
        self.candidates = defaultdict[int, list[int]](list)  # by place, the lines that may be near it

    def reach(self, radius: np.ndarray | float) -> np.ndarray:
        """How far from the centreline of such a vessel a place is still near it."""
        return radius + np.maximum(radius, self.tolerance)

    def gather(self, lines: np.ndarray, steps: Steps, reaches: float = 1) -> None:
        """Keep the paths of those of these numbered centrelines that may pass within so many reaches of a place."""
        low, high = (end.reduceat(steps.points, steps.offsets[:-1], axis=1) for end in (np.minimum, np.maximum))
        centres, radii = (low + high)[:3].T / 2, column_norms((high - low)[:3]) / 2 + reaches * self.reach(high[3])
        for i in np.flatnonzero(self._tree.query_ball_point(centres, radii, return_length=True)):
            self.paths[int(lines[i])] = steps.points[:, steps.offsets[i] : steps.offsets[i + 1]].T.copy()
            for place in self._tree.query_ball_point(centres[i], radii[i]):
                self.candidates[place].append(int(lines[i]))

    def hits(self, place: int) -> list[Hit]:
        """The centrelines near a place, nearest first."""
        found = (_project(self.positions[place], self.paths[line], line) for line in self.candidates[place])
        return sorted(hit for hit in found if hit.distance <= self.reach(hit.radius))

    def describe_miss(self, place: int) -> str:
        where = ", ".join(f"{value:g}" for value in self.positions[place])
        return f"there is no vessel within {self.tolerance:g} µm of z, y, x = {where}"


def default_tolerance(given: float | None, voxel_size: np.ndarray | None) -> float:
    if given is not None:
        return given
    return max(TOLERANCE_UM, 0 if voxel_size is None else TOLERANCE_VOXELS * float(voxel_size.max()))


def _project(position: np.ndarray, path: np.ndarray, line: int) -> Hit:
    moves = np.diff(path, axis=0)
    squares = (moves[:, :3] ** 2).sum(1)
    shares = (((position - path[:-1, :3]) * moves[:, :3]).sum(1) / np.maximum(squares, 1e-24)).clip(0, 1)
    feet = path[:-1] + shares[:, None] * moves
    distances, lengths = np.linalg.norm(feet[:, :3] - position, axis=1), np.sqrt(squares)
    step = distances.argmin()
    return Hit(distances[step], line, lengths[:step].sum() + shares[step] * lengths[step], feet[step, 3])
