"""Time `vascdask ingest`: an idle pass over many finished datasets, and a pass over fifty small stacks.

python benchmarks/ingestion.py idle [COUNT]
python benchmarks/ingestion.py stacks [PLANES]
"""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import tifffile
from dask.system import CPU_COUNT

from vascdask.commands.ingest.inbox import Inbox
from vascdask.commands.ingest.ledger import Ledger
from vascdask.commands.ingest.processing import process_alone
from vascdask.core.storage import StorePath
from vascdask.evaluation.phantoms import make_phantom
from vascdask.pipeline.compilation import ensure_compiled


def time_pass(root):
    """Of the whole command, with its imports and its workers' start."""
    start = time.perf_counter()
    command = [Path(sys.executable).with_name("vascdask"), "ingest", root / "inbox", "-o", root / "archive"]
    done = subprocess.run([*command, "--settle-seconds", "0"], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    print(done.stderr.splitlines()[-1])
    return time.perf_counter() - start


def fill(root, shape, count):
    phantom = make_phantom("lightsheet", shape)
    (root / "inbox").mkdir()
    (root / "inbox/vascdask.toml").write_text(f"voxel-size = {list(phantom.voxel_size)}")
    for i in range(count):
        tifffile.imwrite(root / f"inbox/stack{i}.tif", phantom.image)
    return {"voxel_size": phantom.voxel_size}


def idle(root, count=10_000):
    """One dataset is really processed. The others are links to it, entered in the ledger with its figures."""
    fill(root, (32, 48, 48), 1)
    time_pass(root)
    ledger = Ledger(StorePath.of(root / "archive"))
    for i in range(1, count):
        (root / f"inbox/stack{i}.tif").hardlink_to(root / "inbox/stack0.tif")
    for dataset in Inbox(StorePath.of(root / "inbox"), {}).datasets():
        ledger.write(replace(ledger.latest("stack0.tif"), dataset=dataset.name, files=dataset.found.digest))
    print(f"{count:,} finished datasets: {time_pass(root):.1f} s")


def stacks(root, planes=128, count=50):
    """Pure compute is one stack's best time in a warm process, times the count, over the cores."""
    shape = (planes, 256, 256)
    options, times = fill(root, shape, count), []
    for i in range(4):
        start = time.perf_counter()
        process_alone(StorePath.of(root / "inbox/stack0.tif"), StorePath.of(root / f"alone{i}"), options)
        times.append(time.perf_counter() - start)
    pure, wall = min(times) * count / CPU_COUNT, time_pass(root)
    print(f"{count} stacks of {shape}, {CPU_COUNT} cores: {wall:.1f} s, {wall / pure:.2f} times the pure {pure:.1f} s")


if __name__ == "__main__":
    ensure_compiled()
    with tempfile.TemporaryDirectory() as folder:
        {"idle": idle, "stacks": stacks}[sys.argv[1]](Path(folder), *map(int, sys.argv[2:]))
