"""The medial axis: thin a mask in order of distance to the wall, keeping its topology.

One round removes a layer of `LAYER` voxels, so its reach is fixed however wide a vessel is. The interior is left for
the next round. Voxels are visited in eight subfields fixed to the volume, so the result does not depend on the block.
"""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from vascdask.core.boxes import Box, Index, reach_in_voxels
from vascdask.core.jit import kernel
from vascdask.methods.extraction.cavities import fill_cavities, find_runs
from vascdask.methods.extraction.distance_transform import BEYOND_LAYER, LAYER, squared_distances
from vascdask.methods.extraction.topology import (
    END,
    ISTHMUS,
    MEMO_SIZE,
    SHEET,
    SIMPLE,
    classify_voxel,
    clear_voxel,
    find_remaining,
    is_foreground,
)
from vascdask.methods.extraction.wide_vessels import WideVessels, coarse_mask, coarse_voxel

LEVELS_PER_VOXEL = 3  # voxels whose distances to the wall differ by less are removed together
# `wide` is the half-width and the radius that the coarse level gives a wide vessel, and 0 in any other.
AXIS = np.dtype(
    [("voxel", np.int32, 3), ("wall_distance", np.float32), ("wide", np.float32, 2), ("anchored", np.bool_)]
)


@dataclass(frozen=True)
class ThinningState:
    """What is left of a box: AXIS records in raster order, and the unthinned runs, as z, y, start, stop."""

    axis: np.ndarray
    interior: np.ndarray

    @property
    def interior_voxels(self) -> int:
        return int((self.interior[:, 3] - self.interior[:, 2]).sum())

    def crop(self, box: Box) -> "ThinningState":
        interior = self.interior.copy()
        interior[:, 2:] = interior[:, 2:].clip(box.start[2], box.stop[2])
        inside = box.holds(interior[:, :3]) & (interior[:, 2] < interior[:, 3])
        planes = (bisect_left(self.axis["voxel"][:, 0], z) for z in (box.start[0], box.stop[0]))
        axis = self.axis[slice(*planes)]
        return ThinningState(axis.compress(box.holds(axis["voxel"])), interior[inside])

    @classmethod
    def join(cls, parts: list["ThinningState"]) -> "ThinningState":
        whole = np.dtype(f"V{AXIS.itemsize}")  # NumPy would copy the records field by field
        axis = np.concatenate([np.empty(0, whole), *(part.axis.view(whole) for part in parts)]).view(AXIS)
        interior = np.concatenate([np.empty((0, 4), np.int32), *(part.interior for part in parts)])
        z, y, x = axis["voxel"].T.astype(np.int64)
        return cls(
            axis.take(np.argsort((z << 42) + (y << 21) + x, kind="stable")) if len(parts) > 1 else axis, interior
        )


def thinning_halo(voxel_size: tuple[float, ...]) -> Index:
    return reach_in_voxels(3 * LAYER + 2, voxel_size, least=16)


def thin_mask(
    mask: Iterable[np.ndarray], box: Box, voxel_size: tuple[float, ...], wide: WideVessels | None = None
) -> ThinningState:
    """The first round, on a boolean mask that fills `box`. Its planes can be made one at a time."""
    work = _work_array(box)
    for plane, values in zip(work[box.within(box.grown(1))], mask, strict=True):
        plane[:] = values.view(np.uint8)
    spans = find_runs(work)
    if fill_cavities(work, spans, box.shape, reach_in_voxels(2 * LAYER, voxel_size, least=4)):
        spans = find_runs(work)
    return _thin_one_round(work, spans, np.empty(0, AXIS), box, voxel_size, 0, wide)


def resume_thinning(
    state: ThinningState, box: Box, voxel_size: tuple[float, ...], rounds_done: int, wide: WideVessels | None = None
) -> ThinningState:
    """A later round, on what earlier ones left of `box`."""
    work = _work_array(box)
    first = _flat_indices(state.interior[:, :3], box, work)
    _paint_runs(work.ravel(), np.column_stack([first, first + state.interior[:, 3] - state.interior[:, 2]]))
    return _thin_one_round(work, find_runs(work), state.axis, box, voxel_size, rounds_done, wide)


def medial_axis(mask: np.ndarray, voxel_size: tuple[float, ...]) -> np.ndarray:
    """Every round, on a mask that fits in memory. One whose only background is in small cavities has no axis."""
    box = Box.of(mask.shape)
    solid = coarse_mask(np.packbits(mask, axis=2), mask.shape, coarse_voxel(voxel_size))
    wide = WideVessels.around(box, lambda coarse: solid[coarse.slices], box, voxel_size)
    state, rounds = thin_mask(mask, box, voxel_size, wide), 1
    while 0 < state.interior_voxels < mask.size:
        state, rounds = resume_thinning(state, box, voxel_size, rounds, wide), rounds + 1
    return state.axis


def _work_array(box: Box) -> np.ndarray:
    nz, ny, nx = box.grown(1).shape
    return np.zeros((nz, ny, -(-nx // 8) * 8 + 8), np.uint8)  # whole words, and a byte of bits to read beyond


def _flat_indices(voxels: np.ndarray, box: Box, work: np.ndarray) -> np.ndarray:
    return np.asarray(np.ravel_multi_index(tuple((voxels - box.grown(1).start).T), work.shape))


def _voxels(indices: np.ndarray, box: Box, work: np.ndarray) -> np.ndarray:
    return np.column_stack(np.unravel_index(indices, work.shape)) + box.grown(1).start


def _thin_one_round(
    work: np.ndarray,
    spans: np.ndarray,
    earlier: np.ndarray,
    box: Box,
    voxel_size: tuple[float, ...],
    rounds_done: int,
    wide: WideVessels | None,
) -> ThinningState:
    unit = min(voxel_size)
    # A very anisotropic voxel must still be removed in one round, so its side counts for at most a layer.
    sides = np.minimum(np.array(voxel_size) / unit, LAYER)
    squares = squared_distances(spans, work.shape, box.shape, 2 * sides**2)
    if wide:
        wide.deepen(squares, spans, work.shape, box.grown(1), rounds_done * LAYER, 2 * LAYER**2)
    parity = sum((start - 1) % 2 << shift for start, shift in zip(box.start, (2, 1, 0), strict=True))
    indices, squares, groups = _sort_by_level(work.shape, spans, squares, parity)
    old = _flat_indices(earlier["voxel"], box, work)
    work.ravel()[old] = 1
    unanchored = old[~earlier["anchored"]]
    bits = np.packbits(work, bitorder="little")  # an eighth of the size stays in the cache
    anchors = np.sort(
        _remove_simple_voxels(bits, work.shape, indices, groups, unanchored, parity, groups[-1] == len(indices))
    )
    new, kept = find_remaining(bits, indices[: groups[-1]]), find_remaining(bits, old.astype(np.uint32))
    where = np.concatenate([old[kept], indices[new]])
    axis = np.empty(len(where), AXIS)
    axis["voxel"] = _voxels(where, box, work)
    axis["wall_distance"] = np.concatenate(
        [earlier["wall_distance"][kept], (rounds_done * LAYER + np.sqrt(squares[new] / 2)) * unit]
    )
    axis["wide"] = wide.sizes_at(axis["voxel"], axis["wall_distance"] / unit).T * unit if wide else 0
    axis["anchored"] = np.append(earlier["anchored"][kept], np.zeros(len(new), bool))
    axis, where = axis.take(order := np.argsort(where)), where[order]  # on records, indexing is ten times as slow
    axis["anchored"] |= np.append(anchors, -1)[np.searchsorted(anchors, where)] == where
    interior = np.empty((0, 2), np.int64)
    if groups[-1] < len(indices):
        work.ravel()[indices[: groups[-1]]] = work.ravel()[old] = 0
        interior = find_runs(work)
    starts = _voxels(interior[:, 0], box, work)
    interior = np.column_stack([starts, starts[:, 2] + interior[:, 1] - interior[:, 0]]).astype(np.int32)
    return ThinningState(axis, interior)


@kernel
def _paint_runs(flat: np.ndarray, spans: np.ndarray) -> None:
    for k in range(len(spans)):
        flat[spans[k, 0] : spans[k, 1]] = 1


@kernel
def _subfield(at: int, shape: tuple, parity: int) -> int:
    row = at // shape[2]
    return ((row // shape[1] & 1) << 2 | (row % shape[1] & 1) << 1 | at & 1) ^ parity


@kernel
def _sort_by_level(
    shape: tuple, spans: np.ndarray, squares: np.ndarray, parity: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Voxels and their squared distances, sorted by level and then subfield, and where each such group starts."""
    levels = LAYER * LEVELS_PER_VOXEL + 1
    level_of = np.full(BEYOND_LAYER + 1, levels)
    for square in range(2 * LAYER**2 + 1):
        level_of[square] = int(np.sqrt(square / 2) * LEVELS_PER_VOXEL)
    starts = np.zeros(8 * levels + 10, np.int64)
    indices, ordered = np.empty(len(squares), np.uint32), np.empty_like(squares)
    for filling in (False, True):
        count = 0
        for span in range(len(spans)):
            start, stop = spans[span, 0], spans[span, 1]
            subfield = _subfield(start, shape, parity)
            for at in range(start, stop):
                group = 8 * level_of[squares[count]] + subfield
                if filling:
                    indices[starts[group + 1]], ordered[starts[group + 1]] = at, squares[count]
                starts[group + 2 - filling] += 1
                subfield ^= 1
                count += 1
        if not filling:
            starts = np.cumsum(starts)
    return indices, ordered, starts[: 8 * levels + 1]


@kernel
def _remove_simple_voxels(
    bits: np.ndarray,
    shape: tuple,
    indices: np.ndarray,
    groups: np.ndarray,
    unanchored: np.ndarray,
    parity: int,
    last_round: bool,
) -> np.ndarray:
    """Remove simple voxels level by level. One that ends a line, or joins two parts, is anchored and stays.

    Returns the anchored voxels. In the last round, sheets around cavities too large to fill are punctured.
    """
    row, plane, memo = shape[2], shape[1] * shape[2], np.zeros(MEMO_SIZE, np.int32)
    waiting = [[0 for _ in range(0)] for _ in range(8)]
    anchors = [0 for _ in range(0)]
    for at in unanchored:
        waiting[_subfield(at, shape, parity)].append(at)
    for level in range(len(groups) // 8):
        for subfield in range(8):
            for at in indices[groups[8 * level + subfield] : groups[8 * level + subfield + 1]]:
                if classify_voxel(bits, at + 0, row, plane, memo) == SIMPLE:
                    clear_voxel(bits, at)
                else:
                    waiting[subfield].append(at + 0)
        changed = groups[8 * level] < groups[8 * level + 8]
        while changed:
            changed = False
            for queue in waiting:
                count = 0
                for at in queue:
                    kind = classify_voxel(bits, at, row, plane, memo)
                    if kind == SIMPLE:
                        clear_voxel(bits, at)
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
def _collapse_sheets(bits: np.ndarray, unanchored: list, row: int, plane: int, memo: np.ndarray) -> None:
    """Puncture each closed sheet once, and let it shrink away from the hole."""
    movable = set(unanchored)
    for hole in unanchored:
        if is_foreground(bits, hole) and classify_voxel(bits, hole, row, plane, memo) == SHEET:
            front = [hole]
            for at in front:
                if is_foreground(bits, at) and (at == hole or classify_voxel(bits, at, row, plane, memo) <= END):
                    clear_voxel(bits, at)
                    for k in range(27):
                        near = at + (k // 9 - 1) * plane + (k // 3 % 3 - 1) * row + k % 3 - 1
                        if is_foreground(bits, near) and near in movable:
                            front.append(near)
