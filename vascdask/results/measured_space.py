"""Which part of space is measured, and how it is divided."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from vascdask.core.boxes import Grid
from vascdask.core.storage import StorePath
from vascdask.results.exclusion import read_exclusion
from vascdask.results.result import TISSUE_NAME, locate_volumes
from vascdask.volumes import open_source
from vascdask.volumes.rasters import Frame, Raster

if TYPE_CHECKING:
    from vascdask.results.atlas import Atlas

LEFT_OUT = -1  # the key of whatever is excluded, or not tissue
MOST_BOXES = 2**25  # tissue volume is exact while the volumes' voxels cut space into no more, and sampled beyond
BLOCK_BOXES = 64  # along each edge of a batch
STEPS_PER_VOXEL = 4  # so a vessel's crossing into a region is placed within an eighth of a voxel...
FINEST_STEP_UM = 1.0  # ...or as well as a light microscope places it
SCATTER_STEPS = np.sqrt([1 / 2, 1 / 3, 1 / 5])  # shares of the extent; they are irrational, so no position repeats
FULL = 100  # the tissue map of a result is in per cent


@dataclass(frozen=True, eq=False)
class MeasuredSpace:
    """`bounds` are the low and high corner. A tip within its radius plus `margin` of a face is cut by it."""

    bounds: np.ndarray
    margin: np.ndarray
    description: str = ""  # which volume the densities are per
    percent: Raster | None = None
    tissue: Raster | None = None
    exclude: Raster | None = None
    atlas: "Atlas | None" = None
    is_crop: bool = False  # of a larger image
    faces: np.ndarray | None = None  # corners within `bounds`, where padding cuts the vessels
    excluded: Raster | None = None  # by an edit of the graph

    @property
    def masks(self) -> list[Raster]:
        return [raster for raster in (self.percent, self.tissue, self.exclude, self.excluded) if raster]

    @property
    def rasters(self) -> list[Raster]:
        return self.masks + ([self.atlas.labels] if self.atlas else [])

    def shares(self, positions: np.ndarray) -> np.ndarray:
        """How much of the space at each position, of shape (3, n), is measured: from 0 to 1."""
        shares = self.percent.at(positions) / FULL if self.percent else np.ones(positions.shape[1])
        if self.tissue:
            shares *= self.tissue.holds(positions)
        for mask in filter(None, (self.exclude, self.excluded)):
            shares *= ~mask.holds(positions)
        return shares

    def keys(self, positions: np.ndarray) -> np.ndarray:
        """The region at each position."""
        keys = self.atlas.keys_at(positions) if self.atlas else np.zeros(positions.shape[1], np.int64)
        return np.where(self.shares(positions) > 0, keys, LEFT_OUT) if self.masks else keys

    def on_face(self, points: np.ndarray) -> np.ndarray:
        """Which points, of shape (4, n), touch a face of the volume, or lie on one that padding makes."""

        def near(corners: np.ndarray, reach: np.ndarray | float) -> np.ndarray:
            low, high = corners[:, :, None]
            return np.any(np.minimum(points[:3] - low, high - points[:3]) <= reach + self.margin[:, None], axis=0)

        # With no allowance for the radius: the side of a lone vessel can pass for such a plane.
        return near(self.bounds, points[3]) | near(self.bounds if self.faces is None else self.faces, 0)

    def are_dead_ends(self, tips: np.ndarray) -> np.ndarray:
        """Which tips, of shape (4, n), end where their vessel could have been seen to go on."""
        return ~self.on_face(tips) & ~self._on_edge(tips) & (self.shares(tips[:3]) > 0)

    def _on_edge(self, points: np.ndarray) -> np.ndarray:
        """Which points touch the surface of the tissue, or something excluded."""
        slack = np.max([np.zeros(3), *(raster.voxel_size / 2 for raster in self.masks)], axis=0)
        touching = np.zeros(points.shape[1], bool)
        for move in (*np.eye(3), *-np.eye(3)):
            probes = points[:3] + move[:, None] * (points[3] + (np.maximum(self.margin, 0) + slack)[:, None])
            touching |= self.shares(probes.clip(*(self.bounds + np.array([[1e-6], [-1e-6]]))[:, :, None])) == 0
        return touching

    def boxes(self, cuts: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The centres and the tissue volumes of boxes that fill the space. None straddles any axis's `cuts`."""

        def merge(axis: int, *more: np.ndarray) -> np.ndarray:
            every = np.concatenate([self.bounds[:, axis], cuts[axis], *more]).clip(*self.bounds[:, axis])
            return np.unique(every.round(6))

        edges = [merge(axis, *(raster.edges(axis) for raster in self.rasters)) for axis in range(3)]
        if np.prod([len(along) for along in edges]) > MOST_BOXES:
            low, high = self.bounds
            counts = even_counts(high - low, MOST_BOXES)
            edges = [merge(axis, np.linspace(low[axis], high[axis], counts[axis] + 1)) for axis in range(3)]
        grid = Grid.of([len(along) - 1 for along in edges], BLOCK_BOXES)
        for box in map(grid.box, grid):
            z, y, x = near = [along[a : b + 1] for along, a, b in zip(edges, box.start, box.stop, strict=True)]
            centres = lattice([(along[:-1] + along[1:]) / 2 for along in near])
            yield centres, np.einsum("i,j,k", np.diff(z), np.diff(y), np.diff(x)).ravel() * self.shares(centres)

    def scatter(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Positions that fill the space evenly but lie in no planes, and the tissue volume that each stands for."""
        extent = np.ptp(self.bounds, axis=0)
        positions = self.bounds[0, :, None] + extent[:, None] * (np.outer(SCATTER_STEPS, np.arange(count) + 0.5) % 1)
        return positions, self.shares(positions) * extent.prod() / count


def space_of_result(result: StorePath, summary: dict[str, Any]) -> MeasuredSpace:
    """The tissue of the image that a result was traced from, less what has been excluded from it."""
    frame, percent, excluded = Frame.of(summary), read_tissue_map(result, summary)[0], read_exclusion(result)
    assert frame
    return MeasuredSpace(frame.bounds, frame.voxel_size, percent=percent, faces=frame.faces, excluded=excluded)


def read_tissue_map(result: StorePath, summary: dict[str, Any]) -> tuple[Raster | None, float | None]:
    """The map that a run made, if any part is not tissue; and its mean in per cent, if it made one."""
    traced = locate_volumes(result, summary)
    if TISSUE_NAME not in traced.names():
        return None, None
    source = open_source(traced / TISSUE_NAME)
    values = source.array[:, :, :]
    return Raster(
        values, np.diag(source.voxel_size), np.array(source.origin)
    ) if values.min() < FULL else None, values.mean()


def longest_step(voxel_sizes: Sequence[np.ndarray]) -> float:
    """How finely vessels are cut before they are shared among voxels of these sizes."""
    return max(np.min([np.inf, *map(min, voxel_sizes)]) / STEPS_PER_VOXEL, FINEST_STEP_UM)


def even_counts(extent: np.ndarray, most: int) -> np.ndarray:
    """Per axis, the number of about cubic cells, at most `most` in all, that fill an extent."""
    edge = (extent.prod() / most) ** (1 / 3)
    while np.ceil(extent / edge).prod() > most:
        edge *= 1.02
    return np.ceil(extent / edge).astype(int)


def lattice(axes: Sequence[np.ndarray]) -> np.ndarray:
    """Every combination of these z, y and x, as positions of shape (3, n) in raster order."""
    return np.stack(np.meshgrid(*axes, indexing="ij", copy=False)).reshape(3, -1)
