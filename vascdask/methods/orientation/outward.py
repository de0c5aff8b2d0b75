"""Which way each segment leads from trunk to periphery, how sure that is, and its branch order."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from scipy.special import expit, logit

from vascdask.core.jit import kernel
from vascdask.graph.chains import incidence
from vascdask.graph.proximity import count_junctions
from vascdask.methods.orientation.junctions import WIDENING_COST, junction_energy
from vascdask.methods.orientation.signs import marginals, minimise

DIRECTION = np.dtype([("outward", np.int8), ("outward_confidence", np.float32), ("branch_order", np.int32)])
SIGN_ESTIMATE = np.dtype(
    [("sign", np.int8), ("chance", np.float32), ("misfit", np.float32), ("order", np.int32), ("in_bed", bool)]
)
FLOW_SIGNS = {None: 0, "arteries": 1, "veins": -1}  # what `outward` is multiplied by
MESSAGE_SWEEPS = 8  # in breadth-first order; trees have settled by then, and more do not help a mesh
LEAST_CONFIDENCE = 0.7  # below it, `outward` is 0
MURRAY_FORK_COST = -0.2  # about what a fork of a tree that keeps Murray's law costs
FEW_FORKS = 10  # a connected part with fewer is judged more by the whole graph than by its own
CAPILLARY_UM = 3.0  # a radius; thinner vessels, and those with none, have the same odds of being in a mesh

# A connected part is a capillary bed if most of its segments are capillaries, and it has both of the following.
WIDEST_CAPILLARY_UM = 4.0  # a radius; the usual bound is a diameter of 8 µm
BED_LOOPS = 0.02  # for each fork; a thin slab of a bed, most of whose loops are cut, still has several times as many
BED_MISFIT = 0.5  # a tree whose branches merely touch has less
TRACING_DOUBT = WIDENING_COST  # in a bed, as much evidence as one wrongly traced junction can give counts for nothing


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
    if (in_bed := estimate["in_bed"] & sure).any():
        found["branch_order"][in_bed] = _orders_in_beds(geometry, found["outward"], roots)[in_bed]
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
    costs, part = energy.term_costs(forward)[forks] - MURRAY_FORK_COST, parts[ends[:, 0]]
    del energy
    fork_counts, fork_costs = (np.bincount(parts[junctions[forks]], each, parts.max() + 1) for each in (None, costs))
    misfit, sizes = _pooled_means(fork_costs, fork_counts).clip(0), np.bincount(part)
    loops, capillaries = (
        sizes - np.bincount(parts) + 1,
        np.bincount(part, geometry["radius"][rows] < WIDEST_CAPILLARY_UM),
    )
    is_bed = (_pooled_means(loops, fork_counts) > BED_LOOPS) & (_pooled_means(capillaries, sizes) > 0.5)
    misfit[parts[is_root & (loops == 0)[parts]]] = 0  # its root settles it, whatever its shape
    leading, widest = np.where(forward[:, None], ends, ends[:, ::-1]), np.argsort(-geometry["radius"][rows])
    found["sign"][rows], found["chance"][rows] = np.where(forward, 1, -1), np.where(forward, chance, 1 - chance)
    found["misfit"][rows] = misfit[part] * ~is_root[leading[:, 0]]
    found["in_bed"][rows] = is_bed[part] & (found["misfit"][rows] > BED_MISFIT)
    found["order"][rows] = _branch_orders(leading, widest, *incidence(ends, len(ids)))
    found["chance"][found["in_bed"] & geometry["is_short"]] = 0.5  # it lies within a junction, and is traced by chance
    return found


def confidences(estimate: np.ndarray, radius: np.ndarray, mesh_odds: MeshOdds = MESH_ODDS) -> np.ndarray:
    """The probability that each estimated sign is right. The shape of a bed says nothing of its capillaries."""
    in_bed = expit(logit(estimate["chance"]) - TRACING_DOUBT) * (radius >= WIDEST_CAPILLARY_UM)
    odds = (
        mesh_odds.odds
        * estimate["misfit"] ** mesh_odds.growth
        / np.maximum(radius / CAPILLARY_UM, 1) ** mesh_odds.fading
    )
    return 0.5 + (np.where(estimate["in_bed"], in_bed, estimate["chance"]) - 0.5).clip(0) / (1 + odds)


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


def _pooled_means(totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The mean of something in each connected part. That of a small part is drawn towards the whole graph's."""
    return (totals + FEW_FORKS * totals.sum() / max(counts.sum(), 1)) / (counts + FEW_FORKS)


def _orders_in_beds(geometry: np.ndarray, outward: np.ndarray, roots: Sequence[int] | np.ndarray) -> np.ndarray:
    """Branch orders that do not depend on which capillaries were traced: only forks between wider vessels count.

    An order is 0 unless directed segments lead to it all the way from a tip or from one of the `roots`.
    """
    ids, ends = np.unique(geometry["ends"], return_inverse=True)
    leading = np.where(outward[:, None] > 0, ends, ends[:, ::-1])[outward != 0]
    is_fork = np.bincount(ends[geometry["radius"] >= WIDEST_CAPILLARY_UM].ravel(), minlength=len(ids)) > 2
    sources = np.flatnonzero((np.bincount(ends.ravel()) == 1) | np.isin(ids, roots))
    orders = np.zeros(len(ends), np.int32)
    orders[outward != 0] = np.nan_to_num(1 + count_junctions(leading, is_fork, sources)[leading[:, 0]])
    return orders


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
