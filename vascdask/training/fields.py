"""Random fields on a grid whose voxels have the sides in `spacing`."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from vascdask.core.boxes import Index
from vascdask.training.vessels import log_uniform


@dataclass(frozen=True)
class Fields:
    """A grid, and the source of every random choice about what is drawn on it."""

    shape: Index
    spacing: np.ndarray
    rng: np.random.Generator
    severity: float  # multiplies the chance of every flaw, so that some phantoms are clean and some have many

    def has_flaw(self, probability: float) -> bool:
        return self.chance(self.severity * probability)

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def scale_between(self, low: float, high: float) -> float:
        """A number whose logarithm is uniform."""
        return log_uniform(self.rng, low, high)

    def white(self, shape: Index | None = None) -> np.ndarray:
        return self.rng.standard_normal(shape or self.shape, np.float32)

    def blur(self, values: np.ndarray, sigma: float | np.ndarray) -> np.ndarray:
        """A Gaussian, as a matrix product along each axis, so that a wide one costs no more than a narrow one."""
        for size, width in zip(values.shape, np.broadcast_to(sigma / self.spacing, 3), strict=True):
            matrix = ndimage.gaussian_filter1d(np.eye(size, dtype=np.float32), max(width, 0.01), 0, truncate=3)
            values = np.tensordot(values, matrix * (matrix > 1e-6), (0, 1))
        return values

    def grain(self, sigma: float | np.ndarray) -> np.ndarray:
        """Noise of unit spread that is correlated over `sigma`."""
        widths = np.maximum(np.broadcast_to(sigma / self.spacing, 3), 0.3)
        pitches = np.maximum(widths, 1)
        values = self.white(tuple((np.array(self.shape) / pitches).astype(int) + 6))
        for size, width, pitch, count in zip(self.shape, widths, pitches, values.shape, strict=True):
            apart = (np.arange(size)[:, None] - (np.arange(count) - 2.5 - (pitch == 1) / 2) * pitch) / width
            matrix = np.exp(-0.5 * apart**2) * (np.abs(apart) < 3.5)
            matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
            values = np.tensordot(values, matrix.astype(np.float32), (0, 1))
        return values

    def ramp(self, direction: np.ndarray) -> np.ndarray:
        """The distance along a direction from a random plane through the volume."""
        axes = np.ogrid[tuple(map(slice, self.shape))]
        parts = zip(axes, self.shape, self.spacing, direction / np.linalg.norm(direction), strict=True)
        return np.asarray(
            sum(((a - self.rng.random() * n) * side * part).astype(np.float32) for a, n, side, part in parts)
        )


def soft_step(values: np.ndarray) -> np.ndarray:
    """0 below -0.5 and 1 above 0.5."""
    return np.clip(values + np.float32(0.5), 0, 1)
