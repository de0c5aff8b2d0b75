"""Kills, interrupts, full disks and stale work, on one machine."""

import os
import shlex
import shutil
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest
import tifffile

import vascdask
from tests.services import has_ended, status_of, until
from vascdask import VascdaskError
from vascdask.core.lease import Busy
from vascdask.core.storage import StorePath
from vascdask.engine import cluster
from vascdask.engine.runner import StageRunner
from vascdask.pipeline.workspace import Workspace
from vascdask.results.loading import load_graph


def stamps(folder, pattern):
    return {file: (file.stat().st_ino, file.stat().st_mtime_ns) for file in folder.glob(pattern)}


def markers(folder):
    return stamps(folder, "vascdask-work/*/*ed/**/[0-9]*.npz")


def assert_unfinished(folder):
    for opener in (vascdask.open_result, load_graph):
        with pytest.raises(VascdaskError, match="unfinished"):
            opener(folder)


def test_a_run_killed_at_every_stage_redoes_only_unfinished_chunks(small, undisturbed, tmp_path, forked, same_tables):
    command, done = ("run", small, "-o", tmp_path, "--chunk", 32, "--quiet"), {}
    before_the_mask = [
        *[("mask/recipe.json", 1), ("/statistics/", 1), ("/calibrated/", 1), ("/segmented/", 6), ("/thinned/", 6)],
        *[("/solved/", 6), ("/written/", 1), ("/sorted/", 1), ("/painted/", 1)],
    ]
    for part, count in [*before_the_mask, (f"{tmp_path}/points.parquet", 1), ("summary.json", 1)]:
        assert status_of(forked(*command, first=f"trap({part!r}, kill, {count})")) == -signal.SIGKILL, part
        assert done.items() <= markers(tmp_path).items(), part
        done = markers(tmp_path)
        assert_unfinished(tmp_path)
        if (part, count) in before_the_mask:
            with pytest.raises(VascdaskError):
                vascdask.open_volume(tmp_path / "mask.ome.zarr")
    assert len(done) > 30
    result = vascdask.run(small, tmp_path, chunk=32)
    same_tables(result, undisturbed)
    assert np.array_equal(result.mask, undisturbed.mask)
    assert len(pd.read_parquet(tmp_path / "points.parquet")) == len(undisturbed.points)


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_no_worker_outlives_its_run(small, undisturbed, tmp_path, forked, same_tables, sent, status):
    out, log = tmp_path / "out", tmp_path / "log"
    first = f"os.dup2(os.open({str(log)!r}, os.O_CREAT | os.O_WRONLY), 2)"
    first += "; signal.signal(signal.SIGINT, signal.default_int_handler)"  # a job in the background ignores it
    run = forked("run", small, "-o", out, "--chunk", 32, "--workers", 1, "--quiet", first=first)
    until(lambda: len(markers(out)) > 4)
    parent, worker = psutil.Process(run.pid).children(recursive=True)
    with pytest.raises(Busy, match=f"in use by process {run.pid}"):
        vascdask.run(small, out, overwrite=True)
    os.kill(run.pid, sent)
    assert status_of(run) == status
    until(lambda: has_ended(worker) and has_ended(parent))
    assert log.read_text().strip() == ("error: interrupted; repeat the command to resume" if status > 0 else "")
    assert_unfinished(out)
    same_tables(vascdask.run(small, out), undisturbed)


def test_one_private_cluster_serves_many_runs_and_replaces_a_dead_worker(small, undisturbed, tmp_path, same_tables):
    with cluster.on_this_machine(1) as workers:
        psutil.Process(workers.submit("pid", os.getpid).result()).kill()
        for name in "ab":
            same_tables(vascdask.run(small, tmp_path / name, scheduler=workers, chunk=64), undisturbed)


def test_a_file_that_cannot_grow_is_named(small, undisturbed, tmp_path, forked, same_tables):
    first = f"""
import resource
trap("points.parquet/", lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
sys.stderr = open({str(tmp_path / "log")!r}, "w", 1)"""
    out = tmp_path / "out"
    assert status_of(forked("run", small, "-o", out, "--chunk", 32, "--quiet", first=first)) == 1
    (line,) = (tmp_path / "log").read_text().splitlines()
    assert f"cannot write {out}" in line and "File too large" in line
    assert len(markers(out)) > 30 and not list(out.rglob(".partial*"))
    same_tables(vascdask.run(small, out), undisturbed)


def test_a_full_disk_is_named_and_the_work_is_kept(small, undisturbed, tmp_path, same_tables):
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    (tmp_path / "disk").mkdir()
    mount = "mount -t tmpfs -o size=100k none disk"
    if not shutil.which("unshare") or subprocess.run([*private, mount], cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("cannot make a small disk here")
    main = "import sys, vascdask.cli; sys.exit(vascdask.cli.main())"
    run = shlex.join([sys.executable, "-c", main, "run", str(small), "-o", "disk/out", "--chunk", "32", "--quiet"])
    script = f"{mount} && {run}; status=$?; cp -a disk/out out; exit $status"
    done = subprocess.run([*private, script], cwd=tmp_path, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "No space left on device" in line and "disk/out" in line
    kept = stamps(tmp_path / "out", "vascdask-work/mask/*ed/*.npz")
    same_tables(vascdask.run(small, tmp_path / "out"), undisturbed)
    assert kept and kept.items() <= markers(tmp_path / "out").items()


def test_an_undecodable_chunk_is_named(write_small, undisturbed, tmp_path, same_tables):
    chunk = write_small(tmp_path / "in.zarr") / "0/c/0/0/1"
    sound = chunk.read_bytes()
    chunk.write_bytes(sound[:100])
    with pytest.raises(VascdaskError, match=f"cannot read the chunk {chunk}"):
        vascdask.run(tmp_path / "in.zarr", tmp_path / "out", check_input=False)  # which would meet it first
    assert_unfinished(tmp_path / "out")
    chunk.write_bytes(sound)
    same_tables(vascdask.run(tmp_path / "in.zarr", tmp_path / "out"), undisturbed)


def test_unfinished_work_on_another_input_is_not_reused(write_small, undisturbed, tmp_path, forked, same_tables):
    (write_small(tmp_path / "in.zarr") / "0/c/0/0/1").unlink()
    command = ("run", tmp_path / "in.zarr", "-o", tmp_path / "out", "--chunk", 64, "--quiet")
    assert status_of(forked(*command, first="trap('summary.json', kill)")) == -signal.SIGKILL
    same_tables(vascdask.run(write_small(tmp_path / "in.zarr"), tmp_path / "out"), undisturbed)


def test_an_input_that_changes_during_the_run_gives_no_result(write_small, tmp_path, forked):
    chunk = write_small(tmp_path / "in.zarr") / "0/c/0/0/1"
    first = f"trap('/calibrated/', lambda: os.remove({str(chunk)!r}))"
    assert status_of(forked("run", tmp_path / "in.zarr", "-o", tmp_path / "out", "--quiet", first=first)) == 1
    assert_unfinished(tmp_path / "out")


def test_a_finished_result_is_replaced_only_on_request(small, undisturbed, tmp_path, same_tables):
    shutil.copytree(undisturbed.folder.path, tmp_path, dirs_exist_ok=True)
    (tmp_path / "notes.txt").write_text("mine")
    before = stamps(tmp_path, "**/*.*")
    same_tables(vascdask.run(small, tmp_path), undisturbed)
    with pytest.raises(VascdaskError, match="--overwrite"):
        vascdask.run(small, tmp_path, contrast=1e6)
    assert stamps(tmp_path, "**/*.*") == before
    changed = vascdask.run(small, tmp_path, dark_vessels=True, check_input=False, overwrite=True, chunk=128)
    assert not np.array_equal(changed.mask, undisturbed.mask)
    assert (tmp_path / "notes.txt").read_text() == "mine"
    shutil.rmtree(tmp_path / "mask.ome.zarr")
    again = vascdask.run(small, tmp_path, dark_vessels=True, check_input=False, overwrite=True)
    assert again.mask.shape == undisturbed.mask.shape


def test_a_graph_setting_reuses_the_segmentation_and_converts_no_tiff(small, tmp_path, monkeypatch, same_tables):
    tifffile.imwrite(tmp_path / "in.tif", vascdask.open_volume(small).values)
    options = {"voxel_size": (2, 1.3, 1.3), "overwrite": True}
    fresh = vascdask.run(tmp_path / "in.tif", tmp_path / "fresh", longest_bridge=0, **options)
    vascdask.run(tmp_path / "in.tif", tmp_path / "out", **options)
    before = markers(tmp_path / "out")
    monkeypatch.delattr("vascdask.pipeline.trace.make_readable")
    same_tables(again := vascdask.run(tmp_path / "in.tif", tmp_path / "out", longest_bridge=0, **options), fresh)
    assert np.array_equal(again.mask, fresh.mask)
    assert {"segmented", "thinned"} <= {part for file in before for part in file.parts}
    assert before == markers(tmp_path / "out")


def test_a_task_that_outlives_its_run_leaves_no_marker(tmp_path):
    workspace = Workspace(StorePath.of(tmp_path))
    with cluster.in_this_process(1) as workers, pytest.raises(Busy, match="taken over"):
        stages = StageRunner(workers, False, workspace.issue_token())
        stages.run("late", workspace.of("mask", "marked"), lambda: workspace.issue_token() and {}, [0], lambda _: ())
    assert not markers(tmp_path)
