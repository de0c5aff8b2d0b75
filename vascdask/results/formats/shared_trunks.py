"""Centrelines as VMTK draws them: one from the inlet to each outlet, so that they repeat the vessels that they share.

The repeats have the same points only until the lines are smoothed or resampled.
"""

import numpy as np
from scipy.spatial import KDTree

from vascdask.graph import polylines

# Distances between two centrelines, in radii.
SAME_VESSEL = 0.5  # no two vessels have their centres closer
PARTED = 0.15  # they have forked where they are last this close; smoothing moves a line by less
TRUNK_RADII = 2  # for how far two lines must set out together to show that a file repeats its trunks
NEAREST_STEPS = 4  # by their middles, among which the nearest one is looked for


def repeats_trunks(vertices: np.ndarray, lines: list[np.ndarray]) -> bool:
    """Do two lines set out, or end, together? `vertices` has x, y, z and radius, and each line lists its rows."""
    points, offsets = vertices[np.concatenate(lines)], polylines.offsets_of(np.array([*map(len, lines)]))
    along, ends = polylines.steps(points, offsets).cumsum(), np.concatenate([offsets[:-1], offsets[1:] - 1])
    radii = points[ends, 3]
    is_long = np.tile(polylines.lengths(points, offsets), 2) > TRUNK_RADII * radii
    further = along[ends] + np.repeat([1, -1], len(lines)) * TRUNK_RADII * radii
    starts = np.column_stack([points[ends, :3], *(np.interp(further, along, axis) for axis in points.T[:3])])[is_long]
    return len(starts) > 1 and bool((KDTree(starts).query(starts, [2])[0][:, 0] < 2 * PARTED * radii[is_long]).any())


def remove_repeats(vertices: np.ndarray, lines: list[np.ndarray]) -> list[np.ndarray]:
    """The parts of the lines that no earlier line has covered, each joined to a vertex of the line that it leaves."""
    kept, moved, parts = _StepIndex(vertices), np.arange(len(vertices)), list[np.ndarray]()
    for given in lines:
        line = np.concatenate([moved[given[:1]], given[1:-1], moved[given[-1:]]])
        gaps, nearest = kept.nearest(vertices[line])
        repeated = _find_repeated(vertices[line], gaps)
        moved[line[repeated]] = nearest[repeated]
        own = [np.where(repeated, nearest, line)[max(start - 1, 0) : stop + 1] for start, stop in _runs(~repeated)]
        for part in own:
            kept.add(np.column_stack([part[:-1], part[1:]]))
        parts += own
    return parts


def _find_repeated(points: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Which points of a line repeat another. Every branch starts within its parent, so a short stretch is no repeat."""
    repeated, steps = np.zeros(len(points), bool), polylines.steps(points, np.array([0, len(points)]))
    for start, stop in _runs(gaps < SAME_VESSEL):
        close = start + np.flatnonzero(gaps[start:stop] < PARTED)
        if stop - start == len(points) and len(close) > len(points) / 2:
            repeated[: close[-1] + 1] = True
        elif len(close):
            first, last = close[0] if start else 0, close[-1]
            if steps[first + 1 : last + 1].sum() > points[last, 3]:
                apart = last - np.argmax(gaps[first : last + 1][::-1] == 0)  # after the last point that they share
                is_exact = gaps[apart] == 0 and steps[apart + 1 : last + 1].sum() < points[last, 3]
                repeated[first : (apart if is_exact else last) + 1] = True
    return repeated


def _runs(flags: np.ndarray) -> np.ndarray:
    """The start and the stop of each stretch that is true."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


class _StepIndex:
    """A growing set of straight steps between vertices. Its k-d trees double in size, so that few are built again."""

    def __init__(self, vertices: np.ndarray) -> None:
        self._vertices, self._trees = vertices, list[tuple[KDTree, np.ndarray]]()

    def add(self, steps: np.ndarray) -> None:
        while self._trees and len(self._trees[-1][1]) <= 2 * len(steps):
            steps = np.vstack([self._trees.pop()[1], steps])
        self._trees.append((KDTree(self._vertices[steps, :3].mean(1)), steps))

    def nearest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's distance from the steps, in units of the smaller radius, and the nearest step's nearer end."""
        if not self._trees:
            return np.full(len(points), np.inf), np.zeros(len(points), int)
        ranks = [range(1, min(NEAREST_STEPS, tree.n) + 1) for tree, _ in self._trees]
        found = [steps[tree.query(points[:, :3], k)[1]] for (tree, steps), k in zip(self._trees, ranks, strict=True)]
        steps, rows = np.hstack(found), np.arange(len(points))
        start, end = np.moveaxis(self._vertices[steps, :3] - points[:, None, None, :3], 2, 0)
        share = (start * (start - end)).sum(2) / ((end - start) ** 2).sum(2).clip(np.finfo(float).tiny)
        distances = np.linalg.norm(start + share.clip(0, 1)[..., None] * (end - start), axis=2)
        best = distances.argmin(1)
        vertex = steps[rows, best, (share[rows, best] > 0.5).astype(int)]
        radii = np.minimum(points[:, 3], self._vertices[vertex, 3])
        return distances[rows, best] / radii.clip(np.finfo(np.float32).tiny), vertex
