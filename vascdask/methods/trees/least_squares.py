"""Inexact Levenberg-Marquardt (Zhang, algorithm 1): each step is a few iterations of LSQR on a sparse Jacobian."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, lsqr

State = TypeVar("State")
LSQR_ITERATIONS = 12
FIRST_DAMPING = 0.1  # against columns whose squared norms are at least 1
LEAST_GAIN = 0.1  # of the fall that the model predicts; a step that gains less is refused


def levenberg_marquardt(
    state: State,
    residuals: Callable[[State], np.ndarray],
    jacobian: Callable[[State], csr_array],
    stepped: Callable[[State, np.ndarray], State],
    steps: int,
) -> State:
    """Lower the sum of squared residuals, in at most `steps` trials."""
    damping, now, slopes = FIRST_DAMPING, residuals(state), None
    for _ in range(steps):
        slopes = jacobian(state) if slopes is None else slopes
        operator = LinearOperator(slopes.shape, slopes.dot, slopes.T.dot, dtype=float)  # else SciPy copies the matrix
        step = lsqr(operator, -now, damp=np.sqrt(damping), iter_lim=LSQR_ITERATIONS)[0]
        trial, model = stepped(state, step), now + slopes @ step
        then = residuals(trial)
        if now @ now - then @ then > LEAST_GAIN * (now @ now - model @ model - damping * step @ step):
            state, now, slopes, damping = trial, then, None, damping / 3
        else:
            damping *= 10
    return state
