"""Tell arteries and veins from capillaries, by growing trees from seeds and pruning them.

Each segment is first given a parent, on the likeliest path to it from a seed. On that forest, a segment whose parent is
a larger vessel is one too with odds that follow from its width and from how well it continues the parent. One whose
parent is a capillary has those odds times a small factor, that of starting a tree that nobody seeded. The probability
of each class is then exact, from one pass up the forest and one down. So a trunk is followed through a narrow stretch
if it widens again, and a wide capillary beside it is left out if it leads nowhere.
"""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from vascdask.core.jit import kernel
from vascdask.graph.chains import incidence
from vascdask.methods.classification.evidence import Evidence
from vascdask.methods.orientation.geometry import DIRECTION_LENGTH

CLASS_NAMES = ("capillary", "artery", "vein", "large")  # the last is wider than a capillary, and of no known kind
CAPILLARY, ARTERY, VEIN, LARGE = range(4)
MOST_SPREADS = 8.0  # a vessel that is so many spreads wider than the capillaries is as surely none as any
ALIGNMENT_POWER = 4  # which halves a cosine at about 30°; a trunk turns less than that
MOST_ARRIVALS = 4  # at a junction; later arms are no likely parents, and would make a hub cost its degree squared


class Weights(NamedTuple):
    """The terms of the log odds that a segment continues a larger vessel. benchmarks/classes.py fits them."""

    bias: float
    spreads: float  # for each spread by which it is wider than the typical capillary
    width: float  # for each e times that it is wider than that
    straightness: float  # times the cosine of its turn from its parent, at their junction
    alignment: float  # times that between their chords, to the power ALIGNMENT_POWER
    unseeded: float  # added if its parent is a capillary, or if it has none
    nearby: float  # the share of the nearby capillaries' width that is first taken from its own


WEIGHTS = Weights(bias=-3.49, spreads=0.4, width=3.14, straightness=0.9, alignment=0.78, unseeded=-3.19, nearby=0.2)


def class_chances(
    evidence: Evidence, seeds: np.ndarray, weights: Weights = WEIGHTS
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each segment: the kind of the seed that reaches it, or LARGE; the probability that it is part of that seed's
    tree; and the probability that it is no capillary. `seeds` is ARTERY, VEIN or 0 for each segment.
    """
    ends, leaving, chords, width, _, spread, nearby_width = evidence
    width = width - weights.nearby * nearby_width
    own = weights.bias + weights.spreads * (width / spread).clip(-MOST_SPREADS, MOST_SPREADS)
    own += weights.width * width.clip(-2, 2)
    links, roots = incidence(ends, int(ends.max(initial=-1)) + 1), np.argsort(-width, kind="stable")
    terms = np.array([weights.straightness, weights.alignment], float)
    order, parent, odds = _grow(ends, leaving, chords, *links, own, seeds > 0, roots, terms)
    return _prune(order, parent, odds, seeds.astype(np.int8), float(weights.unseeded))


def choose_classes(kind: np.ndarray, in_tree: np.ndarray, is_large: np.ndarray) -> np.ndarray:
    """From `class_chances`. A vessel takes its seed's kind only if it is likelier than not to be joined to it."""
    return np.where(in_tree > 0.5, kind, np.where(is_large > 0.5, LARGE, CAPILLARY)).astype(np.int8)


@kernel
def _grow(
    ends: np.ndarray,
    leaving: np.ndarray,
    chords: np.ndarray,
    starts: np.ndarray,
    arms: np.ndarray,
    own: np.ndarray,
    is_seed: np.ndarray,
    roots: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Dijkstra's search from the seeds, and then from the first of the `roots` in each piece that they do not reach.

    Returns the segments in the order of the search, and for each its parent or -1, and its log odds.
    """
    count, (straightness, alignment) = len(ends), weights
    order, parent, odds = np.empty(count, np.int64), np.full(count, -1), own + straightness
    cost, is_done, arrivals = np.full(count, np.inf), np.zeros(count, np.bool_), np.zeros(len(starts), np.int8)
    entered = np.full(count, -1, np.int8)  # the end at which its parent lies
    waiting, tried = [(0.0, seed) for seed in np.flatnonzero(is_seed)], 0
    cost[is_seed] = 0
    for step in range(count):
        segment = -1
        while segment < 0 or is_done[segment]:
            if waiting:
                segment = int(heappop(waiting)[1])
            else:
                segment, tried = roots[tried], tried + 1
                cost[segment] = 0
        order[step], is_done[segment] = segment, True
        for side in range(2):
            node = ends[segment, side]
            if side == entered[segment] or arrivals[node] == MOST_ARRIVALS:
                continue
            arrivals[node] += 1
            for arm in arms[starts[node] : starts[node + 1]]:
                if is_done[arm]:
                    continue
                end, cosine, along = int(ends[arm, 1] == node), 0.0, 0.0
                for axis in range(3):
                    cosine -= float(leaving[segment, side, axis]) * leaving[arm, end, axis] / DIRECTION_LENGTH**2
                    along += chords[segment, axis] * chords[arm, axis] * (1 if side != end else -1)
                found = own[arm] + straightness * cosine + alignment * max(along, 0.0) ** ALIGNMENT_POWER
                through = cost[segment] + np.log1p(np.exp(-found))
                if through < cost[arm]:
                    cost[arm], parent[arm], odds[arm], entered[arm] = through, segment, found, end
                    heappush(waiting, (through, arm))
    return order, parent, odds


@kernel
def _prune(
    order: np.ndarray, parent: np.ndarray, odds: np.ndarray, seeds: np.ndarray, unseeded: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """On the way up, `odds` takes in the evidence of all that lies beyond each segment.

    `beyond` is the log weight of all the ways in which its children may continue it, over that of none doing so.
    `restart` is the same if it is a capillary. A new tree then pays `unseeded` once, however many arms it has.
    """
    beyond, restart = np.zeros(len(order)), np.zeros(len(order))
    for segment in order[::-1]:
        restart[segment] = np.logaddexp(np.log1p(-np.exp(unseeded)), unseeded + beyond[segment])
        odds[segment] += beyond[segment] - restart[segment]
        if parent[segment] >= 0:
            beyond[parent[segment]] += np.logaddexp(0.0, odds[segment])
    kind, in_tree, is_large = np.full(len(order), LARGE, np.int8), np.zeros(len(order)), np.zeros(len(order))
    for segment in order:
        above, continues = parent[segment], 1 / (1 + np.exp(-odds[segment]))
        if seeds[segment]:
            kind[segment], in_tree[segment], is_large[segment] = seeds[segment], 1, 1
        elif above < 0:
            is_large[segment] = 1 / (1 + np.exp(-odds[segment] - unseeded))
        else:
            starts = np.exp(unseeded + beyond[above] - restart[above])
            kind[segment], in_tree[segment] = kind[above], in_tree[above] * continues
            is_large[segment] = (is_large[above] + (1 - is_large[above]) * starts) * continues
    return kind, in_tree, is_large
