"""The exports that are written a batch at a time."""

import csv
import shutil
import tracemalloc
from codecs import BOM_UTF8

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import vascdask
from tests.results.exchange.test_exporting import polydata
from vascdask import Graph, VascdaskError
from vascdask.core.sheets import write_sheet
from vascdask.core.storage import StorePath
from vascdask.results.records import write_record

STREAMED = ["csv", "graphml", "vtp", "precomputed"]


def shrink_batches(monkeypatch, points=4, rows=3):
    for name, value in {
        "streaming.BATCH_POINTS": points,
        "streaming.MANY_SEGMENTS": 2,
        "export_batches.BATCH_ROWS": rows,
        "formats.csv_files.SHIFT_BYTES": 7,
        "formats.spool.GROUP_BYTES": 16 * points,
        "formats.neuroglancer.skeletons.GROUP_BYTES": 16 * points,
    }.items():
        monkeypatch.setattr(f"vascdask.results.{name}", value)


def exported(graph, folder, extension):
    """The bytes of each file. The view, which names its own folder, is left out."""
    vascdask.export(graph, f"{folder}/a.{extension}")
    top = StorePath.of(folder)
    return {file.name: (top / file.name).read() for file in top.files() if not file.name.endswith("view.json")}


def store_as_result(graph, folder, **measures):
    graph.write(folder)
    write_record(StorePath.of(folder / "summary.json"), format_version=1, input={}, totals={"points": 1})
    if measures:
        write_record(StorePath.of(folder / "measures/measures.json"), options={"shrinkage": 1})
    for name, table in measures.items():
        table.to_parquet(folder / f"measures/{name}.parquet")
    return folder


@pytest.fixture
def measured(network, tmp_path):
    network.segments["count"] = pd.array([1, 2, 3, 4, 5, None], "Int64")
    segments = network.segments[["segment_id"]].assign(tortuosity=np.arange(6.0), cut_by_face=[True, False] * 3)
    junctions = network.nodes[["node_id"]].iloc[[1, 4]].assign(largest_angle_deg=[120.0, 150.0])
    return store_as_result(network, tmp_path / "result", segments=segments, junctions=junctions)


@pytest.mark.parametrize("extension", [*STREAMED, "swc", "geff"])
def test_the_files_are_the_same_whatever_the_batches(measured, tmp_path, monkeypatch, extension):
    whole = exported(measured, tmp_path / "whole", extension)
    shrink_batches(monkeypatch)
    assert exported(measured, tmp_path / "batched", extension) == whole


def test_measures_join_their_own_rows_across_batches(measured, network, tmp_path, monkeypatch):
    shrink_batches(monkeypatch)
    vascdask.export(measured, tmp_path / "a.csv")
    angles = pd.read_csv(tmp_path / "a.nodes.csv", index_col="node_id").largest_angle_deg
    assert angles.dropna().to_dict() == {7: 120, 2**60 + 1: 150}
    expected = network.segments.assign(tortuosity=np.arange(6.0), cut_by_face=[True, False] * 3)
    write_sheet(expected, tmp_path / "expected.csv")
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "expected.csv").read_bytes()


def test_the_measures_of_another_graph_are_refused(measured, tmp_path):
    pd.DataFrame({"segment_id": [60, 999], "tortuosity": 1.0}).to_parquet(measured / "measures/segments.parquet")
    with pytest.raises(VascdaskError, match="not those of this graph"):
        vascdask.export(measured, tmp_path / "a.vtp")
    assert [path.name for path in tmp_path.iterdir()] == ["result"]


@pytest.mark.parametrize("extension", STREAMED)
@pytest.mark.parametrize("is_in_order", [True, False])
def test_large_tables_of_others_are_completed_as_small_ones(network, tmp_path, monkeypatch, extension, is_in_order):
    """They lack lengths and radii, one segment's points run backwards, and the points have a column of their own."""
    points = network.points.assign(note=np.arange(len(network.points))).iloc[
        np.r_[0:2, 4:1:-1, 5 : len(network.points)]
    ]
    points = points if is_in_order else points.sort_values("segment_id", kind="stable")
    Graph(network.nodes, network.segments[["segment_id", "source", "target"]], points).write(tmp_path / "tables")
    whole = exported(tmp_path / "tables", tmp_path / "whole", extension)
    shrink_batches(monkeypatch)
    if is_in_order:
        monkeypatch.setattr("vascdask.commands.export.load_graph", None)
    assert exported(tmp_path / "tables", tmp_path / "batched", extension) == whole


@pytest.mark.parametrize("extension", STREAMED)
def test_memory_does_not_grow_with_the_points(tmp_path, monkeypatch, extension):
    shrink_batches(monkeypatch, 2**13, 2**12)
    ends, peaks = np.column_stack([np.arange(200), np.arange(1, 201)]), []
    for count in (100, 100, 800):  # the first also pays for the imports
        points = np.random.default_rng(0).uniform(1, 100, (200 * count, 4))
        result = store_as_result(Graph.from_arrays(ends, points, count * np.arange(201)), tmp_path / "result")
        tracemalloc.start()
        vascdask.export(result, tmp_path / f"a.{extension}", overwrite=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 4 * 200 * 700  # under one float32 for each further point


def test_text_stays_text_and_a_late_accent_brings_the_mark_for_excel(network, tmp_path, monkeypatch):
    shrink_batches(monkeypatch)
    labels = ["=1+1", 'a,"b"', "one\r\ntwo", "</data>&", None, "µ"]
    network.segments["label"], network.segments["@mixed"] = labels, pd.Series([-1, "-x", [1, 2], None, 2.5, True])
    for extension in ("csv", "graphml", "vtp"):
        vascdask.export(network, tmp_path / f"a.{extension}")
    assert (tmp_path / "a.csv").read_bytes().startswith(BOM_UTF8 + b"segment_id,")
    assert (tmp_path / "a.points.csv").read_bytes().startswith(b"segment_id,")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["label"] for row in rows] == ["'=1+1", *labels[1:4], "", "µ"]
    assert [row["'@mixed"] for row in rows] == ["-1", "'-x", "[1, 2]", "", "2.5", "True"]
    edges = {row["segment_id"]: row for *_, row in nx.read_graphml(tmp_path / "a.graphml").edges(data=True)}
    assert [edges[number].get("label") for number in network.segments.segment_id] == labels
    names = polydata(tmp_path / "a.vtp").GetCellData().GetAbstractArray("label")
    assert [names.GetValue(row) for row in range(6)] == [label or "" for label in labels]


def test_graphml_refuses_a_character_that_xml_cannot_hold(network, tmp_path):
    network.segments["label"] = "a\x01"
    with pytest.raises(VascdaskError, match=r"cannot hold the character '\\x01'"):
        vascdask.export(network, tmp_path / "a.graphml")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("extension", STREAMED)
def test_a_bucket_gets_the_same_files(network, bucket, tmp_path, monkeypatch, extension):
    monkeypatch.setattr("vascdask.core.storage.MOST_COPY_BYTES", 300)  # so that some are too large to copy
    assert exported(network, f"{bucket.url}/out", extension) == exported(network, tmp_path, extension)


def test_a_file_of_several_parts_is_uploaded_and_moved_whole(bucket, monkeypatch):
    monkeypatch.setattr("vascdask.core.storage.MOST_COPY_BYTES", 300)
    folder, data = StorePath.of(bucket.url), np.random.default_rng(0).bytes(9 * 2**20)
    with (folder / "a").open_to_write() as file:
        file.write(data)
    (folder / "a").move_to(folder / "b", len(data))
    assert folder.names() == ["b"] and (folder / "b").read() == data


def test_a_result_with_empty_parts_is_exported(measured, tmp_path):
    whole = exported(measured, tmp_path / "whole", "csv")
    for name in ("nodes", "segments", "points"):
        table = pd.read_parquet(file := measured / f"{name}.parquet")
        shutil.move(file, tmp_path / name)
        file.mkdir()
        for number, part in enumerate((table[:0], table[:2], table[:0], table[2:], table[:0])):
            part.to_parquet(file / f"part-{number:08d}.parquet", index=False)
    assert exported(measured, tmp_path / "parts", "csv") == whole
