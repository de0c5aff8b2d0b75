"""Time `vascdask measure` on a graph of five million segments, with an atlas, an exclusion mask, maps and distances.

    python benchmarks/measures.py FOLDER [--segments N] [--make-only]

The graph takes 4 GB in FOLDER, and is reused if it is there. The target is 180 s and 4 GiB.
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from vascdask.boxes import Grid
from vascdask.graph.tables import POINT, TABLES, Graph, write_table
from vascdask.measures.folder import open_measures
from vascdask.spreadsheets import write_sheet
from vascdask.storage import Place
from vascdask.volumes.ome import write_ome_zarr

PITCH_UM = 50.0
POINTS_PER_SEGMENT = 25  # as in results traced at 2 µm
PART_NODES = 20  # along each edge of a part of the tables: 512 voxels of 2 µm
ATLAS_UM, REGIONS_PER_AXIS = 25.0, 11  # 1,331 regions, about as many as the Allen atlas has in two hemispheres


def make_graph(folder, edge):
    """A jittered lattice with half of its links, so that nodes have three as in a capillary bed. Returns its length."""
    random, grid = np.random.default_rng(0), Grid.of((edge,) * 3, PART_NODES)
    index = np.indices(grid.shape).reshape(3, -1).T
    nodes = np.column_stack([(index + random.uniform(0.3, 0.7, index.shape)) * PITCH_UM, np.full(len(index), 2.5)])
    along, first, length = np.linspace(0, 1, POINTS_PER_SEGMENT)[:, None], 0, 0.0
    for number in grid:
        own = np.arange(edge**3).reshape(grid.shape)[grid.box(number).slices].ravel()
        linked = (index[own] + 1 < edge) & ((index[own].sum(1, keepdims=True) + np.array([0, 0, 1])) % 2 == 0)
        rows, axes = np.nonzero(linked)
        ends = np.column_stack([own[rows], own[rows] + edge ** (2 - axes)])
        bends = random.normal(0, (4, 4, 4, 0.4), (len(ends), 1, 4)).clip(-2 * np.array([5, 5, 5, 1]), 10)
        points = nodes[ends[:, :1]] * (1 - along) + nodes[ends[:, 1:]] * along + bends * np.sin(np.pi * along)
        ids = first + np.arange(len(ends))
        part = Graph.from_arrays(ends, points, np.arange(len(ends) + 1) * POINTS_PER_SEGMENT, ids)
        segments = part.segments.assign(contrast_to_noise=20.0, bridged_um=0.0)
        tables = pd.DataFrame(nodes[own], columns=POINT).assign(node_id=own), segments, part.points
        for name, table in zip(TABLES, tables, strict=True):
            write_table(table, folder / f"{name}.parquet/part-{number:08d}.parquet")
        first, length = first + len(ends), length + segments.length_um.sum()
    return length


def make_volumes(folder, edge):
    count = round(edge * PITCH_UM / ATLAS_UM)
    z, y, x = np.ix_(*[np.arange(count, dtype=np.uint32) * REGIONS_PER_AXIS // count] * 3)
    labels = 600_000_000 + 10_000 * z + 100 * y + x
    for name, array in {"atlas": labels, "tears": ((z == 3) & (y == 4) & (x < 5)).astype(np.uint8)}.items():
        write_ome_zarr(folder / f"{name}.ome.zarr", array, [ATLAS_UM] * 3, [ATLAS_UM / 2] * 3)
    leaves, slabs = np.unique(labels).astype(int), np.arange(REGIONS_PER_AXIS) + 1
    parents = [*(leaves % 1_000_000 // 10_000 + 1), *[None] * len(slabs)]
    names = pd.DataFrame({"id": [*leaves, *slabs], "parent_id": pd.array(parents, "Int64")})
    write_sheet(names.assign(name="region " + names.id.astype(str)), folder / "names.csv")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--segments", type=int, default=5_000_000)
    parser.add_argument("--make-only", action="store_true")
    options = parser.parse_args()
    edge, folder = int(np.ceil((options.segments / 1.5) ** (1 / 3) + 1 / 3)), Place.of(options.folder)
    graph = folder / f"lattice-{edge}"
    if not (graph / "length.json").is_file():
        make_volumes(graph, edge)
        (graph / "length.json").write_json(make_graph(graph, edge))
    if options.make_only:
        return
    command = [sys.executable, "-c", "import sys, vascdask.cli; sys.exit(vascdask.cli.main())", "measure", graph]
    command += ["-o", folder / "measures", "--atlas", graph / "atlas.ome.zarr", "--names", graph / "names.csv"]
    start = time.perf_counter()
    subprocess.run([*map(str, command), "--exclude", str(graph / "tears.ome.zarr")], check=True)
    seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    measures = open_measures(folder / "measures")
    length = measures.summary["totals"]["length_mm"] + measures.summary["length_left_out_mm"]
    print(f"{len(measures.segments):,} segments, {len(measures.regions):,} regions")
    print(f"{length * 1000 / (graph / 'length.json').read_json():.6%} of the length accounted for")
    print(
        f"{seconds:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU), {usage.ru_maxrss / 2**20:.2f} GiB at peak"
    )


if __name__ == "__main__":
    main()
