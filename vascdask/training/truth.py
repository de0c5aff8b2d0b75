"""Say which of a skeleton's points and bridges are true, given the vessels that a phantom was made from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from vascdask.methods.extraction.bridges import Bridges
from vascdask.training.vessels import Vessels

DIVISIONS = 3  # points on each link of the true vessels
INSIDE_SHARE = 0.7  # of a true bridge lies in or beside true vessels
SIDE_HANDICAP = 1.6  # on the length of a bridge to a vessel's side, so that one to the facing tip is the true one
AS_SHORT = 1.25  # times the shortest true bridge from a tip
DETOUR = 1.3  # the true route between the ends of a true edge is at most this many times as long, plus their widths


@dataclass(frozen=True)
class Truth:
    """The true centrelines as close points. Distances count in units of each point's `reach`."""

    points: np.ndarray
    reach: np.ndarray
    graph: csr_array

    @classmethod
    def of(cls, vessels: Vessels, voxel_size: tuple[float, ...], is_stained: np.ndarray) -> "Truth":
        (own, other), count = vessels.links.T, len(vessels.points)
        shares = np.arange(1, DIVISIONS)[:, None, None] / DIVISIONS
        between = vessels.points[own] + shares * (vessels.points[other] - vessels.points[own])
        between[..., 3] = vessels.points[own, 3]
        points = np.vstack([vessels.points, *between])
        rows = np.vstack([own, count + np.arange(len(points) - count).reshape(DIVISIONS - 1, -1), other])
        one, two = rows[:-1].ravel(), rows[1:].ravel()
        steps = np.linalg.norm(points[one, :3] - points[two, :3], axis=1) + 1e-6
        graph = coo_array((steps, (one, two)), shape=(len(points),) * 2).tocsr()
        voxels = np.clip(np.rint(points[:, :3] / voxel_size), 0, np.subtract(is_stained.shape, 1)).astype(int)
        # A vessel whose axis is just outside the volume may still be traced, along the face.
        is_near = np.linalg.norm(points[:, :3] - voxels * voxel_size, axis=1) < points[:, 3] + max(voxel_size) / 2
        points[~(is_near & is_stained[tuple(voxels.T)]), :3] = -1e6  # out of reach, though routes may pass through them
        reach = points[:, 3] + 0.6 * max(voxel_size) + 0.5 * min(voxel_size)
        return cls(points[:, :3], reach, graph)

    @cached_property
    def calibres(self) -> list[tuple[np.ndarray, KDTree]]:
        """The points in groups of like reach, so that a capillary nearby does not hide the axis of a wide vessel."""
        group = np.floor(2 * np.log2(self.reach))
        return [(rows, KDTree(self.points[rows])) for rows in (np.flatnonzero(group == k) for k in np.unique(group))]

    def nearest(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The true point that each place is in the reach of, or nearest to that, and whether it is."""
        rows = np.stack([rows[tree.query(places)[1]] for rows, tree in self.calibres], axis=-1)
        apart = np.linalg.norm(self.points[rows] - places[..., None, :], axis=-1) / self.reach[rows]
        return np.take_along_axis(rows, apart.argmin(-1)[..., None], -1)[..., 0], apart.min(-1) < 1

    def are_joined(self, starts: np.ndarray, stops: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Whether true vessels run from each start to its stop by a route of about this length."""
        (one, _), (other, _) = self.nearest(starts), self.nearest(stops)
        limits = DETOUR * lengths + 1.5 * (self.reach[one] + self.reach[other])
        joined = np.zeros(len(one), bool)
        for part in np.array_split(np.argsort(limits), len(one) // 200 + 1) if len(one) else ():
            routes = dijkstra(self.graph, False, one[part], limit=limits[part].max())
            joined[part] = routes[np.arange(len(part)), other[part]] <= limits[part]
        return joined

    def judge_bridges(self, bridges: Bridges) -> np.ndarray:
        """A bridge is true if it follows a true route, and its tips have no much shorter one that does."""
        if not len(bridges.tip):
            return np.zeros(0, bool)
        inside, lengths = self.nearest(bridges.paths)[1], np.linalg.norm(bridges.chords, axis=1)
        true = (inside.mean(1) > INSIDE_SHARE) & inside[:, 0] & inside[:, -1]
        true[true] = self.are_joined(bridges.paths[true, 0], bridges.paths[true, -1], lengths[true])
        tips = np.column_stack([bridges.tip, np.where(bridges.facing >= 0, bridges.facing, bridges.tip)])
        shortest, rank = (
            np.full(tips.max() + 1, np.inf),
            (lengths + 1) * np.where(bridges.facing >= 0, 1, SIDE_HANDICAP),
        )
        np.minimum.at(shortest, tips[true], rank[true, None])
        return true & (rank <= AS_SHORT * shortest[tips].min(1))
