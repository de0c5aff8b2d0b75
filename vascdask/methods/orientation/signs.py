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
SUREST = 1e12  # odds; keeps their products finite


@dataclass(frozen=True)
class Energy:
    """A cost `unary[i]` for setting variable i, and terms that each couple a few variables.

    Term t has the distinct variables `members[starts[t]:starts[t + 1]]`, in rising order. Its costs are the next
    2 ** len(members) entries of `costs`; bit j of the place among them is the state of member j.
    """

    unary: np.ndarray
    starts: np.ndarray
    members: np.ndarray
    costs: np.ndarray

    @classmethod
    def of_pairs(cls, unary: np.ndarray, pairs: np.ndarray, costs: np.ndarray) -> "Energy":
        """`pairs` has the lower variable first, and `costs[t]` is for the states 00, 10, 01 and 11."""
        return cls(unary, 2 * np.arange(len(pairs) + 1), pairs.ravel(), costs.ravel())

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


def marginals(energy: Energy, sweeps: int) -> np.ndarray:
    """The probability that each variable is set, if states occur in proportion to exp(-energy). Exact on a tree."""
    unary, starts, members, costs, *index = energy.arrays
    return _propagate((np.exp(-unary), starts, members, np.exp(-costs), *index), sweeps)


@kernel
def _trws(arrays: tuple[np.ndarray, ...], sweeps: int) -> tuple[np.ndarray, np.ndarray]:
    """`moved[slot]` is the cost of a set member that has been moved from the term to the variable."""
    unary, starts, members, costs, tables, terms, slots, groups = arrays
    count, moved, bounds = len(unary), np.zeros(len(members)), np.zeros(sweeps)
    states = np.zeros(count, np.bool_)

    def least(slot: int, fixed: int, known: int) -> tuple[float, float]:
        """A term's least cost with one member clear and set, given the `known` states of its first `fixed` members."""
        first, table = starts[terms[slot]], tables[terms[slot]]
        size, clear, raised = starts[terms[slot] + 1] - first, np.inf, np.inf
        for state in range(known, 1 << size, 1 << fixed):
            cost = float(costs[table + state])
            for j in range(fixed, size):
                cost -= (state >> j & 1) * moved[first + j]
            if state >> (slot - first) & 1:
                raised = min(raised, cost)
            else:
                clear = min(clear, cost)
        return clear, raised + moved[slot]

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
                        clear, raised = least(slot, 0, 0)
                        moved[slot] = raised - clear
                        bound += clear * last
                    belief += moved[slot]
                    onward += not last
                share = belief / max(onward, groups[i + 1] - groups[i] - onward, 1)
                for k in range(groups[i], groups[i + 1]):
                    slot = slots[k]
                    if slot != (starts[terms[slot]] if backward else starts[terms[slot] + 1] - 1):
                        moved[slot] -= share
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
            clear, raised = least(slots[k], slots[k] - first, known)
            belief += raised - clear
        states[i] = belief < 0
    return states, bounds


@kernel
def _propagate(arrays: tuple[np.ndarray, ...], sweeps: int) -> np.ndarray:
    """Messages are odds: `told` from a term to its member, and `heard` the other way."""
    prior, starts, members, weights, tables, terms, slots, groups = arrays
    count, told, heard = len(prior), np.ones(len(members)), prior[members]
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
                    heard[slot], clear, raised = 1.0, 0.0, 0.0
                    for state in range(1 << size):
                        weight = float(weights[table + state])
                        for j in range(size):
                            weight *= heard[first + j] if state >> j & 1 else 1.0
                        if state & bit:
                            raised += weight
                        else:
                            clear += weight
                    told[slot] = min(max(raised / clear, 1 / SUREST), SUREST)
                odds *= told[slot]
            for k in range(groups[i], groups[i + 1]):
                heard[slots[k]] = odds / told[slots[k]]
            change = max(change, abs(odds / (1 + odds) - chance[i]))
            chance[i] = odds / (1 + odds)
        if change < STEADY:
            break
    return chance
