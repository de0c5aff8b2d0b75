"""A run from and to a slow S3 server on the loopback: its requests and bytes, and how busy its worker is.

Needs the `bench` extra, and Linux. The worker is busy while it uses the processor, and idle while none of its threads
could run. Time in which it waits for a processor counts as neither, so other work on the machine cannot flatter it.
"""

import argparse
import json
import multiprocessing
import os
import socket
import tempfile
import threading
import time
from collections import Counter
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


class Watch:
    """By stage, the seconds in which a process is busy and idle."""

    def __init__(self, pid):
        self.process, self.stage, self.busy, self.idle = psutil.Process(pid), "", Counter(), Counter()
        run = StageRunner.run

        def watched(runner, stage, *arguments, **options):
            self.stage, start = stage, self.used()
            results = run(runner, stage, *arguments, **options)
            self.stage = ""
            self.busy[stage] += self.used() - start
            return results

        StageRunner.run = watched
        threading.Thread(target=self.sample, daemon=True).start()

    def used(self):
        return sum(self.process.cpu_times()[:2])

    def sample(self):
        folder, last = f"/proc/{self.process.pid}/task", time.monotonic()
        while True:
            time.sleep(SAMPLE_SECONDS)
            with suppress(OSError):  # a thread has just ended
                stats = (Path(folder, thread, "stat").read_text() for thread in os.listdir(folder))
                is_idle = not any(stat.rpartition(") ")[2][0] == "R" for stat in stats)
                self.idle[self.stage] += is_idle * (time.monotonic() - last)
            last = time.monotonic()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chunks", type=int, nargs=3, default=(2, 2, 2), help="of 512 voxels, along z, y and x")
    parser.add_argument("--delay", type=float, default=0.05, help="of each request, in seconds")
    options = parser.parse_args()
    objects, listener = tiled_image([512 * count for count in options.chunks]), socket.create_server(("127.0.0.1", 0))
    multiprocessing.Process(target=slow_store.serve, args=(listener, objects, options.delay), daemon=True).start()
    endpoint, size = "http://{}:{}".format(*listener.getsockname()), sum(map(len, objects.values()))
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ |= dict.fromkeys(["AWS_ENDPOINT_URL", "AWS_METADATA_ENDPOINT"], endpoint)
    os.environ |= {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_REGION": "us-east-1"}

    with cluster.on_this_machine(1, preload=preload) as workers:
        watch = Watch(workers.submit("pid", os.getpid).result())
        result = vascdask.run("s3://lab/in.zarr", "s3://lab/out", scheduler=workers, chunk=512)
    counts = json.load(build_opener(ProxyHandler({})).open(f"{endpoint}/counts"))
    print(result.summary["totals"], f"\nThe input is {size / 1e6:.0f} MB.\n\n| | requests | times the input |")
    for kind in sorted({name.partition("|")[0] for name in counts}):
        print(f"| {kind} | {counts[f'{kind}|requests']:,} | {counts[f'{kind}|bytes'] / size:.2f} |")
    print("\n| stage | seconds busy | idle | busy |")
    for name, stages in {**{stage: [stage] for stage in watch.busy}, "the stages of chunks": SHARED_OUT}.items():
        busy, idle = (sum(seconds[stage] for stage in stages) for seconds in (watch.busy, watch.idle))
        print(f"| {name} | {busy:.1f} | {idle:.1f} | {busy / max(busy + idle, 1e-9):.0%} |")


if __name__ == "__main__":
    main()
