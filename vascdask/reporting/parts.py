"""Find the centrelines that a picture shows, reading only the parts of the tables that hold them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import pandas as pd

from vascdask.core.storage import StorePath
from vascdask.graph.tables import POINT, parts_of
from vascdask.results.table_parts import read_columns, read_ranges

READING_THREADS = 4  # to hide an object store's latency
CACHED_PARTS = 8  # as many as meet at a corner
SHOWN_COLUMNS = ["length_um", "mean_radius_um", "confidence"]  # of the segment under the pointer, if the table has them


@dataclass(frozen=True)
class Lines:
    """Centrelines: rows of z, y, x and radius, whether each row is joined to the one before it, and its segment."""

    points: np.ndarray
    joined: np.ndarray
    ids: np.ndarray

    @classmethod
    def read(cls, part: StorePath, origin: np.ndarray) -> "Lines":
        """From a file of a points table. Positions are counted from `origin`, so that 32 bits hold them."""
        columns = read_columns(part, ["segment_id", *POINT])
        ids, shifts = columns["segment_id"], (*origin, 0)
        points = np.stack([columns[n] - shift for n, shift in zip(POINT, shifts, strict=True)], 1, dtype=np.float32)
        return cls(points, np.append(False, ids[1:] == ids[:-1])[: len(ids)], ids)

    @classmethod
    def together(cls, many: "list[Lines]") -> "Lines":
        empty = cls(np.empty((0, 4), np.float32), np.empty(0, bool), np.empty(0, np.int64))
        return cls(*(np.concatenate([getattr(lines, name) for lines in (empty, *many)]) for name in vars(empty)))

    @property
    def offsets(self) -> np.ndarray:
        return np.append(np.flatnonzero(~self.joined), len(self.joined))

    def where(self, kept: np.ndarray) -> "Lines":
        """A line is broken where rows are left out."""
        return Lines(self.points[kept], (self.joined & np.roll(kept, 1))[kept], self.ids[kept])

    def thin(self, stride: int) -> "Lines":
        """Keep the ends of each line, and one in `stride` of the other rows."""
        kept = ~self.joined | ~np.roll(self.joined, -1)
        kept[::stride] = True
        return Lines(self.points[kept], self.joined[kept], self.ids[kept])


class Centrelines:
    """A stored graph. Only the footers of the points table's parts are read at first, for `counts` and `bounds`.

    Positions are in micrometres from `origin`.
    """

    def __init__(self, tables: StorePath, origin: np.ndarray) -> None:
        parts = parts_of(tables, "points")
        with ThreadPoolExecutor(READING_THREADS) as pool:
            footers = zip(parts, pool.map(partial(read_ranges, names=POINT), parts.values()), strict=True)
            footers_by_name = {name: footer for name, footer in footers if footer[0]}
        ranges = np.reshape([ranges for _, ranges in footers_by_name.values()], (-1, 2, 4))
        self._names, self._points, self._segments = list(footers_by_name), parts, parts_of(tables, "segments")
        self._origin, self._largest_radii, self._used_names = origin, ranges[:, 1, 3:], set[str]()
        self.counts = np.array([count for count, _ in footers_by_name.values()], np.int64)
        self.bounds = ranges[..., :3] - origin
        self.part = lru_cache(CACHED_PARTS)(self._read)

    def _read(self, number: int) -> Lines:
        self._used_names.add(self._names[number])
        return Lines.read(self._points[self._names[number]], self._origin)

    def read_segments(self) -> pd.DataFrame:
        """`SHOWN_COLUMNS` by id, for at least the segments whose centrelines have been read."""
        is_parted_alike = self._used_names and self._used_names <= self._segments.keys()
        parts = [self._segments[name] for name in sorted(self._used_names if is_parted_alike else self._segments)]
        tables = [pd.DataFrame(read_columns(part, ["segment_id", *SHOWN_COLUMNS])) for part in parts]
        return pd.concat(tables).set_index("segment_id")

    def from_middle(self) -> list[int]:
        """The parts, by their distance from the middle of the graph."""
        centres = self.bounds.mean(1)
        middle = self.counts @ centres / max(self.counts.sum(), 1)
        return np.argsort(np.linalg.norm(centres - middle, axis=1), kind="stable").tolist()

    def within(self, low: np.ndarray, high: np.ndarray) -> Lines:
        """The steps at whose either end the vessel reaches into a box."""
        lowest, highest = self.bounds[:, 0] - self._largest_radii, self.bounds[:, 1] + self._largest_radii
        found = []
        for number in np.flatnonzero(((lowest <= high) & (highest >= low)).all(1)).tolist():
            lines = self.part(number)
            inside = np.ones(len(lines.points), bool)
            for column, middle, half in zip(lines.points.T, (low + high) / 2, (high - low) / 2, strict=False):
                inside &= np.abs(column - float(middle)) <= float(half) + lines.points[:, 3]
            found.append(lines.where(inside | (np.roll(inside, 1) & lines.joined) | np.roll(inside & lines.joined, -1)))
        return Lines.together(found)
