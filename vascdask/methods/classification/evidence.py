"""What the shape of each segment says of its class, relative to the graph's capillaries."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from vascdask.methods.measures.steps import ratio

USUAL_CAPILLARY_UM = 3.0  # a radius, which is assumed where too few are seen
WIDEST_CAPILLARY = 8 / 3  # in usual ones: twice the textbook's bound, as blur or a generous mask widens them
FEWEST_CAPILLARIES = 0.1  # of the length; with less, the thinnest vessels are not a capillary bed
CAPILLARY_RANGE = 2.0  # capillaries are at most this many times as wide as their own lower quartile
ONE_DEVIATION_UP = 0.84  # the quantile of a normal distribution; blur hides the spread below the median
LEAST_SPREAD = 0.05  # of the logarithm of their radii, which are not measured more exactly
NEARBY_CAPILLARIES = 24  # whose median tells how wide they are measured in one place
SEGMENTS_AT_ONCE = 2**16


class Evidence(NamedTuple):
    ends: np.ndarray  # node numbers
    leaving: np.ndarray  # as in SEGMENT_GEOMETRY
    chords: np.ndarray  # unit vectors from source to target
    width: np.ndarray  # the logarithm of the radius over that of the typical capillary
    radius: float  # of that capillary
    spread: float  # the standard deviation of the capillaries' `width`
    nearby_width: np.ndarray  # that of the capillaries around each segment; blur widens them, most of all at depth


def gather_evidence(
    ends: np.ndarray,
    positions: np.ndarray,
    leaving: np.ndarray,
    radius: np.ndarray,
    length: np.ndarray,
    typical: float | None = None,
) -> Evidence:
    """`positions` are those of the nodes. Most of a bed's length is capillary, so its quantiles describe them.

    `typical` overrides their median radius.
    """
    usual, spread = typical or USUAL_CAPILLARY_UM, LEAST_SPREAD
    is_thin = (radius > 0) & (radius <= WIDEST_CAPILLARY * usual)
    if length[is_thin].sum() > FEWEST_CAPILLARIES * length.sum():
        is_thin &= radius <= CAPILLARY_RANGE * quantile_by_length(radius[is_thin], length[is_thin], 0.25)
        middle, high = (quantile_by_length(radius[is_thin], length[is_thin], q) for q in (0.5, ONE_DEVIATION_UP))
        usual, spread = typical or middle, max(float(np.log(high / middle)), LEAST_SPREAD)
    else:
        is_thin[:] = False
    width = np.log(np.where(radius > 0, radius, usual) / usual)
    moves = positions[ends[:, 1]] - positions[ends[:, 0]]
    chords = np.nan_to_num(ratio(moves, np.linalg.norm(moves, axis=1, keepdims=True)))
    return Evidence(
        np.ascontiguousarray(ends, np.int64),
        np.ascontiguousarray(leaving),
        np.ascontiguousarray(chords, np.float32),
        width,
        usual,
        spread,
        _measure_nearby_width(positions[ends[:, 0]] + moves / 2, width, is_thin),
    )


def _measure_nearby_width(middles: np.ndarray, width: np.ndarray, is_capillary: np.ndarray) -> np.ndarray:
    nearby, known = np.zeros(len(width)), width[is_capillary]
    if len(known) > NEARBY_CAPILLARIES:
        tree = KDTree(middles[is_capillary], balanced_tree=False)
        for start in range(0, len(width), SEGMENTS_AT_ONCE):
            rows = slice(start, start + SEGMENTS_AT_ONCE)
            nearby[rows] = np.median(known[tree.query(middles[rows], NEARBY_CAPILLARIES)[1]], axis=1)
    return nearby


def quantile_by_length(values: np.ndarray, length: np.ndarray, share: float) -> float:
    return float(np.quantile(values, share, weights=length + 1e-12, method="inverted_cdf"))
