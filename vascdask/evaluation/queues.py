"""How soon a queue of places to check leads to each error of a traced graph.

An error is a segment of either graph that the other cannot follow from end to end: a false vessel or link, or a missed
vessel or a gap. These are what a person can correct. Junctions that are only misplaced or merged do not count.
A place is near a vessel if it is as close to the wall as a correction has to be.
"""

from itertools import chain

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from vascdask.evaluation.connections import ComparedGraph
from vascdask.evaluation.samples import SampledGraph
from vascdask.graph import polylines
from vascdask.graph.proximity import adjacency
from vascdask.methods.editing.places import TOLERANCE_UM


def find_errors(side: ComparedGraph, other: SampledGraph) -> np.ndarray:
    """The segments outside the margin whose ends the other graph does not link by a way that keeps near them."""
    graph, count = side.graph, len(other.points)
    along = np.flatnonzero(np.diff(other.owners) == 0)
    end_samples = polylines.end_rows(other.offsets)
    links = np.column_stack([[*along, *end_samples.ravel()], [*along + 1, *count + other.ends.ravel()]])
    network, nodes = adjacency(links, count + len(other.nodes)), count + np.arange(len(other.nodes))
    near = other.tree.query_ball_point(graph.points[:, :3], graph.points[:, 3] + TOLERANCE_UM)

    def is_followed(segment: int) -> bool:
        beside = near[graph.offsets[segment] : graph.offsets[segment + 1]]
        tube = np.append(np.unique(np.fromiter(chain(*beside), int)), nodes)
        piece = connected_components(network[tube][:, tube], directed=False)[1]
        return bool(np.intersect1d(*(piece[np.searchsorted(tube, beside[end])] for end in (0, -1))).size)

    inner = np.flatnonzero(polylines.sums(1 - side.inner_samples, graph.offsets) == 0)
    return np.array([segment for segment in inner.tolist() if not is_followed(segment)], int)


def first_entries(graph: SampledGraph, places: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """For each segment, the first entry of a queue that shows it; infinity if none does.

    Entry i shows any segment at `places[i]`; and `rows[i]`, if the queue was made from this graph.
    """
    first = np.full(len(graph.ends), np.inf)
    near = KDTree(places).query_ball_point(graph.points[:, :3], graph.points[:, 3] + TOLERANCE_UM)
    np.minimum.at(first, graph.owners, [min(entries, default=np.inf) for entries in near])
    if rows is not None:
        np.minimum.at(first, rows, np.arange(len(rows)))
    return first
