"""The segments of a stored graph that pass through a box, from only those parts of its tables that hold them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
import pandas as pd

from vascdask.core.storage import StorePath
from vascdask.graph import polylines
from vascdask.graph.tables import POINT, POSITION, parts_of
from vascdask.reporting.parts import READING_THREADS
from vascdask.results.measures import MEASURES_NAME, open_measures
from vascdask.results.table_parts import read_part, read_ranges

CACHED_PARTS = 32  # of each table; a part of a capillary bed takes about 10 MB


@dataclass(frozen=True, eq=False)
class Segments:
    """Whole segments. Row i of `table` runs through `points[offsets[i]:offsets[i + 1]]`: z, y, x and radius in µm."""

    table: pd.DataFrame
    points: np.ndarray
    offsets: np.ndarray

    @classmethod
    def together(cls, many: "list[Segments]") -> "Segments":
        """There must be at least one."""
        many = [each for each in many if len(each.table)] or many[:1]
        offsets = polylines.offsets_of(np.concatenate([np.diff(each.offsets) for each in many]))
        table = pd.concat([each.table for each in many], ignore_index=True)
        return cls(table, np.vstack([each.points for each in many]), offsets)

    @cached_property
    def bounds(self) -> np.ndarray:
        """The low and the high corner of each, shape (2, n, 3)."""
        return np.array([end.reduceat(self.points[:, :3], self.offsets[:-1]) for end in (np.minimum, np.maximum)])

    @property
    def ends(self) -> np.ndarray:
        return self.table[["source", "target"]].to_numpy(np.int64)

    @property
    def end_points(self) -> np.ndarray:
        """Shape (n, 2, 4)."""
        return self.points[polylines.end_rows(self.offsets)]

    def path(self, row: int) -> np.ndarray:
        return self.points[self.offsets[row] : self.offsets[row + 1]]

    def where(self, kept: np.ndarray) -> "Segments":
        lines = np.flatnonzero(kept)
        rows, offsets = polylines.rows_of(self.offsets, lines)
        return Segments(self.table.take(lines).reset_index(drop=True), self.points[rows], offsets)

    def touching(self, box: np.ndarray) -> "Segments":
        """Those whose bounds meet a box, which is given as its low and its high corner."""
        return self.where(_overlap(self.bounds, box))


class PartedTable:
    """A stored table, of which at first only each part's ranges of some columns are read, from its footer."""

    def __init__(self, folder: StorePath, name: str, keys: list[str]) -> None:
        parts = list(parts_of(folder, name).values())
        with ThreadPoolExecutor(READING_THREADS) as pool:
            footers = list(pool.map(partial(read_ranges, names=keys), parts))
        self._keys, self._read = keys, lru_cache(CACHED_PARTS)(read_part)
        self.parts = [part for part, (count, _) in zip(parts, footers, strict=True) if count]
        self.ranges = np.reshape([ranges for count, ranges in footers if count], (-1, 2, len(keys))).swapaxes(0, 1)
        self.empty = self._read((self.parts or parts)[0]).head(0)

    def find_parts(self, box: np.ndarray) -> list[StorePath]:
        """Those that may have rows whose first keys lie between two rows of values."""
        return [self.parts[i] for i in np.flatnonzero(_overlap(self.ranges[..., : box.shape[1]], box))]

    def read(self, box: np.ndarray) -> pd.DataFrame:
        tables = [self._read(part) for part in self.find_parts(box)]
        rows = [table[_overlap(np.array([table[self._keys].to_numpy()] * 2), box)] for table in tables]
        return pd.concat(rows or [self.empty], ignore_index=True)


class StoredGraph:
    """The graph of a result. Its segments also have the further columns that `measure` has given them."""

    def __init__(self, folder: StorePath) -> None:
        self.nodes = PartedTable(folder, "nodes", POSITION)
        self._points = PartedTable(folder, "points", POINT)
        owners = [folder, folder / MEASURES_NAME] if open_measures(folder) else [folder]
        self._segments = [PartedTable(owner, "segments", ["segment_id"]) for owner in owners]
        self._part = lru_cache(CACHED_PARTS)(lambda part: self._with_table(read_part(part)))
        self.empty = self._with_table(self._points.empty)
        self.largest_radius = float(self._points.ranges[1, :, 3].max(initial=0))

    def touching(self, box: np.ndarray) -> Segments:
        return Segments.together([self.empty, *(self._part(p).touching(box) for p in self._points.find_parts(box))])

    def surrounding(self, box: np.ndarray) -> Segments:
        """Those that touch a box, and all that they meet, so that the junctions at their ends are complete."""
        if not len((inner := self.touching(box)).table):
            return inner
        around = self.touching(np.array([inner.bounds[0].min(0), inner.bounds[1].max(0)]))
        return around.where(np.isin(around.ends, inner.ends).sum(1) > 0)

    def _with_table(self, points: pd.DataFrame) -> Segments:
        ids = points.segment_id.to_numpy()
        starts = np.flatnonzero(np.diff(ids, prepend=ids[:1] - 1))
        table = pd.DataFrame({"segment_id": ids[starts]})
        for stored in self._segments:
            rows = stored.read(np.array([[ids.min()], [ids.max()]])) if len(ids) else stored.empty
            table = table.merge(rows[["segment_id", *rows.columns.difference(table.columns, False)]], "left")
        return Segments(table, points[POINT].to_numpy(float), np.append(starts, len(ids)))


def _overlap(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    return ((boxes[0] <= box[1]) & (boxes[1] >= box[0])).all(1)
