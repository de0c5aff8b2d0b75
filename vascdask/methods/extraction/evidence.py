"""The log-odds that each point of the axis lies in a real vessel, from a network that looks at the image around it."""

import numpy as np

from vascdask.methods.extraction import lines
from vascdask.methods.extraction.networks import load_model, log_odds
from vascdask.methods.extraction.patches import patch_features
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph

PATCHES = "patches"  # the name of the model
MOST_EVIDENCE = 6.0  # log-odds; no point is surer than this, either way
UNSEEN_WALLS = (10, 16)  # voxels of half-width, over which a vessel's wall passes out of the patch's sight...
WIDE_EVIDENCE = 3.0  # ...and its least log-odds rise to these, as only a wide vessel is segmented so solidly
EVEN_ODDS = 0.9  # the evidence at which length is worth nothing; over 0, as a false branch also makes a false junction
DENSE_BED_ODDS = 1.2  # are added in a dense bed, where no vessel stands clear of its neighbours
CACHED_VOXELS = 32  # patches are sampled by cubes of this edge, whose contrasts stay in the cache
POOLED_ROWS = 12  # on each side


def sampled_rows(skeleton: SkeletonGraph) -> np.ndarray:
    """The ends of each chain, and a fifth of the entries between. Their voxels choose them, so all chunks agree."""
    lots = (1000 * skeleton.lots[skeleton.chains.vertices]) ** 2 % 1  # or along a straight line they could keep rising
    lots[skeleton.chains.end_rows] = 1
    chosen = np.logical_and.reduce([lots < np.roll(lots, shift) for shift in (-2, -1, 1, 2)])
    chosen[skeleton.chains.end_rows] = True
    return np.flatnonzero(chosen)


def measure_evidence(skeleton: SkeletonGraph, context: BlockContext) -> SkeletonGraph:
    """Give the vertices their log-odds. A junction takes those of its likeliest arm."""
    if context.calibration.is_mask or not len(skeleton.links):
        return skeleton
    rows, vertices, model = sampled_rows(skeleton), skeleton.chains.vertices, load_model(PATCHES)
    order, odds = np.lexsort((skeleton.voxel[vertices[rows]] // CACHED_VOXELS).T[::-1]), np.empty(len(rows))
    odds[order] = np.concatenate([log_odds(model, batch) for batch in patch_features(skeleton, rows[order], context)])
    odds += DENSE_BED_ODDS * context.calibration.denseness
    evidence = np.interp(skeleton.wall_distance / context.unit, UNSEEN_WALLS, (-MOST_EVIDENCE, WIDE_EVIDENCE))
    np.maximum.at(evidence, vertices, np.interp(np.arange(len(vertices)), rows, np.minimum(odds, MOST_EVIDENCE)))
    return skeleton.replace_values(evidence=evidence)


def pool_evidence(skeleton: SkeletonGraph) -> np.ndarray:
    """For each entry of the chains, the evidence along the stretch around it."""
    values = skeleton.evidence[skeleton.chains.vertices]
    return lines.running_midmean(values, np.ones(len(values), bool), skeleton.chains.offsets, POOLED_ROWS)


def cut_false_stretches(skeleton: SkeletonGraph, context: BlockContext) -> SkeletonGraph:
    """Remove what the evidence does not support, from chains of any length. The program judges what is left."""
    if context.calibration.is_mask or context.calibration.mask_is_given or not len(skeleton.links):
        return skeleton
    is_false = skeleton.scatter(pool_evidence(skeleton) < EVEN_ODDS, np.zeros(len(skeleton.key), bool))
    return skeleton.keep_links(~is_false[skeleton.links].any(1))
