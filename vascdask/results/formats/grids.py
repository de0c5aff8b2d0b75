"""Which cells of a grid the segments reach into."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vascdask.graph import polylines

BLOCK_SEGMENTS = 2**16  # are paired with their cells at once
MOST_CELLS = 2**22  # of a level; each has a counter
MOST_COPIES = 8  # cells a segment, on average; a finer grid would only repeat the same segments


@dataclass(frozen=True)
class Level:
    """A grid of this `shape`, in which cell `cells[i]` holds segment `segments[i]`. They are sorted by cell."""

    shape: np.ndarray
    cells: np.ndarray
    segments: np.ndarray


def pair_with_cells(first: np.ndarray, last: np.ndarray, shape: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Each cell and segment that may meet, by cell, given the indices of each segment's first and last cell."""
    first, last = (ends.clip(0, np.subtract(shape, 1)) for ends in (first, last))
    counts = last - first + 1
    segments = polylines.owners(offsets := polylines.offsets_of(counts.prod(1)))
    rest, cells = np.arange(len(segments)) - offsets[segments], np.zeros(len(segments), np.int64)
    for axis, total in enumerate(shape):
        rest, step = np.divmod(rest, counts[segments, axis])
        cells = cells * total + first[segments, axis] + step
    order = np.argsort(cells, kind="stable")
    return cells[order], segments[order]


def fill_levels(boxes: np.ndarray, bounds: np.ndarray, order: np.ndarray, limit: int) -> Iterator[Level]:
    """Share segments out over ever finer grids. Each grid takes the next in `order`, until a cell holds `limit`.

    `boxes` has the low and high corner of each segment, shape (n, 2, 3), and `bounds` those of the grids. A segment is
    in one level, and there in every cell that its box reaches. The last level takes all that remain.
    """
    shape, extent = np.ones(3, np.int64), bounds[1] - bounds[0]

    def spans(shape: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Blocks of the segments that remain, with their first and last cells."""
        for start in range(0, len(order), BLOCK_SEGMENTS):
            block = order[start : start + BLOCK_SEGMENTS]
            corners = np.floor((boxes[block] - bounds[0]) * (shape / extent)).astype(np.int64)
            yield block, corners[:, 0], corners[:, 1]

    while len(order):
        sides = extent / shape
        finer = shape * np.where(sides * np.sqrt(2) > sides.max(), 2, 1)  # which keeps the cells near to cubes
        copies = sum((last - first + 1).prod(1).sum() for _, first, last in spans(finer))
        room = len(order) if finer.prod() > MOST_CELLS or copies > MOST_COPIES * len(order) else limit
        counts, pairs, taken = np.zeros(shape.prod(), np.int64), [], 0
        for block, first, last in spans(shape):
            cells, rows = pair_with_cells(first, last, shape.tolist())
            earlier = counts[cells] + np.arange(len(cells)) - np.searchsorted(cells, cells)  # in the same cell
            stop = int(rows[earlier >= room].min(initial=len(block)))
            pairs.append(np.array([cells[rows < stop], block[rows[rows < stop]]], np.uint32))
            np.add.at(counts, pairs[-1][0], 1)
            taken += stop
            if stop < len(block):
                break
        cells, segments = np.hstack(pairs)
        by_cell = np.argsort(cells, kind="stable")
        yield Level(shape, cells[by_cell], segments[by_cell])
        shape, order = finer, order[taken:]
