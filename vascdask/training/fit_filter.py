"""Train the learned filter on a stream of random phantoms."""

import time
from collections import deque
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from vascdask.core.vectors import LANES
from vascdask.methods.vesselness.features import IMAGE_FEATURES
from vascdask.methods.vesselness.network import CONTEXT, CORE, LAYERS, WIDTHS, Weights
from vascdask.training.filter_examples import Example, random_example
from vascdask.training.filter_gradients import loss_gradients
from vascdask.training.optimiser import Muon, random_matrix

STEPS = 8000
BATCH_EXAMPLES = 4
STEPS_PER_EXAMPLE = 3  # making a phantom costs more than learning from it, so each is used a dozen times
FIRST_EXAMPLES = 40
REMEMBERED = 600  # examples that the steps draw from
LEARNING_RATE = 0.007
LONGEST_GRADIENT = 2.0  # times the recent mean; no one example may outweigh the rest
REPORT_STEPS = 250


def random_weights(rng: np.random.Generator) -> list[Weights]:
    sets = []
    for level, width in enumerate(WIDTHS):
        channels = CONTEXT if level else LANES // 8  # the finest level hands nothing down, but fills a vector
        last = random_matrix(width, 8 * channels, 0.05, rng)
        last[-1, CORE::channels] = -0.6 * (level == len(WIDTHS) - 1) / 3  # most voxels are not vessel
        layers = np.stack([random_matrix(3 * width, width, 0.6, rng) for _ in range(LAYERS)])
        sets.append(Weights(random_matrix(IMAGE_FEATURES + CONTEXT, width, 0.6, rng), layers, last))
    return sets


def fit_filter(output: Path, steps: int, seed: int, threads: Executor) -> None:
    """Write the weights to `output`. They do not depend on the number of threads."""
    rng = np.random.default_rng(seed)
    weights = random_weights(rng)
    optimiser = Muon([matrix for level in weights for matrix in level], LEARNING_RATE, steps)
    examples = deque[Example](
        threads.map(lambda number: random_example(seed, steps + number), range(FIRST_EXAMPLES)), REMEMBERED
    )
    figures, usual, start = [], np.inf, time.perf_counter()
    for step in range(steps):
        if step % STEPS_PER_EXAMPLE == 0:
            coming = threads.submit(random_example, seed, step)
        batch = [examples[index] for index in rng.integers(len(examples), size=BATCH_EXAMPLES)]
        found = list(threads.map(lambda e, own: loss_gradients(e.turned(own), weights), batch, rng.spawn(len(batch))))
        gradients = [[matrix for level in gradient for matrix in level] for gradient, _ in found]
        lengths = np.sqrt([sum(np.vdot(matrix, matrix) for matrix in gradient) for gradient in gradients])
        usual = lengths.mean() if step == 0 else 0.98 * usual + 0.02 * np.minimum(lengths, 4 * usual).mean()
        shares = np.minimum(LONGEST_GRADIENT * usual / lengths.clip(1e-20), 1).astype(np.float32)
        optimiser.step([np.tensordot(shares, parts, 1) for parts in zip(*gradients, strict=True)])
        figures += [own for example, (_, own) in zip(batch, found, strict=True) if example.first_level == 0]
        if (step + 1) % STEPS_PER_EXAMPLE == 0:
            examples.append(coming.result())
        if (step + 1) % REPORT_STEPS == 0 or step + 1 == steps:
            (loss, finest, share), figures = np.mean(figures, 0), figures[-1:]
            seconds = time.perf_counter() - start
            print(f"step {step + 1}, {seconds:.0f} s: loss {loss:.5f}, finest {finest:.5f} on {share:.0%}", flush=True)
            save_weights(output, weights)


def save_weights(output: Path, weights: list[Weights]) -> None:
    arrays = {f"{name}{level}": matrix for level, own in enumerate(weights) for name, matrix in own._asdict().items()}
    np.savez(output, **arrays)
