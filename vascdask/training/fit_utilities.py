"""Fit the models that judge the program's candidates, and the finished centrelines, on traced phantoms."""

from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import ndimage
from scipy.special import expit

from vascdask.core.boxes import Box
from vascdask.methods.calibration.estimation import calibrate_in_memory
from vascdask.methods.contrast_map import VESSEL
from vascdask.methods.extraction import geometry, junctions, learned_utilities
from vascdask.methods.extraction.block import choose_vessels
from vascdask.methods.extraction.bridge_features import bridge_features
from vascdask.methods.extraction.bridges import Bridges
from vascdask.methods.extraction.chain_features import are_long, chain_features
from vascdask.methods.extraction.confidence import CONTRAST_POINTS, CORE_POINTS, point_features
from vascdask.methods.extraction.learned_utilities import BRIDGES, CHAINS, MODELS_FILE, Model, activations
from vascdask.methods.extraction.selection import Judge
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.extraction.thinning import medial_axis
from vascdask.methods.extraction.tips import Tips
from vascdask.methods.extraction.utilities import Evidence, shortcuts, thesis_evidence
from vascdask.methods.segmentation.block import segment
from vascdask.methods.vesselness.cores import core_calibration, mark_cores
from vascdask.methods.vesselness.filter import find_cores_in_memory
from vascdask.training.optimiser import Muon, random_matrix
from vascdask.training.phantoms import random_grid, random_phantom
from vascdask.training.truth import Truth

PHANTOMS = 1500
THESIS_PHANTOMS = 200  # for the confidence of the thesis's segmenters
HIDDEN = {CHAINS: (48, 32), BRIDGES: (48, 32), CORE_POINTS: (16,), CONTRAST_POINTS: (16,)}  # widths of the layers
MOST_ROWS = 300  # from one phantom, for each model, so that the densest do not outweigh the rest
STEPS, BATCH_ROWS, LEARNING_RATE = 2500, 256, 0.01
HELD_OUT = 8  # one phantom in this many is kept to report on

Rows = tuple[np.ndarray, np.ndarray]  # features, and whether each candidate is true
NO_ROWS = np.empty((0, 0)), np.empty(0, bool)


@dataclass(frozen=True)
class TracedPhantom:
    axis: np.ndarray
    context: BlockContext
    truth: Truth


def fit_utilities(seed: int, threads: Executor) -> None:
    """Replace the package's models. The learned filter must have been fitted first."""
    rng, stored = np.random.default_rng(seed), {}

    def fit(name: str, examples: Iterable[Rows]) -> None:
        layers = fit_model(name, list(examples), HIDDEN[name], rng)
        stored.update({f"{name}{number}": layer for number, layer in enumerate(layers)})
        np.savez(MODELS_FILE, **stored)
        learned_utilities.load_model.cache_clear()

    phantoms = list(filter(None, threads.map(partial(make_phantom, True, seed), range(PHANTOMS))))
    of_chains, of_bridges = zip(*threads.map(_candidate_examples, phantoms), strict=True)
    fit(CHAINS, of_chains)
    fit(BRIDGES, of_bridges)
    fit(CORE_POINTS, threads.map(partial(_point_examples, learned_utilities.learned_evidence), phantoms[::3]))
    phantoms = list(filter(None, threads.map(partial(make_phantom, False, seed), range(THESIS_PHANTOMS))))
    fit(CONTRAST_POINTS, threads.map(partial(_point_examples, thesis_evidence), phantoms))


def make_phantom(is_learned: bool, seed: int, number: int) -> TracedPhantom | None:
    """Through the learned filter, or CREVER. None if it has no vessel to tell the truth by."""
    rng = np.random.default_rng([seed, number, 1])  # the filter was trained on other streams
    phantom = random_phantom(*random_grid(0, rng), 0, rng)
    if len(phantom.vessels.links) < 2:
        return None
    (known,), size = ndimage.find_objects(np.isfinite(phantom.image).view(np.uint8)), phantom.voxel_size
    image, cores = np.ascontiguousarray(phantom.image[known]), phantom.cores[1][known]
    if is_learned:
        context = BlockContext.whole(mark_cores(find_cores_in_memory(image, size)), core_calibration(size))
    else:
        calibration, background = calibrate_in_memory(image, size)
        context = BlockContext.whole(segment(image, Box.of(image.shape), background, calibration), calibration)

    def is_seen(points: np.ndarray) -> np.ndarray:
        """A vessel whose axis is just outside the volume may still be traced, along the face."""
        voxels = np.rint(points / size).astype(int)
        return cores[tuple(np.clip(voxels, 0, np.subtract(image.shape, 1)).T)] > 0.25

    phantom.vessels.points[:, :3] -= np.multiply([part.start for part in known], size)
    truth = Truth.of(phantom.vessels, size, is_seen)
    return TracedPhantom(medial_axis(context.contrast_map >= VESSEL, size), context, truth)


def _candidate_examples(phantom: TracedPhantom) -> tuple[Rows, Rows]:
    """The chains and bridges that the program is free to choose in its first solve."""
    found = [NO_ROWS, NO_ROWS]

    def judge(skeleton: SkeletonGraph, tips: Tips, bridges: Bridges, context: BlockContext) -> Evidence:
        free = ~are_long(skeleton, context) & ~shortcuts(skeleton, context)
        found[0] = chain_features(skeleton, tips, context)[free], phantom.truth.judge_chains(skeleton)[free]
        free = ~learned_utilities.bypassed_bridges(skeleton, tips, bridges)
        found[1] = bridge_features(skeleton, tips, bridges, context)[free], phantom.truth.judge_bridges(bridges)[free]
        raise StopIteration

    with suppress(StopIteration):
        choose_vessels(phantom.axis, phantom.context, judge)
    return found[0], found[1]


def _point_examples(judge: Judge, phantom: TracedPhantom) -> Rows:
    """The points of the centrelines that the program chooses."""
    context = phantom.context
    skeleton = choose_vessels(phantom.axis, context, judge)
    if not len(skeleton.links):
        return NO_ROWS
    path = geometry.refine_centrelines(skeleton := junctions.merge_junctions(skeleton, context), context)
    return point_features(skeleton, path, context), phantom.truth.nearest(path[:, :3])[1]


def fit_model(name: str, examples: list[Rows], hidden: tuple[int, ...], rng: np.random.Generator) -> Model:
    """A logistic network. Prints its errors, and how true its probabilities are, on phantoms that it did not see."""
    picks = [(features, true, rng.permutation(len(true))[:MOST_ROWS]) for features, true in examples if len(true)]
    features, true = (np.concatenate([pick[k][pick[2]] for pick in picks]).astype(np.float32) for k in range(2))
    is_held = np.concatenate([np.full(len(pick[2]), n % HELD_OUT == 0) for n, pick in enumerate(picks)])
    mean, spread, rows = features.mean(0), features.std(0) + 0.1, np.flatnonzero(~is_held)
    widths = (features.shape[1], *hidden, 1)
    layers = [random_matrix(inputs, outputs, 0.7, rng) for inputs, outputs in pairwise(widths)]
    optimiser = Muon(layers, LEARNING_RATE, STEPS)
    for _ in range(STEPS):
        batch = rng.choice(rows, BATCH_ROWS)
        *inputs, odds = activations(layers, (features[batch] - mean) / spread)
        slopes, gradients = (expit(odds) - true[batch, None]) / BATCH_ROWS, list[np.ndarray]()
        for layer, values in zip(layers[::-1], inputs[::-1], strict=True):
            gradients.insert(0, np.vstack([values.T @ slopes, slopes.sum(0)]))
            slopes = slopes @ layer[:-1].T * (values > 0)
        optimiser.step(gradients)
    layers[0][:-1][features.std(0) < 1e-6] = 0  # a feature that never varied has learned nothing
    layers[0][:-1] /= spread[:, None]
    layers[0][-1] -= mean @ layers[0][:-1]
    found, held = expit(activations(layers, features[is_held])[-1][:, 0]), true[is_held]
    fifths = [(found * 5).astype(int).clip(0, 4) == k for k in range(5)]
    print(
        f"{name}: {len(true)} rows, {true.mean():.1%} true, {np.mean((found > 0.5) != held):.1%} judged wrongly;",
        end=" ",
    )
    print(
        "stated and true:",
        *(f"{found[part].mean():.2f} {held[part].mean():.2f};" for part in fifths if part.any()),
        flush=True,
    )
    return layers
