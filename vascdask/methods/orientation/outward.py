"""Which way each segment leads from trunk to periphery, how sure that is, and its branch order."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from vascdask.core.jit import kernel
from vascdask.graph.chains import incidence
from vascdask.methods.orientation.junctions import junction_energy
from vascdask.methods.orientation.signs import marginals, minimise

DIRECTION = np.dtype([("outward", np.int8), ("outward_confidence", np.float32), ("branch_order", np.int32)])
SIGN_ESTIMATE = np.dtype([("sign", np.int8), ("chance", np.float32), ("misfit", np.float32), ("order", np.int32)])
FLOW_SIGNS = {None: 0, "arteries": 1, "veins": -1}  # what `outward` is multiplied by
MESSAGE_SWEEPS = 8  # in breadth-first order; trees have settled by then, and more do not help a mesh
LEAST_CONFIDENCE = 0.7  # below it, `outward` is 0
MURRAY_FORK_COST = -0.2  # about what a fork of a tree that keeps Murray's law costs
FEW_FORKS = 10  # a connected part with fewer is judged more by the whole graph than by its own
CAPILLARY_UM = 3.0  # a radius; thinner vessels, and those with none, have the same odds of being in a mesh


class MeshOdds(NamedTuple):
    """The odds that a vessel is in a mesh, whose shape says nothing: `odds * misfit**growth / width**fading`.

    The misfit is how much more than a tree's the forks of its connected part cost. Its width counts in capillaries.
    benchmarks/flow_orientation.py fits the weights by likelihood.
    """

    odds: float
    growth: float
    fading: float


MESH_ODDS = MeshOdds(odds=0.1, growth=4.5, fading=1.0)


def infer_directions(geometry: np.ndarray, roots: Sequence[int] | np.ndarray = ()) -> np.ndarray:
    """A DIRECTION record for each SEGMENT_GEOMETRY record. `roots` are the ids of nodes known to be trunks."""
    estimate, found = estimate_signs(geometry, roots), np.empty(len(geometry), DIRECTION)
    found["outward_confidence"] = confidences(estimate, geometry["radius"])
    sure = found["outward_confidence"] >= LEAST_CONFIDENCE
    found["outward"], found["branch_order"] = estimate["sign"] * sure, estimate["order"] * sure
    return found


def estimate_signs(geometry: np.ndarray, roots: Sequence[int] | np.ndarray = ()) -> np.ndarray:
    """A SIGN_ESTIMATE record for each SEGMENT_GEOMETRY record: its best sign, and how likely that is in a tree."""
    found = np.zeros(len(geometry), SIGN_ESTIMATE)
    rows = np.flatnonzero(geometry["ends"][:, 0] != geometry["ends"][:, 1])  # a closed loop has no direction
    if not len(rows):
        return found
    ids, parts, ends, order = _breadth_first(geometry["ends"][rows])
    rows, is_root = rows[order], np.isin(ids, roots)
    energy, junctions = junction_energy(ends, geometry[rows], is_root)
    with ThreadPoolExecutor(1) as pool:
        chances = pool.submit(marginals, energy, MESSAGE_SWEEPS)
        forward, chance = minimise(energy, MESSAGE_SWEEPS)[0], chances.result()
    forks = np.diff(energy.starts) > 2
    misfit = _misfits(energy.term_costs(forward)[forks] - MURRAY_FORK_COST, parts[junctions[forks]], parts.max() + 1)
    del energy
    is_tree = np.bincount(parts[ends[:, 0]]) < np.bincount(parts)
    misfit[parts[is_root & is_tree[parts]]] = 0  # its root settles it, whatever its shape
    leading, widest = np.where(forward[:, None], ends, ends[:, ::-1]), np.argsort(-geometry["radius"][rows])
    found["sign"][rows], found["chance"][rows] = np.where(forward, 1, -1), np.where(forward, chance, 1 - chance)
    found["misfit"][rows] = misfit[parts[ends[:, 0]]] * ~is_root[leading[:, 0]]
    found["order"][rows] = _branch_orders(leading, widest, *incidence(ends, len(ids)))
    return found


def confidences(estimate: np.ndarray, radius: np.ndarray, mesh_odds: MeshOdds = MESH_ODDS) -> np.ndarray:
    """The probability that each estimated sign is right."""
    odds = (
        mesh_odds.odds
        * estimate["misfit"] ** mesh_odds.growth
        / np.maximum(radius / CAPILLARY_UM, 1) ** mesh_odds.fading
    )
    return 0.5 + (estimate["chance"] - 0.5).clip(0) / (1 + odds)


def direction_columns(found: np.ndarray, vessels: str | None) -> dict[str, np.ndarray]:
    """DIRECTION records as columns of the table of segments."""
    return {name: found[name] for name in found.dtype.names or ()} | {"flow": found["outward"] * FLOW_SIGNS[vessels]}


def _breadth_first(ends: np.ndarray) -> tuple[np.ndarray, ...]:
    """Number the nodes and sort the segments, so that one sweep carries evidence from end to end of a tree.

    Returns each node's id and connected part, the node numbers of the sorted segments, and where each came from.
    """
    ids, ends = np.unique(ends, return_inverse=True)
    links = coo_array((np.ones(ends.size, bool), (ends.ravel(), ends[:, ::-1].ravel())), shape=(len(ids),) * 2).tocsr()
    visited, rank = reverse_cuthill_mckee(links, symmetric_mode=True), np.empty(len(ids), np.int64)
    rank[visited] = np.arange(len(ids))
    ends = rank[ends]
    order = np.argsort(np.minimum(ends[:, 0], ends[:, 1]), kind="stable")
    return ids[visited], connected_components(links, directed=False)[1][visited], ends[order], order


def _misfits(costs: np.ndarray, parts: np.ndarray, part_count: int) -> np.ndarray:
    """The mean cost of the forks in each connected part, or 0 if that is less."""
    usual = costs.mean() if len(costs) else 0.0
    total, count = np.bincount(parts, costs, part_count), np.bincount(parts, minlength=part_count)
    return ((total + FEW_FORKS * usual) / (count + FEW_FORKS)).clip(0)


@kernel
def _branch_orders(leading: np.ndarray, widest: np.ndarray, starts: np.ndarray, arms: np.ndarray) -> np.ndarray:
    """1 for a segment that no other feeds, and one more after each junction, by the fewest segments.

    Segment i leads from node `leading[i, 0]` to `leading[i, 1]`. What only a ring feeds starts at its `widest`.
    """
    order, fed = np.zeros(len(leading), np.int32), np.zeros(len(starts) - 1, np.bool_)
    fed[leading[:, 1]] = True
    queue, size, tried = np.empty(len(leading), np.int64), 0, 0
    for i in range(len(leading)):
        if not fed[leading[i, 0]]:
            order[i], queue[size] = 1, i
            size += 1
    for step in range(len(leading)):
        if step == size:
            while order[widest[tried]]:
                tried += 1
            order[widest[tried]], queue[size] = 1, widest[tried]
            size += 1
        parent = queue[step]
        node = leading[parent, 1]
        for i in arms[starts[node] : starts[node + 1]]:
            if not order[i] and leading[i, 0] == node:
                order[i], queue[size] = order[parent] + (starts[node + 1] - starts[node] > 2), i
                size += 1
    return order
