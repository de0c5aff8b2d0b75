"""In a capillary bed, only what a second scan would repeat is stated."""

import numpy as np

import vascdask
from vascdask.evaluation.arterial import arterial_tree
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.graph.tables import POINT, Graph


def test_capillaries_that_fork_like_a_tree_get_no_direction_if_they_have_loops():
    """A thin slab of a bed looks so, as its faces cut most of the loops."""
    tree = arterial_tree((80, 80, 80))
    points = tree.points[POINT].to_numpy() / 10
    points[:, 3] = 1.5 * (points[:, 3] / points[:, 3].min()) ** 0.2
    twice = np.append(np.arange(len(tree.segments)), np.arange(5, len(tree.segments), 20))
    looped = Graph.from_arrays(tree.ends[twice], points.reshape(-1, 2, 4)[twice], 2 * np.arange(len(twice) + 1))
    assert vascdask.orient(Graph.from_arrays(tree.ends, points, tree.offsets)).segments.outward.all()
    assert not vascdask.orient(looped).segments[["outward", "branch_order"]].any(axis=None)


def test_capillary_branches_do_not_raise_the_order_of_a_trunk():
    trunk = [(14 - 1.5 * i, (0, 40 * i, 0), (0, 40 * i + 40, 0)) for i in range(4)]
    rungs = [(2, (0, 40 * i, 0), (0, 40 * i + 20, 40)) for i in range(1, 5)]
    mesh = [(2, (0, y, x), (0, y + 40, x)) for y in (60, 100, 140) for x in (40, 80)]
    mesh += [(2, (0, y, 40), (0, y, 80)) for y in (60, 100, 140, 180)]
    for missed in (0, 1):
        segments = vascdask.orient(graph_from_paths(trunk + rungs[missed:] + mesh)).segments
        assert segments.outward[:3].tolist() == segments.branch_order[:3].tolist() == [1, 1, 1]
        assert not segments.outward[4:].any()
