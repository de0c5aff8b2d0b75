"""A run from and to a slow S3 server on the loopback: its requests and bytes, and how busy its worker is.

Needs the `bench` extra, and Linux. The worker is busy while it uses the processor, and idle while neither it nor the
server could run. Time in which they wait for a processor counts as neither, so the machine need not be idle. The
server's own work is left out too: the store is slow to answer, but its bandwidth has no limit.
"""

import argparse
import json
import multiprocessing
import os
import socket
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import psutil
import slow_store

import vascdask
from vascdask.core.boxes import Grid
from vascdask.core.storage import StorePath
from vascdask.engine import cluster
from vascdask.engine.runner import StageRunner
from vascdask.evaluation.phantoms import make_phantom
from vascdask.pipeline.preload import preload
from vascdask.volumes.ome import create_ome_zarr

TILE, STORED = 256, 128
SAMPLE_SECONDS = 0.02
SHARED_OUT = ("statistics", "segment", "thin", "extract", "seams", "write", "orient", "paint")


def tiled_image(shape):
    """The files of an OME-Zarr image, by key: a phantom with alternate tiles flipped, so that its vessels run on."""
    phantom, grid = make_phantom("lightsheet", (TILE,) * 3, seed=7), Grid.of((2 * TILE,) * 3, TILE)
    with tempfile.TemporaryDirectory() as folder:
        stored = create_ome_zarr(StorePath.of(folder), shape, np.uint16, phantom.voxel_size, (0, 0, 0), (STORED,) * 3)
        for box in map(grid.box, grid):
            stored[box.slices] = np.flip(phantom.image, np.flatnonzero(box.start))
        files = {str(file.relative_to(folder)): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}
    for index in np.ndindex(Grid.of(shape, STORED).counts):
        files["0/c/{}/{}/{}".format(*index)] = files["0/c/{}/{}/{}".format(*np.mod(index, 2 * TILE // STORED))]
    return {f"in.zarr/{name}": content for name, content in files.items()}


def can_run(pid):
    """Is any thread of a process using a processor, or waiting for one?"""
    for thread in os.listdir(f"/proc/{pid}/task"):
        with suppress(OSError):  # it has just ended
            if Path(f"/proc/{pid}/task/{thread}/stat").read_text().rpartition(") ")[2][0] == "R":
                return True
    return False


def counts_at(endpoint):
    return Counter(json.load(build_opener(ProxyHandler({})).open(f"{endpoint}/counts")))


class Watch:
    """By stage: the seconds in which the worker is busy and idle, and what the server has counted."""

    def __init__(self, worker, server, endpoint):
        self.worker, self.server, self.stage = psutil.Process(worker), server, ""
        self.busy, self.idle, self.counts = Counter(), Counter(), defaultdict(Counter)
        run = StageRunner.run

        def watched(runner, stage, *arguments, **options):
            before, start, self.stage = counts_at(endpoint), self.used(), stage
            results = run(runner, stage, *arguments, **options)
            self.stage = ""
            self.busy[stage] += self.used() - start
            self.counts[stage] += counts_at(endpoint) - before
            return results

        StageRunner.run = watched
        threading.Thread(target=self.sample, daemon=True).start()

    def used(self):
        return sum(self.worker.cpu_times()[:2])

    def sample(self):
        last = time.monotonic()
        while self.worker.is_running():
            time.sleep(SAMPLE_SECONDS)
            with suppress(OSError):  # the run is over
                is_idle = not can_run(self.worker.pid) and not can_run(self.server)
                self.idle[self.stage] += is_idle * (time.monotonic() - last)
            last = time.monotonic()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chunks", type=int, nargs=3, default=(2, 2, 2), help="of 512 voxels, along z, y and x")
    parser.add_argument("--delay", type=float, default=0.05, help="of each request, in seconds")
    options = parser.parse_args()
    objects, listener = tiled_image([512 * count for count in options.chunks]), socket.create_server(("127.0.0.1", 0))
    server = multiprocessing.Process(target=slow_store.serve, args=(listener, objects, options.delay), daemon=True)
    server.start()
    endpoint, size = "http://{}:{}".format(*listener.getsockname()), sum(map(len, objects.values()))
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ |= dict.fromkeys(["AWS_ENDPOINT_URL", "AWS_METADATA_ENDPOINT"], endpoint)
    os.environ |= {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_REGION": "us-east-1"}

    with cluster.on_this_machine(1, preload=preload) as workers:
        watch = Watch(workers.submit("pid", os.getpid).result(), server.pid, endpoint)
        result = vascdask.run("s3://lab/in.zarr", "s3://lab/out", scheduler=workers, chunk=512)
    print(result.summary["totals"], f"\nThe input is {size / 1e6:.0f} MB, and bytes are in multiples of that.\n")
    print("| stage | requests | input read | margins read | others read | written | s busy | s idle | busy |")

    def row(name, counts, stages):
        requests = sum(count for kind, count in counts.items() if kind.endswith("|requests"))
        read = [counts[f"GET {kind}|bytes"] / size for kind in ("in.zarr", "margins", "out")]
        written = (counts["PUT margins|bytes"] + counts["PUT out|bytes"]) / size
        busy, idle = (sum(seconds[stage] for stage in stages) for seconds in (watch.busy, watch.idle))
        figures = [f"{figure:.2f}" for figure in (*read, written, busy, idle, busy / max(busy + idle, 1e-9))]
        print(f"| {name} | {requests:,} |", " | ".join(figures), "|")

    for stage, counts in watch.counts.items():
        row(stage, counts, [stage])
    row("the stages of chunks", sum((watch.counts[stage] for stage in SHARED_OUT), Counter()), SHARED_OUT)
    row("the whole run", counts_at(endpoint), [*watch.idle])


if __name__ == "__main__":
    main()
