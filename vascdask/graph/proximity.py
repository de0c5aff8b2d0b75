"""What is joined to what: links as a matrix, and groups of near points."""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components, dijkstra


def adjacency(links: np.ndarray, count: int, weights: np.ndarray | None = None) -> csr_array:
    """For scipy.sparse.csgraph."""
    weights = np.ones(len(links)) if weights is None else weights
    return coo_array((weights, tuple(links.T.astype(np.int32))), (count, count)).tocsr()


def label_pieces(links: np.ndarray) -> np.ndarray:
    """For each link, a number that it shares with all those that it is connected to."""
    return connected_components(adjacency(links, links.max(initial=0) + 1), directed=False)[1][links[:, 0]]


def count_junctions(steps: np.ndarray, is_junction: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """For each node, the fewest junctions on a way to it from a source, which is not counted; NaN if there is none.

    Each row of `steps` leads from one node to another.
    """
    if not len(sources):
        return np.full(len(is_junction), np.nan)
    costs = adjacency(steps, len(is_junction))
    costs.data = np.where(is_junction[costs.indices], 1, 1e-12)  # a zero would be no link
    passed = dijkstra(costs, indices=np.unique(sources), min_only=True)
    return np.where(np.isfinite(passed), passed.round(), np.nan)


def near_groups(points: np.ndarray, reaches: np.ndarray) -> list[np.ndarray]:
    """The rows of each group, ascending. Two points share one if either lies within the other's reach."""
    from scipy.spatial import KDTree

    near = KDTree(points).query_ball_point(points, reaches)
    pairs = np.column_stack([np.repeat(np.arange(len(near)), [len(found) for found in near]), np.concatenate(near)])
    label = connected_components(adjacency(pairs, len(points)), directed=False)[1]
    order = np.argsort(label, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(label[order])) + 1)
