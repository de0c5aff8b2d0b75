"""Volumes of any resolution and size, laid over a graph and read at positions in micrometres."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from vascdask.core.boxes import Grid
from vascdask.errors import VascdaskError
from vascdask.volumes.choices import Choice
from vascdask.volumes.source import name_of, read_contents
from vascdask.volumes.units import check_voxel_size, is_size, micrometres
from vascdask.volumes.world import World

HELD_BYTES = 2**29  # of each volume; the Allen atlas at 25 µm fits whole
BLOCK_VOXELS = 128  # the edge of what is read at once from a volume that does not fit


@dataclass(frozen=True, eq=False)
class Frame:
    """The voxels of the image that a graph was traced in."""

    shape: tuple[int, ...]
    voxel_size: np.ndarray
    origin: np.ndarray
    affine: list[list[float]] | None = None  # from positions to the world's coordinates
    affine_unit: str | None = None
    name: str = ""
    roi: Sequence[int] | None = None  # the part of that image
    time: int | None = None
    series: int | str | None = None
    unpadded: Sequence[Sequence[int]] | None = None  # the start and stop of the voxels within any padding
    whole_shape: Sequence[int] | None = None  # of the image, before any `roi`
    space: str | None = None  # of the affine's world, such as "RAS"

    @classmethod
    def of(cls, summary: dict[str, Any]) -> "Frame | None":
        """None unless this is the summary of a traced image or mask."""
        image, settings = summary.get("input", {}), summary.get("settings", {})
        if "shape" not in image or "voxel-size" not in settings:
            return None
        size, origin = (np.array(settings[name], float) for name in ("voxel-size", "origin"))
        world, chosen = map(image.get, ("affine", "affine_unit")), map(settings.get, ("roi", "time", "series"))
        frame = cls(tuple(image["shape"]), size, origin, *world, image["name"], *chosen, summary.get("faces"))  # type: ignore[call-arg]
        return replace(frame, **summary.get("placement", {}))

    @property
    def whole_origin(self) -> np.ndarray:
        """The centre of the first voxel of the image, of which only a part may have been traced."""
        return self.origin - self.voxel_size * (self.roi[::2] if self.roi else 0)

    def corner_for(self, extent: np.ndarray, voxel_size: np.ndarray) -> np.ndarray:
        """Where a resampled copy of this extent starts: it is of the traced part if it is that size, or else of all."""
        is_of_part = (np.abs(extent - self.shape * self.voxel_size) <= voxel_size).all()
        return (self.origin if is_of_part else self.whole_origin) - self.voxel_size / 2

    @property
    def bounds(self) -> np.ndarray:
        """The low and the high corner."""
        return self.origin + np.outer([0, 1], self.shape) * self.voxel_size - self.voxel_size / 2

    @property
    def faces(self) -> np.ndarray:
        """The same, less any padding that cuts vessels."""
        return self.origin + (np.array(self.unpadded) - 0.5) * self.voxel_size if self.unpadded else self.bounds


class Raster:
    """A volume whose voxel `i` has its centre at `axes @ i + origin`."""

    def __init__(self, array: Any, axes: np.ndarray, origin: np.ndarray) -> None:
        self.shape, self.dtype, self.axes, self.origin = tuple(array.shape), array.dtype, axes, origin
        fits = np.prod(self.shape) * self.dtype.itemsize <= HELD_BYTES
        self._grid = grid = Grid.of(self.shape, self.shape if fits else BLOCK_VOXELS)
        self._block = lru_cache(max(HELD_BYTES // (grid.box(0).size * self.dtype.itemsize), 1))(
            lambda number: np.ascontiguousarray(array[grid.box(number).slices])
        )

    @property
    def voxel_size(self) -> np.ndarray:
        """The extent of a voxel along the graph's z, y and x."""
        return np.abs(self.axes).sum(1)

    @property
    def bounds(self) -> np.ndarray:
        corners = (np.array([*product((0, 1), repeat=3)]) * self.shape - 0.5) @ self.axes.T + self.origin
        return np.array([corners.min(0), corners.max(0)])

    def edges(self, axis: int) -> np.ndarray:
        """Where its voxels meet along one of the graph's axes; for an oblique volume, as many even cuts."""
        low, high = self.bounds[:, axis]
        return np.linspace(low, high, round((high - low) / np.abs(self.axes[axis]).max()) + 1)

    def at(self, positions: np.ndarray, outside: float = 0) -> np.ndarray:
        """The voxels that hold positions of shape (3, n)."""
        inside, voxels = np.ones(positions.shape[1], bool), []
        for weights, count in zip(np.linalg.inv(self.axes), self.shape, strict=True):
            index = np.full(len(inside), 0.5 - weights @ self.origin)
            for axis in np.flatnonzero(weights):  # one, unless the volume is oblique
                index += weights[axis] * positions[axis]
            inside &= (index >= 0) & (index < count)
            voxels.append(index.astype(np.int64))
        if len(self._grid) == 1:
            z, y, x = voxels
            values = self._block(0).take((z * self.shape[1] + y) * self.shape[2] + x, mode="clip")
        else:
            values, rows = np.zeros(len(inside), self.dtype), np.flatnonzero(inside)
            blocks = np.ravel_multi_index([along[rows] // BLOCK_VOXELS for along in voxels], self._grid.counts)
            order = np.argsort(blocks, kind="stable")
            numbers, starts = np.unique(blocks[order], return_index=True)
            for number, own in zip(numbers, np.split(rows[order], starts[1:]), strict=False):
                values[own] = self._block(number)[tuple(along[own] % BLOCK_VOXELS for along in voxels)]
        return np.where(inside, values, outside)

    def holds(self, positions: np.ndarray) -> np.ndarray:
        """Which positions, of shape (3, n), lie in this volume as a mask."""
        return np.nan_to_num(self.at(positions)) != 0


def open_raster(
    volume: Any,
    frame: Frame | None,
    voxel_size: Sequence[float] | None,
    option: str,
    channel: int | None = None,
    channel_option: str | None = None,
) -> Raster:
    """Lay a volume over a graph's image. Messages name `option` for `voxel_size`, and `channel_option`.

    Another channel of the traced file lies on its voxels. If both have an affine, those place it. Otherwise a volume
    of the image's shape lies on its voxels, and any other needs a voxel size; unless it has an origin of its own it
    starts at the image's corner, as a resampled copy does.
    """
    options = {role: f"vascdask convert --{role}" for role in ("channel", "time", "series")}
    choice = Choice(channel, options=options | ({"channel": channel_option} if channel_option else {}))
    if frame and voxel_size is None and name_of(volume) == frame.name != "array":
        contents = read_contents(volume, replace(choice, time=frame.time, series=frame.series))
        return Raster(contents.array, np.diag(frame.voxel_size), frame.whole_origin)
    contents = read_contents(volume, choice)
    array, world = contents.array, contents.world
    if frame and voxel_size is None:
        same_shape = tuple(array.shape) == frame.shape
        if world and frame.affine and bool(world.unit) == bool(frame.affine_unit):
            placed = _place_by_affine(array, world, frame)
            # A mask that a script saved often has the image's voxels but not its affine.
            if not same_shape or (np.abs(placed.bounds - frame.bounds) < frame.voxel_size).all():
                return placed
        if same_shape:
            return Raster(array, np.diag(frame.voxel_size), frame.origin)
    if voxel_size is None and not all(map(is_size, contents.voxel_size)):
        raise VascdaskError(f"{name_of(volume)} gives no voxel size, and is not the shape of a traced image; {option}")
    size = np.array(check_voxel_size(contents.voxel_size if voxel_size is None else voxel_size))
    origin = np.array([position or 0.0 for position in contents.origin])
    if frame and not origin.any():
        origin = frame.corner_for(size * array.shape, size) + size / 2
    return Raster(array, np.diag(size), origin)


def _place_by_affine(array: Any, world: World, frame: Frame) -> Raster:
    """Where a file does not say which way its world runs, it may be RAS or LPS, which differ by half a turn.

    The one is then taken that puts the volume over the image or, if both do, that runs its axes as the image's.
    """
    factor = (micrometres(1, world.unit) or 1) / (micrometres(1, frame.affine_unit) or 1)

    def place(signs: Sequence[int]) -> Raster:
        steps = np.vstack([np.diag(signs) @ world.matrix * factor, [0, 0, 0, 1]])
        matrix = np.linalg.solve(np.array(frame.affine), steps)
        return Raster(array, matrix[:3, :3], matrix[:3, 3])

    def fit(placed: Raster) -> tuple[bool, float]:
        overlaps = (np.maximum(placed.bounds[0], frame.bounds[0]) < np.minimum(placed.bounds[1], frame.bounds[1])).all()
        return bool(overlaps), round(np.trace(placed.axes / np.linalg.norm(placed.axes, axis=0)))

    if world.space and frame.space:
        return place([1 if own == other else -1 for own, other in zip(world.space, frame.space, strict=True)])
    return max(place([1, 1, 1]), place([-1, -1, 1]), key=fit)
