"""Muon (Jordan et al., 2024), which trains small networks in far fewer steps than Adam does."""

import numpy as np

MOMENTUM = 0.92
WEIGHT_DECAY = 0.1
WARM_UP_STEPS = 100
BIAS_RATE = 0.25  # of the matrices'


class Muon:
    """Changes matrices in place. The last row of each, or of each in a stack, is a bias, which takes Adam's step."""

    def __init__(self, matrices: list[np.ndarray], rate: float, steps: int) -> None:
        self.matrices, self.rate, self.steps, self.done = matrices, rate, steps, 0
        self.momenta = [np.zeros_like(matrix) for matrix in matrices]
        self.squares = [np.zeros_like(matrix[..., -1, :]) for matrix in matrices]

    def step(self, gradients: list[np.ndarray]) -> None:
        self.done += 1
        rate = self.rate * min(self.done / WARM_UP_STEPS, 1, 1.25 * (1 - self.done / (self.steps + 1)))
        for matrix, gradient, momentum, square in zip(
            self.matrices, gradients, self.momenta, self.squares, strict=True
        ):
            momentum += (1 - MOMENTUM) * (gradient - momentum)
            square += max(0.01, 1 / self.done) * (gradient[..., -1, :] ** 2 - square)
            matrix[..., -1, :] -= BIAS_RATE * rate * momentum[..., -1, :] / (np.sqrt(square) + 1e-12)
            ahead = (MOMENTUM * momentum + (1 - MOMENTUM) * gradient)[..., :-1, :]
            matrix[..., :-1, :] -= rate * (_orthogonalise(ahead) + WEIGHT_DECAY * matrix[..., :-1, :])


def _orthogonalise(matrix: np.ndarray) -> np.ndarray:
    """Bring the singular values close to 1, by the Newton-Schulz iteration with the paper's coefficients."""
    matrix = matrix / (np.linalg.norm(matrix, axis=(-2, -1), keepdims=True) + 1e-20)
    for _ in range(5):
        square = matrix.mT @ matrix
        matrix = 3.4445 * matrix + matrix @ (2.0315 * square @ square - 4.775 * square)
    return matrix


def random_matrix(inputs: int, outputs: int, gain: float, rng: np.random.Generator) -> np.ndarray:
    """Weights that keep the spread of their inputs times `gain`, above a row of zero biases."""
    weights = rng.normal(0, gain / np.sqrt(inputs), (inputs, outputs))
    return np.vstack([weights, np.zeros(outputs)]).astype(np.float32)
