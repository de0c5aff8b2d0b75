from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from vascdask.methods.extraction.program import NOWHERE, BinaryProgram, solve

NONE = np.empty((0, 2), int)


@pytest.fixture(autouse=True, params=["search", "OR-Tools"])
def _solver(request, monkeypatch):
    """Each of the two must be able to solve a small program alone."""
    unused = "enumerate_components" if request.param == "OR-Tools" else "_solve_batch"
    monkeypatch.setattr(f"vascdask.methods.extraction.program.{unused}", lambda *_: None)


def program(ends, utility, certain=(), tip=0.0, junction=0.0, needs=NONE, exclusive=NONE):
    costs = np.tile([0, tip, 0, junction], (np.max(ends) + 1, 1))
    sure = np.isin(np.arange(len(ends)), certain)
    return BinaryProgram(np.array(ends), np.array(utility, float), sure, costs, np.array(needs), np.array(exclusive))


def objective(problem, chosen):
    """The objective, written out independently; minus infinity if a constraint is broken."""
    allowed = all(chosen[problem.certain]) and all(chosen[b] for a, b in problem.needs if chosen[a])
    groups = [group for group, edge in problem.exclusive if chosen[edge]]
    if not allowed or len(groups) > len(set(groups)):
        return -np.inf
    ends = problem.ends[chosen].ravel().tolist()
    return problem.utility[chosen].sum() - sum(cost[min(ends.count(n), 3)] for n, cost in enumerate(problem.costs))


@pytest.mark.parametrize("seed", range(60))
def test_optimum_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    ends = rng.integers(0, 7, (9, 2))
    ends[7:, 1] = NOWHERE
    needs = np.column_stack([rng.integers(5, 9, 4), rng.integers(0, 5, 4)])
    exclusive = np.unique(np.column_stack([rng.integers(0, 2, 4), rng.integers(5, 9, 4)]), axis=0)
    problem = program(ends, rng.normal(0.5, 3, 9), [0], *rng.uniform(0, 3, 2), needs, exclusive)
    best = max(objective(problem, np.array(chosen)) for chosen in product([False, True], repeat=9))
    assert objective(problem, solve(problem)) == pytest.approx(best, abs=1e-4)


def test_tip_cost_closes_a_gap():
    gap = {"ends": [(0, 1), (2, 3), (1, 2)], "utility": [9, 9, -1]}
    assert not solve(program(**gap))[2]
    assert solve(program(**gap, tip=1))[2]


def test_junction_cost_drops_a_spur():
    spur = {"ends": [(0, 1), (1, 2), (1, 3)], "utility": [9, 9, 0.5]}
    assert solve(program(**spur))[2]
    assert not solve(program(**spur, junction=1))[2]


def test_a_bridge_needs_the_vessel_that_it_lands_on():
    problem = program([(0, 1), (2, 3), (1, NOWHERE)], [9, -2, 1])
    assert solve(problem).tolist() == [True, False, True]
    assert solve(replace(problem, needs=np.array([(2, 1)]))).tolist() == [True, False, False]


def test_exclusive_bridges_leave_the_better():
    problem = program([(0, 1), (1, 2), (1, 3)], [9, 1, 2])
    assert solve(problem).all()
    assert solve(replace(problem, exclusive=np.array([(0, 1), (0, 2)]))).tolist() == [True, False, True]


def test_a_certain_edge_stays_whatever_it_costs():
    assert not solve(program([(0, 1)], [-5]))[0]
    assert solve(program([(0, 1)], [-5], certain=[0]))[0]


def test_many_components_are_solved_in_batches():
    ends = (np.array([(0, 1), (1, 2), (1, 3)]) + 4 * np.arange(500)[:, None, None]).reshape(-1, 2)
    exclusive = [(k, 3 * k + j) for k in range(500) for j in (1, 2)]
    chosen = solve(program(ends, [9, 1, 2] * 500, exclusive=exclusive))
    assert chosen.tolist() == [True, False, True] * 500
