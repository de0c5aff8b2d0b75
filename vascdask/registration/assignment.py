"""Graduated assignment (Almasi's 5.3 and 5.4) over sparse candidates, alternating with a smooth transform."""

from dataclasses import dataclass, replace

import numpy as np

from vascdask.registration import signatures
from vascdask.registration.networks import Network, norms
from vascdask.registration.signatures import ATTRIBUTES, LOCAL, ArmPairs, likelihood_ratio
from vascdask.registration.transforms import Transform, fit_smooth

CANDIDATES = 10  # the nearest fixed nodes of each moving one
GATE = 6.0  # in scatters; farther nodes are no candidates
LEAST_GATE = 0.5  # in spacings: a junction can slide this far along a vessel in an otherwise exact pair
LEAST_SCATTER = 0.01  # in spacings; identical graphs have none
TAILS = 5.0  # degrees of freedom of the Student's t that nodes scatter by
TWINNED = (0.3, 0.7, 0.9)  # the share of nodes that have a twin: the least believed, the first guess, the most
FATES = (0.25, 0.15, 0.6)  # first guess at how often an arm has no twin, one that ends elsewhere, or a whole one
FATE_PRIOR_ARMS = 20  # the weight of that guess
CHANCE_NEIGHBOURS = 0.03  # how often two unrelated arms lead to nodes that match
ANNEALING = (0.3, 0.45, 0.6, 0.8, 1.0, 1.0, 1.0, 1.0)  # 1 / β
NORMALISATIONS = 3  # of rows and columns, at each temperature
ROUNDS = 4  # of assignment, with the transform and the tolerances fitted between them
LARGEST_SCORE = 32.0  # keeps a sum of odds exact enough to take one term out again
FEWEST_MATCHES = 4  # to fit anything to


@dataclass(frozen=True)
class Matches:
    """Pairs of rows, each with a confidence from 0 to 1."""

    fixed: np.ndarray
    moving: np.ndarray
    confidence: np.ndarray

    def __len__(self) -> int:
        return len(self.fixed)

    def __getitem__(self, rows: np.ndarray) -> "Matches":
        return Matches(self.fixed[rows], self.moving[rows], self.confidence[rows])

    @classmethod
    def joined(cls, parts: list["Matches"]) -> "Matches":
        columns = zip(*((part.fixed, part.moving, part.confidence) for part in [NO_MATCHES, *parts]), strict=True)
        return cls(*map(np.concatenate, columns))

    def one_to_one(self) -> "Matches":
        """The pairs that are the most confident for both of their members."""
        ranked = self[np.argsort(-self.confidence, kind="stable")]
        mine, theirs = (np.unique(side, return_index=True)[1] for side in (ranked.fixed, ranked.moving))
        return ranked[np.intersect1d(mine, theirs)]


NO_MATCHES = Matches(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


def match_nodes(fixed: Network, moving: Network, scatter: float, farthest: float | None = None) -> Matches:
    """Match two networks that share a frame, roughly.

    `scatter` is a first guess at how far twins lie apart along each axis, and `farthest` a limit on that distance.
    """
    expected, moved, found = np.full(len(ATTRIBUTES), 2.0), moving, NO_MATCHES
    fates, twinned = np.array(FATES), TWINNED[1]
    for left in reversed(range(ROUNDS)):
        gate = farthest or max(GATE * scatter, LEAST_GATE * fixed.spacing)
        pairs, distance, density = _candidates(fixed, moved, gate)
        if not len(distance):
            break
        arms = signatures.compare(fixed, moved, pairs)
        closeness = -(TAILS + 3) / 2 * np.log1p((distance / scatter) ** 2 / TAILS)
        # The odds of a match against two lone nodes, which take the place of the thesis's λ.
        prior = closeness + np.log(twinned / (1 - twinned) ** 2 / (density * (np.sqrt(2 * np.pi) * scatter) ** 3))
        belief, counts = _anneal(pairs, prior, arms, expected, fates)
        found = Matches(pairs[0], pairs[1], belief)[belief > 0.5].one_to_one()
        if not left or len(found) < FEWEST_MATCHES:
            break
        fates = (counts + FATE_PRIOR_ARMS * np.array(FATES)) / (counts.sum() + FATE_PRIOR_ARMS)
        twinned = np.clip(belief.sum() / _overlapping(fixed, moved), TWINNED[0], TWINNED[2])
        both = belief[arms.near] * belief[arms.far]
        expected = np.maximum((arms.surprise @ both + expected) / (both.sum() + 1), 1)
        moved = moving.moved(refit(fixed, moving, found))
        moved = replace(moved, radius=moved.radius * _radius_ratio(fixed, moved, found))
        apart = norms(fixed.nodes[found.fixed] - moved.nodes[found.moving])
        scatter = max(np.median(apart) / 1.6, LEAST_SCATTER * fixed.spacing)  # the median length of a 3-D t
    return found


def refit(fixed: Network, moving: Network, matches: Matches) -> Transform:
    return fit_smooth(moving.nodes[matches.moving], fixed.nodes[matches.fixed], matches.confidence, moving.spacing)


def _overlapping(fixed: Network, moving: Network) -> float:
    """How many nodes each network has among those of the other, on average."""
    sides = ((fixed, moving), (moving, fixed))
    return sum((one.tree.query(other.nodes)[0] < one.spacing).sum() for one, other in sides) / 2 + 1


def _radius_ratio(fixed: Network, moving: Network, matches: Matches) -> float:
    """How much wider the fixed vessels are throughout, as two modalities seldom agree on radii."""
    mine, theirs = (
        np.median(network.radius[np.isin(network.ends, rows).any(1)])
        for network, rows in ((fixed, matches.fixed), (moving, matches.moving))
    )
    return float(mine / theirs) if mine > 0 and theirs > 0 else 1.0


def _candidates(fixed: Network, moving: Network, gate: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of rows in ascending order, their distances, and the nodes per µm³ around each."""
    count = min(CANDIDATES, len(fixed.nodes))
    distance, near = fixed.tree.query(moving.nodes, list(range(1, count + 1)))
    density = count / (4 / 3 * np.pi * np.maximum(distance[:, -1], LEAST_GATE * fixed.spacing) ** 3)
    theirs, rank = np.nonzero((distance < gate) & (fixed.degree[near] > 0) & (moving.degree[:, None] > 0))
    order = np.argsort(near[theirs, rank], kind="stable")
    theirs, rank = theirs[order], rank[order]
    return np.array([near[theirs, rank], theirs]), distance[theirs, rank], density[theirs]


def _anneal(
    pairs: np.ndarray, prior: np.ndarray, arms: ArmPairs, expected: np.ndarray, fates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The probability of each candidate, given the log odds from its position; and how many arms met each fate.

    Each arm adds the odds that it has a twin among the other node's arms, which stands for the thesis's permutation B.
    Those odds grow with the belief in the far ends, less what that belief owes to this very arm.
    """
    split = fates[1] * likelihood_ratio(arms.local_surprise, expected[:LOCAL])
    whole = fates[2] / CHANCE_NEIGHBOURS * likelihood_ratio(arms.surprise, expected)
    sides = [
        (fates[0] + np.bincount(line, split) / size, line[arms.whole], size, owner, far_line)
        for line, size, owner, far_line in (
            (arms.row, arms.row_size, arms.row_owner, arms.far_row),
            (arms.column, arms.column_size, arms.column_owner, arms.far_column),
        )
    ]
    support, free = np.full(len(whole), CHANCE_NEIGHBOURS), np.ones(len(prior))
    for coolness in ANNEALING:
        score, owed = prior.copy(), np.zeros(len(whole))
        for base, line, size, owner, far_line in sides:
            gain = np.log(base + np.bincount(line, whole * support, len(base)) / size) / 2
            score += np.bincount(owner, gain)
            owed += gain[far_line]
        weight = np.exp(np.minimum(coolness * score, LARGEST_SCORE))
        # (5.10), with each entry left out of its own sums: belief propagation. The 1 in each sum is the slack.
        for _ in range(NORMALISATIONS):
            claim = weight / _others(pairs[0], weight * free)
            free = 1 / _others(pairs[1], claim)
        odds = claim * free
        support = (support + odds[arms.far] / (odds[arms.far] + np.exp(coolness * owed))) / 2
    belief, counts = odds / (1 + odds), np.zeros(len(fates))
    for base, line, size, owner, _ in sides:
        parts = np.array(
            [np.full(len(base), fates[0]), base - fates[0], np.bincount(line, whole * support, len(base)) / size]
        )
        counts += parts / parts.sum(0) @ belief[owner]
    return belief, counts


def _others(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    return 1 + np.maximum(np.bincount(group, values)[group] - values, 0)
