"""The processor time and peak memory of each streamed export, on Linux.

    python -m benchmarks.exports WORK SEGMENTS [ENDING ...]

The graph is the mesh of `flow_speed.py`, of 30 points a segment, whose segments are in random order. It is given the
columns of a measured result, filled with random numbers, and is kept in WORK. Each export is deleted.
"""

import subprocess
import sys
from multiprocessing import Process
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.flow_speed import make_mesh
from vascdask.core.storage import StorePath
from vascdask.graph.tables import part_file, read_table, write_table
from vascdask.methods.measures.angles import ANGLES
from vascdask.results.records import write_record
from vascdask.settings import NO_SHRINKAGE

ENDINGS = ("csv", "graphml", "vtp", "precomputed")
OWN = ["length_um", "mean_radius_um", "aspect_ratio", "contrast_to_noise", "confidence", "bridged_um"]
MEASURED = [f"measure_{number}" for number in range(15)]
PART_ROWS = 2**16
EXPORT = """
import re, sys, time, vascdask
vascdask.export(*sys.argv[1:])
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(f"{time.process_time():.1f} s, {peak / 1024:,.0f} MiB", end="")
"""


def make_result(path, count):
    make_mesh(path, count)
    folder, rng = StorePath.of(path), np.random.default_rng(0)
    nodes, segments = read_table(folder, "nodes", ["node_id"]), read_table(folder, "segments")

    def fill(table, names):
        return table.assign(**{name: rng.lognormal(1, 0.4, len(table)) for name in names})

    for number, start in enumerate(range(0, count, PART_ROWS)):
        measured = fill(segments[start : start + PART_ROWS], MEASURED).assign(cut_by_face=False)
        write_table(measured, part_file(folder / "measures", "segments", number))
    write_table(fill(nodes[::2], [*ANGLES, "depth_um"]), folder / "measures/junctions.parquet")
    classes = pd.Categorical.from_codes(rng.integers(3, size=count), ["artery", "capillary", "vein"])
    directions = dict.fromkeys(["outward", "flow", "branch_order"], np.int8(0))
    write_table(fill(segments, OWN).assign(**directions, vessel_class=classes), folder / "segments.parquet")
    write_record(folder / "measures/measures.json", finished=True, options={"shrinkage": NO_SHRINKAGE})
    write_record(folder / "summary.json", format_version=1, input={}, totals={"points": 30 * count})


def main(work, count, *endings):
    if not (result := Path(work, f"mesh-{count}")).exists():
        (maker := Process(target=make_result, args=(result, int(count)))).start()  # its memory is then given back
        maker.join()
    for ending in endings or ENDINGS:
        with TemporaryDirectory(dir=work) as folder:
            cost = subprocess.check_output([sys.executable, "-c", EXPORT, result, f"{folder}/a.{ending}"], text=True)
            size = sum(file.size for file in StorePath.of(folder).files())
            print(f"{int(count):,} segments as .{ending}: {cost}, {size / 1e9:.2f} GB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
