"""Rank the segments of a graph by how likely a person is to find something to correct there."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from vascdask.graph import polylines
from vascdask.methods.measures.steps import ARM_RADII, Steps, angles_between, column_norms, ratio
from vascdask.methods.orientation.geometry import END_CHORD_RADII

REASONS = ("low confidence", "a bridged gap", "a sharp bend", "a dead end", "two dead ends that face each other")

# The chance of an error that each sign stands for. `benchmarks/doubts.py` prints how often each is right on phantoms.
BRIDGE_CHANCE, BEND_CHANCE, DEAD_END_CHANCE, FACING_CHANCE = 0.1, 0.25, 0.5, 0.7
LONG_BRIDGE_RADII = 4  # a shorter bridge counts in proportion
BEND_DEGREES = (45, 90)  # from no sign to the full one; a junction whose third arm was missed leaves such a bend
FACING_RADII = 20  # the widest gap between two tips that face each other
NEIGHBOURS = 6  # the nearest other tips that one is tried with

# Of a centreline: a point some radii along from each end, its middle, and its sharpest bend with the angle there.
LANDMARKS = np.dtype([("near_ends", float, (2, 3)), ("middle", float, 3), ("bend", float, 3), ("degrees", float)])


@dataclass(frozen=True)
class Evidence:
    """For each of n segments, in µm. A `confidence` or a `bridged` length that is not known is NaN."""

    ends: np.ndarray  # (n, 2, 4): z, y, x and radius
    landmarks: np.ndarray  # a LANDMARKS record for each
    is_dead_end: np.ndarray  # (n, 2): a tip that no face of the image explains
    confidence: np.ndarray
    bridged: np.ndarray


def find_landmarks(steps: Steps, radii: np.ndarray) -> np.ndarray:
    """A LANDMARKS record for each centreline, whose mean radius is given."""
    found, every, lengths = np.empty(len(radii), LANDMARKS), np.arange(len(radii)), steps.sums(steps.length)
    inward = np.fmin(ratio(END_CHORD_RADII * radii, lengths), 1)
    found["near_ends"] = np.stack([steps.at(every, inward).T, steps.at(every, 1 - inward).T], axis=1)
    found["middle"] = steps.at(every, 0.5).T
    # A bend is the turn between the chords before and after a point, where the centreline has room for both.
    owners, starts, travelled = polylines.owners(steps.offsets), steps.offsets[:-1], steps.length.cumsum()
    share = np.nan_to_num(ratio(travelled - travelled[starts][owners], lengths[owners]))
    chord = np.fmin(ratio(ARM_RADII * radii, lengths), 1)[owners]
    arms = [way * (steps.at(owners, (share + way * chord).clip(0, 1)) - steps.points[:3]) for way in (-1, 1)]
    turns = np.nan_to_num(angles_between(*(ratio(arm, column_norms(arm)) for arm in arms)))
    turns *= np.minimum(share, 1 - share) >= chord
    sharpest = np.lexsort((-turns, owners))[starts]
    found["bend"], found["degrees"] = steps.points[:3, sharpest].T, np.degrees(turns[sharpest])
    return found


def rank_doubts(evidence: Evidence) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of the segments, the most doubtful first; and for each in that order, its reason and where to look.

    The signs count as independent chances. A reason is the strongest, as an index into `REASONS`. Of two dead ends
    that face each other only one is ranked for it, as one look at the gap settles both.
    """
    radius = np.maximum(evidence.ends[..., 3].mean(1), 1e-9)
    facing, gaps, is_free = _face_dead_ends(evidence)
    every, side, free_side = np.arange(len(radius)), facing.argmax(1), is_free.argmax(1)
    chances = np.nan_to_num(
        [
            1 - evidence.confidence,
            BRIDGE_CHANCE * np.minimum(evidence.bridged / radius / LONG_BRIDGE_RADII, 1),
            np.interp(evidence.landmarks["degrees"], BEND_DEGREES, (0, BEND_CHANCE)),
            DEAD_END_CHANCE * is_free.any(1),
            facing[every, side],
        ]
    )
    middles, bends = evidence.landmarks["middle"], evidence.landmarks["bend"]
    places = np.array([middles, middles, bends, evidence.ends[every, free_side, :3], gaps[every, side]])
    order = np.argsort((1 - chances).prod(0), kind="stable")
    reasons = chances.argmax(0)[order]
    return order, reasons, places[reasons, order]


def pair_facing_tips(tips: np.ndarray, headings: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of tips, shape (m, 2), that are each other's best match; and how well each pair faces, up to 1.

    `tips` has rows of z, y, x and radius, `headings` the unit vectors out of them, and `owners` their segments.
    """
    if len(tips) < 2:
        return np.empty((0, 2), np.int64), np.empty(0)
    apart, near = KDTree(tips[:, :3]).query(tips[:, :3], min(1 + NEIGHBOURS, len(tips)))
    across = (tips[near, :3] - tips[:, None, :3]) / np.maximum(apart, 1e-9)[..., None]
    cosine = np.minimum((headings[:, None] * across).sum(2), -(headings[near] * across).sum(2))
    closeness = 1 - apart / np.maximum(FACING_RADII * (tips[:, None, 3] + tips[near, 3]) / 2, 1e-9)
    scores = np.sqrt(cosine.clip(0) * closeness.clip(0)) * (owners[near] != owners[:, None])
    every, score = np.arange(len(tips)), scores.max(1)
    best = near[every, scores.argmax(1)]
    first = np.flatnonzero((best[best] == every) & (every < best) & (score > 0))
    return np.column_stack([first, best[first]]), score[first]


def _face_dead_ends(evidence: Evidence) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each end: the chance of a missed vessel to a facing tip, the gap's middle, and if it is a lone dead end."""
    where, near_ends = np.argwhere(evidence.is_dead_end), evidence.landmarks["near_ends"]
    tips, chords = evidence.ends[*where.T], evidence.ends[*where.T, :3] - near_ends[*where.T]
    headings = chords / np.maximum(np.linalg.norm(chords, axis=1, keepdims=True), 1e-9)
    pairs, scores = pair_facing_tips(tips, headings, where[:, 0])
    facing, gaps = np.zeros(evidence.is_dead_end.shape), np.zeros(near_ends.shape)
    facing[*where[pairs[:, 0]].T] = DEAD_END_CHANCE + (FACING_CHANCE - DEAD_END_CHANCE) * scores
    gaps[*where[pairs[:, 0]].T] = tips[pairs, :3].mean(1)
    is_free = evidence.is_dead_end.copy()
    is_free[*where[pairs.ravel()].T] = False
    return facing, gaps, is_free
