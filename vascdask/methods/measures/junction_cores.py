"""The part of a branch that lies inside the vessel that it leaves, and so adds no volume or surface."""

import numpy as np

from vascdask.graph import polylines
from vascdask.methods.measures.steps import Steps, column_norms, ratio

THROUGH_ARMS = 2  # the widest at a junction, which are taken for the vessel that runs through it


def hidden_lengths(ends: np.ndarray, segment_radii: np.ndarray, node_radii: np.ndarray) -> np.ndarray:
    """At both ends of each segment: the node's radius if the segment is a branch there, and else 0."""
    nodes = ends.ravel()
    order = np.lexsort((-segment_radii.repeat(2), nodes))
    is_branch = np.zeros(len(nodes), bool)
    is_branch[order[THROUGH_ARMS:]] = nodes[order[THROUGH_ARMS:]] == nodes[order[:-THROUGH_ARMS]]
    return (is_branch * node_radii[nodes]).astype(np.float32).reshape(-1, 2)


def exposed_shares(steps: Steps, hidden: np.ndarray) -> np.ndarray:
    """The share of each step that lies further than the `hidden` lengths from the ends of its segment."""
    shares, sizes = np.ones(len(steps.length)), np.diff(steps.offsets)
    for ends, lengths in zip(polylines.end_rows(steps.offsets).T, hidden.T, strict=True):
        branches = np.flatnonzero(lengths)
        rows = polylines.rows_of(steps.offsets, branches)[0]
        apart = column_norms(steps.middles[:3, rows] - steps.points[:3, ends[branches]].repeat(sizes[branches], axis=1))
        beyond = ratio(apart - lengths[branches].repeat(sizes[branches]), steps.length[rows]) + 0.5
        shares[rows] -= np.fmax(1 - beyond, 0)
    return np.maximum(shares, 0)


def hidden_volume(steps: Steps) -> float:
    """Of segments whose nodes are known only as the places where they end."""
    end_points = steps.points.T[polylines.end_rows(steps.offsets).ravel()]
    places, nodes = np.unique(end_points[:, :3], axis=0, return_inverse=True)
    np.maximum.at(node_radii := np.zeros(len(places)), nodes, end_points[:, 3])
    hidden = hidden_lengths(nodes.reshape(-1, 2), steps.mean_radii, node_radii)
    return float(steps.volume @ (1 - exposed_shares(steps, hidden)))
