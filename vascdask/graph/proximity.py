"""Split points into groups that can be dealt with apart."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree


def near_groups(points: np.ndarray, reaches: np.ndarray) -> list[np.ndarray]:
    """The rows of each group, ascending. Two points share one if either lies within the other's reach."""
    near = KDTree(points).query_ball_point(points, reaches)
    pairs = np.repeat(np.arange(len(near)), [len(found) for found in near]), np.concatenate(near)
    label = connected_components(coo_array((np.ones(len(pairs[0])), pairs)), directed=False)[1]
    order = np.argsort(label, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(label[order])) + 1)
