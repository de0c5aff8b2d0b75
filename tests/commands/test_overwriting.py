"""A finished output stays whole until its replacement is finished, and only our own files are ever deleted."""

import json
import shutil
import signal
from contextlib import suppress
from itertools import count

import numpy as np
import pytest
import tifffile
from pytest import approx

import vascdask
from tests.services import bucket, forked, status_of  # noqa: F401
from vascdask import VascdaskError
from vascdask.commands.register import command as register_command
from vascdask.core.storage import StorePath
from vascdask.evaluation.distortion import random_network
from vascdask.results.measures import open_measures
from vascdask.volumes import open_source
from vascdask.volumes.levels import Pyramid
from vascdask.volumes.ome import write_ome_zarr

MASK = {"voxel_size": (1, 1, 1), "segmented": True}


def contents(folder):
    """Every file of an output, less the work in progress."""
    files = (file for file in StorePath.of(folder).files() if "vascdask-" not in file.name)
    return {file.name: (StorePath.of(folder) / file.name).read() for file in files}


@pytest.fixture(scope="module")
def images(phantom, tmp_path_factory):
    """Two small images; the second is part of the first, padded with zeros."""
    folder, whole = tmp_path_factory.mktemp("images"), phantom.image[:40, :64, :96]
    for name, image in (("a.zarr", whole), ("b.zarr", np.where(np.arange(96) < 48, whole, 0))):
        write_ome_zarr(StorePath.of(folder / name), image, phantom.voxel_size)
    return folder / "a.zarr", folder / "b.zarr"


@pytest.fixture(scope="module")
def traced(images, tmp_path_factory):
    return [vascdask.run(image, tmp_path_factory.mktemp("traced")) for image in images]


@pytest.fixture
def result(traced, tmp_path):
    """A folder with the result of the first image."""
    return shutil.copytree(traced[0].folder.path, tmp_path / "result")


@pytest.fixture(scope="module")
def networks():
    return [random_network(size, np.random.default_rng(size)) for size in (60, 40)]


@pytest.fixture
def tube(tubes):
    return tubes((20, 20, 40), (3, (9, 9, -9), (9, 9, 50)))


def fail(*_, **__):
    raise OSError("the disk failed")


def test_a_refused_run_keeps_the_result(images, result):
    before = contents(result)
    with pytest.raises(VascdaskError, match="it is no mask"):
        vascdask.run(images[0], result, segmented=True, overwrite=True)
    assert contents(result) == before
    assert np.array_equal(vascdask.open_result(result).mask, vascdask.run(images[0], result, overwrite=True).mask)


def test_a_killed_overwrite_keeps_the_result_and_resumes(images, traced, result, forked, same_tables):  # noqa: F811
    before, command = contents(result), ("run", images[1], "-o", result, "--overwrite", "--quiet")
    for part in (
        "mask/recipe.json",
        "/segmented/",
        "/written/",
        "/painted/",
        "report.html",
        "summary.json",
        "swap.json",
    ):
        assert status_of(forked(*command, first=f"trap({part!r}, kill)")) == -signal.SIGKILL, part
        assert contents(result) == before, part
    # By now the new result is finished, and a kill while it moves in loses nothing of it.
    assert status_of(forked(*command, first=f"trap('{result}/points.parquet', kill)")) == -signal.SIGKILL
    with pytest.raises(VascdaskError, match="unfinished"):
        vascdask.open_result(result)
    replaced = vascdask.run(images[1], result)
    same_tables(replaced, traced[1])
    assert (
        np.array_equal(replaced.mask, traced[1].mask) and contents(result).keys() == contents(traced[1].folder).keys()
    )


def test_the_mask_of_an_abandoned_overwrite_is_not_taken_for_the_results(images, traced, result, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk failed"):
        patch.setattr("vascdask.pipeline.trace.map_tissue", fail)
        vascdask.run(images[1], result, overwrite=True)
    assert np.array_equal(vascdask.run(images[0], result).mask, traced[0].mask)
    shutil.rmtree(result / "vascdask-work/new")
    assert np.array_equal(vascdask.run(images[1], result, overwrite=True).mask, traced[1].mask)


def test_a_result_in_an_object_store_is_replaced(images, traced, bucket):  # noqa: F811
    vascdask.run(images[0], out := f"{bucket.url}/out")
    (StorePath.of(out) / "measures/notes.txt").write(b"mine")
    assert np.array_equal(vascdask.run(images[1], out, overwrite=True).mask, traced[1].mask)
    assert contents(out).keys() == {*contents(traced[1].folder), "measures/notes.txt"}


@pytest.fixture(params=["measure", "compare", "convert", "a.csv", "a.swc", "a.geff", "a.precomputed", "register"])
def write(request, networks, tmp_path, monkeypatch):
    """Write the first or the second version of a command's output into a folder."""
    if request.param == "compare":
        for number, network in enumerate(networks):
            vascdask.measure(network, tmp_path / f"m{number}", maps=False)
            (tmp_path / f"{number}.csv").write_text(f"result,animal,group\nm{number},a,g\n")
        monkeypatch.setattr(
            "vascdask.commands.compare.command.plot_groups", lambda *_, **__: {"groups.png": b"", "groups.pdf": b""}
        )
    if request.param == "register":  # each pose is searched for once
        match_nodes, known = register_command._match_nodes, {}

        def recall(fixed, *rest):
            return known.get(size := len(fixed[0].nodes)) or known.setdefault(size, match_nodes(fixed, *rest))

        monkeypatch.setattr(register_command, "_match_nodes", recall)

    def write(number, folder):
        network, voxels = networks[number], np.full((4, 5, 6 + number), 1 + number, np.uint8)
        match request.param:
            case "measure":
                vascdask.measure(network, folder, maps=False, csv=not number)
            case "compare":
                vascdask.compare(tmp_path / f"{number}.csv", folder)
            case "convert":
                vascdask.convert(voxels, folder, voxel_size=(1, 1, 1), overwrite=True)
            case "register":
                vascdask.register(network, network, folder, overwrite=True)
            case name:
                vascdask.export(network, folder / name, overwrite=True)

    return write


def test_a_failure_at_any_step_leaves_the_old_output_or_a_finished_new_one(write, tmp_path, monkeypatch):
    out, steps_left = tmp_path / "out", [None]
    write(1, out)
    new = contents(out)
    write(0, out)
    (out / "notes.txt").write_text("mine")
    old, new = contents(out), new | {"notes.txt": b"mine"}
    shutil.copytree(out, tmp_path / "old")

    def failing(method):
        def call(path, *arguments):
            if steps_left[0] is not None and "lease" not in path.url:
                steps_left[0] -= 1
                if steps_left[0] < 0:  # and so does every later step, as after a kill
                    fail()
            return method(path, *arguments)

        return call

    for name in ("_put", "open_to_write", "move_to", "delete", "delete_file"):
        monkeypatch.setattr(StorePath, name, failing(getattr(StorePath, name)))
    for steps in count(0, 1 + len(old) // 10):
        shutil.rmtree(out)
        shutil.copytree(tmp_path / "old", out)
        steps_left[0] = steps
        with suppress(OSError, VascdaskError):
            write(1, out)
        has_failed, steps_left[0] = steps_left[0] < 0, None
        if not has_failed:
            break
        if (left := contents(out)) != old:
            staged = {name: data for work in out.glob("*vascdask-*/new") for name, data in contents(work).items()}
            assert (left | staged).items() >= new.items(), steps
            write(1, out)
            assert contents(out) == new and not list(out.glob("*vascdask-*")), steps
    assert steps > 2 and contents(out) == new


@pytest.mark.parametrize("name", ["a.csv", "a.geff", "a.precomputed"])
def test_a_failed_export_leaves_no_part_of_itself(networks, tmp_path, monkeypatch, name):
    files = count()

    def fail_at_the_second_file(method):
        return lambda path, *data: fail() if "/new/" in path.url and next(files) else method(path, *data)

    for method in ("write", "open_to_write"):
        monkeypatch.setattr(StorePath, method, fail_at_the_second_file(getattr(StorePath, method)))
    with pytest.raises((OSError, VascdaskError), match="disk failed"):
        vascdask.export(networks[0], tmp_path / "all/exports" / name)
    assert not list(tmp_path.iterdir())


def test_a_failed_phantom_or_oriented_copy_does_not_block_the_next(networks, tmp_path, monkeypatch):
    commands = (
        lambda: vascdask.synth(tmp_path / "phantom", shape=(32, 48, 48)),
        lambda: vascdask.orient(networks[0], tmp_path / "oriented"),
    )
    with monkeypatch.context() as patch:
        patch.setattr("vascdask.graph.tables.write_table", lambda table, file: file.write(b"half") or fail())
        for command in commands:
            with pytest.raises((OSError, VascdaskError), match="disk failed"):
                command()
    assert not list(tmp_path.iterdir())
    for command in commands:
        command()
    assert sorted(file.name for file in (tmp_path / "phantom").iterdir()) == ["image.ome.zarr", "truth"]


def test_a_failed_conversion_does_not_change_the_image_that_it_was_to_replace(tube, tmp_path, monkeypatch):
    before = open_source(out := vascdask.convert(tube, tmp_path / "out", **MASK)).identity()
    monkeypatch.setattr(Pyramid, "create", fail)
    with pytest.raises(OSError, match="disk failed"):
        vascdask.convert(~tube, out, overwrite=True, **MASK)
    assert open_source(out).identity() == before


@pytest.mark.parametrize(
    "name",
    ["measures", "mask.ome.zarr", "mask.ome.zarr/0", "nodes.parquet", "exports", "vascdask-work", "vascdask-work/mask"],
)
def test_deleting_follows_no_link(images, traced, result, tmp_path, same_tables, name):
    vascdask.export(result, result / "exports/graph.swc")
    (result / name).symlink_to((result / name).rename(tmp_path / "elsewhere"))
    before = contents(tmp_path / "elsewhere")
    same_tables(vascdask.run(images[1], result, overwrite=True), traced[1])
    assert before and contents(tmp_path / "elsewhere") == before
    assert contents(result).keys() == contents(traced[1].folder).keys()


def test_the_users_files_stay_wherever_they_lie_and_block_no_measures(images, traced, result):
    vascdask.measure(result)
    vascdask.export(result, result / "exports/graph.geff")
    folders = ("measures", "measures/density.zarr", "mask.ome.zarr/labels", "nodes.parquet", "exports/graph.geff")
    mine = [*(f"{folder}/notes.txt" for folder in folders), "measures/segments.csv"]
    for name in mine:
        (StorePath.of(result) / name).write(b"mine")
    vascdask.run(images[1], result, overwrite=True)
    length = traced[1].summary["totals"]["length_um"] / 1000
    assert open_measures(result).summary["totals"]["length_mm"] == approx(length, rel=0.05)
    assert vascdask.measure(result).summary["options"]["map-cell"] == 50
    with pytest.raises(VascdaskError, match=r"segments\.csv is in the way"):
        vascdask.measure(result, csv=True)
    assert [(result / name).read_text() for name in mine] == ["mine"] * len(mine)


def test_an_oriented_copy_outlasts_its_source(images, traced, result, tmp_path):
    vascdask.orient(result, kept := tmp_path / "kept")
    vascdask.run(images[1], result, overwrite=True)
    volumes = [open_measures(each.folder).summary["totals"]["tissue_volume_mm3"] for each in traced]
    assert vascdask.measure(kept, maps=False).summary["totals"]["tissue_volume_mm3"] == volumes[0] > 1.5 * volumes[1]
    assert np.array_equal(vascdask.open_result(kept).mask, traced[0].mask)


def test_a_copy_that_refers_to_its_source_notices_another_result_there(images, traced, result, tmp_path):
    """As 0.2.0 stored an oriented copy."""
    kept = shutil.copytree(result, tmp_path / "kept", ignore=shutil.ignore_patterns("*.zarr", "measures", "*-work"))
    summary = {"mask": str(result / "mask.ome.zarr")} | traced[0].summary | {"request": None}
    (kept / "summary.json").write_text(json.dumps(summary))
    assert np.array_equal(vascdask.open_result(kept).mask, traced[0].mask)
    assert vascdask.measure(kept, maps=False).summary["totals"] == open_measures(result).summary["totals"]
    vascdask.run(images[1], result, overwrite=True)
    for use in (lambda: vascdask.open_result(kept).mask, lambda: vascdask.measure(kept)):
        with pytest.raises(VascdaskError, match="is no longer in"):
            use()


def test_compare_tells_renamed_results_apart_and_knows_a_copy(tube, tmp_path):
    for animal, mask in (("a", tube), ("b", tube[:, :, :20])):
        vascdask.run(mask, tmp_path / "result", **MASK).folder.path.rename(tmp_path / animal)
    (sheet := tmp_path / "samples.csv").write_text("result,animal,group\na,a,control\nb,b,treated\n")
    assert vascdask.compare(sheet, tmp_path / "out").animals.length_mm.tolist() == approx([0.039, 0.019], abs=0.002)
    vascdask.orient(tmp_path / "a", tmp_path / "c")
    sheet.write_text("result,animal,group\na,a,control\nc,c,treated\n")
    with pytest.raises(VascdaskError, match="more than once"):
        vascdask.compare(sheet, tmp_path / "out")


@pytest.fixture
def with_atlas(tube, tmp_path):
    """A result that was measured with an atlas and an exclusion mask, and its totals."""
    right = np.broadcast_to(np.arange(20) >= 15, (10, 10, 20)).astype(np.uint8)
    for name, volume in (("atlas.tif", right + 1), ("tear.tif", right)):
        tifffile.imwrite(tmp_path / name, volume)
    volumes = {"atlas": tmp_path / "atlas.tif", "exclude": tmp_path / "tear.tif", "shrinkage": 0.5}
    sizes = {"atlas_voxel_size": (2, 2, 2), "mask_voxel_size": (2, 2, 2)}
    return vascdask.measure(vascdask.run(tube, tmp_path / "out", **MASK), maps=False, **volumes, **sizes).summary


def test_the_same_image_is_measured_again_as_before_even_after_a_failure(
    with_atlas, tube, tmp_path, monkeypatch, caplog
):
    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk failed"):
        patch.setattr("vascdask.commands.run.measuring.measure", fail)
        vascdask.run(tube, tmp_path / "out", overwrite=True, longest_bridge=0, **MASK)
    vascdask.run(tube, tmp_path / "out", overwrite=True, longest_bridge=0, **MASK)
    again = open_measures(tmp_path / "out").summary
    assert again["run"]["settings"]["longest-bridge"] == 0 and not caplog.text
    assert [again[name] for name in ("atlas", "options", "totals")] == [
        with_atlas[name] for name in ("atlas", "options", "totals")
    ]


@pytest.mark.parametrize("cause", ["not the same", "tear.tif", "settings file"])
def test_an_atlas_that_is_dropped_is_named(with_atlas, tube, tmp_path, caplog, cause):
    (file := tmp_path / "a.toml").write_text("[measure]\nmaps = false" if cause == "settings file" else "")
    if cause == "tear.tif":
        (tmp_path / cause).unlink()
    vascdask.run(
        tube[:, :, :30] if cause == "not the same" else tube,
        tmp_path / "out",
        overwrite=True,
        settings_file=file,
        **MASK,
    )
    what, why = caplog.text.split("was dropped:")
    assert with_atlas["atlas"]["path"] in what and "--exclude" in what and cause in why
    assert open_measures(tmp_path / "out").summary["atlas"] is None
