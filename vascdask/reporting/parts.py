"""Read some of a result's tables, a part at a time."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.graph.tables import POINT, POSITION, parts_of
from vascdask.volumes.files import open_file

READING_THREADS = 4  # to hide an object store's latency
CACHED_PARTS = 8  # as many as meet at a corner


def read_columns(part: StorePath, names: list[str]) -> dict[str, np.ndarray]:
    """Those of the columns that the part has."""
    table = pq.ParquetFile(pa.BufferReader(part.read())).read(names, use_threads=False)
    return {name: table[name].to_numpy() for name in table.column_names}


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
            footers = [
                (place, footer) for place, footer in zip(places, pool.map(_footer, places), strict=True) if footer[0]
            ]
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


def _footer(part: StorePath) -> tuple[int, np.ndarray]:
    """The number of points in a part, and their least and greatest z, y and x."""
    with explain_failure(f"cannot read {part}"), open_file(part) as file:
        footer = pq.read_metadata(file)
    if not footer.num_rows:
        return 0, np.empty(0)
    columns = [footer.schema.names.index(name) for name in POSITION]
    groups = [[footer.row_group(g).column(c).statistics for c in columns] for g in range(footer.num_row_groups)]
    spans = np.array([[(column.min, column.max) for column in group] for group in groups])
    return footer.num_rows, np.array([spans[..., 0].min(0), spans[..., 1].max(0)])
