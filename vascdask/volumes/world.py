"""Where a file puts its voxels in the scanner's or the stage's coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from vascdask.volumes.units import micrometres

MOST_SHEAR_DEGREES = 2  # by which two axes may miss a right angle; lengths are then off by under 2%


@dataclass(frozen=True)
class World:
    """`matrix` has three rows, and takes a voxel's (z, y, x, 1) index to its centre's world (x, y, z) in `unit`.

    `space` has the sides of the body towards which x, y and z run, such as "RAS" or "LPS", if the file says so.
    """

    matrix: list[list[float]]
    unit: str | None
    space: str | None = None

    @classmethod
    def of(cls, steps: ArrayLike, offset: ArrayLike, unit: str | None, space: str | None = None) -> "World":
        """From the world vectors of one step along z, y and x, and the centre of the first voxel."""
        matrix = np.vstack([steps, offset]).astype(float).T
        if matrix.shape != (3, 4) or not np.isfinite(matrix).all() or not np.linalg.det(matrix[:, :3]):
            raise ValueError("its spacing and orientation are not those of a volume")
        return cls(matrix.tolist(), unit, space)

    @property
    def spacing(self) -> tuple[float, ...]:
        """Along z, y and x, in `unit`, without the rounding noise of a rotation."""
        return tuple(float(f"{length:.12g}") for length in np.linalg.norm(self.matrix, axis=0)[:3])

    @property
    def voxel_size(self) -> tuple[float | None, ...]:
        return tuple(micrometres(length, self.unit) for length in self.spacing)

    @property
    def shear_degrees(self) -> float:
        """The most by which two of the volume's axes miss a right angle."""
        axes = np.array(self.matrix)[:, :3] / self.spacing
        return float(np.degrees(np.arcsin(np.abs(np.triu(axes.T @ axes, 1)).max())))

    @property
    def is_blank(self) -> bool:
        """Is this what ITK writes for an array that it was told nothing about: 1 mm, with no offset or rotation?"""
        return self.unit == "mm" and np.array_equal(np.abs(self.matrix), np.eye(4)[:3, [2, 1, 0, 3]])

    def affine(self, voxel_size: Sequence[float], origin: Sequence[float]) -> list[list[float]]:
        """The 4 × 4 matrix that takes our (z, y, x, 1) positions, in micrometres, to world (x, y, z, 1)."""
        to_index = np.diag([*np.reciprocal(voxel_size), 1])
        to_index[:3, 3] = -np.divide(origin, voxel_size)
        return (np.vstack([self.matrix, [0, 0, 0, 1]]) @ to_index).tolist()
