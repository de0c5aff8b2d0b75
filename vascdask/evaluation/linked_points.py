"""A vessel network as short straight links, which is the easy form to smooth and to cut."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from vascdask.evaluation.rendering import WIDE_RADIUS_UM
from vascdask.graph.chains import chains
from vascdask.graph.tables import Graph

ROUNDING_STEPS = 6  # of averaging with the neighbours: spreads a corner over some 4 µm on either side


@dataclass(frozen=True, eq=False)
class LinkedPoints:
    points: np.ndarray  # (n, 4): z, y, x and radius in µm
    links: np.ndarray  # (m, 2): rows of `points`

    @classmethod
    def from_paths(cls, sites: np.ndarray, ends: np.ndarray, paths: np.ndarray) -> "LinkedPoints":
        """Path i, of shape (points, 4), runs between the two `sites` named by `ends[i]`."""
        inner = paths[:, 1:-1]
        rows = len(sites) + np.arange(inner.shape[0] * inner.shape[1]).reshape(inner.shape[:2])
        rows = np.column_stack([ends[:, 0], rows, ends[:, 1]])
        links = np.column_stack([rows[:, :-1].ravel(), rows[:, 1:].ravel()])
        return cls(np.concatenate([sites, inner.reshape(-1, 4)]), links)

    def smooth(self) -> "LinkedPoints":
        """With the capillaries' corners and steps in radius smoothed. Wide vessels and tips stay where they are."""
        count = len(self.points)
        rows, columns = self.links.ravel(), self.links[:, ::-1].ravel()
        neighbours = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(count, count))
        degree = np.bincount(rows, minlength=count)
        wide = self.points[:, 3] >= WIDE_RADIUS_UM
        free = np.repeat(((degree > 1) & ~wide)[:, None], 4, axis=1)
        free[neighbours @ wide > 0, 3] = False  # a branch does not take on its parent's radius
        points = self.points
        for _ in range(ROUNDING_STEPS):
            points = np.where(free, (points + neighbours @ points / np.maximum(degree, 1)[:, None]) / 2, points)
        return LinkedPoints(points, self.links)

    def clip(self, extent: np.ndarray) -> "LinkedPoints":
        """What lies in the box from 0 to `extent`. A link that crosses a face ends on it."""
        points, links = self.points, self.links
        for axis in range(3):
            for face, inward in ((0.0, 1), (extent[axis], -1)):
                inside = inward * (points[links, axis] - face)
                links, inside = links[inside.max(axis=1) > 0], inside[inside.max(axis=1) > 0]
                link, end = np.nonzero(inside < 0)
                inner, outer = points[links[link, 1 - end]], points[links[link, end]]
                crossings = inner + ((face - inner[:, axis]) / (outer - inner)[:, axis])[:, None] * (outer - inner)
                crossings[:, axis], crossings[:, 3] = face, np.minimum(inner[:, 3], outer[:, 3])
                links[link, end] = len(points) + np.arange(len(link))
                points = np.concatenate([points, crossings])
        return LinkedPoints(points, links)

    def graph(self) -> Graph:
        """Whole segments between junctions and tips. Each keeps its own radius right up to its ends."""
        found = chains(self.links, len(self.points))
        points, (first, last) = self.points[found.vertices], found.end_rows.T
        for end, beside in ((first, first + 1), (last, last - 1)):
            on_trunk = (points[end, 3] >= WIDE_RADIUS_UM) & (points[beside, 3] < WIDE_RADIUS_UM)
            points[end[on_trunk], 3] = points[beside[on_trunk], 3]
        rows, ends = np.unique(found.ends, return_inverse=True)
        graph = Graph.from_arrays(ends, points, found.offsets)
        return Graph(graph.nodes.assign(radius_um=self.points[rows, 3]), graph.segments, graph.points)
