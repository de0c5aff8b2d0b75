"""Maps from the moving frame to the fixed one, and how to fit them to pairs of points."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.ndimage import map_coordinates

SHEAR_PRIOR_POINTS = 20.0  # a similarity is trusted as much as this many pairs, a spacing from the centre
MOST_DISPLACEMENT_CELLS = 50**3  # of the displacement grid; keeps a fit under a second
EMPTY_WEIGHT = 0.5  # pairs' worth of belief in no further displacement, under each smoothing kernel
SMOOTHING_SWEEPS = 3  # per smoothing width; each recovers what the one before flattened
POINTS_AT_ONCE = 2**16  # points handled at once, to bound memory
INVERSE_STEPS = 12  # each shrinks the error by the local strain, which is well under a half
SETTLED = 1e-4  # of a cell of the displacement grid; a step of the inverse that moves no point further is the last


@dataclass(frozen=True, eq=False)
class Transform:
    """`matrix @ p + shift + displacement(p)`, for z, y, x in µm.

    The displacement is linear between the points `origin + step * index` of the moving frame, and constant beyond them.
    """

    matrix: np.ndarray = field(default_factory=lambda: np.eye(3))
    shift: np.ndarray = field(default_factory=lambda: np.zeros(3))
    displacement: np.ndarray = field(default_factory=lambda: np.zeros((3, 1, 1, 1)))
    origin: np.ndarray = field(default_factory=lambda: np.zeros(3))
    step: float = 1.0

    def __call__(self, points: Any, dtype: type = float) -> np.ndarray:
        """Moving points of shape (..., 3), in the fixed frame."""
        return _map_points(lambda part: part @ self.matrix.T + self.shift + self._displacement_at(part), points, dtype)

    def inverse(self, points: Any) -> np.ndarray:
        """Fixed points of shape (..., 3), in the moving frame."""
        back = np.linalg.inv(self.matrix).T

        def invert(part: np.ndarray) -> np.ndarray:
            found = (part - self.shift) @ back
            for _ in range(INVERSE_STEPS * self.is_warped):
                before, found = found, (part - self.shift - self._displacement_at(found)) @ back
                if np.abs(found - before).max() < SETTLED * self.step:
                    break
            return found

        return _map_points(invert, points, float)

    @property
    def is_warped(self) -> bool:
        return self.displacement.size > 3

    @property
    def scale(self) -> float:
        return float(np.cbrt(abs(np.linalg.det(self.matrix))))

    def then(self, matrix: np.ndarray) -> "Transform":
        """This map followed by a linear one."""
        displacement = np.tensordot(matrix, self.displacement, 1)
        return replace(self, matrix=matrix @ self.matrix, shift=matrix @ self.shift, displacement=displacement)

    def _displacement_at(self, points: np.ndarray) -> np.ndarray | float:
        if not self.is_warped:
            return 0.0
        index = (points - self.origin).T / self.step
        return np.column_stack([map_coordinates(part, index, float, 1, "nearest") for part in self.displacement])


def in_parts(count: int) -> Iterator[slice]:
    """Successive rows of so many points."""
    return (slice(start, start + POINTS_AT_ONCE) for start in range(0, count, POINTS_AT_ONCE))


def _map_points(function: Callable[[np.ndarray], np.ndarray], points: Any, dtype: type) -> np.ndarray:
    flat = np.asarray(points).reshape(-1, 3)
    mapped: np.ndarray = np.empty(flat.shape, dtype)
    for part in in_parts(len(flat)):
        mapped[part] = function(flat[part].astype(float))
    return mapped.reshape(np.shape(points))


def fit_similarities(
    source: np.ndarray, target: np.ndarray, weights: np.ndarray, scale: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The matrices and shifts that best turn, scale and move each set of points (..., k, 3) onto its target.

    Umeyama's rotation, with Horn's symmetric scale unless one is given. Never a reflection.
    """
    weights = weights[..., None] + 1e-12
    centres = [(weights * points).sum(-2) / weights.sum(-2) for points in (source, target)]
    source, target = source - centres[0][..., None, :], target - centres[1][..., None, :]
    left, _, right = np.linalg.svd((weights * target).swapaxes(-1, -2) @ source)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    if scale is None:
        scale = np.sqrt((weights * target**2).sum((-1, -2)) / ((weights * source**2).sum((-1, -2)) + 1e-30))
    matrix = np.asarray(scale)[..., None, None] * (left @ right)
    return matrix, centres[1] - (matrix @ centres[0][..., None])[..., 0]


def fit_affine(source: np.ndarray, target: np.ndarray, weights: np.ndarray, spacing: float) -> Transform:
    """An affine map that stays a similarity along any axis that the points do not span, as in a flat network."""
    matrix, shift = fit_similarities(source, target, weights)
    centre = np.average(source, axis=0, weights=weights + 1e-12)
    arms = source - centre
    covariance = (arms.T * weights) @ arms + SHEAR_PRIOR_POINTS * spacing**2 * np.eye(3)
    shear = np.linalg.solve(covariance, (arms.T * weights) @ (target - source @ matrix.T - shift)).T
    return Transform(matrix + shear, shift - shear @ centre)


def fit_smooth(source: np.ndarray, target: np.ndarray, weights: np.ndarray, spacing: float) -> Transform:
    """An affine map plus as fine a displacement as the pairs bear out. `spacing` is that of the source's nodes.

    Residuals are smoothed with ever narrower Gaussians, in two halves of the pairs. The width kept is the one at which
    each half best predicts the other, so noise alone gives no displacement.
    """
    affine = fit_affine(source, target, weights, spacing)
    step, extent = spacing, np.ptp(source, axis=0)
    while np.prod(extent / step + 1) > min(MOST_DISPLACEMENT_CELLS, 4 * len(source)):
        step *= 1.1
    origin, shape = source.min(0) - step, tuple((extent / step).round().astype(int) + 3)
    cells = np.ravel_multi_index(tuple(((source - origin) / step).round().astype(int).T), shape)
    cells += np.random.default_rng(0).integers(2, size=len(cells)) * np.prod(shape)
    columns = [weights, *((target - affine(source)).T * weights)]
    sums = np.array([np.bincount(cells, column, 2 * np.prod(shape)) for column in columns]).reshape(4, 2, *shape)
    mass, residuals = sums[0].astype(np.float32), sums[1:].astype(np.float32)
    halves, best, least = np.zeros_like(residuals), affine, 0.0
    for width in 2.0 ** np.arange(max(np.log2(max(shape) / 4) // 1, 0), -1, -1):
        support = _blur_grids(mass, width) + EMPTY_WEIGHT
        for _ in range(SMOOTHING_SWEEPS):
            halves += _blur_grids(residuals - mass * halves, width) / support
            if (error := np.sum(halves * (mass[::-1] * halves - 2 * residuals[:, ::-1]), dtype=float)) < least:
                least, best = error, replace(affine, displacement=halves.mean(1), origin=origin, step=step)
    return best


def _blur_grids(grids: np.ndarray, width: float) -> np.ndarray:
    """Sums under a Gaussian of height 1 over the last three axes. Matrix products beat filters at these widths."""
    for _ in range(3):
        index = np.arange(grids.shape[-1], dtype=np.float32)
        kernel = np.exp(-np.minimum(((index - index[:, None]) / float(width)) ** 2 / 2, 20))
        grids = np.moveaxis((grids.reshape(-1, len(index)) @ kernel).reshape(grids.shape), -1, -3)
    return grids
