"""Which edges of a graph have a counterpart in the other: the counts of Almasi's 4.10 and 4.11.

An edge is judged as part of a route, which runs on through junctions that the other graph lacks. So one false branch
is one false edge, and does not also spoil the two halves of the vessel that it splits.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from vascdask.evaluation.pairing import NOTHING
from vascdask.evaluation.samples import SampledGraph, join_segments

# A route's end is labelled with the number of its pair of nodes, or else with one of these.
UNMATCHED_END = -1  # where the other graph has no such end
FREE_END = -2  # in the margin, where it need have none; or no end at all, on a ring
PROBE_SAMPLES = 12  # along a branch, to where it has left the vessel that it starts from


@dataclass(frozen=True, eq=False)
class ComparedGraph:
    """One of the two graphs, with what was found for it in the other."""

    graph: SampledGraph
    pair: np.ndarray  # for each node, the number of its pair or NOTHING
    nearest: np.ndarray  # for each sample, one of the other graph's within reach or NOTHING
    inner_nodes: np.ndarray  # whether each lies outside the margin
    inner_samples: np.ndarray

    @property
    def inner_lengths(self) -> np.ndarray:
        return self.graph.lengths * self.inner_samples


@dataclass(frozen=True, eq=False)
class _Routes:
    of_segment: np.ndarray
    labels: np.ndarray  # (routes, 2), each row sorted


def wrong_edges(found: ComparedGraph, truth: ComparedGraph) -> tuple[np.ndarray, np.ndarray]:
    """For each edge that counts, whether it is false (in the found graph) and whether it is missed (in the truth)."""
    sides = (found, truth)
    routes = (_find_routes(found, truth.graph), _find_routes(truth, found.graph))
    partners = [_partners(sides[i], routes[i], sides[1 - i].graph, routes[1 - i]) for i in (0, 1)]
    wrong = []
    for i, side in enumerate(sides):
        labels, partner = routes[i].labels, partners[i]
        in_margin = np.bincount(routes[i].of_segment[side.graph.owners], ~side.inner_samples, len(labels)) > 0
        paired = np.flatnonzero(partner != NOTHING)
        ours, theirs = labels[paired], routes[1 - i].labels[partner[paired]]
        same = (ours == theirs).all(axis=1) & (partners[1 - i][partner[paired]] == paired)
        right = np.zeros(len(labels), bool)
        # In the margin a vessel may or may not be seen to leave the volume, so there its ends need not agree.
        right[paired] = (
            (same | in_margin[paired]) & (ours != UNMATCHED_END).all(axis=1) & (theirs != UNMATCHED_END).all(axis=1)
        )
        wrong.append(_by_edge(side, ~right[routes[i].of_segment]))
    return wrong[0], wrong[1]


def _find_routes(side: ComparedGraph, other: SampledGraph) -> _Routes:
    """At a junction with no pair, the two branches that keep closest to the other graph run on; the rest end."""
    graph, node = side.graph, side.graph.ends.ravel().copy()
    unpaired_ends = np.flatnonzero((graph.degree[node] >= 3) & (side.pair[node] == NOTHING))
    segment, at_target = np.divmod(unpaired_ends, 2)
    along = np.minimum(np.diff(graph.offsets)[segment], PROBE_SAMPLES)
    probe = np.where(at_target, graph.offsets[segment + 1] - along, graph.offsets[segment] + along - 1)
    stray = other.tree.query(graph.points[probe, :3])[0] / along
    unpaired_ends = unpaired_ends[np.lexsort((stray, node[unpaired_ends]))]
    loose = unpaired_ends[
        np.arange(len(unpaired_ends)) - np.searchsorted(node[unpaired_ends], node[unpaired_ends]) >= 2
    ]

    unpaired = np.where(side.inner_nodes, UNMATCHED_END, FREE_END)
    labels = np.append(np.where(side.pair == NOTHING, unpaired, side.pair), unpaired[node[loose]])
    node[loose] = len(graph.nodes) + np.arange(len(loose))
    labels[np.bincount(node, minlength=len(labels)) == 2] = FREE_END
    of_segment, ends = join_segments(node.reshape(-1, 2), len(labels))
    return _Routes(of_segment, np.sort(labels[ends], axis=1))


def _partners(side: ComparedGraph, routes: _Routes, other: SampledGraph, other_routes: _Routes) -> np.ndarray:
    """The route that each one follows furthest, or NOTHING if half of its length or more follows none."""
    count, near = len(routes.labels), side.nearest != NOTHING
    if not near.any():
        return np.full(count, NOTHING)
    route, weight = routes.of_segment[side.graph.owners], side.inner_lengths + 1e-9
    followed = other_routes.of_segment[other.owners[side.nearest[near]]]
    shared = sparse.csr_array((weight[near], (route[near], followed)), shape=(count, len(other_routes.labels)))
    return np.where(shared.sum(axis=1) > np.bincount(route, weight, count) / 2, shared.argmax(axis=1), NOTHING)


def _by_edge(side: ComparedGraph, wrong_segments: np.ndarray) -> np.ndarray:
    """From segments to whole edges, leaving out those that lie mostly in the margin."""
    edge, ends = join_segments(side.graph.ends, len(side.graph.nodes))
    inner = np.bincount(edge[side.graph.owners], np.where(side.inner_samples, 1, -1), len(ends))
    return (np.bincount(edge, wrong_segments, len(ends)) > 0)[inner > 0]
