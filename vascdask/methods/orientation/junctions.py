"""Zhang's oriented curvature and divergence (3.6) on a finished graph: one sign a segment, coupled at junctions.

A variable is set if its segment leads outward from source to target.
"""

from typing import NamedTuple

import numpy as np

from vascdask.core.jit import kernel
from vascdask.graph import polylines
from vascdask.graph.chains import incidence
from vascdask.methods.orientation.geometry import DIRECTION_LENGTH
from vascdask.methods.orientation.signs import Energy

# Round figures, chosen on traced arteries and capillary beds; benchmarks/flow_orientation.py scores them.
TURN_COST = 2.0  # of a right-angled turn from the arms that feed a junction into those that it feeds
WIDENING_COST = 3.5  # of growing e times wider on the way
MURRAY_COST = 2.5  # of feeding e times more than the feeding arms could, by Murray's law...
MURRAY_SLACK = 1.2  # ...times this
EVEN_CALIBRES = 0.15  # radii whose logarithms vary less were hardly measured, and Murray's law fades out
CONFLUENCE_COST = 2.5  # of each feeding arm after the first: negative divergence
SOURCE_COST = 10.0  # of a junction that nothing feeds
ROOT_COST = 6.0  # of a tip of ordinary width that feeds its segment
WIDE_ROOT_DISCOUNT = 2.0  # less for each e times that it is wider...
CUT_ROOT_DISCOUNT = 6.0  # ...and this much less again if a face of the volume cuts it, as it does a trunk
CHEAPEST_ROOT = 1.0  # as a wide vessel may also be one that leaves
GIVEN_ROOT_COST = 60.0  # of flowing into a root that the user named
MOST_TERM_ARMS = 6  # a term has 2 ** arms costs; further arms, the thinnest, only pay for leading in


class CalibreScale(NamedTuple):
    """The median of the logarithms of a graph's radii, and the variance of its calibres."""

    median: float
    variance: float

    @classmethod
    def of(cls, radius: np.ndarray) -> "CalibreScale":
        known = radius > 0
        median = np.median(np.log(radius[known])) if known.any() else 0
        return cls(median, cls(median, 0).calibres(radius).var())

    def calibres(self, radius: np.ndarray) -> np.ndarray:
        """The logarithm of each radius over the median; 0 where there is no radius."""
        known = radius > 0
        calibre = np.log(radius, where=known, out=np.zeros(len(radius), np.float32))
        calibre[known] -= self.median
        return calibre


def junction_energy(
    ends: np.ndarray,
    geometry: np.ndarray,
    is_root: np.ndarray,
    scale: CalibreScale | None = None,
    is_cut: np.ndarray | None = None,
) -> tuple[Energy, np.ndarray]:
    """The energy, and the node of each of its terms.

    `ends` are node numbers, different for the two ends of a segment. A node that `is_root` is known to feed its arms.
    For a part of a graph, `scale` is the whole graph's, and a node that `is_cut` off from some arms costs nothing.
    """
    scale = scale or CalibreScale.of(geometry["radius"])
    is_cut = np.zeros_like(is_root) if is_cut is None else is_cut & ~is_root
    starts, arms = incidence(ends, len(is_root))
    junctions = np.flatnonzero((np.diff(starts) > 1) & ~is_root & ~is_cut)
    sizes, calibre = np.minimum(np.diff(starts)[junctions], MOST_TERM_ARMS), scale.calibres(geometry["radius"])
    unary, members = np.zeros(len(ends)), np.empty(sizes.sum(), np.int32)
    costs = np.empty((1 << sizes).sum(), np.float32)
    murray_cost = float(MURRAY_COST * min(scale.variance / EVEN_CALIBRES**2, 1))
    leaving, at_face = (geometry[name].copy() for name in ("leaving", "at_face"))
    _fill_costs(ends, leaving, at_face, calibre, murray_cost, is_root, is_cut, starts, arms, unary, members, costs)
    return Energy(unary, polylines.offsets_of(sizes), members, costs), junctions


@kernel
def _fill_costs(
    ends: np.ndarray,
    leaving: np.ndarray,
    at_face: np.ndarray,
    calibre: np.ndarray,
    murray_cost: float,
    is_root: np.ndarray,
    is_cut: np.ndarray,
    starts: np.ndarray,
    arms: np.ndarray,
    unary: np.ndarray,
    members: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Bit j of `arriving` says that a junction is the target of its arm j, and of `feeding` that the arm leads in.

    A junction's turn is the mean over the arms that it feeds, and over the feeding ones by what they can carry.
    """
    turns, capacity, slot, table = np.empty((MOST_TERM_ARMS, MOST_TERM_ARMS)), np.empty(MOST_TERM_ARMS), 0, 0
    for node in range(len(starts) - 1):
        if is_cut[node]:
            continue
        degree, size, arriving = starts[node + 1] - starts[node], 0, 0
        for k in range(starts[node], starts[node + 1]):
            arm, wider = arms[k], 0
            side = int(ends[arm, 1] == node)
            for other in arms[starts[node] : starts[node + 1] if degree > MOST_TERM_ARMS else 0]:
                wider += calibre[other] > calibre[arm] or (calibre[other] == calibre[arm] and other < arm)
                if wider == MOST_TERM_ARMS:
                    break
            if is_root[node] or wider >= MOST_TERM_ARMS:
                unary[arm] += (2 * side - 1) * (GIVEN_ROOT_COST if is_root[node] else SOURCE_COST)
            elif degree == 1:
                cost = (
                    ROOT_COST
                    - WIDE_ROOT_DISCOUNT * calibre[arm]
                    - CUT_ROOT_DISCOUNT * at_face[arm, side] * max(calibre[arm], 0.0)
                )
                unary[arm] += (1 - 2 * side) * max(cost, CHEAPEST_ROOT)
            else:
                members[slot + size] = arm
                arriving += side << size
                size += 1
        for i in range(size):
            capacity[i] = np.exp(3 * calibre[members[slot + i]])
            for j in range(size):
                a, b, cosine = members[slot + i], members[slot + j], 0.0
                for axis in range(3):
                    cosine += float(leaving[a, arriving >> i & 1, axis]) * leaving[b, arriving >> j & 1, axis]
                widening = min(max(calibre[b] - calibre[a], -1.0), 1.0)
                turns[i, j] = TURN_COST * (1 + cosine / DIRECTION_LENGTH**2) + WIDENING_COST * widening
        for state in range(1 << size if size else 0):
            feeding, count, total, supply, demand = ~(state ^ arriving), 0, 0.0, 0.0, 0.0
            for i in range(size):
                if feeding >> i & 1:
                    count, supply = count + 1, supply + capacity[i]
                    for j in range(size):
                        total += capacity[i] * turns[i, j] * (1 - (feeding >> j & 1))
                else:
                    demand += capacity[i]
            turning = total / (supply * (size - count)) if 0 < count < size else TURN_COST
            if count and demand > MURRAY_SLACK * supply:
                turning += murray_cost * min(np.log(demand / MURRAY_SLACK / supply), 3.0)
            costs[table] = turning + (CONFLUENCE_COST * (count - 1) if count else SOURCE_COST)
            table += 1
        slot += size
