from itertools import product

import numpy as np
import pandas as pd
import pytest

from vascdask import Graph, VascdaskError, register
from vascdask.commands.register import matching
from vascdask.commands.register.inputs import LANDMARK_COLUMNS
from vascdask.evaluation.distortion import (
    crop_graph,
    distort,
    drop_nodes,
    drop_segments,
    match_rates,
    merge_segments,
    random_network,
    subgraph,
)
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.graph.tables import POINT, POSITION
from vascdask.results import streaming


@pytest.fixture
def rng():
    return np.random.default_rng(4)


@pytest.fixture(scope="module")
def base():
    return random_network(300, np.random.default_rng(0))


def f1(fixed, copy, **options):
    return match_rates(register(fixed, copy.graph, **options).node_matches, copy.nodes, fixed.nodes.node_id)["f1"]


def scaled(graph, factors):
    ends = graph.segments[["source", "target"]].to_numpy()
    return Graph.from_arrays(ends, graph.points[POINT].to_numpy() * factors, graph.offsets)


@pytest.mark.parametrize(
    ("lost", "distortion", "least"),
    [
        (0.05, {"jitter_um": 12}, 0.97),
        (0.3, {"jitter_um": 6}, 0.92),
        (0.05, {"jitter_um": 2, "warp": 0.02, "scale": 0.5}, 0.98),
        (0.05, {"jitter_um": 2, "warp": 0.02, "scale": 2.0}, 0.98),
    ],
)
def test_distorted_copies_are_matched(base, rng, lost, distortion, least):
    assert f1(drop_nodes(base, lost, rng), distort(drop_nodes(base, lost, rng), rng, **distortion)) > least


def test_partial_overlap_reports_changes_only_where_both_reach(base, rng):
    fixed, copy = crop_graph(base, 0, (1, 1, 0.7)), distort(crop_graph(base, (0, 0, 0.3), 1), rng, 1, scale=1.2)
    found = register(fixed, copy.graph)
    assert match_rates(found.node_matches, copy.nodes, fixed.nodes.node_id)["f1"] > 0.98
    assert (~fixed.segments.segment_id.isin(copy.segments)).sum() > 100 > 3 * len(found.changes)


def test_a_small_field_is_found_in_a_large_graph_either_way_round(rng):
    whole = random_network(3000, rng)
    field = distort(crop_graph(whole, 0.4, 0.7), rng, 2, scale=1.5)
    assert f1(whole, field) > 0.97
    swapped = register(field.graph, whole).node_matches
    assert len(swapped) > 0.9 * len(field.nodes) and (field.nodes[swapped.fixed_id].values == swapped.moving_id).all()


def test_a_flat_network_is_matched(rng):
    flat = scaled(crop_graph(random_network(1500, rng), 0, (0.2, 1, 1)), [0, 1, 1, 1])
    assert f1(flat, distort(flat, rng, 1, scale=1.0)) > 0.97


def test_regions_and_worker_processes_give_the_same_matches(rng, monkeypatch):
    fixed = random_network(1200, rng)
    moving = distort(fixed, rng, 2, warp=0.02, scale=1.0).graph
    whole = register(fixed, moving).node_matches
    monkeypatch.setattr(matching, "REGION_NODES", 400)
    parts = register(fixed, moving, workers=1).node_matches
    assert len(whole) == len(fixed.nodes)
    pd.testing.assert_frame_equal(whole[["fixed_id", "moving_id"]], parts[["fixed_id", "moving_id"]])


def test_large_tables_are_streamed_and_give_the_same_registration(base, rng, tmp_path, monkeypatch):
    moving = distort(base, rng, 1, scale=1.0).graph
    moving.segments["confidence"] = rng.random(len(moving.segments))
    expected = register(base, moving)
    bare = moving.segments[["segment_id", "source", "target", "confidence"]]
    Graph(moving.nodes, bare.rename(columns={"source": "target", "target": "source"}), moving.points).write(
        tmp_path / "in"
    )
    monkeypatch.setattr(streaming, "MANY_SEGMENTS", 10)
    monkeypatch.setattr(streaming, "BATCH_POINTS", 500)
    found = register(base, tmp_path / "in", tmp_path / "out")
    assert "points" not in vars(found.moved)
    pd.testing.assert_frame_equal(found.segment_matches, expected.segment_matches)
    pd.testing.assert_frame_equal(found.moved.points, expected.moved.points)
    np.testing.assert_allclose(found.moved.segments.mean_radius_um, expected.moved.segments.mean_radius_um)
    assert found.moved.segments.confidence.equals(moving.segments.confidence)


def test_a_vessel_split_by_a_side_branch_matches_both_pieces(base, rng):
    degree = np.bincount(base.ends.ravel())
    branch = np.flatnonzero((np.sort(degree[base.ends]) == [1, 3]).all(1) & (base.segments.length_um > 30))[0]
    junction = base.ends[branch][degree[base.ends[branch]].argmax()]
    pieces = set(np.flatnonzero((base.ends == junction).any(1))) - {branch}
    found = register(
        base, distort(merge_segments(subgraph(base, base.segments.index != branch)), rng, 1, scale=1.0).graph
    )
    split = found.segment_matches.query("not whole")
    assert set(split.fixed_id) == pieces and split.moving_id.nunique() == 1
    assert found.changes.query("change == 'uncertain'").fixed_id.tolist() == [branch]


def test_loops_parallel_segments_and_hubs(base, rng):
    a, b = base.points[POSITION].to_numpy()[[0, base.offsets[1] - 1]]
    paths = np.split(base.points[POSITION].to_numpy(), base.offsets[1:-1])
    extra = [(a, (a + b) / 2 + 20, b), (a, a + np.array([20, 0, 0]), a + np.array([0, 20, 0]), a)]
    extra += [(a, a + 30 * way) for way in rng.normal(size=(8, 3))]
    fixed = graph_from_paths([(3, *path) for path in paths + extra])
    copy = distort(fixed, rng, 0.5, scale=1.0)
    assert match_rates(register(fixed, copy.graph).segment_matches, copy.segments, fixed.segments.segment_id)["f1"] == 1


def test_wider_and_narrower_are_told_from_measurement_noise(base, rng):
    factors = np.ones((len(base.points), 4))
    factors[:, 3] = base.points.segment_id.map({10: 2.0, 20: 0.5}).fillna(1)
    changes = register(base, distort(scaled(base, factors), rng, 1, scale=1.5).graph).changes.set_index("fixed_id")
    assert changes.change[[10, 20]].tolist() == ["wider", "narrower"] and len(changes) < 6


def test_confidence_is_lower_for_wrong_matches(rng):
    whole = random_network(2000, rng)
    copy = distort(drop_segments(drop_nodes(whole, 0.3, rng), 0.1, rng), rng, 7)
    matches = register(drop_nodes(whole, 0.3, rng), copy.graph).node_matches
    right = copy.nodes[matches.moving_id].values == matches.fixed_id
    assert matches.confidence.between(0.5, 1).all() and right[matches.confidence > 0.99].mean() > 0.98
    assert matches.confidence[~right].mean() < 0.9 < matches.confidence[right].mean()


def test_max_distance_is_a_limit(base, rng):
    moving = distort(base, rng, 5).graph
    assert len(register(base, moving, max_distance=5).node_matches) < 0.5 * len(register(base, moving).node_matches)


@pytest.mark.parametrize("nodes", [25, 150])
def test_strangers_are_refused(rng, nodes, tmp_path):
    with pytest.raises(VascdaskError, match="no reliable alignment"):
        register(random_network(nodes, rng), random_network(nodes, rng), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_mirror_image_is_noticed_and_matched_on_request(base, rng):
    copy = distort(scaled(base, [-1, 1, 1, 1]), rng, 1, scale=1.0)
    with pytest.raises(VascdaskError, match="--mirrored"):
        register(base, copy.graph)
    found = register(base, copy.graph, mirrored=True)
    assert len(found.node_matches) == len(base.nodes) and found.node_matches.distance_um.median() < 2


def test_a_symmetric_graph_needs_landmarks(rng, tmp_path):
    corners = [40.0 * np.array(corner) for corner in product(range(4), repeat=3)]
    lattice = graph_from_paths(
        [(3, at, at + step) for at in corners for step in 40 * np.eye(3) if (at + step).max() < 130]
    )
    copy = distort(lattice, rng, 0.5, scale=1.0)
    with pytest.raises(VascdaskError, match="several poses"):
        register(lattice, copy.graph)
    moving = copy.graph.nodes.set_index("node_id")[POSITION].loc[copy.nodes.index[[0, 3, 60]]]
    marks = np.hstack([lattice.nodes[POSITION].to_numpy()[[0, 3, 60]], moving])
    text = pd.DataFrame(marks, columns=[name.upper() for name in LANDMARK_COLUMNS]).to_csv(sep=";", decimal=",")
    (tmp_path / "marks.csv").write_text(f"Picked on Monday\n\n{text}", "utf-16")
    assert f1(lattice, copy, landmarks=tmp_path / "marks.csv") == 1


def test_landmarks_that_the_vessels_do_not_confirm_are_obeyed_and_flagged(base, rng, tmp_path):
    pd.DataFrame(np.tile(100 * np.eye(3), 2), columns=LANDMARK_COLUMNS).to_csv(tmp_path / "marks.csv")
    found = register(base, random_network(300, rng), landmarks=tmp_path / "marks.csv")
    assert not found.summary["alignment"]["confirmed"] and len(found.node_matches) < 60
    assert set(found.changes.change) == {"uncertain"}
    np.testing.assert_allclose(found.transform([1, 2, 3]), [1, 2, 3], atol=1e-6)
    pd.DataFrame(np.arange(18).reshape(3, 6), columns=LANDMARK_COLUMNS).to_csv(tmp_path / "marks.csv")
    with pytest.raises(VascdaskError, match="not all on one line"):
        register(base, base, landmarks=tmp_path / "marks.csv")


@pytest.mark.parametrize(
    ("vessels", "message"),
    [
        ([], "too small"),
        ([(1, (0, 0, 0), (5, 5, 9))], "too small"),
        ([(1, (0, 0, i), (0, 0, i + 1)) for i in range(9)], "along one line"),
        ([(1, (0, 0, 0), (i, 9, 0), (9, 0, i), (0, 0, 0)) for i in range(9)], "degenerate"),
        ([(1, (i, i * i, 0), (i, 0, 40 - i * i)) for i in range(9)], "no reliable alignment"),
    ],
)
def test_small_and_degenerate_graphs(base, vessels, message):
    for pair in ((base, graph_from_paths(vessels)), (graph_from_paths(vessels), base)):
        with pytest.raises(VascdaskError, match=message):
            register(*pair)
