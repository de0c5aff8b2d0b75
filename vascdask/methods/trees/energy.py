"""The joint energy of oriented tangent lines (Zhang, 3.6 and 3.10), and its minimisation by signs and lines in turn.

Lengths are in voxels. Tangents point from trunk to periphery, so the prior is always divergence: convergence in
veins is the same energy with every tangent turned round.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vascdask.core.devices import CPU, Array, Device
from vascdask.graph import polylines
from vascdask.methods.extraction.discs import directions_across
from vascdask.methods.orientation.signs import minimise_pairs
from vascdask.methods.trees import tangents
from vascdask.methods.trees.least_squares import levenberg_marquardt
from vascdask.methods.trees.neighbours import chords
from vascdask.methods.trees.tangents import CHORD, OFFSET, OTHER_TANGENT, POINT, TANGENT

ALIGNED = np.cos(np.radians(70))  # the thesis's tau; tangents further apart are not of one vessel
CURVATURE = DIVERGENCE = 0.3  # gamma and lambda; the thesis's 3.8 and 18 round off forks that the filter had right
TILT = 2.0  # the weight of the squared sine between a tangent and the filter's
ROUNDED = 0.1  # below this, the corners of the absolute value and of the negative part are rounded off
ROUNDS, STEPS, SWEEPS = 3, 1, 30


def make_lines(position: Array, tangent: Array) -> Array:
    """Lines as `tangents` has them, shape (line, 4, 3). NumPy hands its work on a GPU's arrays over to CuPy."""
    return np.concatenate([directions_across(tangent), tangent[:, None], position[:, None]], axis=1)


class JointEnergy:
    """The energy of lines near the filter's `measured` ones, each of which may stray by its `slack`.

    `pairs` are the neighbours. The chords between them stay as measured, or points would lower the curvature by sliding
    apart. All arrays are kept on the device.
    """

    def __init__(self, measured: Array, slack: np.ndarray, pairs: np.ndarray, form: str, device: Device) -> None:
        self.form, self.device, upload = form, device, device.xp.asarray
        self.measured, self.slack, self.pairs = measured, upload(slack, float), upload(pairs, order="C")
        self.chords, distance = chords(self.measured[:, POINT], self.pairs[:, 0], self.pairs[:, 1])
        self.distances = device.xp.maximum(distance, 1.0)[:, None]
        self.starts = upload(polylines.offsets_of(np.bincount(pairs.ravel(), minlength=len(slack))))
        self.ends = device.xp.argsort(self.pairs.ravel(), kind="stable")
        self._compared: tuple[Array, Array] = None, None

    def compare(self, lines: Array) -> Array:
        """`tangents.compare_pairs`. The latest answer is kept, as several terms ask about the same lines."""
        if self._compared[0] is not lines:
            self._compared = lines, (out := self.device.xp.empty((len(self.pairs), 2, 5, 3)))
            self.device.launch(tangents.compare_pairs, 2 * len(out), lines, self.pairs, self.chords, out)
        return self._compared[1]

    def take_step(self, lines: Array, step: Array) -> Array:
        moved = self.device.xp.empty_like(lines)
        self.device.launch(tangents.move_lines, len(lines), lines, step.reshape(-1, 4), moved)
        return moved

    def squared_sines(self, lines: Array) -> Array:
        """Those of the curvature (2.9), at both ends of each pair."""
        offsets = self.compare(lines)[:, :, OFFSET]
        return (offsets[..., 0] ** 2 + offsets[..., 1] ** 2) / self.distances**2

    def over_signs(self, lines: Array) -> np.ndarray:
        """(3.7): the cost of each pair if neither tangent is turned round, the first, the second, or both."""
        xp, compared, bend = self.device.xp, self.compare(lines), self.squared_sines(lines)
        first, second = xp.asarray([[1, -1, 1, -1], [1, 1, -1, -1]])[:, :, None]
        bend, towards = xp.sqrt(bend) if self.form == "absolute" else bend, compared[:, :, CHORD, TANGENT]
        is_aligned = compared[:, 0, OTHER_TANGENT, TANGENT] * first * second >= ALIGNED
        costs = CURVATURE * xp.where(is_aligned, (bend[:, 0] + bend[:, 1]) / 2, 1)
        costs += DIVERGENCE * xp.maximum(towards[:, 0] * first + towards[:, 1] * second, 0)
        return self.device.download(costs.T.astype(np.float32, order="C"))

    def over_lines(self, lines: Array) -> "SumOfSquares":
        """(3.8) as a sum of squares that lies above it, and touches it at these lines."""
        xp, compared, oriented = self.device.xp, self.compare(lines), self.form != "unoriented"
        weight = xp.full(self.pairs.shape, CURVATURE / 2)
        if self.form == "absolute":
            weight /= 2 * xp.sqrt(self.squared_sines(lines) + ROUNDED**2)
        if oriented:
            weight *= compared[:, :1, OTHER_TANGENT, TANGENT] >= ALIGNED
        divergence = -compared[:, 0, CHORD, TANGENT] - compared[:, 1, CHORD, TANGENT]  # (3.5)
        size = xp.sqrt(divergence**2 + ROUNDED**2)
        return SumOfSquares(self, xp.sqrt(weight) / self.distances, xp.sqrt(oriented * DIVERGENCE / 4 / size), size)


@dataclass(frozen=True)
class SumOfSquares:
    """The residuals are in the order that `tangents.apply_jacobian` gives them."""

    energy: JointEnergy
    curvature_weight: Array
    divergence_weight: Array
    wanted_divergence: Array

    def linearise(self, lines: Array) -> tuple[Array, Any]:
        """The residuals, and the LinearOperator of their slopes with respect to the step of `take_step`."""
        energy, device, compared = self.energy, self.energy.device, self.energy.compare(lines)
        xp, columns = device.xp, tangents.LINE_RESIDUALS * len(lines)
        rows = columns + tangents.PAIR_RESIDUALS * len(compared)
        residuals, of_lines, of_ends = xp.empty(rows), xp.empty((len(lines), 3)), xp.empty((len(compared), 2, 8))
        data = energy.measured, energy.slack, TILT**0.5
        prior = self.curvature_weight, self.divergence_weight, self.wanted_divergence
        device.launch(tangents.compute_line_terms, len(lines), lines, *data, residuals, of_lines)
        device.launch(tangents.compute_pair_terms, len(compared), compared, *prior, residuals[columns:], of_ends)

        def multiply(step: Array) -> Array:
            out = xp.empty(rows)
            device.launch(tangents.apply_jacobian, len(compared), of_lines, of_ends, energy.pairs, step.ravel(), out)
            return out

        def multiply_transpose(values: Array) -> Array:
            out, incidence = xp.empty(columns), (energy.starts, energy.ends)
            device.launch(tangents.apply_transpose, len(lines), of_lines, of_ends, *incidence, values.ravel(), out)
            return out

        return residuals, device.solvers.LinearOperator((rows, columns), multiply, multiply_transpose, dtype=float)


def fit_tangents(points: np.ndarray, pairs: np.ndarray, voxel: float, form: str, device: Device = CPU) -> np.ndarray:
    """Move the points onto their fitted lines. Their tangents lead outward if the form is oriented.

    The signs are always found on the CPU, as TRW-S is sequential.
    """
    if form == "none" or not len(pairs):
        return points
    measured = make_lines(
        device.xp.asarray(points["position"] / voxel), device.xp.asarray(points["tangent"].astype(float))
    )
    energy = JointEnergy(measured, points["total_blur"] / voxel, pairs, form, device)
    lines = measured
    for _ in range(ROUNDS):
        if form != "unoriented":
            signs = 1.0 - 2 * minimise_pairs(np.zeros(len(points)), pairs, energy.over_signs(lines), SWEEPS)[0]
            lines = lines.copy()
            lines[:, :POINT] *= device.xp.asarray(signs)[:, None, None]
        squares = energy.over_lines(lines)
        lines = levenberg_marquardt(lines, squares.linearise, energy.take_step, STEPS, device)
    fitted, lines = points.copy(), device.download(lines)
    fitted["position"], fitted["tangent"] = lines[:, POINT] * voxel, lines[:, TANGENT]
    return fitted
