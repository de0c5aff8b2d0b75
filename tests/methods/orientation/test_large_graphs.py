from dataclasses import replace

import pandas as pd
import pytest

import vascdask
from vascdask.evaluation.arterial import arterial_tree
from vascdask.graph.tables import TABLES
from vascdask.results import streaming
from vascdask.results.loading import load_graph

TREE = arterial_tree((60, 60, 60))
BARE = replace(TREE, segments=TREE.segments[["segment_id", "source", "target"]])


@pytest.fixture(autouse=True)
def every_graph_is_large(monkeypatch):
    monkeypatch.setattr(streaming, "MANY_SEGMENTS", 1)
    monkeypatch.setattr(streaming, "BATCH_POINTS", 15)


def assert_oriented(*graphs):
    expected = vascdask.orient(TREE, vessels="veins")
    for graph in graphs:
        for name in TABLES:
            pd.testing.assert_frame_equal(getattr(graph, name), getattr(expected, name), check_like=True, atol=1e-4)


@pytest.mark.parametrize("graph", [TREE, BARE])
def test_points_are_copied_and_read_only_when_used(graph, tmp_path):
    graph.write(tmp_path / "in")
    found = vascdask.orient(tmp_path / "in", tmp_path / "out", vessels="veins")
    assert "points" not in vars(found)
    assert_oriented(found, replace(found), load_graph(tmp_path / "out"))


def test_a_result_in_an_object_store_stays_a_result(tubes, trace):
    result = trace(tubes((16, 40, 60), (3, (8, 20, 0), (8, 20, 59)), (2, (8, 20, 30), (8, 39, 50))))
    vascdask.orient(result, "memory:///large/oriented")
    copy = vascdask.open_result("memory:///large/oriented")
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(copy, name), getattr(result, name))


@pytest.mark.parametrize("rows", [slice(None, None, -1), [1, 0, *range(2, len(TREE.points))]])
def test_points_out_of_order_are_put_in_order(rows, tmp_path):
    replace(BARE, points=TREE.points.iloc[rows]).write(tmp_path / "in")
    vascdask.orient(tmp_path / "in", tmp_path / "out", vessels="veins")
    assert_oriented(load_graph(tmp_path / "out"))


def test_a_faulty_point_is_named(tmp_path):
    replace(BARE, points=TREE.points.assign(z_um=TREE.points.z_um.where(TREE.points.index != 20))).write(tmp_path)
    with pytest.raises(vascdask.VascdaskError, match="entry 21 of the points"):
        vascdask.orient(tmp_path)
