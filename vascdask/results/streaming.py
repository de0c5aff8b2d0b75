"""A graph whose centrelines pass through memory a batch at a time."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.completion import check_columns, check_unique, find_rows
from vascdask.graph.tables import POINT, Graph, read_table, write_table
from vascdask.methods.measures.steps import Steps
from vascdask.results.loading import GraphLike, load_graph
from vascdask.results.result import is_result
from vascdask.results.table_parts import copy_table, count_rows, read_batches

BATCH_POINTS = 2**17  # a column is a megabyte, and stays in the processor's cache
MANY_SEGMENTS = 200_000  # tables that others made are put in order in memory up to this size, and streamed beyond it
COLUMNS = ["segment_id", *POINT]


def is_large(place: StorePath) -> bool:
    """Does this folder hold the tables of a graph whose points should be streamed?"""
    return {"points.parquet", "segments.parquet"} <= {*place.names()} and count_rows(place, "segments") > MANY_SEGMENTS


class StreamedGraph(Graph):
    """A graph whose points, if they are stored, stay in `folder` until `points` is used. `batches` never loads them."""

    folder: StorePath

    @classmethod
    def of(cls, graph: GraphLike, place: StorePath | None) -> "StreamedGraph":
        """`place` is where the graph is stored, if it is."""
        if place and is_result(place):
            return cls.read(place)
        if place and is_large(place):
            nodes = check_columns(read_table(place, "nodes"), ["node_id"], POINT, f"the nodes of {place}")
            ids = ["segment_id", "source", "target"]
            segments = check_columns(read_table(place, "segments"), ids, [], f"the segments of {place}")
            for column in (nodes.node_id, segments.segment_id):
                check_unique(column, place)
            return cls.with_stored_points(nodes, segments, place)
        whole = load_graph(graph)
        return cls(whole.nodes, whole.segments, whole.points)

    @classmethod
    def read(cls, folder: StorePath) -> "StreamedGraph":
        """Tables that vascdask wrote, and so need no checks."""
        return cls.with_stored_points(read_table(folder, "nodes"), read_table(folder, "segments"), folder)

    @classmethod
    def with_stored_points(cls, nodes: pd.DataFrame, segments: pd.DataFrame, folder: StorePath) -> "StreamedGraph":
        graph = cls.__new__(cls)
        vars(graph).update(nodes=nodes, segments=segments, folder=folder)
        return graph

    def with_segments(self, segments: pd.DataFrame) -> "StreamedGraph":
        """The same graph, whose segments have other columns."""
        if "points" in vars(self):
            return StreamedGraph(self.nodes, segments, self.points)
        return self.with_stored_points(self.nodes, segments, self.folder)

    @cached_property
    def points(self) -> pd.DataFrame:  # type: ignore[override]
        return read_table(self.folder, "points")

    @cached_property
    def ends(self) -> np.ndarray:
        """As `Graph.ends`, but a node that is not listed is an error, as nothing else has checked these tables."""
        return find_rows(self.segments[["source", "target"]].to_numpy(), self.nodes.node_id, "a segment ends at node")

    def write(self, folder: Location | StorePath) -> None:
        if "points" in vars(self):
            return super().write(folder)
        target = StorePath.of(folder)
        write_table(self.nodes, target / "nodes.parquet")
        write_table(self.segments, target / "segments.parquet")
        copy_table(self.folder, "points", target)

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
        for more_ids, *more in self._point_columns():
            ids, left, points = np.concatenate([ids, more_ids]), points, np.empty((4, len(ids) + len(more_ids)))
            for row, *pieces in zip(points, left, more, strict=True):
                np.concatenate(pieces, out=row)
            if 2 * len(ids) > BATCH_POINTS and (last := int(np.argmax(ids == ids[-1]))):
                yield ids[:last], points[:, :last]
                ids, points = ids[last:], points[:, last:]
        if len(ids):
            yield ids, points

    def _point_columns(self) -> Iterator[list[np.ndarray]]:
        if "points" not in vars(self):
            return read_batches(self.folder, "points", COLUMNS, BATCH_POINTS)
        columns, starts = [self.points[name].to_numpy() for name in COLUMNS], range(0, len(self.points), BATCH_POINTS)
        return ([column[start : start + BATCH_POINTS] for column in columns] for start in starts)
