import networkx
import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

from vascdask.methods.trees.ridges import RIDGE
from vascdask.methods.trees.topology import (
    arborescence,
    arc_lengths,
    confluent_links,
    find_loop_closers,
    spanning_forest,
)


def two_points(first, second):
    points = np.zeros(2, RIDGE)
    points["position"][1, 2], points["tangent"] = 2, (first, second)
    return points, np.array([[0, 1]])


def test_arcs_are_of_circles():
    assert arc_lengths(*two_points((0, 0, 1), (0, 0, -1))) == pytest.approx(2)
    assert arc_lengths(*two_points((0, 1, 0), (0, 1, 0))) == pytest.approx(np.pi)


def test_a_branch_is_fed_from_upstream_though_a_point_downstream_is_nearer():
    points, pairs = np.zeros(3, RIDGE), np.array([[0, 1], [0, 2], [1, 2]])
    points["position"], points["tangent"] = [(0, 0, 0), (0, 0, 1), (0, 1, 0.7)], [(0, 0, 1), (0, 0, 1), (0, 1, 0)]
    assert spanning_forest(pairs, arc_lengths(points, pairs), np.zeros(3, bool))[0].tolist() == [True, False, True]
    assert confluent_links(points, pairs, np.ones(3), 1.0).tolist() == [True, True, False]


def test_a_branch_that_turns_back_stays_joined():
    assert confluent_links(*two_points((0, 0, 1), (0, 0.6, -0.8)), np.ones(1), 1.0).all()


@pytest.mark.parametrize("seed", range(8))
def test_the_arborescence_matches_networkx(seed):
    rng, count = np.random.default_rng(seed), 25
    tails, heads = np.nonzero((rng.random((count, count)) < 0.2) & ~np.eye(count, dtype=bool))
    costs = np.append(rng.random(len(tails)), np.full(count, 3.0))
    tails, heads = np.append(tails, np.full(count, -1)), np.append(heads, np.arange(count))
    graph = networkx.DiGraph()
    graph.add_weighted_edges_from(zip(tails, heads, costs, strict=True))
    chosen = arborescence(tails, heads, costs)
    assert heads[chosen].tolist() == list(range(count))
    assert networkx.is_arborescence(networkx.DiGraph(zip(tails[chosen], heads[chosen], strict=True)))
    assert costs[chosen].sum() == pytest.approx(networkx.minimum_spanning_arborescence(graph).size("weight"))


def test_forests_of_parts_reconcile_to_the_forest_of_the_whole():
    rng, count = np.random.default_rng(0), 200
    pairs = np.array([(a, b) for a in range(count) for b in range(a + 1, min(a + 9, count)) if rng.random() < 0.4])
    costs, part = rng.random(len(pairs)), np.arange(count) // 25
    shared = np.isin(np.arange(count), pairs[part[pairs[:, 0]] != part[pairs[:, 1]]])
    total, undecided = 0, []
    for own in (part[pairs[:, 0]] == number for number in range(8)):
        kept, open_links = spanning_forest(pairs[own], costs[own], shared)
        total, undecided = total + costs[own][kept].sum(), [*undecided, open_links]
    undecided = np.concatenate(undecided)
    closing = undecided["cost"][find_loop_closers(undecided)]
    assert len(closing) > 0
    assert total - closing.sum() == pytest.approx(
        minimum_spanning_tree(coo_array((costs, pairs.T), (count, count))).sum()
    )
