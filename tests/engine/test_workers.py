"""The memory limits, resources and task names of real workers."""

import os
import time

import dask.config
import numpy as np
import psutil
import pytest
from distributed import Client, get_worker, system

import vascdask
from tests.services import LOOPBACK, until
from vascdask.core.storage import StorePath
from vascdask.engine import cluster
from vascdask.engine.machine import CLIENT_BYTES
from vascdask.engine.runner import StageRunner
from vascdask.engine.window import run_tasks
from vascdask.pipeline.sizing import ComputeOptions, MemoryModel

MIB = 2**20
IN_PROCESS = {"processes": False, "protocol": "tcp://", "host": LOOPBACK, "dashboard_address": f"{LOOPBACK}:0"}


def holder():
    """A task that holds some memory for a time. It is a local function, so that it is sent to the workers whole."""

    def hold(mebibytes, seconds):
        held = np.ones(mebibytes * MIB, np.uint8)
        time.sleep(seconds)
        return held.size and os.getpid()

    return hold


def test_a_worker_may_use_what_others_leave_and_then_gives_it_back():
    with cluster.on_this_machine(2, memory_limit=400 * MIB) as workers:
        (pid,) = run_tasks(workers, "hold", holder(), [(450, 1)])
        until(lambda: psutil.Process(pid).memory_info().rss < 400 * MIB)


def test_memory_that_is_kept_for_reuse_does_not_pause_a_worker():
    with cluster.on_this_machine(1, memory_limit=1000 * MIB) as workers:
        (pid,) = run_tasks(workers, "hold", holder(), [(760, 0.5)])
        assert psutil.Process(pid).memory_info().rss > 800 * MIB  # where Dask would pause it
        assert workers.submit("pid", os.getpid).result(60) == pid


def test_a_task_over_the_limit_is_killed_and_its_worker_replaced():
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        cluster.on_this_machine(1, memory_limit=300 * MIB) as workers,
    ):
        (first,) = run_tasks(workers, "hold", holder(), [(1, 0)])
        with pytest.raises(cluster.ClusterFault, match="dying in the hold stage; if memory ran out"):
            run_tasks(workers, "hold", holder(), [(400, 60)])
        assert run_tasks(workers, "hold", holder(), [(1, 0)]) != [first]


def test_spawned_workers_do_not_inherit_the_pipe_and_end_with_the_cluster(monkeypatch):
    """Windows and macOS cannot fork."""
    monkeypatch.setattr(cluster, "START_METHOD", "spawn")

    def task():
        import multiprocessing
        import stat

        return os.getpid(), multiprocessing.get_start_method(), stat.S_ISFIFO(os.fstat(0).st_mode)

    with cluster.on_this_machine(1) as workers:
        ((pid, *found),) = run_tasks(workers, "look", task, [()])
    assert found == ["spawn", False] and not psutil.pid_exists(pid)


def test_the_workers_of_a_run_are_preloaded_and_have_their_memory_and_resources(tmp_path):
    def task():
        import sys

        return {"preloaded": np.array("vascdask.pipeline.tasks" in sys.modules)}

    options = ComputeOptions.of(None, 1, None, resources={"GPU": 1})
    with options.start(MemoryModel((32, 32, 32), (1, 1, 1), 1, True)) as (workers, _):
        runner, folder = StageRunner(workers, False), StorePath.of(tmp_path)
        assert runner.run("predict", folder / "a", task, [0], lambda _: (), resources={"GPU": 1})[0]["preloaded"]
        with pytest.raises(vascdask.VascdaskError, match="predict stage needs a worker with the resources GPU=2"):
            runner.run("predict", folder / "b", task, [0], lambda _: (), resources={"GPU": 2})
        assert [worker["memory_limit"] for worker in workers.describe()] == [system.MEMORY_LIMIT - CLIENT_BYTES]


def test_a_stage_waits_for_a_worker_with_its_resources_and_runs_only_there(tmp_path, caplog):
    def task():
        return {"resources": np.array(list(get_worker().state.total_resources))}

    with Client(n_workers=1, set_as_default=False, **IN_PROCESS) as client, cluster.on_scheduler(client) as workers:

        def add_worker():
            assert "needs a worker with the resources GPU=1; waiting" in caplog.text
            client.cluster.new_spec = client.cluster.new_spec | {
                "options": client.cluster.new_spec["options"] | {"resources": {"GPU": 1}}
            }
            client.cluster.scale(2)

        results = StageRunner(workers, False).run(
            "predict", StorePath.of(tmp_path), task, range(6), lambda _: (), add_worker, resources={"GPU": 1}
        )
    assert [result["resources"].tolist() for result in results.values()] == [["GPU"]] * 6


def test_threads_run_a_stage_whatever_its_resources(tmp_path):
    runner = StageRunner(cluster.in_this_thread(), False)
    assert runner.run("predict", StorePath.of(tmp_path), dict, [0], lambda _: (), resources={"GPU": 1}) == {0: {}}


def test_the_scheduler_knows_tasks_by_their_stages(small, tmp_path):
    with Client(n_workers=1, set_as_default=False, **IN_PROCESS) as client:
        result = vascdask.run(small, tmp_path, scheduler=client, chunk=64)
        prefixes = set(client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.task_prefixes)))
    assert {"calibrate", "segment", "thin", "extract", "write"} <= prefixes <= set(result.summary["timings"])


def test_tasks_that_overlap_on_a_worker_each_finish_their_own_writes_to_a_store(tmp_path):
    def task(file):
        time.sleep(0.05)  # in which the task before it ends
        file.write(b"")
        return {}

    folder = StorePath.of(f"memory:///{tmp_path.name}")
    with Client(n_workers=1, set_as_default=False, **IN_PROCESS) as client, cluster.on_scheduler(client) as workers:
        StageRunner(workers, False).run("write", folder / "marked", task, range(4), lambda n: (folder / f"files/{n}",))
    assert len((folder / "files").names()) == len((folder / "marked").names()) == 4
