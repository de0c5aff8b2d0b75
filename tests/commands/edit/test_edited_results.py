import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from imageio import v3 as imageio

import vascdask
from vascdask import VascdaskError
from vascdask.cli import main
from vascdask.pipeline import tasks
from vascdask.results.measures import open_measures

SHAPE = (24, 64, 96)
BRANCH = ("delete", 12, 30, 48)


@pytest.fixture(scope="module")
def tee(tubes):
    """A vessel across the volume, a branch that ends within it, and a short one that a face cuts."""
    vessels = (3, (12, 12, -5), (12, 12, 101)), (2.5, (12, 12, 48), (12, 45, 48)), (2.5, (12, 12, 20), (12, -5, 20))
    return tubes(SHAPE, *vessels)


@pytest.fixture(scope="module")
def traced(tee, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tee") / "result"
    return vascdask.run(tee, folder, voxel_size=(1, 1, 1), segmented=True, vessels="arteries")


def contents(folder):
    return {path: path.read_bytes() for path in Path(str(folder)).rglob("*") if path.is_file()}


def totals(result):
    return open_measures(result.folder).summary["totals"]


def test_the_output_is_a_whole_result_that_outlasts_its_untouched_source(phantom_result, tmp_path, check_whole):
    source = shutil.copytree(phantom_result.folder.path, tmp_path / "source")
    before = contents(source)
    assert main(["edit", str(source), "-o", str(tmp_path / "out"), "--shortest-spur", "40", "--largest-piece"]) == 0
    assert contents(source) == before
    shutil.rmtree(source)
    edited = check_whole(vascdask.open_result(tmp_path / "out"))
    assert edited.summary["totals"]["segments"] == len(edited.segments) < len(phantom_result.segments)
    assert edited.summary["totals"]["length_um"] == pytest.approx(
        edited.summary["edits"][0]["length_um"]["largest-piece"]
    )
    assert list(edited.segments) == list(phantom_result.segments)
    assert 0 < edited.mask.values.sum() < phantom_result.mask.values.sum()
    assert totals(edited)["tissue_volume_mm3"] == totals(phantom_result)["tissue_volume_mm3"]
    assert edited.segments.equals(vascdask.orient(edited).segments)
    assert "shorter than 40 µm were pruned" in (tmp_path / "out/report.html").read_text()


def test_an_edit_that_changes_nothing_paints_the_same_mask(phantom_result, tmp_path):
    vascdask.edit(phantom_result, tmp_path / "out")
    masks = [folder / "mask.ome.zarr" for folder in (phantom_result.folder.path, tmp_path / "out")]
    first, second = ({path.relative_to(mask): data for path, data in contents(mask).items()} for mask in masks)
    assert first == second and not (tmp_path / "out/painting").exists()


def test_the_mask_follows_the_edits_in_a_run_too(tee, sheet, tmp_path):
    image, size = np.random.default_rng(0).normal(100 + 200.0 * tee, 5), {"voxel_size": (1, 1, 1)}
    edits = sheet(BRANCH, ("join", 12, 12, 70, 12, 3, 20))
    plain = vascdask.run(image, tmp_path / "plain", **size)
    edited = vascdask.edit(plain, tmp_path / "edited", edits=edits)
    assert [(each.mask.values[BRANCH[1:]], each.mask.values[12, 5, 31]) for each in (plain, edited)] == [(1, 0), (0, 1)]
    assert (vascdask.run(image, tmp_path / "run", edits=edits, **size).mask.values == edited.mask.values).all()
    assert not vascdask.edit(plain, tmp_path / "empty", shortest_piece=1000).mask.values.any()

    (seeds := tmp_path / "seeds.csv").write_text("z_um,y_um,x_um,kind\n0,60,0,artery")
    (file := tmp_path / "s.toml").write_text(f"[classify]\nseeds = '{seeds}'")
    with pytest.raises(VascdaskError, match="row 2"):
        vascdask.run(image, tmp_path / "resumed", edits=edits, settings_file=file, **size)
    file.write_text("[classify]")
    assert (
        vascdask.run(image, tmp_path / "resumed", settings_file=file, **size).mask.values == plain.mask.values
    ).all()


def test_a_vessel_that_leaves_the_image_is_no_spur(traced):
    assert traced.summary["totals"]["junctions"] == 2
    assert len(vascdask.edit(traced, shortest_spur=45).segments) == 3


def test_each_edit_is_added_to_the_record(traced, sheet, tmp_path):
    first = vascdask.edit(traced, tmp_path / "first", edits=sheet(BRANCH))
    second = vascdask.edit(first, tmp_path / "second", shortest_piece=1000)
    assert second.summary["edits"][0]["corrections"] == [{"row": 2, "action": "delete", "places": [[12, 30, 48]]}]
    assert second.segments.empty and second.points.empty
    page = (tmp_path / "second/report.html").read_text()
    assert "manual edits (1 deletion)" in page and "1000 µm were removed (100.0% of the length)" in page


@pytest.mark.parametrize("name", ["volume.tif", "plane.tif", "plane.png", "line.png"])
def test_what_is_excluded_is_no_longer_measured(traced, tmp_path, name):
    mask = np.zeros(SHAPE, np.uint8)
    mask[:, :32, 72:] = 255
    mask[:, 1:31, 73:-1] *= name != "line.png"
    (tifffile.imwrite if name.endswith("tif") else imageio.imwrite)(
        tmp_path / name, mask[0] if "volume" not in name else mask
    )
    edited = vascdask.edit(traced, tmp_path / "out", exclude=tmp_path / name)
    (tmp_path / name).unlink()
    assert 70 < edited.points.x_um.max() < 71.5
    assert totals(edited)["tissue_volume_mm3"] == pytest.approx(totals(traced)["tissue_volume_mm3"] * 7 / 8)
    assert totals(edited)["dead_ends"] == totals(traced)["dead_ends"]


def test_exclusions_add_up_and_pass_to_copies(traced, tmp_path):
    plane, volume = np.zeros(SHAPE[1:], bool), np.zeros(SHAPE, bool)
    plane[:, 72:] = volume[18:] = True
    first = vascdask.edit(traced, tmp_path / "first", exclude=plane)
    vascdask.orient(vascdask.edit(first, tmp_path / "second", exclude=volume), tmp_path / "oriented")
    left = vascdask.measure(tmp_path / "oriented", maps=False).summary["totals"]["tissue_volume_mm3"]
    assert left == pytest.approx(totals(traced)["tissue_volume_mm3"] * 9 / 16)


def test_only_an_earlier_edit_is_replaced_and_only_on_request(traced, sheet, tmp_path):
    out = tmp_path / "out"
    vascdask.edit(traced, out, exclude=np.eye(*SHAPE[1:]))
    (out / "notes.txt").touch()
    with pytest.raises(VascdaskError, match="--overwrite"):
        vascdask.edit(traced, out, edits=sheet(BRANCH))
    with pytest.raises(VascdaskError, match="overlap"):
        vascdask.edit(out, out, overwrite=True)
    other = shutil.copytree(traced.folder.path, tmp_path / "other")
    with pytest.raises(VascdaskError, match="not a new or empty folder"):
        vascdask.edit(traced, other, overwrite=True)
    assert len(vascdask.edit(traced, out, edits=sheet(BRANCH), overwrite=True).segments) == 3
    assert (out / "notes.txt").exists() and not (out / "excluded.ome.zarr").exists()


def test_a_run_makes_the_same_edits_and_a_mended_row_costs_no_tracing(tee, traced, sheet, tmp_path, monkeypatch):
    options = {"voxel_size": (1, 1, 1), "segmented": True, "vessels": "arteries", "exclude": np.indices(SHAPE)[2] > 80}
    with pytest.raises(VascdaskError, match="row 2"):
        vascdask.run(tee, tmp_path / "out", edits=sheet(("delete", 0, 60, 0)), **options)
    monkeypatch.setattr(tasks, "assemble", None)
    result = vascdask.run(tee, tmp_path / "out", edits=(edits := sheet(BRANCH)), **options)
    expected = vascdask.edit(traced, tmp_path / "edited", edits=edits, exclude=options["exclude"])
    assert result.segments.equals(expected.segments) and totals(result) == totals(expected)
    assert vascdask.run(tee, tmp_path / "out", edits=edits, **options).summary == result.summary
    with pytest.raises(VascdaskError, match="--overwrite"):
        vascdask.run(tee, tmp_path / "out", edits=sheet(), **options)


def test_the_settings_file_serves_edit_too(traced, sheet, tmp_path):
    sheet(BRANCH)
    (tmp_path / "s.toml").write_text("edits = 'edits.csv'\n[edit]\nshortest-piece = 1000")
    assert vascdask.edit(traced, settings_file=tmp_path / "s.toml").segments.empty
    assert len(vascdask.edit(traced, settings_file=tmp_path / "s.toml", shortest_piece=1).segments) == 3


def test_ingest_makes_a_new_version_when_a_datasets_edits_change(tee, sheet, tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    tifffile.imwrite(inbox / "a.tif", tee.astype(np.uint8))
    tifffile.imwrite(inbox / "a-bubble.tif", (np.indices(SHAPE)[2] > 80).astype(np.uint8))
    lines = "segmented = true", "voxel-size = [1, 1, 1]", "edits = 'a.csv'", "exclude = 'a-bubble.tif'"
    (inbox / "a.toml").write_text("\n".join(lines))
    for rows in ((), (BRANCH,)):
        sheet(*rows, path=inbox / "a.csv")
        outcome = vascdask.ingest(inbox, tmp_path / "archive", settle_seconds=0)
        assert (outcome.done, outcome.failed) == (["a.tif"], [])
    results = [vascdask.open_result(file.parent) for file in sorted((tmp_path / "archive").rglob("summary.json"))]
    assert [len(result.segments) for result in results] == [5, 3]
