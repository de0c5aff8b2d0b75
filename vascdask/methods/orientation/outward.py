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
from vascdask.methods.orientation.junctions import WIDENING_COST, CalibreScale, junction_energy
from vascdask.methods.orientation.signs import marginals, minimise

DIRECTION = np.dtype([("outward", np.int8), ("outward_confidence", np.float32), ("branch_order", np.int32)])
SIGN_ESTIMATE = np.dtype(
    [("sign", np.int8), ("chance", np.float32), ("misfit", np.float32), ("order", np.int32), ("in_bed", bool)]
)
SEGMENTS, CAPILLARIES, NODES, ROOTS, FORKS, FORK_COSTS = range(SUM_COUNT := 6)  # the columns of `sum_components`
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


class Signs(NamedTuple):
    """The best signs of a graph's segments, without its closed loops, which have no direction."""

    rows: np.ndarray  # the segments, in the order of the next three
    ends: np.ndarray  # node numbers
    forward: np.ndarray
    chance: np.ndarray  # that it leads forward
    ids: np.ndarray  # by node, as are the next two
    component: np.ndarray
    is_root: np.ndarray
    forks: np.ndarray  # node numbers
    fork_costs: np.ndarray  # above that of a tree's fork

    def by_segment(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """SIGN_ESTIMATE records with only the sign and its chance, and each segment's connected component or -1."""
        found, component = np.zeros(count, SIGN_ESTIMATE), np.full(count, -1, np.int32)
        found["sign"][self.rows] = np.where(self.forward, 1, -1)
        found["chance"][self.rows] = np.where(self.forward, self.chance, 1 - self.chance)
        component[self.rows] = self.component[self.ends[:, 0]]
        return found, component


def infer_directions(geometry: np.ndarray, roots: Sequence[int] | np.ndarray = ()) -> np.ndarray:
    """A DIRECTION record for each SEGMENT_GEOMETRY record. `roots` are the ids of nodes known to be trunks."""
    estimate = estimate_signs(geometry, roots)
    found = directions_of(estimate, geometry["radius"])
    if (in_bed := estimate["in_bed"] & (found["outward"] != 0)).any():
        found["branch_order"][in_bed] = _orders_in_beds(geometry, found["outward"], roots)[in_bed]
    return found


def estimate_signs(geometry: np.ndarray, roots: Sequence[int] | np.ndarray = ()) -> np.ndarray:
    """A SIGN_ESTIMATE record for each SEGMENT_GEOMETRY record: its best sign, and how likely that is in a tree."""
    signs = solve_signs(geometry, roots)
    (found, component), rows = signs.by_segment(len(geometry)), signs.rows
    leading, leaves_root = leading_ends(signs.ends, signs.forward), np.zeros(len(geometry), bool)
    leaves_root[rows] = signs.is_root[leading[:, 0]]
    sums = sum_components(signs, geometry, np.ones(len(rows), bool), np.ones(len(signs.ids), bool))
    judge_segments(found, geometry, component, leaves_root, sums, total_of(sums))
    widest = np.argsort(-geometry["radius"][rows])
    found["order"][rows] = _branch_orders(leading, widest, *incidence(signs.ends, len(signs.ids)))
    return found


def solve_signs(
    geometry: np.ndarray,
    roots: Sequence[int] | np.ndarray,
    scale: CalibreScale | None = None,
    whole_nodes: np.ndarray | None = None,
) -> Signs:
    """For a part of a graph, `scale` is the whole graph's, and `whole_nodes` are the ids that lack no segment."""
    rows = np.flatnonzero(geometry["ends"][:, 0] != geometry["ends"][:, 1])
    if not len(rows):
        none = np.empty(0, bool)
        return Signs(rows, np.empty((0, 2), np.int64), none, np.empty(0), rows, rows, none, rows, np.empty(0))
    ids, component, ends, order = _breadth_first(geometry["ends"][rows])
    rows, is_root = rows[order], np.isin(ids, roots)
    is_cut = None if whole_nodes is None else ~np.isin(ids, whole_nodes)
    energy, junctions = junction_energy(ends, geometry[rows], is_root, scale, is_cut)
    with ThreadPoolExecutor(1) as pool:
        chances = pool.submit(marginals, energy, MESSAGE_SWEEPS)
        forward, chance = minimise(energy, MESSAGE_SWEEPS)[0], chances.result()
    is_fork = np.diff(energy.starts) > 2
    costs = energy.term_costs(forward)[is_fork] - MURRAY_FORK_COST
    return Signs(rows, ends, forward, chance, ids, component, is_root, junctions[is_fork], costs)


def sum_components(signs: Signs, geometry: np.ndarray, has_segment: np.ndarray, has_node: np.ndarray) -> np.ndarray:
    """A row of sums for each connected component, over the chosen segments and nodes of `signs`."""
    by_node, by_segment, by_fork = signs.component, signs.component[signs.ends[:, 0]], signs.component[signs.forks]
    sums = np.empty((by_node.max(initial=-1) + 1, SUM_COUNT))
    for column, component, amount in (
        (SEGMENTS, by_segment, has_segment),
        (CAPILLARIES, by_segment, has_segment & (geometry["radius"][signs.rows] < WIDEST_CAPILLARY_UM)),
        (NODES, by_node, has_node),
        (ROOTS, by_node, has_node & signs.is_root),
        (FORKS, by_fork, has_node[signs.forks]),
        (FORK_COSTS, by_fork, has_node[signs.forks] * signs.fork_costs),
    ):
        sums[:, column] = np.bincount(component, amount, len(sums))
    return sums


def total_of(sums: np.ndarray) -> np.ndarray:
    """The sums of whole components as one row. Totals can be added, as each counts a component's nodes less one."""
    return sums.sum(0) - len(sums) * (np.arange(SUM_COUNT) == NODES)


def judge_segments(
    estimate: np.ndarray,
    geometry: np.ndarray,
    component: np.ndarray,
    leaves_root: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Complete SIGN_ESTIMATE records, but for their order, from the sums of their components and the graph's totals."""

    def pooled_means(amounts: np.ndarray, total: float, column: int) -> np.ndarray:
        """The mean of something in each component. That of a small one is drawn towards the whole graph's."""
        return (amounts + FEW_FORKS * total / max(totals[column], 1)) / (sums[:, column] + FEW_FORKS)

    loops, rows = sums[:, SEGMENTS] - sums[:, NODES] + 1, np.flatnonzero(component >= 0)
    misfit = pooled_means(sums[:, FORK_COSTS], totals[FORK_COSTS], FORKS).clip(0)
    misfit[(sums[:, ROOTS] > 0) & (loops == 0)] = 0  # its root settles it, whatever its shape
    is_bed = pooled_means(loops, totals[SEGMENTS] - totals[NODES], FORKS) > BED_LOOPS
    is_bed &= pooled_means(sums[:, CAPILLARIES], totals[CAPILLARIES], SEGMENTS) > 0.5
    estimate["misfit"][rows] = misfit[component[rows]] * ~leaves_root[rows]
    estimate["in_bed"][rows] = is_bed[component[rows]] & (estimate["misfit"][rows] > BED_MISFIT)
    # In a bed, a short segment lies within a junction, and is traced by chance.
    estimate["chance"][estimate["in_bed"] & geometry["is_short"]] = 0.5


def directions_of(estimate: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """DIRECTION records, whose branch orders are still those of trees."""
    found = np.empty(len(estimate), DIRECTION)
    found["outward_confidence"] = confidences(estimate, radius)
    sure = found["outward_confidence"] >= LEAST_CONFIDENCE
    found["outward"], found["branch_order"] = estimate["sign"] * sure, estimate["order"] * sure
    return found


def leading_ends(ends: np.ndarray, sign: np.ndarray) -> np.ndarray:
    """The ends of each segment, turned round unless its sign is positive."""
    return np.where(sign[:, None] > 0, ends, ends[:, ::-1])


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


def _orders_in_beds(geometry: np.ndarray, outward: np.ndarray, roots: Sequence[int] | np.ndarray) -> np.ndarray:
    """Branch orders that do not depend on which capillaries were traced: only forks between wider vessels count.

    An order is 0 unless directed segments lead to it all the way from a tip or from one of the `roots`.
    """
    ids, ends = np.unique(geometry["ends"], return_inverse=True)
    leading = leading_ends(ends, outward)[outward != 0]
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
