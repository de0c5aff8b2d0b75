"""What follows from the classes: how far along the bed each capillary is, and which way the blood flows."""

import numpy as np

from vascdask.graph.proximity import count_junctions, label_pieces
from vascdask.methods.classification.growth import ARTERY, CAPILLARY, VEIN
from vascdask.methods.orientation.circuit import Ends, solve_flow

ARTERY_MMHG, VEIN_MMHG = 50.0, 15.0  # directions and relative flows are the same for any two pressures in this order
TIP_WEIGHT = 2.0  # as a root, a tip counts as this many times wider than it is, and as many again if a face cuts it


def capillary_orders(ends: np.ndarray, classes: np.ndarray, kind: int) -> np.ndarray:
    """0 on a vessel of this kind, 1 on a capillary that leaves it, and one more after each junction.

    The way leads through capillaries only. The order is NaN where there is none.
    """
    orders, bed = np.where(classes == kind, 0, np.nan).astype(np.float32), ends[classes == CAPILLARY]
    passed = count_junctions(
        np.vstack([bed, bed[:, ::-1]]), np.bincount(ends.ravel()) > 2, ends[classes == kind].ravel()
    )
    orders[classes == CAPILLARY] = 1 + np.fmin(*passed[bed.T])
    return orders


def flow_between_classes(
    ends: np.ndarray, at_face: np.ndarray, radius: np.ndarray, length: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The sign of each segment's flow, and its share of what enters its piece: NaN unless that has both kinds.

    Blood enters at the root of each arterial tree and leaves at that of each venous one. Other tips are closed.
    """
    pieces, degrees = label_pieces(ends), np.bincount(ends.ravel())
    inlets, outlets = (_find_roots(ends, degrees, at_face, radius, classes == kind) for kind in (ARTERY, VEIN))
    nodes = np.setxor1d(inlets, outlets)
    piece_at = np.zeros(len(degrees), pieces.dtype)
    piece_at[ends] = pieces[:, None]
    is_inlet = np.isin(nodes, inlets)
    mixed = np.intersect1d(piece_at[nodes[is_inlet]], piece_at[nodes[~is_inlet]])
    signs, shares = np.zeros(len(ends), np.int8), np.full(len(ends), np.nan)
    if len(mixed):
        nodes, is_inlet = (each[np.isin(piece_at[nodes], mixed)] for each in (nodes, is_inlet))
        known = Ends(nodes, nodes, is_inlet, np.where(is_inlet, ARTERY_MMHG, VEIN_MMHG), np.full(len(nodes), np.nan))
        found, is_solved = solve_flow(ends, radius, length, len(degrees), known), np.isin(pieces, mixed)
        signs[is_solved], shares[is_solved] = np.sign(found.flow_nl_per_min[is_solved]), found.relative_flow[is_solved]
    return signs, shares


def _find_roots(
    ends: np.ndarray, degrees: np.ndarray, at_face: np.ndarray, radius: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """A node for each connected tree of the chosen segments: its widest tip, or else an end of its widest segment."""
    nodes, trees = ends[chosen].ravel(), label_pieces(ends[chosen]).repeat(2)
    score = radius[chosen].repeat(2) * TIP_WEIGHT ** ((degrees[nodes] == 1) * (1 + at_face[chosen].ravel()))
    order = np.lexsort((-score, trees))
    return nodes[order[np.unique(trees[order], return_index=True)[1]]]
