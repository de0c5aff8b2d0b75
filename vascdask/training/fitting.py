"""Fit the models that judge the axis, the bridges and the finished centrelines, on traced phantoms."""

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from vascdask.core.boxes import Box
from vascdask.methods.calibration.estimation import calibrate_in_memory
from vascdask.methods.extraction import geometry, junctions, networks
from vascdask.methods.extraction.block import choose_vessels, measure_axis
from vascdask.methods.extraction.bridge_features import BRIDGES, bridge_features
from vascdask.methods.extraction.bridges import find_bridges
from vascdask.methods.extraction.confidence import POINTS, point_features
from vascdask.methods.extraction.evidence import PATCHES, cut_false_stretches, measure_evidence
from vascdask.methods.extraction.patches import patch_features
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.extraction.thinning import medial_axis
from vascdask.methods.extraction.tips import find_tips
from vascdask.methods.extraction.utilities import bridge_utilities
from vascdask.methods.segmentation.block import segment
from vascdask.methods.segmentation.lumens import filled_mask
from vascdask.training.networks import Rows, fit_network, pick_rows
from vascdask.training.phantoms import random_phantom
from vascdask.training.truth import Truth

PHANTOMS = 2000
BRIDGE_PHANTOMS, POINT_PHANTOMS = 1000, 400  # of them are enough for the smaller models
MOST_LINKS = 8000  # a phantom with more on its axis is mostly noise, and too slow to bridge
# For each model: the widths of its layers, its steps of training, and the most rows that one phantom gives it.
HIDDEN = {PATCHES: (96, 48), BRIDGES: (32, 32), POINTS: (12,)}
STEPS = {PATCHES: 16000, BRIDGES: 2000, POINTS: 1000}
MOST_ROWS = {PATCHES: 1200, BRIDGES: 600, POINTS: 300}


@dataclass(frozen=True)
class TracedPhantom:
    skeleton: SkeletonGraph
    context: BlockContext
    truth: Truth
    is_true: np.ndarray  # for each entry of the chains


def fit_models(seed: int, workers: Executor) -> None:
    """Replace the package's models. Each is fitted to what those before it leave."""
    fit_to_phantoms(list(filter(None, workers.map(partial(trace_phantom, seed), range(PHANTOMS)))), seed)


def fit_to_phantoms(phantoms: list[TracedPhantom], seed: int) -> None:
    rng, stored = np.random.default_rng(seed), {}

    def fit(name: str, examples: Iterable[Rows | None]) -> None:
        layers = fit_network(name, list(filter(None, examples)), HIDDEN[name], STEPS[name], rng)
        stored.update({f"{name}{number}": layer for number, layer in enumerate(layers)})
        np.savez_compressed(networks.MODELS_FILE, allow_pickle=False, **stored)
        networks.load_model.cache_clear()

    fit(PATCHES, map(_patch_examples, phantoms))
    phantoms = [
        replace(phantom, skeleton=measure_evidence(phantom.skeleton, phantom.context))
        for phantom in phantoms[:BRIDGE_PHANTOMS]
        if len(phantom.skeleton.links) <= MOST_LINKS
    ]
    fit(BRIDGES, map(_bridge_examples, phantoms))
    fit(POINTS, map(_point_examples, phantoms[:POINT_PHANTOMS]))


def trace_phantom(seed: int, number: int) -> TracedPhantom | None:
    """Calibrated, segmented and thinned as any image is. None if it has no vessel, or no axis."""
    phantom = random_phantom(np.random.default_rng([seed, number]))
    if len(phantom.vessels.links) < 2:
        return None
    image, size = phantom.image, phantom.voxel_size
    calibration, background = calibrate_in_memory(image, size)
    context = BlockContext.whole(segment(image, Box.of(image.shape), background, calibration), calibration)
    skeleton = measure_axis(medial_axis(filled_mask(context.contrast_map, size), size), context)
    if not len(skeleton.links):
        return None
    truth = Truth.of(phantom.vessels, size, phantom.is_stained)
    in_blood = phantom.is_blood[tuple(skeleton.voxel[skeleton.chains.vertices].T)]  # which a flat vessel spreads far
    return TracedPhantom(skeleton, context, truth, in_blood | truth.nearest(skeleton.path)[1])


def _patch_examples(phantom: TracedPhantom) -> Rows:
    skeleton = phantom.skeleton
    rows = np.sort(np.random.default_rng(0).permutation(len(skeleton.path))[: MOST_ROWS[PATCHES]])
    features = np.vstack(list(patch_features(skeleton, rows, phantom.context)))
    return pick_rows(features, phantom.is_true[rows], MOST_ROWS[PATCHES])


def _bridge_examples(phantom: TracedPhantom) -> Rows | None:
    """The bridges that are no shortcuts, which needs no model to tell."""
    skeleton, context = cut_false_stretches(phantom.skeleton, phantom.context), phantom.context
    if not len(skeleton.links):
        return None
    bridges = find_bridges(skeleton, tips := find_tips(skeleton, context), context, np.inf)
    features, true = bridge_features(skeleton, tips, bridges, context), phantom.truth.judge_bridges(bridges)
    as_mask = replace(context, calibration=replace(context.calibration, is_mask=True))
    free = bridge_utilities(skeleton, tips, bridges, as_mask).shortcutting == 0
    return pick_rows(features[free], true[free], MOST_ROWS[BRIDGES])


def _point_examples(phantom: TracedPhantom) -> Rows | None:
    """The points of the centrelines that the program chooses."""
    skeleton, context = choose_vessels(phantom.skeleton, phantom.context), phantom.context
    if not len(skeleton.links):
        return None
    path = geometry.refine_centrelines(skeleton := junctions.merge_junctions(skeleton, context), context)
    return pick_rows(point_features(skeleton), phantom.truth.nearest(path[:, :3])[1], MOST_ROWS[POINTS])
