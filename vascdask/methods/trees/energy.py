"""The joint energy of oriented tangent lines (Zhang, 3.6 and 3.10), and its minimisation by signs and lines in turn.

Lengths are in voxels. Tangents point from trunk to periphery, so the prior is always divergence: convergence in
veins is the same energy with every tangent turned round.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from vascdask.methods.extraction.discs import directions_across
from vascdask.methods.orientation.signs import Energy, minimise
from vascdask.methods.trees.least_squares import levenberg_marquardt
from vascdask.methods.trees.neighbours import chords

ALIGNED = np.cos(np.radians(70))  # the thesis's tau; tangents further apart are not of one vessel
CURVATURE = DIVERGENCE = 0.3  # gamma and lambda; the thesis's 3.8 and 18 round off forks that the filter had right
TILT = 2.0  # the weight of the squared sine between a tangent and the filter's
ROUNDED = 0.1  # below this, the corners of the absolute value and of the negative part are rounded off
ROUNDS, STEPS, SWEEPS = 3, 1, 30
COLUMNS = 4  # of the Jacobian for each line: two shifts and two tilts, towards the two directions across it


@dataclass(frozen=True)
class Lines:
    """A point on each line, and a frame: the rows of `frame[i]` are two directions across line i, then its tangent."""

    position: np.ndarray
    frame: np.ndarray

    @classmethod
    def of(cls, position: np.ndarray, tangent: np.ndarray) -> "Lines":
        return cls(position, np.concatenate([directions_across(tangent), tangent[:, None]], axis=1))

    @property
    def tangent(self) -> np.ndarray:
        return self.frame[:, 2]

    def stepped(self, step: np.ndarray) -> "Lines":
        shift, tilt = np.einsum("nkc,nca->kna", step.reshape(-1, 2, 2), self.frame[:, :2])
        frame = self.frame + np.stack([0 * tilt, 0 * tilt, tilt], axis=1)
        for row, others in ((2, ()), (0, (2,)), (1, (2, 0))):  # Gram-Schmidt, from the tangent
            for other in others:
                frame[:, row] -= frame[:, other] * np.einsum("na,na->n", frame[:, row], frame[:, other])[:, None]
            frame[:, row] /= np.linalg.norm(frame[:, row], axis=1, keepdims=True)
        return Lines(self.position + shift, frame)


@dataclass(frozen=True)
class Joint:
    """The energy for the filter's `measured` lines, each of which may stray by its `slack`, and their neighbours."""

    measured: Lines
    slack: np.ndarray
    pairs: np.ndarray
    form: str

    @cached_property
    def chords(self) -> tuple[np.ndarray, np.ndarray]:
        """They stay as measured, or points would lower the curvature by sliding apart."""
        direction, distance = chords(self.measured.position, *self.pairs.T)
        return direction, np.maximum(distance, 1.0)

    def offsets(self, lines: Lines) -> np.ndarray:
        """For each pair, where the other point is in each point's frame: shape (pair, 2, 3)."""
        step = lines.position[self.pairs[:, ::-1]] - lines.position[self.pairs]
        return np.einsum("psca,psa->psc", lines.frame[self.pairs], step)

    def bends(self, lines: Lines) -> np.ndarray:
        """The squared sines of (2.9), shape (pair, 2)."""
        return np.square(self.offsets(lines)[..., :2]).sum(2) / self.chords[1][:, None] ** 2

    def leans(self, lines: Lines) -> np.ndarray:
        """The frames along each chord; the tangents' parts differ by the divergence (3.5)."""
        return np.einsum("psca,pa->psc", lines.frame[self.pairs], self.chords[0])

    def cosines(self, lines: Lines) -> np.ndarray:
        return np.einsum("pa,pa->p", *lines.tangent[self.pairs.T])

    def over_signs(self, lines: Lines) -> Energy:
        """(3.7): a variable is set if its tangent is to be turned round."""
        first, second = np.array([[1, -1, 1, -1], [1, 1, -1, -1]])
        bend, lean = self.bends(lines), self.leans(lines)[..., 2]
        bend = (np.sqrt(bend) if self.form == "absolute" else bend).mean(1, keepdims=True)
        curvature = np.where(self.cosines(lines)[:, None] * first * second >= ALIGNED, bend, 1)
        costs = CURVATURE * curvature + DIVERGENCE * (lean[:, :1] * first - lean[:, 1:] * second).clip(0)
        return Energy.of_pairs(np.zeros(len(self.slack)), self.pairs, costs)

    def over_lines(self, lines: Lines) -> "Squares":
        """(3.8) as a sum of squares that lies above it, and touches it at these lines."""
        oriented = self.form != "unoriented"
        weight = np.full(self.pairs.shape, CURVATURE / 2)
        if self.form == "absolute":
            weight /= 2 * np.sqrt(self.bends(lines) + ROUNDED**2)
        if oriented:
            weight *= self.cosines(lines)[:, None] >= ALIGNED
        size = np.hypot(np.diff(self.leans(lines)[..., 2])[:, 0], ROUNDED)
        return Squares(self, np.sqrt(weight) / self.chords[1][:, None], np.sqrt(oriented * DIVERGENCE / 4 / size), size)


@dataclass(frozen=True)
class Squares:
    """Residuals: for each line two of distance and two of tilt, then for each pair four of curvature, then one each
    of divergence."""

    joint: Joint
    bending: np.ndarray
    spreading: np.ndarray
    wanted: np.ndarray

    def _data(self, lines: Lines) -> np.ndarray:
        """The measured point and the measured tangent in each line's frame, weighted: shape (line, 2, 3)."""
        measured = self.joint.measured
        away = (measured.position - lines.position) / self.joint.slack[:, None]
        return np.einsum("nca,nka->nkc", lines.frame, np.stack([away, np.sqrt(TILT) * measured.tangent], axis=1))

    def residuals(self, lines: Lines) -> np.ndarray:
        curvature = self.joint.offsets(lines)[..., :2] * self.bending[..., None]
        divergence = (np.diff(self.joint.leans(lines)[..., 2])[:, 0] - self.wanted) * self.spreading
        return np.concatenate([self._data(lines)[..., :2].ravel(), curvature.ravel(), divergence])

    def jacobian(self, lines: Lines) -> csr_array:
        """With respect to the step of `Lines.stepped`. Every row is given four entries, of which some may be 0."""
        pairs, across, count = self.joint.pairs, lines.frame[:, :2], len(lines.position)
        values = np.zeros((4 * count + 5 * len(pairs), 4))
        columns, firsts = np.empty(values.shape, np.int32), COLUMNS * pairs.astype(np.int32)
        data, curvature, divergence = np.split(values, [4 * count, 4 * count + 4 * len(pairs)])
        of_data, of_curvature, of_divergence = np.split(columns, [4 * count, 4 * count + 4 * len(pairs)])

        data, along = data.reshape(-1, 2, 2, 4), self._data(lines)[..., 2]
        of_data.reshape(-1, 4, 4)[:] = np.arange(COLUMNS * count).reshape(-1, 1, 4)
        for c in range(2):
            data[:, 0, c, c], data[:, :, c, 2 + c] = -1 / self.joint.slack, -along

        curvature, of_curvature = curvature.reshape(-1, 2, 2, 4), of_curvature.reshape(-1, 2, 2, 4)
        curvature[:, 0, :, 2:] = across[pairs[:, 0]] @ across[pairs[:, 1]].transpose(0, 2, 1)
        curvature[:, 1, :, 2:] = curvature[:, 0, :, 2:].transpose(0, 2, 1)
        curvature[..., 0], curvature[..., 1] = -1, -self.joint.offsets(lines)[..., 2:]
        curvature *= self.bending[..., None, None]
        of_curvature[..., :2] = firsts[..., None, None] + np.array([[0, 2], [1, 3]], np.int32)
        of_curvature[..., 2:] = firsts[:, ::-1, None, None] + np.arange(2, dtype=np.int32)

        divergence[:] = self.joint.leans(lines)[..., :2].reshape(-1, 4) * self.spreading[:, None] * (-1, -1, 1, 1)
        of_divergence[:] = (firsts[..., None] + (2, 3)).reshape(-1, 4)
        starts = np.arange(0, values.size + 1, 4, dtype=np.int32)
        return csr_array((values.ravel(), columns.ravel(), starts), (len(values), COLUMNS * count))


def regularised(points: np.ndarray, pairs: np.ndarray, voxel: float, form: str) -> np.ndarray:
    """The points on their fitted lines, with tangents that lead outward if the form is oriented."""
    if form == "none" or not len(pairs):
        return points
    lines = Lines.of(points["position"] / voxel, points["tangent"].astype(float))
    joint = Joint(lines, points["spread"] / voxel, pairs, form)
    for _ in range(ROUNDS):
        if form != "unoriented":
            turned = minimise(joint.over_signs(lines), SWEEPS)[0]
            lines = replace(lines, frame=np.where(turned[:, None, None], -lines.frame, lines.frame))
        squares = joint.over_lines(lines)
        lines = levenberg_marquardt(lines, squares.residuals, squares.jacobian, Lines.stepped, STEPS)
    fitted = points.copy()
    fitted["position"], fitted["tangent"] = lines.position * voxel, lines.tangent
    return fitted
