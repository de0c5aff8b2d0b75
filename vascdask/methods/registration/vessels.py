"""Matches between segments, once the nodes are matched and the graphs share a frame."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vascdask.methods.registration.alignment import PreparedGraph
from vascdask.methods.registration.assignment import Matches
from vascdask.methods.registration.evidence import AGREEING_MISFIT, Evidence
from vascdask.methods.registration.networks import CentrelineSamples, Network, evenly_spaced_rows, norms

TOLERANCE_LIMITS = (0.05, 0.3)  # in spacings
TOLERANCE_MEDIANS = 2.5  # times the median distance between the centrelines of matched vessels
TOLERANCE_SAMPLES = 5000
MOST_BOW_DIFFERENCE = 0.3  # of a length: two vessels between the same nodes whose bows differ by more are not the same
LEAST_SHARED = 0.5  # of the shorter segment, for a match between segments that end at different nodes


@dataclass(frozen=True)
class SegmentMatches:
    """`matches` has the rows `fixed` and `moving`, `confidence`, `whole`, and the shared length and its two radii."""

    matches: pd.DataFrame
    # For each graph, the vessels that the other mostly lacks, where it lacks them.
    unmatched: tuple[CentrelineSamples, CentrelineSamples]
    tolerance: float  # in µm


def match_segments(fixed: PreparedGraph, moving: PreparedGraph, nodes: Matches, evidence: Evidence) -> SegmentMatches:
    """Segments whose ends match (Almasi's definition 1), and then the rest by the stretch that they share.

    Where a side branch splits a vessel in one graph, the long segment of the other matches each of the pieces.
    """
    whole = _match_by_ends(fixed[0], moving[0], nodes)
    taken = [np.isin(side[1].segment, rows) for side, rows in ((fixed, whole.fixed), (moving, whole.moving))]
    tolerance = _tolerance(fixed[1], taken[0], moving[1])
    (mine, my_unmatched), (theirs, their_unmatched) = (
        _match_by_stretch(one[1][~used], one[0].length, other, rows, tolerance)
        for one, used, other, rows in ((fixed, taken[0], moving, whole.moving), (moving, taken[1], fixed, whole.fixed))
    )
    tables = [
        pd.DataFrame(
            {
                **{name: getattr(whole, name) for name in ("fixed", "moving", "confidence")},
                "shared_um": fixed[0].length[whole.fixed],
                "fixed_radius_um": fixed[0].radius[whole.fixed],
                "moving_radius_um": moving[0].radius[whole.moving],
                "whole": True,
            }
        )
    ]
    credit = 1 - evidence.chance / max(evidence.agreement, evidence.chance)  # unrelated vessels may also agree
    for table, (own, other) in ((mine, ("fixed", "moving")), (theirs, ("moving", "fixed"))):
        names = {"own": own, "other": other, "own_radius": f"{own}_radius_um", "other_radius": f"{other}_radius_um"}
        tables.append(table.rename(columns=names).assign(whole=False, confidence=table.confidence * credit))
    matches = pd.concat(tables).drop_duplicates(["fixed", "moving"]).sort_values(["fixed", "moving"], ignore_index=True)
    return SegmentMatches(matches, (my_unmatched, their_unmatched), tolerance)


def _match_by_ends(fixed: Network, moving: Network, nodes: Matches) -> Matches:
    counterpart, confidence = np.full(len(moving.nodes), -1), np.zeros(len(moving.nodes))
    counterpart[nodes.moving], confidence[nodes.moving] = nodes.fixed, nodes.confidence
    keys = [
        pd.DataFrame({"key": ends.min(1) * len(fixed.nodes) + ends.max(1), name: np.arange(len(ends))})
        for name, ends in (("fixed", fixed.ends), ("moving", counterpart[moving.ends]))
    ]
    mine, theirs = keys[0].merge(keys[1])[["fixed", "moving"]].to_numpy().T
    bows = [
        network.stations[rows, 2] - (network.stations[rows, 0] + network.stations[rows, -1]) / 2
        for network, rows in ((fixed, mine), (moving, theirs))
    ]
    detour = norms(bows[0] - bows[1]) / np.maximum(fixed.length[mine], fixed.spacing / 2)
    found = Matches(mine, theirs, -detour)[
        detour < MOST_BOW_DIFFERENCE
    ].one_to_one()  # of parallel segments, the closest
    return Matches(found.fixed, found.moving, confidence[moving.ends[found.moving]].prod(1))


def _tolerance(fixed: CentrelineSamples, matched: np.ndarray, moving: CentrelineSamples) -> float:
    least, most = np.multiply(TOLERANCE_LIMITS, fixed.spacing)
    if not matched.any():
        return float(most)
    sample = fixed[np.flatnonzero(matched)[evenly_spaced_rows(matched.sum(), TOLERANCE_SAMPLES)]]
    closest = moving.nearest(sample.points, sample.chords, most)[1]
    return float(np.clip(TOLERANCE_MEDIANS * np.median(norms(closest - sample.points)), least, most))


def _match_by_stretch(
    samples: CentrelineSamples, length: np.ndarray, other: PreparedGraph, taken: np.ndarray, tolerance: float
) -> tuple[pd.DataFrame, CentrelineSamples]:
    """Segments that run along a longer one for the most part; and the samples of those that mostly run near none."""
    reach = np.fmax(tolerance, samples.radius)  # a wide vessel's centreline is less sure
    rows, closest, misfit = other[1].nearest(samples.points, samples.chords, reach)
    counts = np.bincount(samples.segment, minlength=len(length))[samples.segment]
    votes = pd.DataFrame(
        {
            "own": samples.segment,
            "other": other[1].segment[rows],
            "confidence": 1 / counts,
            "shared_um": length[samples.segment] / counts,
            "own_radius": samples.radius,
            "other_radius": other[1].radius[rows],
        }
    )
    votes = votes[(misfit < AGREEING_MISFIT) & (length[votes.own] <= other[0].length[votes.other])]
    rules = {"confidence": "sum", "shared_um": "sum", "own_radius": "mean", "other_radius": "mean"}
    votes = votes[~np.isin(votes.other, taken)].groupby(["own", "other"], as_index=False).agg(rules)
    apart = norms(closest - samples.points) > np.fmax(reach, other[1].radius[rows])
    unmatched = apart & (np.bincount(samples.segment, apart, len(length))[samples.segment] > counts / 2)
    return votes[votes.confidence >= LEAST_SHARED].assign(confidence=lambda v: v.confidence.clip(0, 1)), samples[
        unmatched
    ]
