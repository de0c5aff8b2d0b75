"""Join points into trees: by the spanning tree on arc length (Zhang, 2.3) or the minimum arborescence (chapter 5)."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from vascdask.core.jit import kernel
from vascdask.methods.trees.neighbours import chords

OPEN_LINK = np.dtype([("link", np.int32), ("between", np.int64, 2), ("cost", float)])
DIP_COST = 4.0  # a link over which the image sinks by the vessel's whole height costs this many times its length more
NEW_TREE = 1e3  # voxels of arc; dearer than any link, so that a tree starts only where nothing can feed it
DIVERGENT_COST = (
    0.5  # voxels: the most that an arc pays for not being confluent; a ban cuts off branches that turn back
)
REFUSED, CERTAIN = -2, -1


def arc_lengths(points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The mean length of the two circular arcs that join a pair along one of its tangents (2.16)."""
    direction, distance = chords(points["position"], *pairs.T)
    cosines = np.abs(np.einsum("psa,pa->ps", points["tangent"][pairs], direction))
    return distance * _stretch(cosines).mean(1)


def _stretch(cosine: np.ndarray) -> np.ndarray:
    """An arc over its chord, which it leaves at this angle."""
    return 1 / np.sinc(np.arccos(np.clip(cosine, -0.999, 1)) / np.pi)


def confluent_links(points: np.ndarray, pairs: np.ndarray, penalty: np.ndarray, voxel: float) -> np.ndarray:
    """Which pairs are in the minimum arborescence, whose arcs leave along one tangent and arrive near the other."""
    tails, heads = np.vstack([pairs, pairs[:, ::-1]]).T
    direction, distance = chords(points["position"], tails, heads)
    cosine = np.einsum("pa,pa->p", points["tangent"][tails], direction)
    arriving = 2 * cosine[:, None] * direction - points["tangent"][tails]
    confluent = np.einsum("pa,pa->p", arriving, points["tangent"][heads]) > 0
    otherwise = np.tile(arc_lengths(points, pairs), 2) + DIVERGENT_COST * voxel
    costs = (
        np.where(confluent, np.minimum(distance * _stretch(cosine), otherwise), otherwise) * np.tile(penalty, 2) / voxel
    )
    count = len(points)
    tails, heads = np.append(tails, np.full(count, -1)), np.append(heads, np.arange(count))
    chosen = arborescence(tails, heads, np.append(costs, np.full(count, NEW_TREE)))
    return np.isin(np.arange(len(pairs)), chosen[chosen < len(costs)] % max(len(pairs), 1))


def arborescence(tails: np.ndarray, heads: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Chu, Liu and Edmonds: the arc into each vertex. The root is the tail -1, and must reach every vertex."""
    arcs, levels, count = np.arange(len(heads)), [], int(heads.max(initial=-1)) + 1
    while True:
        order = np.lexsort((costs, heads))
        best = order[np.diff(heads[order], prepend=-1) > 0]
        fed = np.flatnonzero(tails[best] >= 0)
        cheapest = coo_array((np.ones(len(fed), bool), (tails[best][fed], fed)), shape=(count, count))
        groups, group = connected_components(cheapest, connection="strong")
        if groups == count:
            break
        levels.append((arcs[best], arcs, heads))
        costs, tails, heads = costs - costs[best][heads], np.append(group, -1)[tails], group[heads]
        arcs, tails, heads, costs, count = *(values[tails != heads] for values in (arcs, tails, heads, costs)), groups
    chosen = arcs[best]
    for cycles, arcs, heads in reversed(levels):  # each cycle opens where the chosen arc enters it
        cycles[heads[np.searchsorted(arcs, chosen)]] = chosen
        chosen = cycles
    return chosen


def spanning_forest(pairs: np.ndarray, costs: np.ndarray, shared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Kruskal's forest of part of a graph, whose `shared` vertices may have links in other parts too.

    Returns which links it has. A link that first joins two shared vertices may yet close a loop elsewhere, so there is
    also an OPEN_LINK record for each of those; the spanning forest of all parts' records settles them exactly.
    """
    joined = _kruskal(pairs, np.argsort(costs, kind="stable"), shared)
    rows = np.flatnonzero(joined[:, 0] >= 0)
    undecided = np.empty(len(rows), OPEN_LINK)
    undecided["link"], undecided["between"], undecided["cost"] = rows, joined[rows], costs[rows]
    return joined[:, 0] != REFUSED, undecided


def find_loop_closers(undecided: np.ndarray) -> np.ndarray:
    """Which OPEN_LINK records, of all parts and with common names for their vertices, are not in the forest."""
    names, pairs = np.unique(undecided["between"], return_inverse=True)
    return ~spanning_forest(pairs.reshape(-1, 2), undecided["cost"], np.zeros(len(names), bool))[0]


@kernel
def _kruskal(pairs: np.ndarray, order: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """A set that has any shared vertex is led by one."""
    leader, joined = np.arange(len(shared)), np.full((len(pairs), 2), REFUSED)

    def led_by(vertex: int) -> int:
        while leader[vertex] != vertex:
            leader[vertex] = leader[leader[vertex]]
            vertex = leader[vertex]
        return vertex

    for link in order:
        a, b = led_by(pairs[link, 0]), led_by(pairs[link, 1])
        if a != b:
            joined[link, 0], joined[link, 1] = (a, b) if shared[a] and shared[b] else (CERTAIN, CERTAIN)
            leader[a] = leader[b] = a if shared[a] else b
    return joined
