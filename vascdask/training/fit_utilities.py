"""Fit the models that judge the program's candidates, and the finished centrelines, on traced phantoms."""

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.special import expit

from vascdask.core.boxes import Box
from vascdask.methods.calibration.estimation import calibrate_in_memory
from vascdask.methods.contrast_map import VESSEL
from vascdask.methods.extraction import geometry, junctions, learned_utilities
from vascdask.methods.extraction.block import choose_vessels, measure_axis
from vascdask.methods.extraction.bridge_features import bridge_features
from vascdask.methods.extraction.bridges import find_bridges
from vascdask.methods.extraction.chain_features import are_long, chain_features
from vascdask.methods.extraction.confidence import POINTS, point_features
from vascdask.methods.extraction.learned_utilities import BRIDGES, CHAINS, MODELS_FILE, Model, activations
from vascdask.methods.extraction.skeleton import BlockContext
from vascdask.methods.extraction.thinning import medial_axis
from vascdask.methods.extraction.tips import find_tips
from vascdask.methods.extraction.utilities import bridge_utilities, shortcuts
from vascdask.methods.segmentation.block import segment
from vascdask.training.optimiser import Muon, random_matrix
from vascdask.training.phantoms import random_phantom
from vascdask.training.truth import Truth

PHANTOMS = 1000
HIDDEN = {CHAINS: (32, 32), BRIDGES: (32, 32), POINTS: (16,)}  # the widths of each model's layers
MOST_ROWS = 300  # from one phantom, for each model, so that the densest do not outweigh the rest
STEPS, BATCH_ROWS, LEARNING_RATE = 2000, 256, 0.01
HELD_OUT = 8  # one phantom in this many is kept to report on

Rows = tuple[np.ndarray, np.ndarray]  # features, and whether each candidate is true
NO_ROWS = np.empty((0, 0)), np.empty(0, bool)


@dataclass(frozen=True)
class TracedPhantom:
    axis: np.ndarray
    context: BlockContext
    truth: Truth


def fit_utilities(seed: int, threads: Executor) -> None:
    """Replace the package's models."""
    rng, stored = np.random.default_rng(seed), {}

    def fit(name: str, examples: Iterable[Rows]) -> None:
        layers = fit_model(name, list(examples), HIDDEN[name], rng)
        stored.update({f"{name}{number}": layer for number, layer in enumerate(layers)})
        np.savez(MODELS_FILE, allow_pickle=False, **stored)
        learned_utilities.load_model.cache_clear()

    phantoms = list(filter(None, threads.map(partial(_make_phantom, seed), range(PHANTOMS))))
    of_chains, of_bridges = zip(*threads.map(_candidate_examples, phantoms), strict=True)
    fit(CHAINS, of_chains)
    fit(BRIDGES, of_bridges)
    fit(POINTS, threads.map(_point_examples, phantoms[::2]))


def _make_phantom(seed: int, number: int) -> TracedPhantom | None:
    """Calibrated, segmented and thinned as any image is. None if it has no vessel to tell the truth by."""
    phantom = random_phantom(np.random.default_rng([seed, number]))
    if len(phantom.vessels.links) < 2:
        return None
    image, size = phantom.image, phantom.voxel_size
    calibration, background = calibrate_in_memory(image, size)
    context = BlockContext.whole(segment(image, Box.of(image.shape), background, calibration), calibration)
    truth = Truth.of(phantom.vessels, size, phantom.is_stained)
    return TracedPhantom(medial_axis(context.contrast_map >= VESSEL, size), context, truth)


def _candidate_examples(phantom: TracedPhantom) -> tuple[Rows, Rows]:
    """The chains and bridges that the program is free to choose in its first solve."""
    context, truth = phantom.context, phantom.truth
    if not len((skeleton := measure_axis(phantom.axis, context)).links):
        return NO_ROWS, NO_ROWS
    bridges = find_bridges(skeleton, tips := find_tips(skeleton, context), context, np.inf)
    free = ~are_long(skeleton, context) & ~shortcuts(skeleton, context)
    of_chains = chain_features(skeleton, tips, context)[free], truth.judge_chains(skeleton)[free]
    free = bridge_utilities(skeleton, tips, bridges, context).shortcutting == 0
    return of_chains, (bridge_features(skeleton, tips, bridges, context)[free], truth.judge_bridges(bridges)[free])


def _point_examples(phantom: TracedPhantom) -> Rows:
    """The points of the centrelines that the program chooses."""
    context = phantom.context
    skeleton = choose_vessels(measure_axis(phantom.axis, context), context)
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
