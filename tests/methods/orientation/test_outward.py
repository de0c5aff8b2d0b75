from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

import vascdask
from vascdask.evaluation.arterial import arterial_tree
from vascdask.evaluation.bed import grow_bed
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.graph import polylines
from vascdask.graph.tables import POINT, Graph

FORK = [(2, (0, 0, 0), (0, 0, 50)), (1.6, (0, 30, 90), (0, 0, 50)), (1.6, (0, 0, 50), (0, -30, 90))]


def scramble(tree, seed=0):
    """The tree with some segments turned round, and the sign that undoes it."""
    flipped = np.random.default_rng(seed).random(len(tree.segments)) < 0.5
    rows, offsets = polylines.rows_of(tree.offsets, np.arange(len(flipped)), flipped)
    ends = np.where(flipped[:, None], tree.ends[:, ::-1], tree.ends)
    return Graph.from_arrays(ends, tree.points[POINT].to_numpy()[rows], offsets), 1 - 2 * flipped


def test_a_fork_leads_away_from_its_trunk():
    segments = vascdask.orient(graph_from_paths(FORK)).segments
    assert segments.outward.tolist() == [1, -1, 1]
    assert segments.branch_order.tolist() == [1, 2, 2]
    assert not segments.flow.any()


@pytest.mark.parametrize(("vessels", "sign"), [("arteries", 1), ("veins", -1)])
def test_a_scrambled_tree_is_restored(vessels, sign):
    graph, right = scramble(arterial_tree((80, 80, 80)))
    segments = vascdask.orient(graph, vessels=vessels).segments
    assert (segments.outward == right).all()
    assert (segments.flow == sign * right).all()


def test_angles_alone_orient_most_of_a_tree_without_radii():
    graph, right = scramble(arterial_tree((80, 80, 80)))
    outward = vascdask.orient(replace(graph, segments=graph.segments.assign(mean_radius_um=0.0))).segments.outward
    assert (outward == right).mean() > 0.8
    assert (outward == -right).mean() < 0.05


def test_a_given_root_overrules_the_shape():
    assert vascdask.orient(graph_from_paths(FORK), root=(1, 29, 88)).segments.outward.tolist() == [-1, 1, 1]


def test_a_lone_vessel_and_a_ring_have_no_direction():
    graph = graph_from_paths([(1, (0, 0, 0), (0, 0, 9)), (1, (5, 0, 0), (5, 9, 0), (5, 0, 9), (5, 0, 0))])
    segments = vascdask.orient(graph, vessels="veins").segments
    assert not segments[["outward", "flow", "branch_order"]].any(axis=None)
    np.testing.assert_allclose(segments.outward_confidence, 0.5, atol=1e-3)


def test_a_mesh_of_like_capillaries_gets_no_guesses():
    rng, side = np.random.default_rng(0), 16
    positions = 30 * (np.stack(np.mgrid[:1, :side, :side], -1)[0] + rng.normal(0, 0.15, (side, side, 3)))
    pairs = [((y, x), (y, x + 1)) for y in range(side) for x in range(side - 1)]
    pairs += [((y, x), (y + 1, x)) for y in range(side - 1) for x in range(y % 2, side, 2)]
    mesh = graph_from_paths([(rng.uniform(2.3, 2.7), positions[a], positions[b]) for a, b in pairs])
    assert (vascdask.orient(mesh).segments.outward != 0).mean() < 0.03


def test_a_junction_may_have_any_number_of_arms():
    arms = [(1, (0, 0, 50), (20 * np.sin(k), 20 * np.cos(k), 90)) for k in range(40)]
    assert (vascdask.orient(graph_from_paths([(3, (0, 0, 0), (0, 0, 50)), *arms])).segments.outward == 1).all()


def test_branch_order_rises_only_at_junctions():
    graph = graph_from_paths([(2.5, (0, 0, -40), (0, 0, 0)), *FORK])
    assert vascdask.orient(graph).segments.branch_order.tolist() == [1, 1, 2, 2]


def test_an_empty_graph_has_the_columns():
    assert list(vascdask.orient(graph_from_paths([])).segments) == list(
        vascdask.orient(graph_from_paths(FORK)).segments
    )


def test_a_broken_mesh_is_not_taken_for_trees():
    rng = np.random.default_rng(0)
    bed = grow_bed(np.full(3, 120.0), rng, wide_vessels=False)
    broken = replace(bed, links=bed.links[rng.random(len(bed.links)) > 0.012]).graph()
    assert len(broken.segments) < len(broken.nodes)
    assert (vascdask.orient(broken).segments.outward != 0).mean() < 0.01


@pytest.mark.parametrize("radius", [1.0, 500.0])
def test_a_tree_of_one_radius_is_oriented_by_its_angles(radius):
    graph, right = scramble(arterial_tree((80, 80, 80)))
    scaled = replace(graph, points=graph.points.assign(**graph.points[POINT] * radius / 20))
    outward = vascdask.orient(replace(scaled, segments=graph.segments.assign(mean_radius_um=radius))).segments.outward
    assert (outward == right).mean() > 0.8


def test_arteries_that_touch_keep_their_direction():
    tree = arterial_tree((80, 80, 80))
    forks = np.flatnonzero(np.bincount(tree.ends.ravel()) == 3)
    positions = tree.nodes[POINT].to_numpy()
    contacts = forks[KDTree(positions[forks, :3]).query(positions[forks[::5], :3], [1, 4])[1]]
    points = np.vstack([tree.points[POINT], positions[contacts.ravel()] * (1, 1, 1, 0) + (0, 0, 0, 20)])
    looped = Graph.from_arrays(np.vstack([tree.ends, contacts]), points, np.arange(0, len(points) + 1, 2))
    assert (vascdask.orient(looped).segments.outward[: len(tree.segments)] == 1).mean() > 0.9
