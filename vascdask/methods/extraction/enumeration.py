"""Solve the small components of a binary program by branch and bound, in far less time than it takes to state them."""

import numpy as np

from vascdask.core.jit import kernel, leaf

DROPPED, KEPT, FREE = range(3)
MOST_EDGES = 40  # in a component; its choices are the bits of one integer
MOST_BRANCHES = 20_000  # after which a component is left free


@kernel
def enumerate_components(
    edges: np.ndarray, offsets: np.ndarray, program: tuple, degree: np.ndarray, state: np.ndarray
) -> None:
    """Set the best `state` for each component that is small enough. Component i is `edges[offsets[i]:offsets[i + 1]]`.

    `program` has the ends, utilities and costs; and then pairs of free edges, the later one first: those of which the
    later needs the other, those of which the other needs the later, and those that exclude each other. `degree` counts
    the kept edges at each node. It and the costs end in a spare row, for ends that are at no node.
    """
    ends, utility, costs, pairs = program
    bit, masks = np.zeros(len(state), np.int64), np.zeros((len(state), 3), np.int64)
    for component in range(len(offsets) - 1):
        for rank, edge in enumerate(edges[offsets[component] : offsets[component + 1]][:MOST_EDGES]):
            bit[edge] = 1 << rank
    for kind in range(3):
        for later, other in pairs[kind]:
            masks[later, kind] |= bit[other]
    hopes, values = np.zeros(MOST_EDGES + 1), np.zeros(MOST_EDGES + 1)
    for component in range(len(offsets) - 1):
        own = edges[offsets[component] : offsets[component + 1]]
        if len(own) <= MOST_EDGES:
            best = _search(own, ends, utility, costs, masks, degree, hopes, values)
            for edge in own[: len(own) * (best >= 0)]:
                state[edge] = KEPT if best & bit[edge] else DROPPED


@leaf
def _search(
    own: np.ndarray,
    ends: np.ndarray,
    utility: np.ndarray,
    costs: np.ndarray,
    masks: np.ndarray,
    degree: np.ndarray,
    hopes: np.ndarray,
    values: np.ndarray,
) -> int:
    """The best choice of these edges, as bits, or -1 if the search takes too long. Each is kept first, then dropped."""
    hopes[len(own)] = 0  # the most that the edges from each rank on could add
    for rank in range(len(own) - 1, -1, -1):
        hope = utility[own[rank]]
        for node in ends[own[rank]]:
            most = 0.0
            for count in range(degree[node], 3):
                most = max(most, costs[node, count] - costs[node, count + 1])
            hope += most
        hopes[rank] = hopes[rank + 1] + max(hope, 0.0)
    best, best_value, chosen, rank, values[0] = -1, -np.inf, 0, 0, 0.0
    for _ in range(MOST_BRANCHES):
        if rank == len(own):
            if values[rank] > best_value:
                best, best_value = chosen, values[rank]
        elif values[rank] + hopes[rank] > best_value:
            needed, needing, excluded = masks[own[rank]]
            if not (needed & ~chosen or excluded & chosen):
                values[rank + 1] = (
                    values[rank] + utility[own[rank]] - _change_degrees(ends[own[rank]], 1, costs, degree)
                )
                chosen, rank = chosen | 1 << rank, rank + 1
                continue
            if not needing & chosen:
                values[rank + 1], rank = values[rank], rank + 1
                continue
        while True:  # go back to the last kept edge that may be dropped
            rank -= 1
            if rank < 0:
                return best
            if chosen >> rank & 1:
                chosen ^= 1 << rank
                _change_degrees(ends[own[rank]], -1, costs, degree)
                if not masks[own[rank], 1] & chosen:
                    values[rank + 1], rank = values[rank], rank + 1
                    break
    for rank in range(len(own)):
        _change_degrees(ends[own[rank]], -(chosen >> rank & 1), costs, degree)
    return -1


@leaf
def _change_degrees(nodes: np.ndarray, change: int, costs: np.ndarray, degree: np.ndarray) -> float:
    """Returns what that costs."""
    cost = 0.0
    for node in nodes:
        cost += costs[node, min(degree[node] + change, 3)] - costs[node, min(degree[node], 3)]
        degree[node] += change
    return cost
