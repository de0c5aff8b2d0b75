"""Branching angles."""

import numpy as np

from vascdask.graph import polylines
from vascdask.methods.measures.steps import angles_between

ANGLES = ("smallest_angle_deg", "median_angle_deg", "largest_angle_deg")
BATCH_PAIRS = 2**18


def branching_angles(ends: np.ndarray, arms: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """For each node of degree 3 or more, `ANGLES` over every pair of its arms; shape (3, junctions).

    `ends` (segments, 2) are rows of nodes, and `arms` (3, segments, 2) the directions in which segments leave them.
    """
    by_node, starts = np.argsort(ends.ravel(), kind="stable"), polylines.offsets_of(degrees)[:-1][degrees > 2]
    degrees, arms = degrees[degrees > 2], arms.reshape(3, -1)
    found = np.empty((len(ANGLES), len(degrees)))
    for degree in np.unique(degrees):
        (one, other), alike = np.triu_indices(degree, 1), np.flatnonzero(degrees == degree)
        for rows in np.array_split(alike, len(alike) * len(one) // BATCH_PAIRS + 1):
            own = arms[:, by_node[starts[rows, None] + np.arange(degree)]]
            between = np.sort(angles_between(own[..., one], own[..., other]), axis=1)
            found[:, rows] = between[:, 0], between[:, [(len(one) - 1) // 2, len(one) // 2]].mean(1), between[:, -1]
    return np.degrees(found)
