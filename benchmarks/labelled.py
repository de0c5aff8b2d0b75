"""Default settings against masks that people drew: print the table of labelled stacks in docs/accuracy.md.

    python benchmarks/labelled.py FOLDER

It needs the `bench` extra. The folder has NAME.tif and NAME.labels.tif for each stack, and labelled.json, which gives
each NAME its voxel size as [z, y, x] in µm. The labels' graph is made by scikit-image and skan, not by vascdask.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import peer
import tifffile
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

import vascdask
from vascdask.evaluation.pairing import one_to_one
from vascdask.graph.proximity import adjacency
from vascdask.graph.tables import POINT

PLANE_SMOOTHING = 0.5  # of a voxel's side
LABEL_SHARE = 0.3  # of the smoothed labels counts as vessel; at a half, capillaries one plane deep would be erased
SPUR_RADII = 2.5  # a dead end that is shorter than this many radii of its junction, plus a voxel's depth, is pruned
JUNCTION_RADII, JUNCTION_VOXELS = 1.5, 2  # junctions match within these radii plus these longest sides of a voxel


def graph_of_labels(labels, voxel_size):
    """They are resampled to cubes and smoothed, since thinning takes each step between planes for a branch."""
    side, zoom = min(voxel_size), np.divide(voxel_size, min(voxel_size))
    cubes = ndimage.affine_transform(
        labels.astype("f4"),
        1 / zoom,
        output_shape=tuple((np.subtract(labels.shape, 1) * zoom + 1).astype(int)),
        order=1,
    )
    smoothed = ndimage.gaussian_filter(cubes, np.maximum(PLANE_SMOOTHING * zoom, 1.5))
    mask = ~peer.remove_small_objects(smoothed < LABEL_SHARE)
    points, links = peer.skeleton(peer.remove_small_objects(mask), (side,) * 3)
    for _ in range(2):
        links = peer.prune_spurs(points, links, SPUR_RADII * points[:, 3] + max(voxel_size))
    return peer.as_graph(points, links)


def junctions_of(graph, merge=False):
    """Rows of z, y, x and radius. With `merge`, junctions that are nearer than a radius along a vessel are one."""
    nodes, ends = graph.nodes[POINT].to_numpy(float), graph.ends
    is_junction = np.bincount(ends.ravel(), minlength=len(nodes)) > 2
    is_short = is_junction[ends].all(1) & (graph.segments.length_um.to_numpy() < nodes[ends, 3].max(1)) & merge
    group = connected_components(adjacency(ends[is_short], len(nodes)), directed=False)[1]
    return graph.nodes[POINT][is_junction].groupby(group[is_junction]).mean().to_numpy(float)


def junction_f1(found, expected, voxel_size):
    reach = JUNCTION_RADII * expected[:, 3] + JUNCTION_VOXELS * max(voxel_size)
    return 2 * len(one_to_one(expected[:, :3], found[:, :3], reach)[0]) / (len(found) + len(expected))


def length_f1(found, expected, voxel_size):
    errors = vascdask.score(found, expected, tolerance=max(voxel_size))
    precision, recall = 1 - errors["G_FPR"], 1 - errors["G_FNR"]
    return 2 * precision * recall / (precision + recall)


def trace(volume, voxel_size, **options):
    with tempfile.TemporaryDirectory() as folder:
        return vascdask.run(volume, folder, voxel_size=voxel_size, **options).graph


def main(folder):
    print(
        "| stack | F1 of length | F1 of junctions | junctions, ours and the labels' | F1 of junctions from the mask |"
    )
    print("|---|---|---|---|---|")
    for name, size in json.loads((folder / "labelled.json").read_text()).items():
        labels = tifffile.imread(folder / f"{name}.labels.tif") > 0
        reference, traced = graph_of_labels(labels, size), trace(folder / f"{name}.tif", size)
        expected, found = junctions_of(reference, merge=True), junctions_of(traced)
        from_mask = junctions_of(trace(labels, size, segmented=True))
        print(
            f"| `{name}` | {length_f1(traced, reference, size):.2f} | {junction_f1(found, expected, size):.2f} | "
            f"{len(found)}, {len(expected)} | {junction_f1(from_mask, expected, size):.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
