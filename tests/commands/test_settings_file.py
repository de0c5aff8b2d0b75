import psutil
import pytest

import vascdask
from vascdask import VascdaskError
from vascdask.cli import main
from vascdask.commands.run.settings_file import read_settings
from vascdask.engine.slurm import Slurm


@pytest.fixture
def written(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "settings.toml").write_text(text, encoding)
        return tmp_path / "settings.toml"

    return write


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("voxelsize = [1, 1, 1]", "did you mean voxel-size?"),
        ("atlas = 'a.nii'", "did you mean atlas under [measure]?"),
        ("[slurm]\nwaltime = '1:00'", "did you mean walltime under [slurm]?"),
        ("[ingest]\nsegmented = true", "did you mean segmented above the first table?"),
        ("[mesure]", "did you mean measure?"),
        ("segmented = 'false'", "must be true or false"),
        ("noise = true", "must be a number"),
        ("exports = 'vtp'", "must be a list"),
        ("voxel-size = [true, 1, 1]", "each of voxel-size must be a number"),
        ("channel = [0.5]", "must be a whole number"),
        ("segmented = True", "b = true"),
        ("slurm = true", "must be a table"),
        ("dark-vessels = true\ndark_vessels = false", "twice"),
        ("overwrite = true", "no setting overwrite"),
        ("noise = 1,5", "line 1"),
    ],
)
def test_a_mistake_is_named(written, text, words):
    with pytest.raises(VascdaskError, match=r"settings\.toml") as caught:
        read_settings(written(text))
    assert words in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(written, tmp_path, encoding):
    file = written("# µm\r\nVoxel_Size =\xa0[2, 1.5, 1]\r\n[Measure]\r\natlas = '../a.nii'\r\n", encoding)
    assert read_settings(file) == {"voxel_size": [2, 1.5, 1], "measure": {"atlas": str(tmp_path.parent / "a.nii")}}


@pytest.mark.parametrize("wrong", [{"folder": "/tmp/a b"}, {"folder": "s3://lab/logs"}, {"memory": "16"}])
def test_what_would_break_a_job_script_is_refused(wrong):
    with pytest.raises(VascdaskError, match=f"{min(wrong)} under"):
        Slurm(interface=min(psutil.net_if_addrs()), **wrong)


@pytest.mark.parametrize("text", ["exports = ['doc']", "[measure]\natlas = 'absent.nii'", "[slurm]\njobs = 2"])
def test_what_would_fail_at_the_end_is_refused_at_the_start(written, phantom_path, tmp_path, text):
    with pytest.raises(VascdaskError):
        vascdask.run(phantom_path, tmp_path / "out", settings_file=written(text))
    assert not (tmp_path / "out").exists()


def test_the_command_line_wins_and_a_new_graph_drops_old_exports(written, phantom_result, tmp_path):
    file, out = written("segmented = true\nlongest-bridge = 5\nexports = ['swc', 'csv']"), tmp_path / "out"
    command = ["run", str(phantom_result.folder / "mask.ome.zarr"), "-o", str(out), "--quiet"]
    assert main([*command, "--settings", str(file), "--longest-bridge", "0"]) == 0
    settings = vascdask.open_result(out).summary["settings"]
    assert (settings["segmented"], settings["longest-bridge"]) == (True, 0)
    assert (out / "exports/graph.swc").is_file()
    (out / "exports/mine.txt").touch()
    assert main([*command, "--segmented", "--overwrite"]) == 0
    assert [file.name for file in (out / "exports").iterdir()] == ["mine.txt"]
