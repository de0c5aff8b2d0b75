"""A graph whose centrelines pass through memory a batch at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from io import BytesIO

import numpy as np
import pandas as pd
from pyarrow import parquet

from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.completion import check_columns, rows_of
from vascdask.graph.tables import POINT, parts_of, read_table
from vascdask.methods.measures.steps import Steps
from vascdask.results.loading import GraphLike, load_graph
from vascdask.results.result import is_result

BATCH_POINTS = 2**17  # a column is a megabyte, and stays in the processor's cache
MANY_SEGMENTS = 200_000  # tables that others made are put in order in memory up to this size, and streamed beyond it
COLUMNS = ["segment_id", *POINT]


@dataclass(frozen=True, eq=False)
class Stream:
    nodes: pd.DataFrame
    segments: pd.DataFrame
    columns: Callable[[], Iterator[list[np.ndarray]]]  # of successive rows of the points

    @classmethod
    def of(cls, graph: GraphLike, place: StorePath | None) -> "Stream":
        """`place` is where the graph is stored, if it is."""
        if place and "points.parquet" in place.names() and "segments.parquet" in place.names():
            segments = read_table(place, "segments")
            if is_result(place):
                return cls(read_table(place, "nodes"), segments, partial(_stored, place))
            if len(segments) > MANY_SEGMENTS:
                nodes = check_columns(read_table(place, "nodes"), ["node_id"], POINT, f"the nodes of {place}")
                segments = check_columns(segments, ["segment_id", "source", "target"], [], f"the segments of {place}")
                return cls(nodes, segments, partial(_stored, place))
        whole = load_graph(graph)
        return cls(whole.nodes, whole.segments, partial(_held, whole.points))

    def ends(self) -> np.ndarray:
        """The rows of `nodes` at each segment's source and target."""
        return rows_of(self.segments[["source", "target"]].to_numpy(), self.nodes.node_id, "a segment ends at node")

    def batches(self) -> Iterator[tuple[slice, Steps]]:
        """Successive rows of `segments`, with their centrelines."""
        expected, done = self.segments.segment_id.to_numpy(), 0
        for ids, points in self._whole_segments():
            offsets = np.concatenate([[0], np.flatnonzero(ids[1:] != ids[:-1]) + 1, [len(ids)]])
            rows = slice(done, done := done + len(offsets) - 1)
            if not np.array_equal(ids[offsets[:-1]], expected[rows]):
                raise VascdaskError("the points of a graph this large must be in the order of its segments")
            if not np.isfinite(points.sum()) or points[3].min() < 0:
                raise VascdaskError("a point of the graph has a negative radius, or a value that is not a number")
            yield rows, Steps(points, offsets)
        if done < len(expected):
            raise VascdaskError(f"segment {expected[done]} has no points")

    def _whole_segments(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        ids, points = np.empty(0, np.int64), np.empty((4, 0))
        for more_ids, *more in self.columns():
            ids, left, points = np.concatenate([ids, more_ids]), points, np.empty((4, len(ids) + len(more_ids)))
            for row, *pieces in zip(points, left, more, strict=True):
                np.concatenate(pieces, out=row)
            if 2 * len(ids) > BATCH_POINTS and (last := int(np.argmax(ids == ids[-1]))):
                yield ids[:last], points[:, :last]
                ids, points = ids[last:], points[:, last:]
        if len(ids):
            yield ids, points


def _held(points: pd.DataFrame) -> Iterator[list[np.ndarray]]:
    columns = [points[name].to_numpy() for name in COLUMNS]
    for start in range(0, len(points), BATCH_POINTS):
        yield [column[start : start + BATCH_POINTS] for column in columns]


def _stored(folder: StorePath) -> Iterator[list[np.ndarray]]:
    for part in parts_of(folder, "points").values():
        with explain_failure(f"cannot read {part}"):
            file = parquet.ParquetFile(part.path or BytesIO(part.read()), pre_buffer=False)
            for batch in file.iter_batches(BATCH_POINTS, columns=COLUMNS, use_threads=False):
                yield [batch[name].to_numpy(zero_copy_only=False) for name in COLUMNS]
