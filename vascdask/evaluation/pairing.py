"""Which point of one graph goes with which of the other, where each true point has its own reach."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from vascdask.graph import polylines

NOTHING = -1


def nearest_within(points: np.ndarray, others: KDTree, reach: np.ndarray) -> np.ndarray:
    """For each true point, the nearest of the others if that is within its reach."""
    distance, nearest = others.query(points, distance_upper_bound=reach.max(initial=0) + 1)
    return np.where(distance <= reach, nearest, NOTHING)


def nearest_reaching(points: np.ndarray, truth: KDTree, reach: np.ndarray) -> np.ndarray:
    """For each found point, the nearest true point, or failing that a wider one whose reach it is within."""
    if not truth.n:
        return np.full(len(points), NOTHING)
    longest = reach.max()
    distance, nearest = truth.query(points, distance_upper_bound=longest)
    nearest[np.isinf(distance)] = NOTHING
    unsure = np.flatnonzero((nearest != NOTHING) & (distance > reach[nearest]))
    if len(unsure):
        # With sqrt(longest² - reach²) as a fourth coordinate, "within its reach" becomes "within the longest".
        lifted = KDTree(np.column_stack([truth.data, np.sqrt(longest**2 - reach**2)]), balanced_tree=False)
        distance, wider = lifted.query(np.pad(points[unsure], ((0, 0), (0, 1))), distance_upper_bound=longest)
        nearest[unsure] = np.where(np.isinf(distance), NOTHING, wider)
    return nearest


def one_to_one(truth: np.ndarray, found: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows of `truth` and of `found`: as many pairs within reach as can be, and of those the closest."""
    near = KDTree(found).query_ball_point(truth, reach)
    rows = polylines.owners(polylines.offsets_of(np.array([len(each) for each in near], np.int64)))
    columns = np.array([column for each in near for column in each], np.int64)
    alone = (np.bincount(rows)[rows] == 1) & (np.bincount(columns)[columns] == 1)
    if alone.all():
        return rows, columns
    # Only contested pairs go to the solver. Each true point has a spare column, dearer than any set of real ones.
    cost = 1 + np.linalg.norm(truth[rows[~alone]] - found[columns[~alone]], axis=1)
    contested, row = np.unique(rows[~alone], return_inverse=True)
    rivals, column = np.unique(columns[~alone], return_inverse=True)
    costs = sparse.hstack([sparse.csr_array((cost, (row, column))), sparse.eye_array(len(contested)) * 2 * cost.sum()])
    row, column = min_weight_full_bipartite_matching(sparse.csr_matrix(costs))
    real = column < len(rivals)
    return np.append(rows[alone], contested[row[real]]), np.append(columns[alone], rivals[column[real]])
