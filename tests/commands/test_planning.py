import shutil
import tempfile
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import tifffile

import vascdask
from vascdask.cli import main
from vascdask.core.storage import StorePath
from vascdask.methods.image_model import Calibration
from vascdask.pipeline.forecast import crops, disk
from vascdask.pipeline.forecast.scaling import stage_seconds
from vascdask.pipeline.forecast.trial import Trial, TrialCosts, stored_bytes
from vascdask.settings import Settings
from vascdask.volumes import open_source


@pytest.fixture(scope="module")
def stack(tubes, tmp_path_factory):
    path = tmp_path_factory.mktemp("planned") / "mask.tif"
    tifffile.imwrite(path, tubes((16, 48, 48), (2, (8, 8, 0), (8, 8, 47))).astype(np.uint8))
    return path


def test_the_forecast_is_of_the_run_and_leaves_nothing(phantom_path, phantom_result, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    plan = vascdask.plan(phantom_path)
    assert (plan.chunk, plan.segments) == (phantom_result.summary["settings"]["chunk"], len(phantom_result.segments))
    assert plan.result_bytes == pytest.approx(stored_bytes(phantom_result.folder), rel=0.3)
    assert plan.stage_seconds.keys() >= phantom_result.summary["timings"].keys() - {"total"}
    assert not any(tmp_path.iterdir())


def test_the_command_takes_the_line_of_a_run_and_submits_no_job(stack, tmp_path, capsys):
    file, interface = tmp_path / "settings.toml", next(iter(psutil.net_if_addrs()))
    file.write_text(f'segmented = true\nchunk = 64\n[slurm]\ninterface = "{interface}"\njobs = 3\ncores = 4')
    line = [str(stack), "-o", str(tmp_path / "out"), "--settings", str(file), "--voxel-size", "1", "1", "1"]
    assert main(["plan", *line, "--overwrite", "--roi", "0", "16", "0", "32", "0", "32"]) == 0
    rows = dict(row.split(maxsplit=1) for row in capsys.readouterr().out.splitlines())
    assert (rows["chunk"], rows["workers"], rows["segments"]) == ("64 voxels", "12, on the cluster", "about 1")
    assert rows.keys() > {"time", "memory", "disk"} and not (tmp_path / "out").exists()


@pytest.mark.parametrize("is_mask", [True, False])
def test_crops_are_weighted_by_the_share_that_has_vessels(monkeypatch, is_mask):
    monkeypatch.setattr(crops, "CROP_VOXELS", 64)
    monkeypatch.setattr(crops, "PROBE_VOXELS", 64)
    vessels = np.zeros((64, 128, 256), bool)
    vessels[:, :, :64] = (np.indices((64, 128, 64))[1:] % 32 < 4).all(0)
    image = vessels if is_mask else np.random.default_rng(0).normal(100 + 80 * vessels, 5).astype(np.uint8)
    found = crops.crops(open_source(image, (1, 1, 1)), Settings(segmented=is_mask))
    assert [(crop.source.origin[2] == 0, crop.share) for crop in found] == [
        (True, 1 / 8),
        (True, 1 / 8),
        (False, 3 / 4),
    ]


def test_time_is_scaled_for_halos_overheads_and_workers():
    def traced(edge):
        seconds = {"thin": 0.5 + edge**3 * 1e-6, "stitch": edge**3 * 1e-8, "report": 2.0}
        return TrialCosts(edge**3, seconds, 0, 0, 0, 0, Calibration((1.0, 1.0, 1.0)), {})

    trials, array = [Trial(1.0, traced(256), traced(64), 0, 0)], SimpleNamespace(shape=(1024,) * 3)
    thin = 8 * (0.5 + (512 + 32) ** 3 * 1e-6)
    for slots, share in ((1, 1), (2, 1 / 2), (100, 1 / 8)):
        expected = {"thin": thin * share, "stitch": 1024**3 * 1e-8, "report": 2.0}
        assert stage_seconds(trials, array, 512, slots, False) == pytest.approx(expected)


def test_a_run_that_surely_overfills_the_disk_is_refused(stack, tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "SMALL_VOLUME", 0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(vascdask.VascdaskError, match=r"needs about .* KiB of disk"):
        vascdask.run(stack, tmp_path, voxel_size=(1, 1, 1), segmented=True)
    assert stored_bytes(StorePath.of(tmp_path)) == 0
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: SimpleNamespace(free=70_000)
    )  # tight, but not surely too little
    assert len(vascdask.run(stack, tmp_path, voxel_size=(1, 1, 1), segmented=True).segments) == 1
