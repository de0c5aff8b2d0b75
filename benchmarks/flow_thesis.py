"""Zhang's experiment (chapter 4): recall against fall-out, and angle error at bifurcations, on 15 synthetic trees.

python benchmarks/flow_thesis.py [--trees N] [--noise SD...] [--csv FILE]
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from vascdask.boxes import Box
from vascdask.evaluation import arterial
from vascdask.evaluation.arterial import VOXEL_UM
from vascdask.evaluation.samples import Sampled
from vascdask.graph.tables import Graph
from vascdask.optics import Optics
from vascdask.trees import block, forks
from vascdask.trees.ridges import Scales, height_counts, lumen_brightness, ridges

SHAPE, NOISES, THRESHOLDS, DEFAULT = (100, 100, 100), (5, 10, 15), (0.1, 0.3, 0.5, 0.7), 0.3
METHODS = [*product(("none", "unoriented", "quadratic", "absolute"), ["spanning"]), ("absolute", "arborescence")]
POINT_MATCH, FORK_MATCH = 0.7 * VOXEL_UM, 3**0.5 * VOXEL_UM  # the thesis's, or the true radius if that is more
STEP, CHORD = VOXEL_UM / 5, 3 * VOXEL_UM  # an arm's direction is its chord to this far beyond the widest radius


def rates(found, true, least):
    """Recall and fall-out between two sets of rows of z, y, x and radius."""
    reach = np.maximum(true[:, 3], least)
    distance, nearest = KDTree(true[:, :3]).query(found[:, :3])
    return np.mean(KDTree(found[:, :3]).query(true[:, :3])[0] <= reach), np.mean(distance > reach[nearest])


def arms(graph, node, distance):
    """Unit chords from a node, first those of the segments that end there."""
    rows, sides = np.nonzero(node == graph.ends[:, ::-1].T)[::-1]
    steps = np.minimum(int(distance / STEP), np.diff(graph.offsets)[rows] - 1)
    chords = graph.points[np.where(sides, graph.offsets[rows] + steps, graph.offsets[rows + 1] - 1 - steps), :3]
    return (chords - graph.nodes[node, :3]) / np.linalg.norm(chords - graph.nodes[node, :3], axis=1, keepdims=True)


def angle_errors(found, true):
    """Between the two outgoing arms: those that point least along the true incoming one."""
    ours, theirs = (np.flatnonzero(graph.degree > 2) for graph in (found, true))
    for fork, distance, nearest in zip(
        theirs, *KDTree(found.nodes[ours, :3]).query(true.nodes[theirs, :3]), strict=True
    ):
        if distance <= max(FORK_MATCH, true.nodes[fork, 3]):
            both = [arms(g, n, CHORD + true.nodes[fork, 3]) for g, n in ((true, fork), (found, ours[nearest]))]
            outgoing = [chords[np.argsort(chords @ both[0][0])[:2]] for chords in both]
            yield abs(np.diff([np.degrees(np.arccos(np.clip(a @ b, -1, 1))) for a, b in outgoing])[0])


def trials(seed, noise, tree):
    box, true, image = Box.of(SHAPE), Sampled.of(tree, STEP), arterial.angiogram(tree, SHAPE, noise, seed)
    blur, widest = (arterial.BLUR * VOXEL_UM,) * 3, tree.segments.mean_radius_um.max()
    optics = Optics((VOXEL_UM,) * 3, largest_radius=widest, blur=blur, noise=noise, contrast=110, is_mask=False)
    for threshold in THRESHOLDS:
        points = ridges(image, box, box, SHAPE, Scales.of(optics), threshold)
        near = block.neighbourhood(points, image, box, lumen_brightness([height_counts(points)]), optics, None)
        for method in METHODS:
            points, links, _ = block.linked(near, np.ones(len(near.points), bool), *method)
            for fits in (0, forks.FITS) if threshold == DEFAULT else (0,):
                pieces = block.traced(points, links, box, SHAPE, optics, fits)
                found = Sampled.of(Graph.from_arrays(pieces.key, pieces.points[:, :4], pieces.offsets), STEP)
                at_forks = rates(found.nodes[found.degree > 2], true.nodes[true.degree > 2], FORK_MATCH)
                angle = np.mean(list(angle_errors(found, true))) if threshold == DEFAULT else np.nan
                scores = (*rates(found.points, true.points, POINT_MATCH), *at_forks, angle)
                yield " ".join(method), fits > 0, noise, threshold, *scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trees", type=int, default=15)
    parser.add_argument("--noise", type=float, nargs="+", default=NOISES)
    parser.add_argument("--csv", help="where to write every trial")
    options, keys = parser.parse_args(), ["method", "forks_fitted", "noise", "threshold"]
    trees = [arterial.arterial_tree(SHAPE, seed) for seed in range(options.trees)]
    rows = [
        row for (seed, tree), noise in product(enumerate(trees), options.noise) for row in trials(seed, noise, tree)
    ]
    table = pd.DataFrame(rows, columns=[*keys, "recall", "fall_out", "fork_recall", "fork_fall_out", "angle_degrees"])
    print(f"{np.mean([len(tree.segments) // 2 for tree in trees]):.0f} bifurcations a tree")
    print(table.groupby(keys).mean().round(3).to_string())
    if options.csv:
        table.to_csv(options.csv, index=False)


if __name__ == "__main__":
    main()
