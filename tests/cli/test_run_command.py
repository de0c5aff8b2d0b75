import inspect
from dataclasses import fields

import numpy as np
import pytest
import tifffile

import vascdask
from vascdask.cli import main, run
from vascdask.settings import Settings

SIZE = ["--voxel-size", "1", "1", "1"]


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("stack.tif", np.ones((8, 32, 32), np.uint8))
    tifffile.imwrite("flat.tif", np.ones((32, 32), np.uint8))
    (tmp_path / "cut.tif").write_bytes((tmp_path / "stack.tif").read_bytes()[:3000])
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / "summary.json").write_text("{}")
    return tmp_path


def test_run_echoes_the_voxel_size_shows_stages_and_ends_with_totals(phantom_path, phantom_result, tmp_path, capsys):
    assert main(["run", str(phantom_path), "-o", str(tmp_path)]) == 0
    out, err = capsys.readouterr()
    assert "voxel size z 2, y 1.3, x 1.3 µm" in err
    assert all(stage in err for stage in ("calibrate", "segment", "extract", "write"))
    assert out.startswith(f"{len(phantom_result.segments)} segments")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.tif", "-o", "out", *SIZE], "does not exist"),
        (["cut.tif", "-o", "out", *SIZE], "cut.tif"),
        (["flat.tif", "-o", "out", *SIZE], "flat.tif"),
        (["stack.tif", "-o", "out"], "--voxel-size"),
        (["stack.tif", "-o", "out", *SIZE, "--chunk", "3"], "--chunk"),
        (["stack.tif", "-o", "out", *SIZE, "--workers", "0"], "--workers"),
        (["stack.tif", "-o", "out", *SIZE, "--noise", "nan"], "--noise"),
        (["stack.tif", "-o", "out", *SIZE, "--segmenter", "magic"], "crever"),
        (["stack.tif", "-o", "out", *SIZE, "--colour"], "--colour"),
        (["stack.tif", *SIZE], "--output"),
        (["stack.tif", "-o", "theirs", *SIZE], "other files"),
        (["stack.tif", "-o", "theirs", *SIZE, "--overwrite"], "other files"),
        (["stack.tif", "-o", "flat.tif", *SIZE], "is a file"),
    ],
)
def test_bad_input_gives_one_line_and_writes_nothing(files, capsys, arguments, words):
    before = sorted(files.rglob("*"))
    assert main(["run", *arguments]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ") and words in line
    assert sorted(files.rglob("*")) == before


def test_an_image_passed_as_a_mask_is_refused(files, capsys):
    assert main(["run", "stack.tif", "-o", "out", *SIZE, "--segmented", "--quiet"]) == 1
    assert "no background" in capsys.readouterr().err


def test_every_setting_is_an_option():
    assert {option.name for option in fields(Settings)} <= set(inspect.signature(run.run).parameters)


def test_a_misspelt_setting_suggests_the_right_one(tmp_path):
    with pytest.raises(vascdask.VascdaskError, match="did you mean segmented"):
        vascdask.run("anything", tmp_path, segmanted=True)


def test_demo_prints_a_good_score(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path)]) == 0
    (line,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("mean_error"))
    assert float(line.split()[1]) < 0.02
    assert main(["score", str(tmp_path / "truth"), str(tmp_path / "truth")]) == 0
    assert "mean_error 0.0000" in " ".join(capsys.readouterr().out.split())


def test_synth_writes_an_image_that_opens(tmp_path):
    assert main(["synth", "-o", str(tmp_path), "--shape", "40", "48", "56", "--artefact", "stripes"]) == 0
    assert vascdask.open_volume(tmp_path / "image.ome.zarr").shape == (40, 48, 56)


def test_the_version_is_shown(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out.split() == ["vascdask", vascdask.__version__]


def test_a_run_never_replaces_the_graph_that_it_is_registered_to(phantom_path, phantom_result, tmp_path, capsys):
    phantom_result.graph.write(fixed := tmp_path / "registration/moved")
    assert main(["run", str(phantom_path), "-o", str(tmp_path), "--register-to", str(fixed), "--overwrite"]) == 1
    assert "overlap" in capsys.readouterr().err


def test_a_run_says_that_it_found_no_vessels_or_one(files, tubes, capsys):
    assert main(["run", "stack.tif", "-o", "none", *SIZE, "--quiet"]) == 0
    assert "no vessels were found" in capsys.readouterr().err
    tifffile.imwrite("tube.tif", tubes((20, 20, 60), (3, (10, 10, -9), (10, 10, 70))).astype(np.uint8))
    assert main(["run", "tube.tif", "-o", "one", *SIZE, "--segmented", "--quiet"]) == 0
    out, err = capsys.readouterr()
    assert out.startswith("1 segment, 0 junctions") and "no vessels" not in err
    assert main(["orient", "one", "-o", "oriented"]) == 0
    assert "give --vessels or --ends" in capsys.readouterr().out


def test_a_repeated_run_says_that_it_traced_nothing(files, capsys, caplog):
    command = ["run", "stack.tif", "-o", "out", *SIZE]
    assert main(command) == 0
    assert "already holds" not in capsys.readouterr().err
    assert main(command) == 0
    assert "already holds this result" in capsys.readouterr().err
    summary = files / "out" / "summary.json"
    summary.write_text(summary.read_text().replace(f'"{vascdask.__version__}"', '"0.1.0"'))
    assert main([*command, "--quiet"]) == 0
    assert "was traced by vascdask 0.1.0 and is kept" in caplog.text


def test_a_graph_is_told_from_a_result(phantom_result, tmp_path, capsys):
    phantom_result.graph.write(tmp_path)
    assert main(["report", str(tmp_path)]) == 1
    assert "is a graph with no image" in capsys.readouterr().err
