"""Timings of the tree method and of orientation.

python benchmarks/flow_speed.py filter                 against scikit-image's Frangi filter, on one core
python benchmarks/flow_speed.py make-volume PATH       the size of the thesis's micro-CT scan, for `vascdask run`
python benchmarks/flow_speed.py make-mesh PATH [N]     a looped bed of N segments (5 million), for `vascdask orient`
"""

import sys
import time
from timeit import repeat

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetWriter
from skimage.filters import frangi

from vascdask.core.boxes import Box
from vascdask.core.storage import StorePath
from vascdask.evaluation.arterial import VOXEL_UM, angiogram, arterial_tree
from vascdask.graph.tables import POINT, write_table
from vascdask.methods.image_model import Calibration
from vascdask.methods.trees.ridges import Scales, find_ridge_points, suppress_across_scales
from vascdask.volumes.ome import write_ome_zarr

TILE, THESIS, NOISE, SIZE = (100, 100, 100), (585, 525, 892), 15, (VOXEL_UM,) * 3
POINTS = 30  # a segment; a run makes about one a voxel
BATCH = 30_000  # segments
ON_ONE_CORE = {"timer": time.process_time, "number": 1}


def time_filter():
    """Ours includes tangents, suppression and one more smoothing, for widths."""
    image, box = angiogram(arterial_tree(TILE), TILE, NOISE), Box.of(TILE)
    scales = Scales.of(Calibration(SIZE, largest_radius=3.5 * VOXEL_UM, noise=NOISE, contrast=110, is_mask=False))
    sigmas = scales.smoothing[:-1] / VOXEL_UM
    ours = min(
        repeat(
            lambda: suppress_across_scales(find_ridge_points(image, box, box, TILE, scales, 0.3), VOXEL_UM),
            **ON_ONE_CORE,
        )
    )
    theirs = min(repeat(lambda: frangi(image, sigmas, black_ridges=False), repeat=1, **ON_ONE_CORE))
    print(f"scales of {sigmas.round(2)} voxels: {ours:.3f} s against {theirs:.2f} s, {theirs / ours:.0f} times as fast")


def make_volume(path):
    """One tree repeated, under noise that is not."""
    clean = angiogram(arterial_tree(TILE), TILE, 0).astype(np.int16)
    image = np.pad(clean + 1000, [(0, size - tile) for size, tile in zip(THESIS, TILE, strict=True)], "wrap")
    rng = np.random.default_rng(0)
    for plane in image:
        plane += np.rint(NOISE * rng.standard_normal(plane.shape, np.float32)).astype(np.int16)
    write_ome_zarr(StorePath.of(path), image.view(np.uint16), SIZE)


def make_mesh(path, count=5_000_000):
    """Half the links of a jittered cubic lattice, in random order, so that a node has three on average.

    Each is bowed. The segments have ids and ends alone, so `orient` must measure them.
    """
    rng, side = np.random.default_rng(0), round((int(count) / 1.5) ** (1 / 3)) + 1
    nodes = np.arange(side**3).reshape((side,) * 3)
    ends = np.vstack([np.column_stack([np.delete(nodes, k, a).ravel() for k in (-1, 0)]) for a in range(3)])
    ends = ends[rng.permutation(len(ends))[: int(count)]]
    places = 50 * (np.indices(nodes.shape).reshape(3, -1).T + rng.normal(0, 0.2, (side**3, 3)))
    folder, along = StorePath.of(path), np.linspace(0, 1, POINTS)[:, None]
    nodes = pd.DataFrame(np.column_stack([places, np.full(len(places), 3.0)]), columns=POINT)
    write_table(nodes.reset_index(names="node_id"), folder / "nodes.parquet")
    segments = pd.DataFrame(ends, columns=["source", "target"])
    write_table(segments.reset_index(names="segment_id"), folder / "segments.parquet")
    schema = pa.schema({"segment_id": pa.int64()} | dict.fromkeys(POINT, pa.float64()))
    with ParquetWriter((folder / "points.parquet").path, schema, use_dictionary=False) as writer:
        for ids in np.array_split(np.arange(len(ends)), len(ends) // BATCH + 1):
            (start, end), bow = places[ends[ids].T, None], rng.normal(0, 20, (len(ids), 1, 3))
            points = (start + along * (end - start + (1 - along) * bow)).reshape(-1, 3)
            radius = rng.lognormal(1, 0.3, len(ids)).repeat(POINTS) * rng.uniform(0.9, 1.1, len(points))
            writer.write_table(pa.table([ids.repeat(POINTS), *points.T, radius], schema))


if __name__ == "__main__":
    {"filter": time_filter, "make-volume": make_volume, "make-mesh": make_mesh}[sys.argv[1]](*sys.argv[2:])
