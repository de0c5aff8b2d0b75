"""Orient a graph that no one process can hold, a part at a time.

A part's signs are solved together with a halo of the segments around it. Two things have no bounded reach, and are
settled through the nodes that parts share: the sums over each connected component, and the branch orders.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vascdask.graph import polylines
from vascdask.graph.proximity import count_junctions_from, find_components
from vascdask.methods.orientation import outward
from vascdask.methods.orientation.junctions import CalibreScale

# The columns of a node's `counts`: its segments, the same with both ends of closed loops, those of the latter that are
# wider than capillaries, and the segments that lead to it.
ARMS, ENDS, WIDE_ENDS, FEEDING = range(4)
IN_TREES, IN_BEDS = range(2)  # the columns of a node's `orders`, which it hands to the segments that leave it
ORDER_LIMIT = 2**22  # an order that starts on a ring is raised by a multiple of this, which a float64 holds exactly


@dataclass(frozen=True)
class Surroundings:
    """SEGMENT_GEOMETRY records of a part and its halo. They include every segment that ends at one of `own_nodes`.

    `whole_nodes` are the ids of the nodes of which no segment is missing.
    """

    geometry: np.ndarray
    is_own: np.ndarray
    own_nodes: np.ndarray
    whole_nodes: np.ndarray


@dataclass(frozen=True)
class SolvedPart:
    """A part's own segments, and the nodes that they join or that the part shares."""

    geometry: np.ndarray
    estimate: np.ndarray  # SIGN_ESTIMATE records, with only the sign and its chance
    component: np.ndarray  # by segment, its row of `sums`; -1 for a closed loop
    sums: np.ndarray  # by connected component, this part's share of `outward.sum_components`
    ends: np.ndarray  # by segment, node numbers
    counts: np.ndarray  # by node
    is_root: np.ndarray  # by node
    shared: np.ndarray  # the numbers of the nodes that another part has too
    open_components: np.ndarray  # the components that have such a node


@dataclass(frozen=True)
class Border:
    """What the other parts need to know of a part."""

    ids: np.ndarray  # of its shared nodes
    counts: np.ndarray  # by shared node
    component: np.ndarray  # by shared node, its row of `sums`
    sums: np.ndarray  # by open component
    closed_totals: np.ndarray  # the sum of the sums of all other components


@dataclass(frozen=True)
class Context:
    """What the whole graph tells a part: for its shared nodes, for its open components, and of all components."""

    counts: np.ndarray
    orders: np.ndarray
    sums: np.ndarray
    totals: np.ndarray


def solve_part(near: Surroundings, roots: np.ndarray, scale: CalibreScale) -> tuple[SolvedPart, Border]:
    """`scale` is that of the whole graph's radii."""
    geometry, is_own = near.geometry, near.is_own
    signs = outward.solve_signs(geometry, roots, scale, near.whole_nodes)
    has_own, has_other = np.zeros((2, len(signs.ids)), bool)
    has_own[signs.ends[is_own[signs.rows]]] = has_other[signs.ends[~is_own[signs.rows]]] = True
    is_own_node = np.isin(signs.ids, near.own_nodes)
    is_shared = np.where(is_own_node, has_other, has_own)
    sums = outward.sum_components(signs, geometry, is_own[signs.rows], is_own_node)
    open_components, border_component = np.unique(signs.component[is_shared], return_inverse=True)
    is_closed = sums[:, outward.SEGMENTS] > 0
    is_closed[open_components] = False

    estimate, component = (each[is_own] for each in signs.by_segment(len(geometry)))
    geometry, shared_ids = geometry[is_own], signs.ids[is_shared]
    ids, numbers = np.unique(np.append(geometry["ends"], shared_ids), return_inverse=True)
    ends, shared = numbers[: 2 * len(geometry)].reshape(-1, 2), numbers[2 * len(geometry) :]
    is_directed, is_wide = estimate["sign"] != 0, geometry["radius"] >= outward.WIDEST_CAPILLARY_UM
    counted = ends[is_directed], ends, ends[is_wide], outward.leading_ends(ends, estimate["sign"])[is_directed, 1]
    counts = np.column_stack([np.bincount(nodes.ravel(), minlength=len(ids)) for nodes in counted]).astype(np.int32)
    return (
        SolvedPart(geometry, estimate, component, sums, ends, counts, np.isin(ids, roots), shared, open_components),
        Border(shared_ids, counts[shared], border_component, sums[open_components], outward.total_of(sums[is_closed])),
    )


def direct_part(part: SolvedPart, context: Context) -> tuple[np.ndarray, np.ndarray]:
    """A DIRECTION record for each of a part's segments, and the orders of its shared nodes as far as it knows them."""
    estimate, counts, sums = part.estimate.copy(), part.counts.copy(), part.sums.copy()
    counts[part.shared], sums[part.open_components] = context.counts, context.sums
    orders = np.full((len(counts), 2), np.inf)
    orders[part.shared] = context.orders
    leading, rows = outward.leading_ends(part.ends, estimate["sign"]), np.flatnonzero(estimate["sign"])
    outward.judge_segments(estimate, part.geometry, part.component, part.is_root[leading[:, 0]], sums, context.totals)
    estimate["order"][rows] = _orders_in_trees(
        leading[rows], part.geometry["radius"][rows], counts, orders[:, IN_TREES]
    )

    found = outward.directions_of(estimate, part.geometry["radius"])
    is_sure = found["outward"] != 0
    orders[(counts[:, ENDS] == 1) | part.is_root, IN_BEDS] = 1
    orders[:, IN_BEDS] = count_junctions_from(leading[is_sure], counts[:, WIDE_ENDS] > 2, orders[:, IN_BEDS])
    in_bed = estimate["in_bed"] & is_sure
    found["branch_order"][in_bed] = np.nan_to_num(orders[leading[in_bed, 0], IN_BEDS], posinf=0)
    return found, orders[part.shared]


def _orders_in_trees(leading: np.ndarray, radius: np.ndarray, counts: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """The branch order of each segment. The nodes' `orders` are lowered in place.

    What only a ring feeds starts at the widest segment that leads to it. Each segment therefore offers an order of its
    own, which is raised the less the wider it is, and the lowest offer wins.
    """
    is_junction, bits = counts[:, ARMS] > 2, np.ascontiguousarray(radius).view(np.int32)
    offers = (2.0**31 - 1 - bits.clip(0)) * ORDER_LIMIT + 1
    orders[counts[:, FEEDING] == 0] = 1
    np.minimum.at(orders, leading[:, 1], offers + is_junction[leading[:, 1]])
    orders[:] = count_junctions_from(leading, is_junction, orders)
    return np.minimum(orders[leading[:, 0]], offers) % ORDER_LIMIT


class JoinedBorders:
    """The reduction over the borders of all parts, which are known by their places in the list."""

    def __init__(self, borders: Sequence[Border]) -> None:
        ids, nodes = np.unique(np.concatenate([border.ids for border in borders]), return_inverse=True)
        self._nodes = np.split(nodes, np.cumsum([len(border.ids) for border in borders])[:-1])
        self._counts, self._orders = np.zeros((len(ids), 4), np.int32), np.full((len(ids), 2), np.inf)
        firsts, first_seen = polylines.offsets_of(np.array([len(b.sums) for b in borders])), np.empty(len(ids), int)
        components = np.concatenate([border.component + first for border, first in zip(borders, firsts, strict=False)])
        first_seen[nodes] = components
        count, joined = find_components(np.column_stack([components, first_seen[nodes]]), firsts[-1])
        self._components, self._sums = np.split(joined, firsts[1:-1]), np.zeros((count, outward.SUM_COUNT))
        np.add.at(self._sums, joined, np.concatenate([border.sums for border in borders]))
        for border, own in zip(borders, self._nodes, strict=True):
            self._counts[own] += border.counts
        self._totals = outward.total_of(self._sums) + sum(border.closed_totals for border in borders)
        self._known = [np.empty(0)] * len(borders)

    def context(self, part: int) -> Context:
        nodes = self._nodes[part]
        return Context(self._counts[nodes], self._orders[nodes], self._sums[self._components[part]], self._totals)

    def lower_orders(self, found: dict[int, np.ndarray]) -> list[int]:
        """Take in the orders that parts have found, at first all of them. Returns the parts that are out of date."""
        for part, orders in found.items():
            self._known[part] = orders
            self._orders[self._nodes[part]] = np.minimum(self._orders[self._nodes[part]], orders)
        return [part for part, nodes in enumerate(self._nodes) if (self._orders[nodes] < self._known[part]).any()]
