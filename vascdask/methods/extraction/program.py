"""The binary integer program (Almasi, 4.1), which picks the edges of the graph."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from vascdask.graph.proximity import find_components
from vascdask.methods.extraction.enumeration import DROPPED, FREE, KEPT, enumerate_components

SCALE = 2**20  # utilities are rounded to integers this fine
BATCH_EDGES = 400  # a solve has a fixed cost, so small components go to the solver together
MOST_SOLVED_EDGES = 5000  # only noise ties more together, and the solver would spend its whole effort on them
EFFORT = 1.0  # CP-SAT's deterministic time: the same work on any machine
NOWHERE = -1


@dataclass(frozen=True)
class BinaryProgram:
    """Maximise the utility of the chosen edges less the cost of the role that each node is left with.

    A node of degree 1 is a tip, of degree 2 a waypoint, and of degree 3 or more a junction. The thesis fixes the roles
    beforehand, which can be infeasible; here they are variables:

        tip + waypoint + junction <= 1
        tip + 2 waypoint + 3 junction <= degree <= tip + 2 waypoint + most * junction

    `ends` are node numbers, or NOWHERE for an end that lands on the side of a vessel. `costs` has a row per node, with
    the cost of degree 0, 1, 2, and 3 or more. Each row (a, b) of `needs` says x[a] <= x[b]. The rows (group, edge) of
    `exclusive` say that the x of a group sum to at most 1. Edges that are `certain` are always chosen.
    """

    ends: np.ndarray
    utility: np.ndarray
    certain: np.ndarray
    costs: np.ndarray
    needs: np.ndarray
    exclusive: np.ndarray

    def degrees(self, chosen: np.ndarray) -> np.ndarray:
        ends = self.ends[chosen].ravel()
        return np.bincount(ends[ends != NOWHERE], minlength=len(self.costs))


def solve(program: BinaryProgram) -> np.ndarray:
    """Which edges to keep.

    Those that no other choice affects are fixed, small components are searched, and OR-Tools solves the rest in parts.
    """
    state = _fix_edges(program)
    if len(free := np.flatnonzero(state == FREE)):
        label, fixed_degree = _components(program, state), program.degrees(state == KEPT)
        free = free[np.argsort(label[free], kind="stable")]
        offsets = np.flatnonzero(np.diff(label[free], prepend=-1, append=-1))
        enumerate_components(free, offsets, _as_arrays(program, state), np.append(fixed_degree, 0), state)
        if len(free := free[state[free] == FREE]):
            batch = np.searchsorted(label[free], label[free]) // BATCH_EDGES
            for edges in np.split(free, np.flatnonzero(np.diff(batch)) + 1):
                state[edges] = _solve_batch(program, edges, fixed_degree)
    return state == KEPT


def _as_arrays(program: BinaryProgram, state: np.ndarray) -> tuple:
    """As `enumerate_components` takes it."""
    needs = program.needs[(state[program.needs] == FREE).all(1)]
    group, member = program.exclusive[state[program.exclusive[:, 1]] == FREE].T
    members = csr_array((np.ones(len(group)), (group, member)), (group.max(initial=0) + 1, len(state)))
    rivals = np.column_stack((members.T @ members).nonzero()).astype(np.int64)
    pairs = tuple(rows[rows[:, 0] > rows[:, 1]] for rows in (needs, needs[:, ::-1].copy(), rivals))
    return np.ascontiguousarray(program.ends), program.utility, np.vstack([program.costs, np.zeros(4)]), pairs


def _fix_edges(program: BinaryProgram) -> np.ndarray:
    """Fix every edge that gains, or loses, whatever becomes of the others."""
    state = np.where(program.certain, KEPT, FREE)
    steps = np.vstack([np.diff(program.costs, append=program.costs[:, -1:]), np.zeros(4)])  # the last is NOWHERE's
    loop = (program.ends[:, 0] == program.ends[:, 1]) & (program.ends[:, 0] != NOWHERE)
    (dependent, needed), (group, member) = program.needs.T, program.exclusive.T
    while True:
        free = state == FREE
        low = np.append(program.degrees(state == KEPT), 0)[:, None]
        high = low + np.append(program.degrees(free), 1)[:, None] - 1
        possible = (np.arange(4) >= np.minimum(low, 3)) & (np.arange(4) <= high)
        worst, best = np.where(possible, steps, -np.inf).max(1), np.where(possible, steps, np.inf).min(1)
        keep = free & ~loop & (program.utility > worst[program.ends].sum(1))
        keep[dependent[state[needed] != KEPT]] = False
        keep[member[np.bincount(group, state[member] != DROPPED)[group] > 1]] = False
        drop = free & (program.utility < best[program.ends].sum(1))
        drop[needed[state[dependent] != DROPPED]] = False
        drop[dependent[(state[needed] == DROPPED) & free[dependent]]] = True
        if not (keep | drop).any():
            return state
        state[keep], state[drop] = KEPT, DROPPED


def _components(program: BinaryProgram, state: np.ndarray) -> np.ndarray:
    """Label the edges; free ones that share a node or a constraint get the same label."""
    edges, nodes, free = len(state), len(program.costs), state == FREE
    at_node = np.column_stack([np.repeat(np.arange(edges), 2), edges + program.ends.ravel()])
    in_group = program.exclusive[:, ::-1] + (0, edges + nodes)
    ties = np.vstack([at_node[program.ends.ravel() != NOWHERE], program.needs[free[program.needs[:, 1]]], in_group])
    ties = ties[free[ties[:, 0]]]
    size = int(ties.max(initial=edges)) + 1
    return find_components(ties, size)[1]


def _choose_greedily(program: BinaryProgram, edges: np.ndarray) -> list[int]:
    """In noise the solver runs out of time. Keeping each unconstrained edge of positive utility is feasible."""
    bound = np.isin(edges, program.needs[:, 0]) | np.isin(edges, program.exclusive[:, 1])
    return np.where((program.utility[edges] > 0) & ~bound, KEPT, DROPPED).tolist()


def _solve_batch(program: BinaryProgram, edges: np.ndarray, fixed_degree: np.ndarray) -> list[int]:
    if len(edges) > MOST_SOLVED_EDGES:
        return _choose_greedily(program, edges)
    from ortools.sat.python import cp_model

    model = cp_model.CpModel()
    x = {edge: model.new_bool_var("") for edge in edges.tolist()}
    terms, weights = list(x.values()), program.utility[edges].tolist()
    at_node: dict[int, list] = {}
    for edge, ends in zip(x, program.ends[edges].tolist(), strict=True):
        for node in ends:
            at_node.setdefault(node, []).append(x[edge])
    at_node.pop(NOWHERE, None)
    for node, incident in at_node.items():
        base = int(fixed_degree[node])
        if base >= 3:
            continue
        tip, waypoint, junction = roles = [model.new_bool_var("") for _ in range(3)]
        degree = cp_model.LinearExpr.sum(incident) + base
        model.add_at_most_one(roles)
        model.add(degree >= tip + 2 * waypoint + 3 * junction)
        model.add(degree <= tip + 2 * waypoint + (base + len(incident)) * junction)
        terms += roles
        weights += (program.costs[node, 0] - program.costs[node, 1:]).tolist()
    for dependent, needed in program.needs[np.isin(program.needs, edges).all(1)].tolist():
        model.add_implication(x[dependent], x[needed])
    groups: dict[int, list] = {}
    for group, edge in program.exclusive[np.isin(program.exclusive[:, 1], edges)].tolist():
        groups.setdefault(group, []).append(x[edge])
    for members in groups.values():
        model.add_at_most_one(members)
    model.maximize(cp_model.LinearExpr.weighted_sum(terms, [round(SCALE * weight) for weight in weights]))
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.linearization_level = 2
    solver.parameters.max_deterministic_time = EFFORT
    solver.parameters.catch_sigint_signal = False
    if solver.solve(model) not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return _choose_greedily(program, edges)
    return [KEPT if solver.value(variable) else DROPPED for variable in x.values()]
