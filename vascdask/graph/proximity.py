"""What is joined to what: links as a matrix, and groups of near points."""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components, dijkstra


def adjacency(links: np.ndarray, count: int, weights: np.ndarray | None = None) -> csr_array:
    """For scipy.sparse.csgraph."""
    weights = np.ones(len(links)) if weights is None else weights
    return coo_array((weights, tuple(links.T.astype(np.int32))), (count, count)).tocsr()


def find_components(links: np.ndarray, count: int) -> tuple[int, np.ndarray]:
    """The number of connected components among `count` nodes, and the component of each node."""
    return connected_components(adjacency(links, count), directed=False)


def label_pieces(links: np.ndarray) -> np.ndarray:
    """For each link, a number that it shares with all those that it is connected to."""
    return find_components(links, links.max(initial=0) + 1)[1][links[:, 0]]


def count_junctions(steps: np.ndarray, is_junction: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """For each node, the fewest junctions on a way to it from a source, which is not counted; NaN if there is none.

    Each row of `steps` leads from one node to another.
    """
    counts = np.full(len(is_junction), np.inf)
    counts[sources] = 0
    return np.nan_to_num(count_junctions_from(steps, is_junction, counts), posinf=np.nan)


def count_junctions_from(steps: np.ndarray, is_junction: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The same, where a way may start at any node with that node's entry in `counts`. Infinity stands for none."""
    sources, root = np.flatnonzero(np.isfinite(counts)), len(counts)
    costs = adjacency(np.vstack([steps, np.column_stack([np.full(len(sources), root), sources])]), root + 1)
    costs.data = is_junction[costs.indices].astype(float)  # a zero that is stored is still a link
    costs.data[costs.indptr[root] :] = counts[costs.indices[costs.indptr[root] :]]
    return dijkstra(costs, indices=root, min_only=True)[:root]


def near_groups(points: np.ndarray, reaches: np.ndarray) -> list[np.ndarray]:
    """The rows of each group, ascending. Two points share one if either lies within the other's reach."""
    from scipy.spatial import KDTree

    near = KDTree(points).query_ball_point(points, reaches)
    pairs = np.column_stack([np.repeat(np.arange(len(near)), [len(found) for found in near]), np.concatenate(near)])
    label = find_components(pairs, len(points))[1]
    order = np.argsort(label, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(label[order])) + 1)
