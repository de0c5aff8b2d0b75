"""What is joined to what: links as a matrix, and groups of near points."""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components


def adjacency(links: np.ndarray, count: int, weights: np.ndarray | None = None) -> csr_array:
    """For scipy.sparse.csgraph."""
    weights = np.ones(len(links)) if weights is None else weights
    return coo_array((weights, tuple(links.T.astype(np.int32))), (count, count)).tocsr()


def near_groups(points: np.ndarray, reaches: np.ndarray) -> list[np.ndarray]:
    """The rows of each group, ascending. Two points share one if either lies within the other's reach."""
    from scipy.spatial import KDTree

    near = KDTree(points).query_ball_point(points, reaches)
    pairs = np.column_stack([np.repeat(np.arange(len(near)), [len(found) for found in near]), np.concatenate(near)])
    label = connected_components(adjacency(pairs, len(points)), directed=False)[1]
    order = np.argsort(label, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(label[order])) + 1)
