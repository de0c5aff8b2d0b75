"""Zhang's experiment (chapter 4): recall against fall-out, and angle error at bifurcations, on 15 synthetic trees.

python benchmarks/flow_thesis.py [--trees N] [--noise SD...] [--csv FILE]
"""

import argparse
from itertools import chain, product

import flow_printed
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from vascdask.core.boxes import Box
from vascdask.evaluation import arterial
from vascdask.evaluation.arterial import VOXEL_UM
from vascdask.evaluation.samples import SampledGraph
from vascdask.graph.tables import POSITION, Graph
from vascdask.methods.image_model import Calibration
from vascdask.methods.trees import block
from vascdask.methods.trees.ridges import Scales, find_ridge_points, height_counts, lumen_brightness

SHAPE, NOISES, FORMS = (100, 100, 100), (5, 10, 15), ("none", "unoriented", "quadratic", "absolute")
THRESHOLDS = {"printed": (0.05, 0.15, 0.3), "ours": (0.3, 0.1, 0.5, 0.7)}  # the first is the usual one
POINT_MATCH, FORK_MATCH = 0.7 * VOXEL_UM, 3**0.5 * VOXEL_UM  # the thesis's, or the true radius if that is more
STEP, CHORD = VOXEL_UM / 5, 3 * VOXEL_UM  # an arm's chord reaches this far beyond the widest radius


def rates(found, true, least):
    """Recall and fall-out between two sets of rows of z, y, x and radius."""
    reach = np.maximum(true[:, 3], least)
    distance, nearest = KDTree(true[:, :3]).query(found[:, :3])
    return np.mean(KDTree(found[:, :3]).query(true[:, :3])[0] <= reach), np.mean(distance > reach[nearest])


def arms(nodes, ends, points, offsets, node, rows):
    """Unit chords from a node to the points this many rows along its segments, first those that end there."""
    segments, sides = np.nonzero(node == ends[:, ::-1].T)[::-1]
    steps = np.minimum(rows, np.diff(offsets)[segments] - 1)
    chords = points[np.where(sides, offsets[segments] + steps, offsets[segments + 1] - 1 - steps), :3] - nodes[node, :3]
    return chords / np.maximum(np.linalg.norm(chords, axis=1, keepdims=True), 1e-9)


def angle_errors(graph, found, true):
    """Between the two arms that point least along the true incoming one: by their chords, and as in the thesis by
    their first links."""
    ours, theirs = (np.flatnonzero(sampled.degree > 2) for sampled in (found, true))
    distances, nearest = KDTree(found.nodes[ours, :3]).query(true.nodes[theirs, :3])
    matched, linked = distances <= np.maximum(FORK_MATCH, true.nodes[theirs, 3]), graph.points[POSITION].to_numpy()
    for fork, match in zip(theirs[matched], ours[nearest[matched]], strict=True):
        rows = int((CHORD + true.nodes[fork, 3]) / STEP)
        each = [arms(g.nodes, g.ends, g.points, g.offsets, n, rows) for g, n in ((true, fork), (found, match))]
        each.append(arms(found.nodes, found.ends, linked, graph.offsets, match, 1))
        outgoing = [chords[np.argsort(chords @ each[0][0])[:2]] for chords in each]
        angles = np.degrees(np.arccos(np.clip([a @ b for a, b in outgoing], -1, 1)))
        yield np.abs(angles[1:] - angles[0])


def scores(graph, true):
    found = SampledGraph.of(graph, STEP)
    at_forks = rates(found.nodes[found.degree > 2], true.nodes[true.degree > 2], FORK_MATCH)
    return *rates(found.points, true.points, POINT_MATCH), *at_forks, *np.mean([*angle_errors(graph, found, true)], 0)


def printed(image):
    points = flow_printed.suppressed(image)
    for threshold, form in product(THRESHOLDS["printed"], FORMS):
        yield "printed", form, threshold, flow_printed.spanned(points[points["rank"] > threshold], form)


def ours(image, noise, tree):
    box, blur, widest = Box.of(SHAPE), (arterial.BLUR * VOXEL_UM,) * 3, tree.segments.mean_radius_um.max()
    calibration = Calibration(
        (VOXEL_UM,) * 3, largest_radius=widest, blur=blur, noise=noise, contrast=110, is_mask=False
    )
    for threshold in THRESHOLDS["ours"]:
        points = find_ridge_points(image, box, box, SHAPE, Scales.of(calibration), threshold)
        near = block.find_neighbourhood(
            points, image, box, lumen_brightness([height_counts(points)]), calibration, None
        )
        for method in [*product(FORMS, ["spanning"]), ("absolute", "arborescence")]:
            points, links, _ = block.link_points(near, np.ones(len(near.points), bool), *method)
            pieces = block.extract_pieces(points, links, box, SHAPE, calibration)
            yield (
                "ours",
                " ".join(method),
                threshold,
                Graph.from_arrays(pieces.key, pieces.points[:, :4], pieces.offsets),
            )


def trials(seed, noise, tree):
    true, image = SampledGraph.of(tree, STEP), arterial.angiogram(tree, SHAPE, noise, seed)
    for system, method, threshold, graph in chain(printed(image), ours(image, noise, tree)):
        yield system, method, noise, threshold, *scores(graph, true)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trees", type=int, default=15)
    parser.add_argument("--noise", type=float, nargs="+", default=NOISES)
    parser.add_argument("--csv", help="where to write every trial")
    options, keys = parser.parse_args(), ["system", "method", "noise", "threshold"]
    trees = [arterial.arterial_tree(SHAPE, seed) for seed in range(options.trees)]
    rows = [
        row for (seed, tree), noise in product(enumerate(trees), options.noise) for row in trials(seed, noise, tree)
    ]
    figures = ["recall", "fall_out", "fork_recall", "fork_fall_out", "chord_degrees", "link_degrees"]
    table = pd.DataFrame(rows, columns=keys + figures)
    print(f"{np.mean([len(tree.segments) // 2 for tree in trees]):.0f} bifurcations a tree")
    print(table.groupby(keys).mean().round(3).to_string())
    if options.csv:
        table.to_csv(options.csv, index=False)


if __name__ == "__main__":
    main()
