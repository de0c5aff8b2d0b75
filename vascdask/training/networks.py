"""Fit a small logistic network to labelled rows of features."""

from itertools import pairwise

import numpy as np
from scipy.special import expit

from vascdask.methods.extraction.networks import VALUE_STEP, WEIGHT_STEP, Model, log_odds, round_to
from vascdask.training.optimiser import Muon, random_matrix

BATCH_ROWS, LEARNING_RATE = 512, 0.015
HELD_OUT = 12  # one phantom in this many is kept to report on

Rows = tuple[np.ndarray, np.ndarray]  # features, as whole numbers of VALUE_STEP, and whether each candidate is true


def pick_rows(features: np.ndarray, true: np.ndarray, most: int) -> Rows:
    """No more than `most` from one phantom, so that the densest do not outweigh the rest."""
    rows = np.random.default_rng(0).permutation(len(true))[:most]
    return np.rint(features[rows] / VALUE_STEP).astype(np.int16), true[rows]


def fit_network(
    name: str, examples: list[Rows], hidden: tuple[int, ...], steps: int, rng: np.random.Generator
) -> Model:
    """Prints its errors, and how true its probabilities are, on phantoms that it did not see."""
    features, true = map(np.concatenate, zip(*examples, strict=True))
    is_held = np.concatenate([np.full(len(rows[1]), n % HELD_OUT == 0) for n, rows in enumerate(examples)])
    rows, sample = np.flatnonzero(~is_held), features[:: len(true) // 20_000 + 1].astype(np.float32) * VALUE_STEP
    mean, spread = sample.mean(0), sample.std(0) + 0.1
    layers = [random_matrix(inputs, outputs, 0.7, rng) for inputs, outputs in pairwise((len(mean), *hidden, 1))]
    optimiser = Muon(layers, LEARNING_RATE, steps)
    for _ in range(steps):
        batch = rng.choice(rows, BATCH_ROWS)
        inputs = (features[batch].astype(np.float32) - mean / VALUE_STEP) * (VALUE_STEP / spread)
        optimiser.step(_gradients(layers, inputs, true[batch]))
    layers[0][:-1][sample.std(0) < 1e-6] = 0  # a feature that never varied has learned nothing
    layers[0][:-1] /= spread[:, None]
    layers[0][-1] -= mean @ layers[0][:-1]
    layers = [round_to(WEIGHT_STEP, layer) for layer in layers]
    _report(name, len(true), log_odds(layers, features[is_held].astype(np.float32) * VALUE_STEP), true[is_held])
    return layers


def _gradients(layers: Model, features: np.ndarray, true: np.ndarray) -> list[np.ndarray]:
    """Of the mean cross-entropy, for each layer."""
    inputs, gradients = [features], list[np.ndarray]()
    for layer in layers[:-1]:
        inputs.append(np.maximum(inputs[-1] @ layer[:-1] + layer[-1], 0))
    slopes = (expit(inputs[-1] @ layers[-1][:-1] + layers[-1][-1]) - true[:, None]) / len(true)
    for layer, values in zip(layers[::-1], inputs[::-1], strict=True):
        gradients.insert(0, np.vstack([values.T @ slopes, slopes.sum(0)]))
        if values is not features:
            slopes = slopes @ layer[:-1].T * (values > 0)
    return gradients


def _report(name: str, count: int, odds: np.ndarray, true: np.ndarray) -> None:
    if not len(true):
        return
    loss, wrong, stated = np.logaddexp(0, np.where(true, -odds, odds)).mean(), np.mean((odds > 0) != true), expit(odds)
    fifths = [np.minimum((stated * 5).astype(int), 4) == k for k in range(5)]
    bands = "; ".join(f"{stated[part].mean():.2f} {true[part].mean():.2f}" for part in fifths if part.any())
    print(f"{name}: {count} rows, {true.mean():.1%} true, {wrong:.1%} judged wrongly, cross-entropy {loss:.4f}")
    print(f"  stated and true: {bands}", flush=True)
