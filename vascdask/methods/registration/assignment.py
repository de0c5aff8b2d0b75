"""Graduated assignment (Almasi's 5.3 and 5.4) over sparse candidates, alternating with a smooth transform."""

from dataclasses import dataclass, replace

import numpy as np

from vascdask.methods.registration import signatures
from vascdask.methods.registration.networks import SPACING_RANK, Network, norms
from vascdask.methods.registration.signatures import ATTRIBUTES, LOCAL_ATTRIBUTES, ArmPairs, likelihood_ratio
from vascdask.methods.registration.transforms import Transform, fit_smooth

CANDIDATES = (10, 40)  # the nearest fixed nodes of each moving one: the fewest, and the most under a wide scatter
GATE = 6.0  # in scatters; farther nodes are no candidates
LEAST_GATE = 0.5  # in spacings: a junction can slide this far along a vessel in an otherwise exact pair
LEAST_SCATTER = 0.01  # in spacings; identical graphs have none
DEGREES_OF_FREEDOM = 8.0  # of the Student's t that nodes scatter by
MEDIAN_SCATTERS = 1.6  # the median length of such a vector
MATCHED_SHARE = (0.05, 0.7, 0.9)  # the share of nodes that have a match: the least believed, the first guess, the most
ARM_OUTCOMES = (0.25, 0.15, 0.6)  # first guess at how often an arm has no match, a partial one, or a whole one
OUTCOME_PRIOR_ARMS = 20  # the weight of that guess
CHANCE_NEIGHBOURS = 0.15  # how often two unrelated arms that look alike lead to nodes that match
ANNEALING = (0.3, 0.45, 0.6, 0.8, 1.0, 1.0, 1.0, 1.0)  # 1 / β
NORMALISATIONS = 3  # of rows and columns, at each temperature
ASSIGNMENT_ROUNDS = 4  # at most, with the transform and the tolerances fitted between them
SETTLED_SHARE = 0.001  # of the matches; a round that changes no more is the last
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
    def concatenate(cls, parts: list["Matches"]) -> "Matches":
        columns = zip(*((part.fixed, part.moving, part.confidence) for part in [NO_MATCHES, *parts]), strict=True)
        return cls(*map(np.concatenate, columns))

    def one_to_one(self) -> "Matches":
        """The pairs that are the most confident for both of their members."""
        ranked = self[np.argsort(-self.confidence, kind="stable")]
        mine, theirs = (np.unique(side, return_index=True)[1] for side in (ranked.fixed, ranked.moving))
        return ranked[np.intersect1d(mine, theirs)]


NO_MATCHES = Matches(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


@dataclass(frozen=True)
class MatchModel:
    """How matching nodes differ: guessed at first, and then learned from the matches."""

    scatter: float  # of their positions along each axis, in µm
    farthest: float | None
    surprisal: np.ndarray  # the mean for each of `ATTRIBUTES`
    outcomes: np.ndarray
    matched_share: float


def match_nodes(fixed: Network, moving: Network, scatter: float, farthest: float | None = None) -> Matches:
    """Match two networks that share a frame, roughly.

    `scatter` is a first guess at how far matching nodes lie apart along each axis, and `farthest` a limit on it.
    """
    scatter = max(scatter, min((farthest or 0) / 4, fixed.spacing))  # whoever allows so much expects a wide scatter
    model = MatchModel(scatter, farthest, np.full(len(ATTRIBUTES), 2.0), np.array(ARM_OUTCOMES), MATCHED_SHARE[1])
    moved = moving
    found, learned = _assign(fixed, moved, model)
    for _ in range(ASSIGNMENT_ROUNDS - 1):
        if len(found) < FEWEST_MATCHES:
            break
        moved = moving.apply_transform(refit(fixed, moving, found))
        moved = replace(moved, radius=moved.radius * _radius_ratio(fixed, moved, found))
        apart = np.median(norms(fixed.nodes[found.fixed] - moved.nodes[found.moving])) / MEDIAN_SCATTERS
        model = replace(learned, scatter=max(apart, LEAST_SCATTER * fixed.spacing))
        before, (found, learned) = found, _assign(fixed, moved, model)
        pairs = [each.fixed * len(moving.nodes) + each.moving for each in (before, found)]
        if len(np.setxor1d(pairs[0], pairs[1], assume_unique=True)) <= SETTLED_SHARE * len(found):
            break
    return found


def _assign(fixed: Network, moving: Network, model: MatchModel) -> tuple[Matches, MatchModel]:
    """The matches under a model, and the model with what they tell of the arms."""
    gate = min(model.farthest or np.inf, max(GATE * model.scatter, LEAST_GATE * fixed.spacing))
    pairs, distance, density = _candidate_pairs(fixed, moving, gate, model.scatter)
    if not len(distance):
        return NO_MATCHES, model
    arms = signatures.compare_arms(fixed, moving, pairs)
    closeness = (1 + (distance / model.scatter) ** 2 / DEGREES_OF_FREEDOM) ** (-(DEGREES_OF_FREEDOM + 3) / 2) / (
        2 * np.pi * model.scatter**2
    ) ** 1.5
    # The odds of a match against two unmatched nodes take the place of the thesis's λ.
    belief, counts = _anneal(
        pairs, np.log(closeness / density * model.matched_share / (1 - model.matched_share) ** 2), arms, model
    )
    both = belief[arms.near] * belief[arms.far]
    surprisal = np.maximum((arms.surprisal @ both + model.surprisal) / (both.sum() + 1), 1)
    outcomes = (counts + OUTCOME_PRIOR_ARMS * np.array(ARM_OUTCOMES)) / (counts.sum() + OUTCOME_PRIOR_ARMS)
    matched_share = np.clip(belief.sum() / _overlapping(fixed, moving), MATCHED_SHARE[0], MATCHED_SHARE[2])
    found = Matches(pairs[0], pairs[1], belief)[belief > 0.5].one_to_one()
    return found, replace(model, surprisal=surprisal, outcomes=outcomes, matched_share=matched_share)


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


def _candidate_pairs(
    fixed: Network, moving: Network, gate: float, scatter: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of rows in ascending order, their distances, and the nodes per µm³ around each."""
    within_reach = SPACING_RANK * (GATE / 2 * scatter / fixed.spacing) ** 3
    count = min(int(np.clip(within_reach, *CANDIDATES)), len(fixed.nodes))
    distance, near = fixed.tree.query(moving.nodes, list(range(1, count + 1)))
    density = count / (4 / 3 * np.pi * np.maximum(distance[:, -1], LEAST_GATE * fixed.spacing) ** 3)
    theirs, rank = np.nonzero((distance < gate) & (fixed.degree[near] > 0) & (moving.degree[:, None] > 0))
    order = np.argsort(near[theirs, rank], kind="stable")
    theirs, rank = theirs[order], rank[order]
    return np.array([near[theirs, rank], theirs]), distance[theirs, rank], density[theirs]


def _anneal(pairs: np.ndarray, prior: np.ndarray, arms: ArmPairs, model: MatchModel) -> tuple[np.ndarray, np.ndarray]:
    """The probability of each candidate, given the log odds from its position; and how many arms had each outcome.

    Each arm adds the odds that it has a match among the other node's arms, which stands for the thesis's permutation B.
    Those odds grow with the belief in the far ends, less what that belief owes to this very arm.
    """
    outcomes, expected = model.outcomes, model.surprisal
    split = outcomes[1] * likelihood_ratio(arms.local_surprisal, expected[:LOCAL_ATTRIBUTES])
    chance = min(CHANCE_NEIGHBOURS, len(np.unique(pairs[1])) / len(prior))  # less, the more candidates a node has
    whole = outcomes[2] / chance * likelihood_ratio(arms.surprisal, expected)
    sides = [
        (outcomes[0] + np.bincount(line, split) / size, line[arms.whole], size, owner, far_line)
        for line, size, owner, far_line in (
            (arms.row, arms.row_size, arms.row_owner, arms.far_row),
            (arms.column, arms.column_size, arms.column_owner, arms.far_column),
        )
    ]
    support, free = np.full(len(whole), chance), np.ones(len(prior))
    for inverse_temperature in ANNEALING:
        score, own_gain = prior.copy(), np.zeros(len(whole))
        for base, line, size, owner, far_line in sides:
            gain = np.log(base + np.bincount(line, whole * support, len(base)) / size) / 2
            score += np.bincount(owner, gain)
            own_gain += gain[far_line]
        weight = np.exp(np.minimum(inverse_temperature * score, LARGEST_SCORE))
        # (5.10), with each entry left out of its own sums: belief propagation. The 1 in each sum is the slack.
        for _ in range(NORMALISATIONS):
            claim = weight / _sum_of_others(pairs[0], weight * free)
            free = 1 / _sum_of_others(pairs[1], claim)
        odds = claim * free
        support = (support + odds[arms.far] / (odds[arms.far] + np.exp(inverse_temperature * own_gain))) / 2
    belief, counts = odds / (1 + odds), np.zeros(len(outcomes))
    for base, line, size, owner, _ in sides:
        parts = np.array(
            [np.full(len(base), outcomes[0]), base - outcomes[0], np.bincount(line, whole * support, len(base)) / size]
        )
        counts += parts / parts.sum(0) @ belief[owner]
    return belief, counts


def _sum_of_others(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    return 1 + np.maximum(np.bincount(group, values)[group] - values, 0)
