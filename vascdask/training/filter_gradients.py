"""The learned filter's loss on one example, and its gradient, by backpropagation through the cells that ran."""

import numpy as np

from vascdask.core.boxes import Box, Index
from vascdask.core.jit import kernel, leaf
from vascdask.core.vectors import LANES, add, add_product, load, store
from vascdask.methods.vesselness import network
from vascdask.methods.vesselness.layers import aligned_rows, apply_layer
from vascdask.methods.vesselness.network import (
    BATCH,
    CONTEXT,
    CORE,
    LAYERS,
    LEAK,
    NEARBY,
    ODDS_SCALE,
    Activations,
    Outputs,
    Weights,
)
from vascdask.training.filter_examples import Example

MISSED_NEARBY = 2.0  # how much worse it is to skip a vessel than to look at empty tissue, at level 1; squared at 2
COARSE_WEIGHT = 0.3  # of each coarser level's cores, against 1 for the finest
NEARBY_WEIGHTS = (0.0, 0.02, 0.01, 0.0)  # by level; only two of them decide where the next one runs


def loss_gradients(example: Example, weights: list[Weights]) -> tuple[list[Weights], np.ndarray]:
    """The gradients; and the loss, its part at the finest level, and the share of that level's cells that ran."""
    indices = range(len(example.volumes))
    sets = [min(example.first_level + index, len(weights) - 1) for index in indices]
    record, outputs = list[Activations](), list[Outputs]()
    for index in reversed(indices):
        level = example.level(index)
        cells = Box.of(level.image.shape).coarsened(level.step)
        outputs = outputs or [network.above_coarsest(cells.start, cells.shape)]
        outputs.append(network.run_level(level, outputs[-1], cells, weights[sets[index]], record))
    gradients, losses = [Weights(*map(np.zeros_like, own)) for own in weights], []
    to_outputs = np.zeros_like(outputs[-1].values)
    for index, run, own, parent in zip(indices, record[::-1], outputs[:0:-1], outputs[-2::-1], strict=True):
        (_, core, nearby), level = example.volumes[index], example.first_level + index
        shares = (COARSE_WEIGHT if index else 1) / core.size, NEARBY_WEIGHTS[min(level, 3)] / core.size
        core, nearby = np.ascontiguousarray(core), np.ascontiguousarray(nearby)
        losses.append(
            _add_loss(own.values, run.cells, own.step, core, nearby, *shares, MISSED_NEARBY**level, to_outputs)
        )
        to_odds = _back_through_octants(to_outputs, run.taps, own.step, len(run.cells))
        to_context = _back_through_layers(run, weights[sets[index]], to_outputs, gradients[sets[index]])
        to_context[: len(to_odds), CORE] += to_odds
        to_outputs = np.zeros_like(parent.values)
        _hand_up(to_context, run.cells, parent, to_outputs)
    return gradients, np.array([sum(losses), losses[0], len(record[-1].cells) / outputs[-1].rows.size])


@leaf
def _cross_entropy(value: float, target: float) -> tuple:
    """Of an output against a probability, less the least that it can be; and its slope."""
    odds = np.float32(min(max(ODDS_SCALE * value, -30), 30))
    total = np.float32(1) + np.exp(odds)
    least = -target * np.log(target) - (1 - target) * np.log(1 - target) if 0 < target < 1 else 0
    return np.log(total) - target * odds - least, ODDS_SCALE * (1 - 1 / total - target)


@kernel
def _add_loss(
    values: np.ndarray,
    cells: np.ndarray,
    step: Index,
    core: np.ndarray,
    nearby: np.ndarray,
    core_weight: float,
    nearby_weight: float,
    missed: float,
    slopes: np.ndarray,
) -> float:
    total = 0.0
    for row in range(1, len(cells)):
        for octant in range(8):
            a, b, c = octant >> 2, octant >> 1 & 1, octant & 1
            z, y, x = cells[row, 0] * step[0] + a, cells[row, 1] * step[1] + b, cells[row, 2] * step[2] + c
            inside = z < core.shape[0] and y < core.shape[1] and x < core.shape[2]
            if a < step[0] and b < step[1] and c < step[2] and inside:
                if not np.isnan(core[z, y, x]):
                    loss, slope = _cross_entropy(values[row, octant, CORE], core[z, y, x])
                    total += core_weight * loss
                    slopes[row, octant, CORE] += core_weight * slope
                if nearby_weight:
                    weight = nearby_weight * (missed if nearby[z, y, x] else 1)
                    loss, slope = _cross_entropy(values[row, octant, NEARBY], 1.0 * nearby[z, y, x])
                    total += weight * loss
                    slopes[row, octant, NEARBY] += weight * slope
    return total


@kernel
def _back_through_octants(slopes: np.ndarray, taps: np.ndarray, step: Index, count: int) -> np.ndarray:
    """Turn the slopes of a level's outputs into those of its last layer. Returns those of the parent's log-odds."""
    to_odds = np.zeros(count, np.float32)
    for row in range(1, count):
        for axis in (2, 1, 0):
            bit = 4 >> axis
            for octant in range(8 if step[axis] == 1 else 0):
                for channel in range(0 if octant & bit else slopes.shape[2]):
                    slopes[row, octant, channel] /= 2
                    slopes[row, octant + bit, channel] += slopes[row, octant, channel]
        for octant in range(8):
            to_odds[row] += slopes[row, octant, CORE]
            for axis in range(3):
                share = slopes[row, octant, CORE] / (8 if octant & (4 >> axis) else -8)
                before, after = taps[axis, row, 0], taps[axis, row, 2]
                to_odds[after if after else row] += share
                to_odds[before if before else row] -= share
    return to_odds


def _back_through_layers(run: Activations, weights: Weights, to_values: np.ndarray, gradients: Weights) -> np.ndarray:
    """Add to `gradients`. Returns the slopes of the context."""
    to_values, own_rows = to_values.reshape(len(to_values), -1), np.ascontiguousarray(run.taps[0, :, 1:2])
    _add_weight_slopes(run.states[-1], own_rows, to_values, gradients.last)
    to_state = _multiply(to_values, own_rows, weights.last[:-1].T)
    width = to_state.shape[1]
    for layer in reversed(range(LAYERS)):
        _add_weight_slopes(run.states[layer], run.taps[layer % 3], to_state, gradients.layers[layer])
        # A cell is the next neighbour of its previous one, so the taps in reverse carry the slopes back.
        reverse = weights.layers[layer, :-1].reshape(3, width, width)[::-1].mT.reshape(-1, width)
        to_active = _multiply(to_state, run.taps[layer % 3], reverse)
        _add_through_leak(to_active.ravel(), run.states[layer].ravel(), to_state.ravel())
    _add_weight_slopes(run.features, own_rows, to_state, gradients.first)
    return _multiply(to_state, own_rows, weights.first[-1 - LANES : -1].T)[:, -CONTEXT:]


def _multiply(source: np.ndarray, taps: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    out, unbiased = aligned_rows(len(source), matrix.shape[1]), aligned_rows(len(matrix) + 1, matrix.shape[1])
    unbiased[:-1], unbiased[-1] = matrix, 0
    apply_layer(source, taps, unbiased, out, 0.0, 1.0)
    return out


@leaf
def _add_weight_slopes(source: np.ndarray, taps: np.ndarray, to_out: np.ndarray, total: np.ndarray) -> None:
    """Add the slopes of the weights of `apply_layer`, given those of its output, 8 columns of `source` at a time."""
    depth, width = source.shape[1], to_out.shape[1]
    for first in range(0, len(to_out), BATCH):
        for column in range(0, width, LANES):
            for item in range(0, len(total) - 1, 8):
                at, tap, offset = item * width + column, item // depth, item % depth
                a, b, c, d = (
                    load(total, at),
                    load(total, at + width),
                    load(total, at + 2 * width),
                    load(total, at + 3 * width),
                )
                at += 4 * width
                e, f, g, h = (
                    load(total, at),
                    load(total, at + width),
                    load(total, at + 2 * width),
                    load(total, at + 3 * width),
                )
                for row in range(first, first + BATCH):
                    slope, i = load(to_out, row * width + column), taps[row, tap] * depth + offset
                    a, b = add_product(a, slope, source, i), add_product(b, slope, source, i + 1)
                    c, d = add_product(c, slope, source, i + 2), add_product(d, slope, source, i + 3)
                    e, f = add_product(e, slope, source, i + 4), add_product(f, slope, source, i + 5)
                    g, h = add_product(g, slope, source, i + 6), add_product(h, slope, source, i + 7)
                for k, sums in enumerate((a, b, c, d, e, f, g, h)):
                    store(total, (item + k) * width + column, sums)
            at = (len(total) - 1) * width + column
            sums = load(total, at)
            for row in range(first, first + BATCH):
                sums = add(sums, load(to_out, row * width + column))
            store(total, at, sums)


@leaf
def _add_through_leak(slopes: np.ndarray, active: np.ndarray, total: np.ndarray) -> None:
    for i in range(len(total)):
        total[i] += slopes[i] * (np.float32(LEAK) if active[i] < 0 else np.float32(1))


@leaf
def _hand_up(to_context: np.ndarray, cells: np.ndarray, parent: Outputs, slopes: np.ndarray) -> None:
    for row in range(1, len(cells)):
        above, octant = network.find_parent(parent, cells[row, 0], cells[row, 1], cells[row, 2])
        for channel in range(to_context.shape[1]):
            slopes[above, octant, channel] += to_context[row, channel]
