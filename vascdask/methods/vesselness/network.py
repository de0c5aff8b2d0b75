"""One level of the learned filter: a small convolutional network that runs only where the level above allows.

Each cell starts from the image's features and the context that its parent cell hands down. Six residual layers then
mix neighbouring cells, along one axis at a time. For each of its eight octants, which are the voxels of this level,
the cell gives the log-odds of a vessel's core, whether the next finer level need look there, and context for it.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vascdask.core.boxes import Box, Index
from vascdask.core.jit import kernel, leaf
from vascdask.methods.vesselness.features import IMAGE_FEATURES, normalise_patch, read_patch
from vascdask.methods.vesselness.layers import ROWS, aligned_rows, apply_layer

WEIGHTS_FILE = Path(__file__).with_name("weights.npz")
WIDTHS = (16, 32, 48)  # channels of the finest level, of the next, and of all the coarser ones, which share weights
LAYERS = 6
CONTEXT = 12  # channels handed down: the log-odds of a core, those of a core nearby, and ten that training chooses
CORE, NEARBY = 0, 1
ODDS_SCALE = 4.0  # log-odds for each unit of those two channels
LEAST_NEARBY = -0.5  # the finer level runs where NEARBY is above this
LEAK = 0.1  # the slope of the activation below zero
REACH = LAYERS // 3  # the cells on each side that the layers mix
BATCH = 8 * ROWS  # cells whose features are held at a time


class Weights(NamedTuple):
    """Each matrix ends in a row of biases."""

    first: np.ndarray
    layers: np.ndarray
    last: np.ndarray


class Level(NamedTuple):
    """Part of one level of the image pyramid."""

    image: np.ndarray
    start: Index  # its first voxel
    step: Index  # voxels in a cell
    aspect: np.ndarray  # of a cell
    number: int

    @property
    def runs_everywhere(self) -> bool:
        """The levels above these are too coarse to tell whether a capillary is there."""
        return self.number >= len(WIDTHS) - 1


class Outputs(NamedTuple):
    """What one level gives for a box of cells. Only the cells that it ran on have a row; the others have row 0."""

    start: Index
    step: Index  # voxels in a cell
    rows: np.ndarray
    values: np.ndarray  # by row, octant and channel; along an axis that is not halved, the first octant stands for both
    moments: np.ndarray  # by row, the mean and spread of the image


class Activations(NamedTuple):
    """What training needs to know of a level's run."""

    cells: np.ndarray
    taps: np.ndarray
    features: np.ndarray
    states: list[np.ndarray]  # the input of each layer, and of the last


@cache
def level_weights(level: int) -> Weights:
    with np.load(WEIGHTS_FILE) as stored:
        return Weights(*(_align(stored[f"{name}{min(level, len(WIDTHS) - 1)}"]) for name in Weights._fields))


def _align(matrices: np.ndarray) -> np.ndarray:
    aligned = aligned_rows(1, matrices.size).reshape(matrices.shape)
    aligned[:] = matrices
    return aligned


def above_coarsest(start: Index, shape: Index) -> Outputs:
    """What the coarsest level takes for its parent: no context, and leave to run on all of these cells."""
    values = np.zeros((2, 8, CONTEXT), np.float32)
    return Outputs(start, (1, 1, 1), np.ones(shape, np.int32), values, np.zeros((2, 2), np.float32))


def is_needed(parent: Outputs, cells: Box) -> bool:
    """Whether the next finer level would run on any cell near a box."""
    rows = parent.rows[cells.coarsened(parent.step).within(Box.of(parent.rows.shape, parent.start))]
    return bool((parent.values[rows[rows > 0], :, NEARBY] > LEAST_NEARBY).any())


@leaf
def find_parent(parent: Outputs, z: int, y: int, x: int) -> tuple:
    """The row and octant that hold a cell of the next finer level."""
    dz, dy, dx = parent.step[0] - 1, parent.step[1] - 1, parent.step[2] - 1
    row = parent.rows[(z >> dz) - parent.start[0], (y >> dy) - parent.start[1], (x >> dx) - parent.start[2]]
    return row, 4 * (z & dz) + 2 * (y & dy) + (x & dx)


@kernel
def _choose_cells(parent: Outputs, least: float, start: Index, shape: Index) -> tuple:
    """The row of each cell in a box, the cell of each row, and along each axis the rows before, at and after each."""
    nz, ny, nx = shape
    bordered, count = np.zeros((nz + 2, ny + 2, nx + 2), np.int32), 1
    cells = np.empty((nz * ny * nx + 1, 3), np.int32)
    for z in range(nz):
        for y in range(ny):
            for x in range(nx):
                row, octant = find_parent(parent, z + start[0], y + start[1], x + start[2])
                if row and parent.values[row, octant, NEARBY] > least:
                    bordered[z + 1, y + 1, x + 1] = count
                    cells[count, 0], cells[count, 1], cells[count, 2] = z + start[0], y + start[1], x + start[2]
                    count += 1
    taps = np.zeros((3, -(-count // BATCH) * BATCH, 3), np.int32)
    for row in range(1, count):
        z, y, x = cells[row, 0] - start[0] + 1, cells[row, 1] - start[1] + 1, cells[row, 2] - start[2] + 1
        for tap in range(3):
            taps[0, row, tap] = bordered[z + tap - 1, y, x]
            taps[1, row, tap] = bordered[z, y + tap - 1, x]
            taps[2, row, tap] = bordered[z, y, x + tap - 1]
    return bordered[1:-1, 1:-1, 1:-1], cells[:count], taps


@kernel
def _first_layer(
    image: np.ndarray,
    image_start: Index,
    step: Index,
    aspect: np.ndarray,
    parent: Outputs,
    cells: np.ndarray,
    weights: np.ndarray,
    features: np.ndarray,
    state: np.ndarray,
) -> tuple:
    """Fill `state`, and `features`, which has room for all cells or for one batch.

    Returns each cell's mean and spread, and its parent's log-odds of a core there.
    """
    moments, odds = np.zeros((len(cells), 2), np.float32), np.zeros(len(cells), np.float32)
    own_rows = np.arange(BATCH).astype(np.int32).reshape(BATCH, 1)
    for first in range(0, len(cells), BATCH):
        batch = features[first % len(features) :]
        _gather(image, image_start, step, aspect, parent, cells, first, batch, moments, odds)
        apply_layer(batch, own_rows, weights, state[first : first + BATCH], 0.0, LEAK)
    return moments, odds


@leaf
def _gather(
    image: np.ndarray,
    image_start: Index,
    step: Index,
    aspect: np.ndarray,
    parent: Outputs,
    cells: np.ndarray,
    first: int,
    features: np.ndarray,
    moments: np.ndarray,
    odds: np.ndarray,
) -> None:
    rows = range(max(first, 1), min(first + BATCH, len(cells)))
    for row in rows:
        read_patch(image, image_start, step, (cells[row, 0], cells[row, 1], cells[row, 2]), features[row - first])
    for row in rows:
        (above, octant), out = find_parent(parent, cells[row, 0], cells[row, 1], cells[row, 2]), features[row - first]
        inherited = parent.moments[above, 0], parent.moments[above, 1]
        moments[row, 0], moments[row, 1] = normalise_patch(out, inherited, aspect)
        for channel in range(CONTEXT):
            out[IMAGE_FEATURES + channel] = parent.values[above, octant, channel]
        odds[row] = parent.values[above, octant, CORE]


@leaf
def _finish_octants(values: np.ndarray, odds: np.ndarray, taps: np.ndarray, step: Index) -> None:
    """Add the parent's interpolated log-odds, and average the octants along any axis that is not halved."""
    for row in range(1, len(odds)):
        dz, dy, dx = _slope(odds, taps, 0, row), _slope(odds, taps, 1, row), _slope(odds, taps, 2, row)
        for octant in range(8):
            offset = (dz if octant & 4 else -dz) + (dy if octant & 2 else -dy) + (dx if octant & 1 else -dx)
            values[row, octant, CORE] += odds[row] + offset
        for axis in range(3):
            bit = 4 >> axis
            for octant in range(8 if step[axis] == 1 else 0):
                for channel in range(0 if octant & bit else values.shape[2]):
                    values[row, octant, channel] = (
                        values[row, octant, channel] + values[row, octant + bit, channel]
                    ) / 2


@leaf
def _slope(odds: np.ndarray, taps: np.ndarray, axis: int, row: int) -> np.float32:
    before, after = taps[axis, row, 0], taps[axis, row, 2]
    return (odds[after if after else row] - odds[before if before else row]) / np.float32(8)


def run_level(
    level: Level, parent: Outputs, cells: Box, weights: Weights, record: list[Activations] | None = None
) -> Outputs:
    """The outputs for a box of cells. Those within REACH of its faces are right only where the volume ends too.

    Training passes a `record`, to which the activations are added.
    """
    rows, chosen, taps = _choose_cells(
        parent, -np.inf if level.runs_everywhere else LEAST_NEARBY, cells.start, cells.shape
    )
    count, is_recorded = taps.shape[1], record is not None
    features = np.zeros((count if is_recorded else BATCH, IMAGE_FEATURES + CONTEXT), np.float32)
    states = [aligned_rows(count, weights.first.shape[1]) for _ in range(LAYERS + 1 if is_recorded else 2)]
    moments, odds = _first_layer(
        level.image, level.start, level.step, level.aspect, parent, chosen, weights.first, features, states[0]
    )
    for layer, matrix in enumerate(weights.layers):
        source, out = states[layer % len(states)], states[(layer + 1) % len(states)]
        source[0] = 0
        apply_layer(source, taps[layer % 3], matrix, out, LEAK, LEAK if layer + 1 < LAYERS else 1.0)
    values = aligned_rows(count, weights.last.shape[1])
    apply_layer(out, np.ascontiguousarray(taps[0, :, 1:2]), weights.last, values, 0.0, 1.0)
    values = values.reshape(count, 8, -1)
    _finish_octants(values, odds, taps, level.step)
    if record is not None:
        record.append(Activations(chosen, taps, features, states))
    return Outputs(cells.start, level.step, np.ascontiguousarray(rows), values, moments)
