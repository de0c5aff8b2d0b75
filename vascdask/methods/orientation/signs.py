"""Energies of binary variables: minimised by TRW-S, and their marginals by belief propagation.

TRW-S is Kolmogorov's sequential tree-reweighted message passing, in the form whose terms may have many variables.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vascdask.core.jit import kernel
from vascdask.graph import polylines

SETTLED = 1e-6  # a sweep that raises the bound by less than this for each variable is the last
STEADY = 1e-3  # the same for the greatest change in a probability
GREATEST_ODDS = 1e12  # odds; keeps their products finite


@dataclass(frozen=True)
class Energy:
    """A cost `unary[i]` for setting variable i, and terms that each couple a few variables.

    Term t has the distinct variables `members[starts[t]:starts[t + 1]]`, in rising order. Its costs are the next
    2 ** len(members) entries of `costs`; bit j of the index among them is the state of member j.
    """

    unary: np.ndarray
    starts: np.ndarray
    members: np.ndarray
    costs: np.ndarray

    @cached_property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """For the kernels: `unary`, `starts`, `members`, `costs`, then where each term's costs start, the term of
        each entry of `members`, and those entries grouped by variable, with the groups' offsets."""
        return (
            self.unary.astype(float),
            self.starts.astype(np.int64, copy=False),
            self.members.astype(np.int32, copy=False),
            self.costs.astype(np.float32, copy=False),
            polylines.offsets_of(1 << np.diff(self.starts)),
            polylines.owners(self.starts).astype(np.int32),
            np.argsort(self.members, kind="stable").astype(np.int32),
            polylines.offsets_of(np.bincount(self.members, minlength=len(self.unary))),
        )

    def term_costs(self, states: np.ndarray) -> np.ndarray:
        tables, terms = self.arrays[4:6]
        bits = states[self.members].astype(int) << (np.arange(len(terms)) - self.starts[terms])
        return self.costs[tables[:-1] + polylines.sums(bits, self.starts)]


def minimise(energy: Energy, sweeps: int) -> tuple[np.ndarray, np.ndarray]:
    """The states that TRW-S finds, and its lower bound on the energy after each sweep there and back."""
    return _trws(energy.arrays, sweeps)


def minimise_pairs(unary: np.ndarray, pairs: np.ndarray, costs: np.ndarray, sweeps: int) -> tuple[np.ndarray, ...]:
    """`minimise`, several times as quickly, where every term has two variables.

    `pairs` has the lower variable first, and `costs[t]` is for the states 00, 10, 01 and 11.
    """
    order = np.argsort(pairs[:, 0], kind="stable")
    pairs, costs = pairs.astype(np.uint32).take(order, axis=0), costs.astype(np.float32).take(order, axis=0)
    return _trws_of_pairs(unary.astype(float), pairs, costs, sweeps)


def marginals(energy: Energy, sweeps: int) -> np.ndarray:
    """The probability that each variable is set, if states occur in proportion to exp(-energy). Exact on a tree."""
    unary, starts, members, costs, *index = energy.arrays
    return _propagate((np.exp(-unary), starts, members, np.exp(-costs), *index), sweeps)


@kernel
def _trws(arrays: tuple[np.ndarray, ...], sweeps: int) -> tuple[np.ndarray, np.ndarray]:
    """`moved[slot]` is the cost of a set member that has been moved from the term to the variable."""
    unary, starts, members, costs, tables, terms, slots, groups = arrays
    count, messages, bounds = len(unary), np.zeros(len(members)), np.zeros(sweeps)
    states = np.zeros(count, np.bool_)

    def least(slot: int, fixed: int, known: int) -> tuple[float, float]:
        """A term's least cost with one member clear and set, given the `known` states of its first `fixed` members."""
        first, table = starts[terms[slot]], tables[terms[slot]]
        size, when_clear, when_set = starts[terms[slot] + 1] - first, np.inf, np.inf
        for state in range(known, 1 << size, 1 << fixed):
            cost = float(costs[table + state])
            for j in range(fixed, size):
                cost -= (state >> j & 1) * messages[first + j]
            if state >> (slot - first) & 1:
                when_set = min(when_set, cost)
            else:
                when_clear = min(when_clear, cost)
        return when_clear, when_set + messages[slot]

    for sweep in range(sweeps):
        for backward in range(2):
            bound = 0.0
            for step in range(count):
                i = count - 1 - step if backward else step
                belief, onward = unary[i], 0
                for k in range(groups[i], groups[i + 1]):
                    slot = slots[k]
                    low, high = starts[terms[slot]], starts[terms[slot] + 1] - 1
                    last = slot == (low if backward else high)
                    if last or slot != (high if backward else low):  # else it is as the pass before left it
                        when_clear, when_set = least(slot, 0, 0)
                        messages[slot] = when_set - when_clear
                        bound += when_clear * last
                    belief += messages[slot]
                    onward += not last
                share = belief / max(onward, groups[i + 1] - groups[i] - onward, 1)
                for k in range(groups[i], groups[i + 1]):
                    slot = slots[k]
                    if slot != (starts[terms[slot]] if backward else starts[terms[slot] + 1] - 1):
                        messages[slot] -= share
                bound += min(belief - onward * share, 0.0)
            bounds[sweep] = bound
        if sweep and bounds[sweep] - bounds[sweep - 1] <= SETTLED * count:
            bounds = bounds[: sweep + 1]
            break
    for i in range(count):  # each variable takes its best state, given those before it
        belief = unary[i]
        for k in range(groups[i], groups[i + 1]):
            first, known = starts[terms[slots[k]]], 0
            for j in range(slots[k] - first):
                known += states[members[first + j]] << j
            when_clear, when_set = least(slots[k], slots[k] - first, known)
            belief += when_set - when_clear
        states[i] = belief < 0
    return states, bounds


@kernel
def _trws_of_pairs(unary: np.ndarray, pairs: np.ndarray, costs: np.ndarray, sweeps: int) -> tuple[np.ndarray, ...]:
    """The pairs are in order of their lower variable, so a variable has had all its messages before it sends any.

    A sweep can then go through the pairs instead of the variables, with no inner loop.
    """
    count, belief, bounds = len(unary), unary.copy(), np.zeros(sweeps)
    messages, degrees = np.zeros((len(pairs), 2)), np.zeros((count, 2))
    for pair in range(len(pairs)):
        degrees[pairs[pair, 0], 0] += 1
        degrees[pairs[pair, 1], 1] += 1
    share = 1 / np.maximum(np.maximum(degrees[:, 0], degrees[:, 1]), 1)

    def send(pair: int, side: int) -> float:
        """Update the message from one side of a pair to the other, and return what that adds to the bound."""
        moved = messages[pair, side] - share[pairs[pair, side]] * belief[pairs[pair, side]]
        when_clear = min(costs[pair, 0], costs[pair, 1 + side] - moved)
        message = min(costs[pair, 2 - side], costs[pair, 3] - moved) - when_clear
        belief[pairs[pair, 1 - side]] += message - messages[pair, 1 - side]
        messages[pair, 1 - side] = message
        return when_clear

    for sweep in range(sweeps):
        bound = 0.0
        for pair in range(len(pairs)):
            send(pair, 0)
        for pair in range(len(pairs) - 1, -1, -1):
            bound += send(pair, 1)
        for i in range(count):
            bound += min(belief[i], 0.0) * (1 - degrees[i, 1] * share[i])
        bounds[sweep] = bound
        if sweep and bound - bounds[sweep - 1] <= SETTLED * count:
            bounds = bounds[: sweep + 1]
            break
    for pair in range(len(pairs)):  # each variable takes its best state, given those before it
        state = int(belief[pairs[pair, 0]] < 0)
        belief[pairs[pair, 1]] += float(costs[pair, 2 + state]) - costs[pair, state] - messages[pair, 1]
    return belief < 0, bounds


@kernel
def _propagate(arrays: tuple[np.ndarray, ...], sweeps: int) -> np.ndarray:
    """Messages are odds: `to_variable` from a term to its member, and `to_term` the other way."""
    prior, starts, members, weights, tables, terms, slots, groups = arrays
    count, to_variable, to_term = len(prior), np.ones(len(members)), prior[members]
    chance, change = np.zeros(count), 0.0
    for sweep in range(2 * sweeps):
        change = 0.0
        for step in range(count):
            i = step if sweep % 2 else count - 1 - step
            odds = prior[i]
            for k in range(groups[i], groups[i + 1]):
                slot = slots[k]
                first, table = starts[terms[slot]], tables[terms[slot]]
                size, bit = starts[terms[slot] + 1] - first, 1 << (slot - first)
                if not sweep or slot != (first if sweep % 2 else first + size - 1):
                    to_term[slot], when_clear, when_set = 1.0, 0.0, 0.0
                    for state in range(1 << size):
                        weight = float(weights[table + state])
                        for j in range(size):
                            weight *= to_term[first + j] if state >> j & 1 else 1.0
                        if state & bit:
                            when_set += weight
                        else:
                            when_clear += weight
                    to_variable[slot] = min(max(when_set / when_clear, 1 / GREATEST_ODDS), GREATEST_ODDS)
                odds *= to_variable[slot]
            for k in range(groups[i], groups[i + 1]):
                to_term[slots[k]] = odds / to_variable[slots[k]]
            change = max(change, abs(odds / (1 + odds) - chance[i]))
            chance[i] = odds / (1 + odds)
        if change < STEADY:
            break
    return chance
