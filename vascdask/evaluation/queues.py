"""How soon a queue of places to check leads to each error of a traced graph."""

import numpy as np
from scipy.spatial import KDTree

from vascdask.evaluation.connections import ComparedGraph, judge_edges

SEEN_WITHIN_UM = 5.0  # of a vessel's wall; as near as a correction has to be


def rank_errors(
    found: ComparedGraph, truth: ComparedGraph, rows: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each false edge and for each missed one, the first entry of the queue that shows it; infinity if none does.

    Entry i is the found segment `rows[i]`, seen at `places[i]`. It shows that segment, and any edge at that place.
    """
    tree, ranks = KDTree(places), []
    for side, (edge_of, is_wrong) in zip((found, truth), judge_edges(found, truth), strict=True):
        first, points = np.full(len(edge_of), np.inf), side.graph.points
        near = tree.query_ball_point(points[:, :3], points[:, 3] + SEEN_WITHIN_UM)
        np.minimum.at(first, side.graph.owners, [min(entries, default=np.inf) for entries in near])
        if side is found:
            np.minimum.at(first, rows, np.arange(len(rows)))
        ranks.append(np.array([first[edge_of == edge].min() for edge in np.flatnonzero(is_wrong)]))
    return ranks[0], ranks[1]
