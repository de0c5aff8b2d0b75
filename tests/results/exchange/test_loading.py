import numpy as np
import pandas as pd
import pytest

from vascdask import Graph, VascdaskError
from vascdask.results.loading import load_graph

FORK = "10 1 0 0 0 2 -1\n11 3 3 0 0 2 10\n5 3 6 0 0 2 11\n13 3 6 4 0 1 5\n2 3 6 0 5 1 5\n"


def bare(**changes):
    """Two segments with ids and ends alone, whose points are out of order, and one of them backwards."""
    nodes = pd.DataFrame({"node_id": [70, 2**60 + 1, 9], "z_um": 0, "y_um": [0, 0, 4], "x_um": [0, 3, 3]})
    segments = pd.DataFrame({"segment_id": [8, 3], "source": [70, 2**60 + 1], "target": [2**60 + 1, 9]})
    points = pd.DataFrame({"segment_id": [3, 8, 3, 8], "z_um": 0, "y_um": [4, 0, 0, 0], "x_um": [3, 0, 3, 3]})
    tables = {"nodes": nodes.assign(radius_um=2), "segments": segments, "points": points.assign(radius_um=2)}
    return Graph(**{name: changes.get(name, lambda t: t)(table) for name, table in tables.items()})


def test_bare_tables_are_completed(tmp_path):
    bare().write(tmp_path)
    graph = load_graph(tmp_path)
    assert graph.nodes.node_id.tolist() == [70, 2**60 + 1, 9]
    assert graph.segments.length_um.tolist() == [3, 4]
    assert graph.segments.mean_radius_um.tolist() == pytest.approx([2, 2])
    assert graph.segments.flow.tolist() == graph.segments.outward.tolist() == [0, 0]
    assert graph.points.segment_id.tolist() == [8, 8, 3, 3]
    assert graph.points.y_um.tolist() == [0, 0, 0, 4]


def test_a_graph_may_be_empty(tmp_path):
    bare(**dict.fromkeys(["nodes", "segments", "points"], lambda t: t[:0])).write(tmp_path)
    assert load_graph(tmp_path).offsets.tolist() == [0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes": lambda t: t.drop(columns="x_um")}, "no column x_um"),
        ({"nodes": lambda t: t.assign(node_id=9)}, "node_id 9 more than once"),
        ({"nodes": lambda t: t[:2]}, "ends at node 9, which is not listed"),
        ({"segments": lambda t: t[:1]}, "on segment 3, which is not listed"),
        ({"segments": lambda t: t.assign(flow=5)}, "flow must be 1, 0 or -1"),
        ({"segments": lambda t: t.assign(source=1.5)}, "source must be a whole number"),
        ({"points": lambda t: t[1:]}, "segment 3 .* fewer than two points"),
        ({"points": lambda t: t.assign(z_um=[0, np.nan, 0, 0])}, "entry 2 .* z_um must be a number"),
        ({"points": lambda t: t.assign(radius_um=-1)}, "radius_um must be a number of at least 0"),
    ],
)
def test_broken_tables_are_explained(tmp_path, changes, message):
    bare(**changes).write(tmp_path)
    with pytest.raises(VascdaskError, match=message):
        load_graph(tmp_path)


def test_an_unfinished_result_is_refused(tmp_path):
    bare().write(tmp_path)
    (tmp_path / "vascdask-work").mkdir()
    with pytest.raises(VascdaskError, match="unfinished"):
        load_graph(tmp_path)


def test_swc_keeps_ids_and_runs_from_the_root(tmp_path):
    (tmp_path / "a.SWC").write_text("# Units: mm\n" + FORK)
    graph = load_graph(tmp_path / "a.SWC")
    found = sorted(graph.segments[["source", "target", "length_um"]].to_numpy().tolist())
    assert found == [[5, 2, 5000], [5, 13, 4000], [10, 5, 6000]]
    assert graph.nodes.set_index("node_id").loc[2].tolist() == [5000, 0, 6000, 1000]


def test_a_unit_is_never_guessed(tmp_path):
    (tmp_path / "a.swc").write_text(FORK)
    with pytest.raises(VascdaskError, match=r"states no unit.*a\.swc:mm"):
        load_graph(tmp_path / "a.swc")
    with pytest.raises(VascdaskError, match="'pixel' is not a unit"):
        load_graph(f"{tmp_path}/a.swc:pixel")
    assert load_graph(f"{tmp_path}/a.swc:µm").segments.length_um.sum() == 15
