"""What a terabyte costs the client and the scheduler, however many cores do the rest.

The real stages, client and scheduler run in this process. The workers are real too, in another, but their tasks only
wait and return results of the real size. No input is read, and the report and the move of the result are left out.
"""

import argparse
import asyncio
import logging
import multiprocessing
import resource
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from unittest.mock import patch

import dask.config
import numpy as np
from distributed import Client, LocalCluster, Worker
from simulated_tasks import CHUNK, simulate

from vascdask.core.storage import StorePath
from vascdask.engine import cluster
from vascdask.engine.dashboard import LOOPBACK, NO_DASHBOARD_ADDRESS, scheduler_options
from vascdask.engine.runner import StageRunner
from vascdask.pipeline.compilation import ensure_compiled
from vascdask.pipeline.trace import trace_vessels
from vascdask.pipeline.workspace import Workspace
from vascdask.settings import Settings
from vascdask.volumes import open_source
from vascdask.volumes.ome import create_ome_zarr

QUIET = {"distributed.worker.profile.enabled": False, "distributed.scheduler.worker-ttl": None}


@dataclass
class TimedRunner(StageRunner):
    """Notes the processor time within the stages. What is left is the client's reductions."""

    used: Counter = field(default_factory=Counter)
    tasks: int = 0

    def run(self, stage, *arguments, **options):
        start = time.process_time()
        results = super().run(stage, *arguments, **options)
        self.used[stage] += time.process_time() - start
        self.tasks += len(results)
        return results


def serve(address, count, threads):
    async def work():
        options = {"host": LOOPBACK, "dashboard_address": NO_DASHBOARD_ADDRESS, "nthreads": threads, "memory_limit": 0}
        workers = [await Worker(address, **options) for _ in range(count)]
        await workers[0].finished()

    dask.config.set(QUIET)
    logging.disable(logging.ERROR)
    asyncio.run(work())


def drive(terabytes, client, folder):
    chunks = terabytes * 1e12 / 2 / CHUNK**3
    edge = round(chunks ** (1 / 3))
    shape = tuple(CHUNK * count for count in (round(chunks / edge**2), edge, edge))
    create_ome_zarr(folder / "in.zarr", shape, np.uint16, (2.0, 1.3, 1.3), (0, 0, 0), (128,) * 3)
    source, workspace = open_source(folder / "in.zarr"), Workspace(folder / "out")
    with cluster.on_scheduler(client) as workers, patch.object(cluster, "_call_pickled", simulate):
        start = time.process_time()
        runner = TimedRunner(workers, False, workspace.issue_token(), ensure_compiled)
        _, totals = trace_vessels(source.array, source, Settings(binning=1), CHUNK, workspace, runner)
    used, size = time.process_time() - start, np.prod(shape) * 2 / 1e12
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"| {size:.2f} | {np.prod(shape) // CHUNK**3:,} | {totals['segments'] / 1e6:.1f} | {runner.tasks:,} "
        f"| {runner.used.total():.1f} | {used - runner.used.total():.1f} | {used / size:.0f} | {peak:.2f} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("terabytes", type=float, nargs="+", help="of 16-bit voxels, from 0.2 up, in rising order")
    parser.add_argument("--workers", type=int, default=10)
    parser.add_argument("--threads", type=int, default=100, help="of each worker")
    options = parser.parse_args()
    dask.config.set(QUIET)
    ensure_compiled()
    private = {"host": LOOPBACK, "silence_logs": logging.CRITICAL, "scheduler_kwargs": scheduler_options(None)}
    with LocalCluster(n_workers=0, **private) as scheduler, Client(scheduler) as client:
        arguments = scheduler.scheduler_address, options.workers, options.threads
        (process := multiprocessing.get_context("spawn").Process(target=serve, args=arguments, daemon=True)).start()
        client.wait_for_workers(options.workers)
        print("| TB | chunks | million segments | tasks | s in stages | s in reductions | s a TB | peak GiB |")
        for terabytes in options.terabytes:
            with tempfile.TemporaryDirectory() as folder:
                drive(terabytes, client, StorePath.of(folder))
        process.kill()


if __name__ == "__main__":
    main()
