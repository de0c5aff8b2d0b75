"""Node signatures (Almasi's 5.2), compared arm by arm for candidate pairs of nodes.

The thesis sums differences of position, length and curvature in their own units. Here each difference is ranked among
those of arms paired at random, which needs no unit, and the matches found so far say how much a low rank is worth.
"""

from dataclasses import dataclass

import numpy as np

from vascdask.graph import polylines
from vascdask.methods.registration.networks import STATIONS, Network, norms, total_turn, unit_vectors

ATTRIBUTES = ("heading", "radius", "length", "curvature", "bow")
LOCAL_ATTRIBUTES = 2  # the first so many still hold when a side branch has split the vessel in one graph
RANDOM_PAIRS = 2000
RESOLUTION = 0.01  # smaller differences are ties; in radians, log ratios and shares of a length
INDEPENDENCE = 0.7  # attributes partly repeat each other, so their evidence is discounted
MOST_ARMS = 8  # of a node, the longest; keeps a hub from costing the square of its degree


@dataclass(frozen=True)
class ArmPairs:
    """Every arm of one node against every arm of the other, for each candidate pair of nodes.

    The arm pairs of a candidate form a small matrix. Its rows (fixed arms) and columns are numbered throughout.
    """

    row: np.ndarray
    column: np.ndarray
    row_owner: np.ndarray  # the candidate of each row
    column_owner: np.ndarray
    row_size: np.ndarray
    column_size: np.ndarray
    whole: np.ndarray  # the arm pairs whose far ends are a candidate too; the fields below are of these alone
    near: np.ndarray  # the candidate that they leave
    far: np.ndarray  # the one that they reach
    far_row: np.ndarray  # their own row there
    far_column: np.ndarray
    local_surprisal: np.ndarray  # (LOCAL_ATTRIBUTES, all arm pairs): minus the log of the rank of each difference
    surprisal: np.ndarray  # (ATTRIBUTES, whole arm pairs)


def compare_arms(fixed: Network, moving: Network, pairs: np.ndarray) -> ArmPairs:
    """`pairs` holds rows of fixed and moving nodes, shape (2, n), in ascending order."""
    rows, columns = np.minimum(fixed.degree[pairs[0]], MOST_ARMS), np.minimum(moving.degree[pairs[1]], MOST_ARMS)
    first, first_row, first_column = (polylines.offsets_of(sizes) for sizes in (rows * columns, rows, columns))
    owner = polylines.owners(first)
    down, across = np.divmod(np.arange(len(owner)) - first[owner], columns[owner])
    mine = fixed.arms[fixed.first_arm[pairs[0, owner]] + down]
    theirs = moving.arms[moving.first_arm[pairs[1, owner]] + across]

    keys = pairs[0] * len(moving.nodes) + pairs[1]
    far_keys = fixed.ends.ravel()[mine ^ 1] * len(moving.nodes) + moving.ends.ravel()[theirs ^ 1]
    far = np.minimum(np.searchsorted(keys, far_keys), len(keys) - 1)
    far_down, far_across = _arm_ranks(fixed)[mine ^ 1], _arm_ranks(moving)[theirs ^ 1]
    whole = np.flatnonzero((keys[far] == far_keys) & (np.maximum(far_down, far_across) < MOST_ARMS))

    attributes, rng = list(zip(_arm_attributes(fixed), _arm_attributes(moving), strict=True)), np.random.default_rng(0)
    random = [rng.choice(arms, RANDOM_PAIRS) for arms in (mine, theirs)]

    def surprisal(attribute: int, chosen: np.ndarray | slice) -> np.ndarray:
        one, other = attributes[attribute]
        chance = np.sort(norms(one[random[0]] - other[random[1]]))
        differences = np.maximum(norms(one[mine[chosen]] - other[theirs[chosen]]), RESOLUTION)
        return -np.log((np.searchsorted(chance, differences, "right") + 1) / (RANDOM_PAIRS + 1))

    row_owner, column_owner = polylines.owners(first_row), polylines.owners(first_column)
    return ArmPairs(
        *(first_row[owner] + down, first_column[owner] + across),
        *(row_owner, column_owner, columns[row_owner], rows[column_owner]),
        *(whole, owner[whole], far[whole]),
        *(first_row[far[whole]] + far_down[whole], first_column[far[whole]] + far_across[whole]),
        np.array([surprisal(attribute, slice(None)) for attribute in range(LOCAL_ATTRIBUTES)]),
        np.array([surprisal(attribute, whole) for attribute in range(len(ATTRIBUTES))]),
    )


def likelihood_ratio(surprisal: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The odds, same vessel against another, given each attribute's surprisal and its mean among true matches.

    By chance a surprisal is exponential with mean 1; in a true match it is taken as exponential with the expected mean.
    """
    return np.exp(INDEPENDENCE * ((1 - 1 / expected) @ surprisal - np.log(expected).sum()))


def _arm_ranks(network: Network) -> np.ndarray:
    """Each arm's rank among the arms of its node."""
    ranks = np.empty_like(network.arms)
    ranks[network.arms] = np.arange(len(ranks)) - np.repeat(network.first_arm[:-1], network.degree)
    return ranks


def _arm_attributes(network: Network) -> list[np.ndarray]:
    """A row per arm for each of `ATTRIBUTES`, in forms whose differences mean the same at any size."""
    stations, tiny = network.stations, 1e-6 * network.spacing
    heading = unit_vectors(network.headings - network.nodes[network.ends]).reshape(-1, 3)
    chord = stations[:, :1] + STATIONS[:, None] * (stations[:, -1:] - stations[:, :1])
    bow = (stations - chord)[:, 1:-1] / (network.length[:, None, None] + tiny)
    scalars = np.log(np.nan_to_num(network.radius).clip(tiny)), np.log(network.length + tiny), total_turn(network)
    both_ways = np.stack([bow, bow[:, ::-1]], axis=1).reshape(len(heading), -1)
    return [heading, *(np.repeat(values, 2)[:, None] for values in scalars), both_ways]
