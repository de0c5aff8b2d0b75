"""The medial axis: peel a mask in order of depth, keeping its topology.

One round peels `LAYER` voxels, so its reach is fixed however wide a vessel is. What lies deeper is left for the next
round. Voxels are visited in eight subfields fixed to the volume, so the result does not depend on the block.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from vascdask.core.boxes import Box, Index, reach_in_voxels
from vascdask.core.jit import kernel
from vascdask.methods.extraction.cavities import fill_cavities, runs
from vascdask.methods.extraction.distance_transform import DEEP, LAYER, squared_depths
from vascdask.methods.extraction.topology import (
    END,
    ISTHMUS,
    MEMO_SIZE,
    SHEET,
    SIMPLE,
    clear,
    is_set,
    kind_of,
    still_set,
)

LEVELS_PER_VOXEL = 3  # depths closer than this are peeled together
AXIS = np.dtype([("voxel", np.int32, 3), ("depth", np.float32), ("anchored", np.bool_)])


@dataclass(frozen=True)
class ThinningState:
    """What is left of a box: AXIS records in raster order, and the runs not yet reached, as z, y, start, stop."""

    axis: np.ndarray
    deep: np.ndarray

    def cropped(self, box: Box) -> "ThinningState":
        deep = self.deep.copy()
        deep[:, 2:] = deep[:, 2:].clip(box.start[2], box.stop[2])
        inside = box.holds(deep[:, :3]) & (deep[:, 2] < deep[:, 3])
        return ThinningState(self.axis.compress(box.holds(self.axis["voxel"])), deep[inside])

    @classmethod
    def joined(cls, parts: list["ThinningState"]) -> "ThinningState":
        axis = np.concatenate([np.empty(0, AXIS), *(part.axis for part in parts)])
        deep = np.concatenate([np.empty((0, 4), np.int32), *(part.deep for part in parts)])
        z, y, x = axis["voxel"].T.astype(np.int64)
        return cls(axis.take(np.argsort((z << 42) + (y << 21) + x, kind="stable")) if len(parts) > 1 else axis, deep)


def thinning_halo(voxel_size: tuple[float, ...]) -> Index:
    return reach_in_voxels(3 * LAYER + 2, voxel_size, least=16)


def thin_mask(mask: Iterable[np.ndarray], box: Box, voxel_size: tuple[float, ...]) -> ThinningState:
    """The first round, on a boolean mask that fills `box`. Its planes can be made one at a time."""
    work = _workspace(box)
    for plane, values in zip(work[box.within(box.grown(1))], mask, strict=True):
        plane[:] = values.view(np.uint8)
    spans = runs(work)
    if fill_cavities(work, spans, box.shape, reach_in_voxels(2 * LAYER, voxel_size, least=4)):
        spans = runs(work)
    return _peel(work, spans, np.empty(0, AXIS), box, voxel_size, 0)


def resume_thinning(left: ThinningState, box: Box, voxel_size: tuple[float, ...], rounds_done: int) -> ThinningState:
    """A later round, on what earlier ones left of `box`."""
    work = _workspace(box)
    first = _places(left.deep[:, :3], box, work)
    _paint(work.ravel(), np.column_stack([first, first + left.deep[:, 3] - left.deep[:, 2]]))
    return _peel(work, runs(work), left.axis, box, voxel_size, rounds_done)


def medial_axis(mask: np.ndarray, voxel_size: tuple[float, ...]) -> np.ndarray:
    """Every round, on a mask that fits in memory. A mask with no background has no axis."""
    box = Box.of(mask.shape)
    left, rounds = thin_mask(mask, box, voxel_size), 1
    while len(left.deep) and not mask.all():
        left, rounds = resume_thinning(left, box, voxel_size, rounds), rounds + 1
    return left.axis


def _workspace(box: Box) -> np.ndarray:
    nz, ny, nx = box.grown(1).shape
    return np.zeros((nz, ny, -(-nx // 8) * 8 + 8), np.uint8)  # whole words, and a byte of bits to read beyond


def _places(voxels: np.ndarray, box: Box, work: np.ndarray) -> np.ndarray:
    return np.asarray(np.ravel_multi_index(tuple((voxels - box.grown(1).start).T), work.shape))


def _voxels(places: np.ndarray, box: Box, work: np.ndarray) -> np.ndarray:
    return np.column_stack(np.unravel_index(places, work.shape)) + box.grown(1).start


def _peel(
    work: np.ndarray, spans: np.ndarray, earlier: np.ndarray, box: Box, voxel_size: tuple[float, ...], rounds_done: int
) -> ThinningState:
    unit = min(voxel_size)
    # A voxel much deeper than wide must still be peeled in one round, so its side counts for at most a layer.
    sides = np.minimum(np.array(voxel_size) / unit, LAYER)
    squares = squared_depths(spans, work.shape, box.shape, 2 * sides**2)
    parity = sum((start - 1) % 2 << shift for start, shift in zip(box.start, (2, 1, 0), strict=True))
    places, squares, groups = _by_level(work.shape, spans, squares, parity)
    old = _places(earlier["voxel"], box, work)
    work.ravel()[old] = 1
    loose = old[~earlier["anchored"]]
    bits = np.packbits(work, bitorder="little")  # an eighth of the size stays in the cache
    anchors = np.sort(_thin(bits, work.shape, places, groups, loose, parity, groups[-1] == len(places)))
    new, kept = still_set(bits, places[: groups[-1]]), still_set(bits, old.astype(np.uint32))
    where = np.concatenate([old[kept], places[new]])
    axis = np.empty(len(where), AXIS)
    axis["voxel"] = _voxels(where, box, work)
    axis["depth"] = np.concatenate([earlier["depth"][kept], (rounds_done * LAYER + np.sqrt(squares[new] / 2)) * unit])
    axis["anchored"] = np.append(earlier["anchored"][kept], np.zeros(len(new), bool))
    axis, where = axis.take(order := np.argsort(where)), where[order]  # on records, indexing is ten times as slow
    axis["anchored"] |= np.append(anchors, -1)[np.searchsorted(anchors, where)] == where
    deep = np.empty((0, 2), np.int64)
    if groups[-1] < len(places):
        work.ravel()[places[: groups[-1]]] = work.ravel()[old] = 0
        deep = runs(work)
    starts = _voxels(deep[:, 0], box, work)
    deep = np.column_stack([starts, starts[:, 2] + deep[:, 1] - deep[:, 0]]).astype(np.int32)
    return ThinningState(axis, deep)


@kernel
def _paint(flat: np.ndarray, spans: np.ndarray) -> None:
    for k in range(len(spans)):
        flat[spans[k, 0] : spans[k, 1]] = 1


@kernel
def _subfield(at: int, shape: tuple, parity: int) -> int:
    row = at // shape[2]
    return ((row // shape[1] & 1) << 2 | (row % shape[1] & 1) << 1 | at & 1) ^ parity


@kernel
def _by_level(
    shape: tuple, spans: np.ndarray, squares: np.ndarray, parity: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Voxels and their squared depths, sorted by level and then subfield, and where each such group starts."""
    levels = LAYER * LEVELS_PER_VOXEL + 1
    level_of = np.full(DEEP + 1, levels)
    for square in range(2 * LAYER**2 + 1):
        level_of[square] = int(np.sqrt(square / 2) * LEVELS_PER_VOXEL)
    starts = np.zeros(8 * levels + 10, np.int64)
    places, ordered = np.empty(len(squares), np.uint32), np.empty_like(squares)
    for filling in (False, True):
        count = 0
        for span in range(len(spans)):
            start, stop = spans[span, 0], spans[span, 1]
            subfield = _subfield(start, shape, parity)
            for at in range(start, stop):
                group = 8 * level_of[squares[count]] + subfield
                if filling:
                    places[starts[group + 1]], ordered[starts[group + 1]] = at, squares[count]
                starts[group + 2 - filling] += 1
                subfield ^= 1
                count += 1
        if not filling:
            starts = np.cumsum(starts)
    return places, ordered, starts[: 8 * levels + 1]


@kernel
def _thin(
    bits: np.ndarray,
    shape: tuple,
    places: np.ndarray,
    groups: np.ndarray,
    loose: np.ndarray,
    parity: int,
    last_round: bool,
) -> np.ndarray:
    """Remove simple voxels level by level. One that ends a line, or joins two parts, is anchored and stays.

    Returns the anchored voxels. In the last round, sheets around cavities too large to fill are punctured.
    """
    row, plane, memo = shape[2], shape[1] * shape[2], np.zeros(MEMO_SIZE, np.int32)
    waiting = [[0 for _ in range(0)] for _ in range(8)]
    anchors = [0 for _ in range(0)]
    for at in loose:
        waiting[_subfield(at, shape, parity)].append(at)
    for level in range(len(groups) // 8):
        for subfield in range(8):
            for at in places[groups[8 * level + subfield] : groups[8 * level + subfield + 1]]:
                if kind_of(bits, at + 0, row, plane, memo) == SIMPLE:
                    clear(bits, at)
                else:
                    waiting[subfield].append(at + 0)
        changed = groups[8 * level] < groups[8 * level + 8]
        while changed:
            changed = False
            for queue in waiting:
                count = 0
                for at in queue:
                    kind = kind_of(bits, at, row, plane, memo)
                    if kind == SIMPLE:
                        clear(bits, at)
                        changed = True
                    elif kind in (END, ISTHMUS):
                        anchors.append(at)
                    else:
                        queue[count] = at
                        count += 1
                del queue[count:]
    if last_round:
        _collapse_sheets(bits, sorted([at for queue in waiting for at in queue]), row, plane, memo)
    return np.array(anchors)


@kernel
def _collapse_sheets(bits: np.ndarray, loose: list, row: int, plane: int, memo: np.ndarray) -> None:
    """Puncture each closed sheet once, and let it shrink away from the hole."""
    movable = set(loose)
    for hole in loose:
        if is_set(bits, hole) and kind_of(bits, hole, row, plane, memo) == SHEET:
            front = [hole]
            for at in front:
                if is_set(bits, at) and (at == hole or kind_of(bits, at, row, plane, memo) <= END):
                    clear(bits, at)
                    for k in range(27):
                        near = at + (k // 9 - 1) * plane + (k // 3 % 3 - 1) * row + k % 3 - 1
                        if is_set(bits, near) and near in movable:
                            front.append(near)
