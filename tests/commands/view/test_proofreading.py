"""What the viewer reads and writes, with no window."""

import numpy as np
import pandas as pd
import pytest

import vascdask
from vascdask import VascdaskError
from vascdask.commands.view import nearby
from vascdask.commands.view.drawing import ColourScale, Drawing
from vascdask.commands.view.plugin import get_reader
from vascdask.commands.view.proofreading import Proofreading
from vascdask.commands.view.trials import Trial, describe_settings
from vascdask.commands.view.volumes import open_volumes
from vascdask.core.boxes import Box
from vascdask.core.storage import StorePath
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.graph import polylines
from vascdask.graph.tables import POSITION, TABLES, write_table

EVERYWHERE = np.outer([-np.inf, np.inf], np.ones(3))


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_the_preview_is_what_edit_makes_of_the_file(result, at):
    before, marked = contents(result.folder.path), Proofreading(result, None, None)
    marked.correct("join", at(30, 78), at(30, 114))
    marked.correct("uncross", at(90, 50))
    marked.correct("cut", at(90, 100))
    marked.correct("delete", at(130, 145))
    shown = marked.segments_in(EVERYWHERE)
    edited = vascdask.edit(result, edits=result.folder.parent / "result-edits.csv")
    assert len(edited.segments) == 4
    assert polylines.lengths(shown.points, shown.offsets).sum() == pytest.approx(edited.segments.length_um.sum())
    assert Drawing.of(shown, EVERYWHERE).junctions.empty
    assert contents(result.folder.path) == before


def test_the_preview_deletes_no_more_than_edit_does(result, at):
    marked = Proofreading(result, None, None)
    marked.correct("delete", at(90, 5))
    edited = vascdask.edit(result, edits=marked.edits.file)
    lost = result.segments.set_index("segment_id").length_um[marked.preview.removed]
    assert len(lost) == 1
    assert edited.segments.length_um.sum() == pytest.approx(result.segments.length_um.sum() - lost.sum())


def test_a_row_that_edit_or_classify_would_refuse_is_not_kept(result, at):
    marked = Proofreading(result, None, None)
    with pytest.raises(VascdaskError, match="no junction of four arms"):
        marked.correct("uncross", at(30, 40))
    assert not marked.edits.file.is_file()
    marked.seed("artery", at(30, 40))
    with pytest.raises(VascdaskError, match="both kinds"):
        marked.seed("vein", at(30, 20))
    assert marked.seeds.read().kind.tolist() == ["artery"]


def test_undo_goes_back_through_both_files_but_keeps_another_programs_rows(result, at, tmp_path):
    marked = Proofreading(result, None, None)
    marked.correct("cut", at(90, 100))
    marked.seed("vein", at(30, 40))
    marked.correct("delete", at(130, 145))
    assert [marked.undo().name for _ in range(2)] == ["result-edits.csv", "result-seeds.csv"]
    assert [name for name, _ in marked.marks] == ["cut"]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["result", "result-edits.csv"]
    marked.edits.file.write(typed := marked.edits.file.read() + b"cut,132,2030,-260,,,\r\n")
    with pytest.raises(VascdaskError, match="another program"):
        marked.undo()
    assert marked.edits.file.read() == typed


def test_a_typed_file_keeps_its_rows_and_notes_and_a_copy(result, at, tmp_path):
    typed = "Mouse 3\nAction;Z_um;Y_um;X_um;note\nCut;132;2090,5;-200;=größer\n".encode("utf-16")
    (file := tmp_path / "mine.csv").write_bytes(typed)
    marked = Proofreading(result, file, None)
    marked.correct("join", at(30, 78), at(30, 114))
    marked.correct("delete", at(130, 145))
    assert [copy.read_bytes() for copy in tmp_path.glob("mine.csv.*.bak")] == [typed]
    rows = marked.edits.read()
    assert (rows.action.tolist(), rows.y_um[0], rows.note[0]) == (["Cut", "join", "delete"], 2090.5, "=größer")
    for _ in range(2):
        marked.undo()
    assert file.read_bytes() == typed


def test_no_file_of_marks_may_lie_in_the_result_or_the_input(result):
    for folder in (result.folder, StorePath.of(result.summary["input"]["name"])):
        with pytest.raises(VascdaskError, match="never changes"):
            vascdask.view(result, seeds=folder / "seeds.csv")


def test_only_the_parts_near_a_box_are_read(tmp_path, monkeypatch):
    for number in range(6):
        part = graph_from_paths([(2, (0, 0, 100 * number), (0, 0, 100 * number + 50))])
        for name in TABLES:
            table = getattr(part, name)
            ids = table.filter(["node_id", "segment_id", "source", "target"]) + 10 * number
            write_table(table.assign(**ids), StorePath.of(tmp_path / f"{name}.parquet/part-{number}.parquet"))
    read, read_part = [], nearby.read_part
    monkeypatch.setattr(nearby, "read_part", lambda part: read.append(part.name) or read_part(part))
    found = nearby.StoredGraph(StorePath.of(tmp_path)).touching(np.array([[-1, -1, 320], [1, 1, 330]]))
    assert found.table[["segment_id", "length_um"]].to_numpy().tolist() == [[30, 50]]
    assert set(read) == {"part-0.parquet", "part-3.parquet"}  # the first gives the columns


def test_an_empty_result_opens(trace):
    marked = Proofreading(trace(np.zeros((8, 16, 16), bool)), None, None)
    marked.reload()
    assert not len(Drawing.of(marked.segments_in(EVERYWHERE), EVERYWHERE).steps)
    assert marked.doubts.empty


def test_a_click_takes_the_vessel_that_shows_in_the_slab():
    graph = graph_from_paths([(2, (z, 5, 0), (z, 5, 20)) for z in (0, 30)])
    segments = nearby.Segments(graph.segments, graph.points[[*POSITION, "radius_um"]].to_numpy(), graph.offsets)
    drawing, down = Drawing.of(segments, EVERYWHERE), np.array([1, 0, 0])
    is_seen = drawing.find_seen(np.array([[20, -np.inf, -np.inf], [27, np.inf, np.inf]]), np.full(3, 1.5))
    row, place = drawing.pick(np.array([0, 7, 8]), down, is_seen, 3)
    assert (row, place.tolist()) == (1, [30, 5, 8])
    assert drawing.pick(np.array([0, 9, 8]), down, is_seen, 3) is None


def test_every_column_gives_colours_even_with_a_join_that_has_none(result, at):
    marked = Proofreading(result, None, None)
    marked.correct("join", at(30, 78), at(30, 114))
    drawing = Drawing.of(marked.segments_in(EVERYWHERE), EVERYWHERE)
    columns = ["radius_um", *marked.graph.empty.table]
    assert {"confidence", "tortuosity"} <= set(columns)
    for column in columns:
        colours = ColourScale(column).colours(drawing.values(column))
        assert colours.shape == (len(drawing.steps), 4) and np.isfinite(colours).all()


def test_colours_last_as_the_view_moves():
    for first, later in (([1.0, 5, 9], [5, np.nan, 700]), (["b", "a", "vein"], ["a", None, "vein"])):
        scale = ColourScale("column")
        colours, again = scale.colours(pd.Series(first)), scale.colours(pd.Series(later))
        np.testing.assert_array_equal(again[[0, 2]], colours[1:])
        assert len(np.unique(np.vstack([colours, again]), axis=0)) == 4


@pytest.fixture(scope="module")
def cropped(drawn_result, tmp_path_factory):
    """A part of an image that has coarser levels."""
    folder = tmp_path_factory.mktemp("cropped")
    vascdask.convert(drawn_result.summary["input"]["name"], folder / "image.ome.zarr")
    return vascdask.run(folder / "image.ome.zarr", folder / "result", roi=(3, 30, 11, 60, 21, 190), smoothing=1)


@pytest.mark.parametrize("name", ["image", "mask"])
@pytest.mark.parametrize(("longest", "factor"), [(200, 1), (90, 2)])
def test_every_level_puts_a_vessel_where_the_graph_has_it(cropped, name, longest, factor):
    volume = open_volumes(cropped, None).by_name[name]
    patch = volume.read(*volume.plan(Box.of(cropped.summary["input"]["shape"]), np.full(3, longest)))
    across = patch.voxels[:, :, :10].sum((0, 2)).astype(float)
    row = np.average(np.arange(len(across)), weights=(across - np.median(across)).clip(0) ** 2)
    assert patch.factor[1] == factor
    # A coarse voxel of a mask is set if either of its fine ones is, which can move a vessel by half of one of those.
    slack = 0.51 if name == "mask" and factor > 1 else 0.25
    assert 11 + patch.first_centre[1] + row * factor == pytest.approx(30, abs=slack)


def test_a_trial_repeats_the_settings_in_the_whole_images_voxels(cropped):
    source = open_volumes(cropped, None).source
    trial = Trial.of(cropped, source, Box((0, 0, 0), (10, 20, 30)), describe_settings(cropped))
    assert " ".join(trial.arguments[2:]) == "--smoothing 1.0 --voxel-size 2.0 1.0 1.0 --roi 3 13 11 31 21 51"


def test_an_edited_result_and_that_of_a_mask_know_their_settings(result, tmp_path, trace, tubes):
    assert describe_settings(vascdask.edit(result, tmp_path / "edited", shortest_spur=5)) == "--longest-bridge 0.0"
    labels = 3 * tubes((16, 16, 40), (3, (8, 8, 0), (8, 8, 39))).astype(np.uint8)
    assert (
        describe_settings(trace(labels, segmented=True, label=3, orient=False)) == "--segmented --label 3 --no-orient"
    )


def test_a_result_whose_image_is_gone_shows_its_mask(result):
    result.summary["input"]["name"] += "-moved"
    volumes = open_volumes(result, None)
    assert list(volumes.by_name) == ["mask"]
    assert "--image" in volumes.note


def test_the_plugin_takes_only_results(result):
    assert get_reader(str(result.folder)) and get_reader(str(result.folder / "summary.json"))
    assert not get_reader(result.summary["input"]["name"]) and not get_reader(str(result.folder / "report.html"))


def test_the_command_says_what_it_lacks(result, monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    for is_installed, message in ((False, r"vascdask\[napari\]"), (True, "needs a screen")):
        monkeypatch.setattr("vascdask.commands.view.command.find_spec", lambda _, found=is_installed: found)
        with pytest.raises(VascdaskError, match=message):
            vascdask.view(result)
