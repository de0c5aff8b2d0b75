"""`--device cuda` in whole runs. All but the last test hide any GPU, or put the CPU in its place."""

import os
import subprocess
import sys

import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker

import vascdask
from vascdask.core.devices import CPU, open_device
from vascdask.engine.options import ClusterOptions
from vascdask.evaluation.arterial import VOXEL_UM, angiogram, arterial_tree
from vascdask.pipeline import device_check, sizing, tree

SHAPE, OPTIONS = (48, 48, 48), {"voxel_size": (VOXEL_UM,) * 3, "method": "tree"}
IN_THIS_PROCESS = {"processes": False, "dashboard_address": None, "threads_per_worker": 1}


@pytest.fixture(scope="module")
def image():
    return angiogram(arterial_tree(SHAPE, seed=1, leaves=15), SHAPE, noise=10)


@pytest.fixture
def stand_in(monkeypatch):
    for module in (device_check, tree):
        monkeypatch.setattr(module, "open_device", lambda _: CPU)
    monkeypatch.setattr(sizing, "count_gpu_workers", lambda: 1)


@pytest.mark.parametrize("command", ["run", "ingest"])
def test_with_no_gpu_it_is_refused_in_one_line_before_anything_is_written(command, image, tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    np.save(inbox / "a.npy", image)
    (file := tmp_path / "gpu.toml").write_text("method = 'tree'\nvoxel-size = [1, 1, 1]\ndevice = 'cuda'")
    given = [command, inbox / "a.npy" if command == "run" else inbox, "-o", tmp_path / "out", "--settings", file]
    program = [sys.executable, "-c", "from vascdask.cli import program; exit(program())"]
    done = subprocess.run(
        [*program, *given], env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, capture_output=True, text=True
    )
    (line,) = done.stderr.splitlines()
    assert done.returncode and "error: --device cuda needs" in line
    assert not (tmp_path / "out").exists()


def test_the_network_method_refuses_it(image, trace):
    with pytest.raises(vascdask.VascdaskError, match="--device does not apply to --method network"):
        trace(image, device="cuda")


def test_a_run_resumes_on_another_device_and_its_result_is_done_on_either(stand_in, image, tmp_path, monkeypatch):
    tree.ensure_compiled(tree._exercise_trees)  # which would otherwise meet the patches
    with monkeypatch.context() as patch, pytest.raises(Exception, match="division"):
        patch.setattr(tree.block, "link_points", lambda *_: 1 / 0)
        vascdask.run(image, tmp_path, **OPTIONS, device="cuda")
    monkeypatch.delattr(tree, "find_ridge_points")
    summary = vascdask.run(image, tmp_path, **OPTIONS).summary
    assert "device" not in summary["request"]["settings"]
    assert vascdask.run(image, tmp_path, **OPTIONS, device="cuda").summary == summary


def test_only_workers_that_offer_a_gpu_filter_and_fit(stand_in, image, tmp_path, monkeypatch):
    offered = []
    with LocalCluster(n_workers=2, **IN_THIS_PROCESS) as cluster, Client(cluster, set_as_default=False) as client:
        with pytest.raises(vascdask.VascdaskError, match=r"no worker of the cluster offers one.*--resources GPU=1"):
            vascdask.run(image, tmp_path / "out", **OPTIONS, device="cuda", scheduler=client)
        assert not (tmp_path / "out").exists()
        client.sync(cluster.workers[1].set_resources, GPU=1)
        monkeypatch.setattr(tree, "open_device", lambda _: offered.append(get_worker().state.total_resources) or CPU)
        vascdask.run(image, tmp_path / "out", **OPTIONS, device="cuda", scheduler=client, chunk=32)
    assert len(offered) > 8
    assert all(resources == {"GPU": 1} for resources in offered)


def test_the_workers_that_a_run_starts_offer_a_gpu_and_are_no_more_than_it_holds(
    stand_in, image, tmp_path, monkeypatch
):
    def start(options, where, count, preload):
        raise RuntimeError(f"{count} with {options.resources}")

    monkeypatch.setattr(ClusterOptions, "start", start)
    with pytest.raises(RuntimeError, match=r"1 with {'GPU': 1}"):
        vascdask.run(image, tmp_path, **OPTIONS, device="cuda", chunk=32)


@pytest.mark.parametrize("is_mask", [False, True])
def test_a_real_gpu_gives_the_graph_that_the_cpu_does(is_mask, image, tmp_path):
    try:
        open_device("cuda")
    except vascdask.VascdaskError as error:
        pytest.skip(str(error))
    given, options = image > 60 if is_mask else image, OPTIONS | {"segmented": is_mask, "chunk": 32}
    cpu, gpu = (vascdask.run(given, tmp_path / name, **options, device=name).graph for name in ("cpu", "cuda"))
    assert len(cpu.segments) > 10
    assert gpu.segments[["source", "target", "outward"]].equals(cpu.segments[["source", "target", "outward"]])
    np.testing.assert_allclose(gpu.points, cpu.points, atol=1e-3 * VOXEL_UM)
