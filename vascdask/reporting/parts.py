"""Find the centrelines that a picture shows, reading only the parts of the points table that hold them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from vascdask.core.storage import StorePath
from vascdask.graph.tables import POINT, POSITION, parts_of
from vascdask.results.table_parts import read_columns, read_ranges

READING_THREADS = 4  # to hide an object store's latency
CACHED_PARTS = 8  # as many as meet at a corner


@dataclass(frozen=True)
class Lines:
    """Centrelines: rows of z, y, x and radius, and whether each row is joined to the one before it."""

    points: np.ndarray
    joined: np.ndarray

    @classmethod
    def together(cls, many: "list[Lines]") -> "Lines":
        points, joined = [lines.points for lines in many], [lines.joined for lines in many]
        return cls(np.vstack([np.empty((0, 4), np.float32), *points]), np.concatenate([np.empty(0, bool), *joined]))

    @property
    def offsets(self) -> np.ndarray:
        return np.append(np.flatnonzero(~self.joined), len(self.joined))

    def where(self, kept: np.ndarray) -> "Lines":
        """A line is broken where rows are left out."""
        return Lines(self.points[kept], (self.joined & np.roll(kept, 1))[kept])


class Centrelines:
    """The points table. Only the parts' footers are read at first, for their `counts` and their `bounds`.

    Positions are in micrometres from `origin`.
    """

    def __init__(self, tables: StorePath, origin: np.ndarray) -> None:
        places = list(parts_of(tables, "points").values())
        with ThreadPoolExecutor(READING_THREADS) as pool:
            ranges = pool.map(partial(read_ranges, names=POSITION), places)
            footers = [(place, footer) for place, footer in zip(places, ranges, strict=True) if footer[0]]
        self._places, self._origin = [place for place, _ in footers], origin
        self.counts = np.array([count for _, (count, _) in footers], np.int64)
        self.bounds = np.reshape([bounds for _, (_, bounds) in footers], (-1, 2, 3)) - origin
        self.part = lru_cache(CACHED_PARTS)(self._read)

    def _read(self, number: int) -> Lines:
        columns = read_columns(self._places[number], ["segment_id", *POINT])
        ids, shifts = columns["segment_id"], (*self._origin, 0)
        points = np.stack([columns[n] - shift for n, shift in zip(POINT, shifts, strict=True)], 1, dtype=np.float32)
        return Lines(points, np.append(False, ids[1:] == ids[:-1]))

    def from_middle(self) -> list[int]:
        """The parts, by their distance from the middle of the graph."""
        centres = self.bounds.mean(1)
        middle = self.counts @ centres / max(self.counts.sum(), 1)
        return np.argsort(np.linalg.norm(centres - middle, axis=1), kind="stable").tolist()

    def within(self, low: np.ndarray, high: np.ndarray) -> Lines:
        """The steps at whose either end the vessel reaches into a box."""
        found = []
        for number in np.flatnonzero(((self.bounds[:, 0] <= high) & (self.bounds[:, 1] >= low)).all(1)).tolist():
            lines = self.part(number)
            inside = np.ones(len(lines.points), bool)
            for column, middle, half in zip(lines.points.T, (low + high) / 2, (high - low) / 2, strict=False):
                inside &= np.abs(column - float(middle)) <= float(half) + lines.points[:, 3]
            found.append(lines.where(inside | (np.roll(inside, 1) & lines.joined) | np.roll(inside & lines.joined, -1)))
        return Lines.together(found)
