"""Vessels through time."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray
from imagecodecs import png_decode
from pytest import approx

import vascdask
from vascdask.cli import main
from vascdask.evaluation.distortion import crop_graph, distort, drop_segments, merge_segments, random_network, subgraph
from vascdask.evaluation.phantoms import make_phantom
from vascdask.evaluation.rendering import render
from vascdask.graph.tables import POSITION

SHAPE, VOXEL = (64, 100, 100), (2.0, 2.0, 2.0)


def without(graph, *ids):
    return subgraph(graph, ~graph.segments.segment_id.isin(ids))


def volume(values):
    return xarray.DataArray(values, {axis: 2.0 * np.arange(size) for axis, size in zip("zyx", SHAPE, strict=True)})


def states_of(tracks, segment_id, time):
    (vessel,) = tracks.vessel_id[(tracks.time == time) & (tracks.segment_id == segment_id)]
    return list(tracks.state[tracks.vessel_id == vessel])


@pytest.fixture(scope="module")
def network():
    return random_network(200, np.random.default_rng(0))


def test_the_images_tell_a_vessel_that_one_scan_missed_from_one_that_closed():
    graph, rng = make_phantom("mask", SHAPE, VOXEL, wide_vessels=False).truth, np.random.default_rng(0)
    offset = (graph.points.groupby("segment_id")[POSITION].mean() - np.array(SHAPE)).pow(2).sum(axis=1)
    closed, stalled, sprouted, missed = offset[graph.segments.length_um > 35].nsmallest(4).index
    gone = [(sprouted,), (sprouted, stalled), (closed,), (closed,)]
    unseen = [(), (missed,), (), (missed,)]
    images = [volume(rng.normal(100 + 400 * render(without(graph, *ids), SHAPE, VOXEL), 8)) for ids in gone]
    graphs = [without(graph, *ids, *more) for ids, more in zip(gone, unseen, strict=True)]
    tracks = vascdask.track(graphs, images=images).tracks
    assert tracks.vessel_id.nunique() == len(graph.segments)
    assert states_of(tracks, closed, 0) == ["present", "present", "absent", "absent"]
    assert states_of(tracks, stalled, 0) == ["present", "absent", "present", "present"]
    assert states_of(tracks, sprouted, 3) == ["absent", "absent", "present", "present"]
    assert states_of(tracks, missed, 0) == ["present", "untraced", "present", "untraced"]
    assert (tracks.state != "present").sum() == 7
    assert (tracks.segment_id.isna() == (tracks.state != "present")).all()

    blind = vascdask.track(graphs).tracks
    assert states_of(blind, missed, 0) == ["present", "untraced", "present", "unknown"]
    assert "absent" not in set(blind.state)

    right = volume(np.broadcast_to(np.arange(SHAPE[2]) >= 50, SHAPE))
    left = vascdask.track(graphs[:2], exclude=right).tracks
    assert left.x_um.max() < 100 and left.vessel_id.nunique() == approx(len(graph.segments) / 2, rel=0.3)


def test_an_id_holds_through_turns_and_new_segment_ids(network, tmp_path, capsys):
    rng = np.random.default_rng(1)
    copies = [distort(network, rng, 0.5, warp=0.01, scale=scale) for scale in (1.0, 1.2)]
    for time, graph in enumerate([network, *(copy.graph for copy in copies)]):
        graph.write(tmp_path / str(time))
    command = ["track", *(str(tmp_path / str(time)) for time in range(3)), "-o", str(tmp_path / "out")]
    assert [main(command), main(command), main([*command, "--overwrite"])] == [0, 1, 0]
    assert "no vessel is called absent" in capsys.readouterr().out
    tracks = pd.read_parquet(tmp_path / "out/tracks.parquet")
    ids, radii = (
        tracks.pivot(index="vessel_id", columns="time", values=name) for name in ("segment_id", "mean_radius_um")
    )
    assert len(ids) == approx(len(network.segments), rel=0.03)
    for time, copy in enumerate(copies, 1):
        assert (ids[time].map(copy.segments) == ids[0]).sum() > 0.96 * len(ids)
        assert (radii[time] / radii[0]).median() == approx(1, abs=0.03)  # in the first graph's frame
    first = tracks.query("time == 0").dropna()
    middles = network.points.groupby("segment_id")[POSITION].median().loc[first.segment_id]
    assert np.median(np.linalg.norm(first[POSITION].to_numpy() - middles, axis=1)) < 8
    assert png_decode((tmp_path / "out/tracks.png").read_bytes()).std() > 10


@pytest.mark.parametrize("order", [1, -1])
def test_a_missed_side_branch_leaves_the_vessels_on_either_side_of_it_apart(network, order):
    degree = np.bincount(network.ends.ravel())
    is_long = np.bincount(network.ends.ravel(), (network.segments.length_um < 25).repeat(2)) == 0
    junction_of = network.ends[np.arange(len(network.ends)), degree[network.ends].argmax(1)]
    branch = np.flatnonzero((np.sort(degree[network.ends]) == [1, 3]).all(1) & is_long[junction_of])[0]
    pieces = set(np.flatnonzero((network.ends == junction_of[branch]).any(1))) - {branch}
    tracks = vascdask.track([merge_segments(without(network, branch)), network][::order]).tracks
    ids = tracks.pivot(index="vessel_id", columns="time", values="segment_id").iloc[:, ::order].set_axis([0, 1], axis=1)
    assert len(ids) == len(network.segments) and list(ids[1][ids[0].isna()]) == [branch]
    assert ids[1].isin(pieces).sum() == 2 and ids[0][ids[1].isin(pieces)].nunique() == 1


def test_missed_vessels_make_no_new_ids_and_those_out_of_view_are_unknown(network):
    rng = np.random.default_rng(2)
    graphs = [drop_segments(network, 0.1, rng) for _ in range(4)]
    tracks = vascdask.track([*graphs[:2], crop_graph(network, 0, (1, 1, 0.6)), *graphs[2:]]).tracks
    assert tracks.vessel_id.nunique() == approx(len(network.segments), rel=0.05)
    assert set(tracks.query("time == 2 and x_um > 220").state) == {"unknown"}
    assert (tracks.query("time == 1").state == "untraced").mean() == approx(0.08, abs=0.04)


def test_each_command_reads_its_own_table_of_a_settings_file(network, tubes, tmp_path):
    network.write(graph := str(tmp_path / "graph"))
    rate = "false-discovery-rate = 0.2"
    tables = (
        f"[track]\n{rate}\n[register]\n{rate}\n[measure]\nsurface-z = 0\nmaps = false\n[compare]\ntest = 'permutation'"
    )
    (file := tmp_path / "settings.toml").write_text(tables)
    (sheet := tmp_path / "samples.csv").write_text("result,animal,group\nmeasure,1,a")
    for command, *inputs in (
        ("track", graph, graph),
        ("register", graph, graph),
        ("measure", graph),
        ("compare", sheet),
    ):
        assert main([command, *map(str, inputs), "-o", str(tmp_path / command), "--settings", str(file)]) == 0
    names = ("measure/measures", "track/tracks", "compare/comparison", "register/registration")
    measures, tracks, comparison, registration = (json.loads((tmp_path / f"{name}.json").read_text()) for name in names)
    assert tracks["settings"]["false-discovery-rate"] == registration["settings"]["false-discovery-rate"] == 0.2
    assert (measures["surface"], comparison["test"]) == ("z = 0 µm", "permutation")
    for rate, given in ((0.2, None), (0.05, 0.05)):  # the call wins, even with the default
        for found in (
            vascdask.track([network, network], settings_file=file, false_discovery_rate=given),
            vascdask.register(network, network, settings_file=file, false_discovery_rate=given),
        ):
            assert found.summary["settings"]["false-discovery-rate"] == rate
    assert vascdask.measure(network, tmp_path / "again", settings_file=file).summary["surface"] == "z = 0 µm"
    mask = tubes((20, 20, 40), (3, (9, 9, -9), (9, 9, 50)))
    assert (
        len(vascdask.run(mask, tmp_path / "run", settings_file=file, voxel_size=(1, 1, 1), segmented=True).segments)
        == 1
    )


def test_faults_are_named(network, tmp_path):
    stranger = random_network(25, np.random.default_rng(5))
    for graphs, options, message in (
        ([network], {}, "two graphs or more"),
        ("ab", {}, "two graphs or more"),
        ([network, network], {"images": ["a.tif"]}, "2 graphs but 1 images"),
        ([random_network(25, np.random.default_rng(4)), stranger], {}, "time 1 .* does not fit"),
    ):
        with pytest.raises(vascdask.VascdaskError, match=message):
            vascdask.track(graphs, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("command", [vascdask.register, lambda *graphs: vascdask.track(graphs)])
def test_graphs_from_two_releases_are_warned_of(phantom_result, tmp_path, caplog, command):
    older = shutil.copytree(phantom_result.folder.path, tmp_path / "older")
    command(phantom_result, older)
    assert "traced by" not in caplog.text
    (older / "summary.json").write_text(json.dumps(phantom_result.summary | {"vascdask_version": "0.2.0"}))
    command(phantom_result, older)
    assert f"traced by vascdask {phantom_result.summary['vascdask_version']} and 0.2.0" in caplog.text
