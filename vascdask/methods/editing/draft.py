"""A graph while it is edited. Only the centrelines that change, or lie near a correction, are held in memory."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from vascdask.graph import polylines
from vascdask.methods.measures.steps import Steps

Batches = Callable[[], Iterator[tuple[slice, Steps]]]  # successive rows of the segments, with their centrelines

EDGE = np.dtype(
    [("ends", np.int64, 2), ("length", float), ("origin", np.int64), ("is_kept", bool), ("is_joined", bool)], align=True
)
BATCH_EDGES = 4096  # of those that are held


class Draft:
    """The edges are at first the source's segments, row for row. Later ones are parts of those, or joins.

    An edge's `origin` is the row of the segment that it is a part of; that of a join is the narrower one that it links.
    Edges are never merged or renumbered, so several may make one segment. A path has rows of z, y, x and radius.
    """

    def __init__(self, nodes: np.ndarray, ends: np.ndarray, lengths: np.ndarray, stored: Batches) -> None:
        self.source_nodes, self.source_count, self._stored = nodes, len(ends), stored
        self.new_nodes: list[np.ndarray] = []
        self.paths: dict[int, np.ndarray] = {}
        self._edges, self._count = np.zeros(len(ends), EDGE), len(ends)
        self._edges["ends"], self._edges["length"] = ends, lengths
        self._edges["origin"], self._edges["is_kept"] = np.arange(len(ends)), True

    @property
    def edges(self) -> np.ndarray:
        """An EDGE record for each. `add_edge` may move them."""
        return self._edges[: self._count]

    @property
    def kept(self) -> np.ndarray:
        return np.flatnonzero(self.edges["is_kept"])

    @property
    def node_count(self) -> int:
        return len(self.source_nodes) + len(self.new_nodes)

    @property
    def nodes(self) -> np.ndarray:
        return np.vstack([self.source_nodes, np.reshape(self.new_nodes, (-1, 4))])

    @property
    def length(self) -> float:
        return float(self.edges["length"].sum(where=self.edges["is_kept"]))

    def add_node(self, point: np.ndarray) -> int:
        self.new_nodes.append(point)
        return self.node_count - 1

    def add_edge(self, ends: Sequence[int], path: np.ndarray, like: int, is_joined: bool = False) -> int:
        """Add an edge with the same origin as the edge `like`, and return its number."""
        if self._count == len(self._edges):
            self._edges = np.resize(self._edges, self._count + self._count // 4 + 1)
        origin, was_joined = self._edges["origin"][like], self._edges["is_joined"][like]
        self._edges[self._count] = ends, arc_lengths(path)[-1], origin, True, is_joined or was_joined
        self.paths[self._count] = path
        self._count += 1
        return self._count - 1

    def remove(self, edges: int | Sequence[int] | np.ndarray) -> None:
        self.edges["is_kept"][edges] = False

    def batches(self) -> Iterator[tuple[np.ndarray, Steps]]:
        """The edges that are kept, with their centrelines: the new ones, and then the source's in order."""
        is_kept = self.edges["is_kept"].copy()
        new = iter((self.source_count + np.flatnonzero(is_kept[self.source_count :])).tolist())
        while edges := list(islice(new, BATCH_EDGES)):
            paths = [self.paths[edge] for edge in edges]
            offsets = polylines.offsets_of(np.array([len(path) for path in paths]))
            yield np.array(edges), Steps(np.vstack(paths).T.copy(), offsets)
        for rows, steps in self._stored():
            if len(lines := np.flatnonzero(is_kept[rows])):
                yield rows.start + lines, select_lines(steps, lines)


def select_lines(steps: Steps, lines: np.ndarray) -> Steps:
    """Some of the centrelines. `lines` ascends."""
    if len(lines) == len(steps.offsets) - 1:
        return steps
    rows, offsets = polylines.rows_of(steps.offsets, lines)
    return Steps(steps.points.take(rows, 1), offsets)


def arc_lengths(path: np.ndarray) -> np.ndarray:
    """How far along a path each of its points is."""
    return polylines.steps(path, np.array([0, len(path)])).cumsum()


def point_at(path: np.ndarray, arc: float) -> np.ndarray:
    along = arc_lengths(path)
    return np.array([np.interp(arc, along, column) for column in path.T])
