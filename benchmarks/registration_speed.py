"""Time `register` on a random network and a distorted copy of it in an unknown pose.

    python benchmarks/registration_speed.py 200 10000          in Python, after a first call has imported everything
    python benchmarks/registration_speed.py 1000000 --in DIR   the command, with its files and its peak memory

A pair that DIR holds already is used again.
"""

import argparse
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import vascdask
from vascdask.evaluation.distortion import distort, drop_nodes, match_rates, random_network

LOST = 0.05  # of the nodes, on each side


def pair(nodes):
    rng = np.random.default_rng(0)
    base = random_network(round(nodes / (1 - LOST) ** 1.6), rng)  # a lost node may strand a neighbour
    return drop_nodes(base, LOST, rng), distort(drop_nodes(base, LOST, rng), rng, jitter_um=3, warp=0.02, scale=1.3)


def in_python(nodes):
    fixed, copy = pair(nodes)
    start = time.perf_counter()
    matches = vascdask.register(fixed, copy.graph).node_matches
    seconds = time.perf_counter() - start
    f1 = match_rates(matches, copy.nodes, fixed.nodes.node_id)["f1"]
    return f"{len(fixed.nodes):,} nodes: {seconds:.2f} s, F1 {f1:.4f}"


def write_pair(nodes, folder):
    fixed, copy = pair(nodes)
    fixed.write(folder / "fixed")
    copy.graph.write(folder / "moving")
    copy.nodes.to_frame("old").to_parquet(folder / "truth.parquet")


def as_command(nodes, folder):
    if not (folder / "truth.parquet").exists():
        write_pair(nodes, folder)
    arguments = ["register", folder / "fixed", folder / "moving", "-o", folder / "matched", "--overwrite"]
    start = time.perf_counter()
    peak = 0
    process = psutil.Popen([Path(sys.executable).with_name("vascdask"), *arguments])
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]))
        time.sleep(0.2)
    seconds, ids = time.perf_counter() - start, pd.read_parquet(folder / "fixed/nodes.parquet").node_id
    matches, truth = (pd.read_parquet(folder / name) for name in ("matched/node_matches.parquet", "truth.parquet"))
    f1 = match_rates(matches, truth.old, ids)["f1"]
    return f"{len(ids):,} nodes: {seconds:.0f} s, {peak / 2**30:.2f} GiB, F1 {f1:.4f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("nodes", type=int, nargs="+")
    parser.add_argument("--in", dest="folder", type=Path)
    options = parser.parse_args()
    in_python(100)
    for count in options.nodes:
        print(as_command(count, options.folder / str(count)) if options.folder else in_python(count), flush=True)
