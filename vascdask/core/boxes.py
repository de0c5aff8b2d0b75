"""Boxes of voxels and grids of them: all halo and ownership arithmetic."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from math import prod
from operator import add, floordiv, mul, sub

import numpy as np

IndexLike = Sequence[int] | np.ndarray
Index = tuple[int, ...]
_ONE = (int, np.integer)


def _ints(values: IndexLike | int) -> Index:
    return (int(values),) * 3 if isinstance(values, _ONE) else tuple(map(int, values))


def _each(operation: Callable[[int, int], int], left: IndexLike | int, right: IndexLike | int) -> Index:
    """Axis by axis. On three numbers NumPy is the slower."""
    return tuple(map(operation, _ints(left), _ints(right)))


@dataclass(frozen=True)
class Box:
    """The voxels from `start` up to but not including `stop`, in z, y, x."""

    start: Index
    stop: Index

    @classmethod
    def of(cls, shape: IndexLike, start: IndexLike | int = 0) -> "Box":
        return cls(_ints(start), _each(add, start, shape))

    def __str__(self) -> str:
        return ", ".join(f"{axis} {a}:{b}" for axis, a, b in zip("zyx", self.start, self.stop, strict=True))

    @property
    def shape(self) -> Index:
        return tuple(max(b - a, 0) for a, b in zip(self.start, self.stop, strict=True))

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def slices(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.start, self.stop))

    def __and__(self, other: "Box") -> "Box":
        return Box(tuple(map(max, self.start, other.start)), tuple(map(min, self.stop, other.stop)))

    def grown(self, halo: IndexLike | int) -> "Box":
        return Box(_each(sub, self.start, halo), _each(add, self.stop, halo))

    def within(self, outer: "Box") -> tuple[slice, ...]:
        """The slices that pick this box from an array that holds `outer`."""
        return Box.of(self.shape, _each(sub, self.start, outer.start)).slices

    def margins_in(self, outer: "Box") -> list[tuple[int, int]]:
        """For each axis, the voxels of `outer` that lie before this box and after it."""
        return list(zip(_each(sub, self.start, outer.start), _each(sub, outer.stop, self.stop), strict=True))

    def coarsened(self, cell: IndexLike | int) -> "Box":
        """The cells that this box touches, on a grid that starts at the volume's origin."""
        first = _each(floordiv, self.start, cell)
        return Box(first, _each(lambda stop, edge: -(-stop // edge), self.stop, cell) if self.size else first)

    def refined(self, cell: IndexLike | int) -> "Box":
        """The voxels in this box of cells."""
        return Box(_each(mul, self.start, cell), _each(mul, self.stop, cell))

    def slabs(self, planes: int, thinnest: int = 1) -> list["Box"]:
        """Cut at each z that is a multiple of `planes`, unless the first or last slab would be under `thinnest`."""
        (first, *corner), (last, *far) = self.start, self.stop
        cuts = range(-(-(first + thinnest) // planes) * planes, last - thinnest + 1, planes)
        return [Box((a, *corner), (b, *far)) for a, b in pairwise([first, *cuts, last])]

    def holds(self, voxels: np.ndarray) -> np.ndarray:
        """Which rows of z, y, x lie inside."""
        inside = np.ones(len(voxels), bool)
        for column, start, stop in zip(voxels.T, self.start, self.stop, strict=True):
            inside &= (column >= start) & (column < stop)
        return inside


@dataclass(frozen=True)
class Grid:
    """A volume cut into chunks of one shape; the last ones on each axis may be smaller."""

    shape: Index
    chunk: Index

    @classmethod
    def of(cls, shape: IndexLike, chunk: IndexLike | int) -> "Grid":
        return cls(_ints(shape), _ints(chunk))

    @cached_property
    def whole(self) -> Box:
        return Box.of(self.shape)

    @cached_property
    def counts(self) -> Index:
        return self.whole.coarsened(self.chunk).shape

    def __len__(self) -> int:
        return prod(self.counts)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def box(self, number: int, halo: IndexLike | int = 0) -> Box:
        """A chunk, with as much of its halo as the volume has."""
        start = _each(mul, np.array(np.unravel_index(number, self.counts)), self.chunk)
        return Box.of(self.chunk, start).grown(halo) & self.whole

    def touching(self, box: Box) -> list[int]:
        """The chunks that share a voxel with a box."""
        cells, (_, rows, columns) = (box & self.whole).coarsened(self.chunk), self.counts
        return [(z * rows + y) * columns + x for z, y, x in product(*map(range, cells.start, cells.stop))]

    def owners(self, keys: np.ndarray) -> np.ndarray:
        """The chunk that holds each voxel, given its key: its place in the volume, counted in raster order."""
        cells = tuple(axis // edge for axis, edge in zip(np.unravel_index(keys, self.shape), self.chunk, strict=True))
        return np.asarray(np.ravel_multi_index(cells, self.counts))


def voxel_keys(voxels: np.ndarray, shape: Index) -> np.ndarray:
    """Each voxel's place in the volume, counted in raster order."""
    return np.asarray(np.ravel_multi_index(tuple(voxels.T), shape))


def reach_in_voxels(finest_voxels: float, voxel_size: Sequence[float] | np.ndarray, least: int = 0) -> Index:
    """Per axis, the voxels that span as far as this many voxels do along the finest axis."""
    return _ints(np.maximum(np.ceil(finest_voxels * min(voxel_size) / np.asarray(voxel_size) - 1e-9), least))


def cubic_cell(finest_voxels: int, voxel_size: Sequence[float], least: int = 1) -> Index:
    """Per axis, the power of two of voxels that comes nearest to spanning this many along the finest axis."""
    octaves = np.round(np.log2(finest_voxels * min(voxel_size) / np.asarray(voxel_size)))
    return _ints(np.maximum(2**octaves, least))
