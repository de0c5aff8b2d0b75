"""Inexact Levenberg-Marquardt (Zhang, algorithm 1): each step is a few iterations of conjugate gradients."""

from collections.abc import Callable
from typing import Any, TypeVar

from vascdask.core.devices import CPU, Array, Device

State = TypeVar("State")
INNER_ITERATIONS = 12
FIRST_DAMPING = 0.1  # against columns whose squared norms are at least 1
LEAST_GAIN = 0.1  # of the fall that the model predicts; a step that gains less is refused


def levenberg_marquardt(
    state: State,
    linearise: Callable[[State], tuple[Array, Any]],
    take_step: Callable[[State, Array], State],
    steps: int,
    device: Device = CPU,
) -> State:
    """Lower the sum of squared residuals, in at most `steps` trials.

    `linearise` gives the residuals, and their Jacobian as the device's LinearOperator.
    """
    damping, (now, slopes) = FIRST_DAMPING, linearise(state)
    for _ in range(steps):
        step = _solve_damped(slopes, now, damping, device)
        trial, model = take_step(state, step), now + slopes.matvec(step)
        then, new_slopes = linearise(trial)
        if now @ now - then @ then > LEAST_GAIN * (now @ now - model @ model - damping * (step @ step)):
            state, now, slopes, damping = trial, then, new_slopes, damping / 3
        else:
            damping *= 10
    return state


def _solve_damped(slopes: Any, residuals: Array, damping: float, device: Device) -> Array:
    """Approach the step that minimises the linearised residuals, through the normal equations."""

    def multiply(step: Array) -> Array:
        return slopes.rmatvec(slopes.matvec(step)) + damping * step

    normal = device.solvers.LinearOperator((slopes.shape[1],) * 2, matvec=multiply, dtype=float)
    return device.solvers.cg(normal, -slopes.rmatvec(residuals), maxiter=INNER_ITERATIONS)[0]
