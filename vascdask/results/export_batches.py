"""Read a graph and its measures side by side for an export, a batch of rows at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.completion import check_unique, complete_graph
from vascdask.graph.tables import POINT, Graph, read_table
from vascdask.methods.measures.angles import ANGLES
from vascdask.results.formats.batches import Batch, BatchedGraph, Frames
from vascdask.results.streaming import StreamedGraph
from vascdask.results.table_parts import read_batches, read_frames

BATCH_ROWS = 2**15  # of the nodes, and of any table as it is read
JUNCTION_COLUMNS = ["node_id", *ANGLES, "depth_um"]


def batch_graph(graph: Graph) -> BatchedGraph:
    """A graph that is in memory."""
    streamed = StreamedGraph(graph.nodes, graph.segments, graph.points)
    return BatchedGraph(
        partial(_split, graph.nodes), lambda: _align(streamed, _split(graph.segments), _split(graph.points))
    )


def batch_result(folder: StorePath) -> BatchedGraph:
    """Only the segments' ids are held whole."""

    def batches() -> Iterator[Batch]:
        ids = read_table(folder, "segments", ["segment_id"])
        streamed = StreamedGraph.with_stored_points(pd.DataFrame(), ids, folder)
        return _align(streamed, _read(folder, "segments"), _read(folder, "points", POINT))

    return BatchedGraph(partial(_read, folder, "nodes"), batches)


def batch_tables(graph: StreamedGraph) -> BatchedGraph:
    """Tables that others made, whose points are stored. They are checked and completed as by `load_graph`."""
    folder = graph.folder
    check_unique(graph.segments.segment_id, folder)
    nodes = complete_graph(graph.nodes, graph.segments[:0], None, str(folder)).nodes

    def batches() -> Iterator[Batch]:
        done = 0
        for batch in _align(graph, _split(graph.segments), _read(folder, "points", POINT)):
            ends = graph.ends[done : (done := done + len(batch.segments))]
            name = f"{folder} (from segment {batch.segments.segment_id.iloc[0]} on)"
            part = complete_graph(nodes.take(np.unique(ends)), batch.segments, batch.points, name)
            yield Batch(part.segments, part.points, batch.offsets)

    return BatchedGraph(partial(_split, nodes), batches)


def join_measures(graph: BatchedGraph, folder: StorePath) -> BatchedGraph:
    """Add the columns that the measures in this folder have and the graph's tables lack."""

    def nodes() -> Frames:
        measured = _Rows(frame.filter(JUNCTION_COLUMNS) for frame in _read(folder, "junctions"))
        for table in graph.nodes():
            yield _join_next(table, measured, "node_id")
        _check_used_up(measured, folder)

    def batches() -> Iterator[Batch]:
        measured = _Rows(_read(folder, "segments"))
        for batch in graph.batches():
            yield replace(batch, segments=_join_next(batch.segments, measured, "segment_id"))
        _check_used_up(measured, folder)

    return BatchedGraph(nodes, batches)


def has_points_in_order(graph: StreamedGraph) -> bool:
    """Do the stored points follow the order of the segments, as streaming needs?"""
    expected, done, last = graph.segments.segment_id.to_numpy(), 0, np.empty(0, np.int64)
    if "segment_id" not in next(_read(graph.folder, "points")):
        return False
    for (ids,) in read_batches(graph.folder, "points", ["segment_id"], BATCH_ROWS):
        runs = pd.unique(ids)  # in order of appearance
        if np.count_nonzero(ids[1:] != ids[:-1]) != len(runs) - 1:
            return False
        new, last = runs[int(np.array_equal(runs[:1], last)) :], runs[-1:]
        if not np.array_equal(new, expected[done : (done := done + len(new))]):
            return False
    return done == len(expected)


class _Rows:
    """A table that arrives in frames of any length, and is taken from its start."""

    def __init__(self, frames: Frames) -> None:
        self._frames, self._held = frames, next(frames)

    def peek(self, count: int) -> pd.DataFrame:
        """The next rows, or all that remain."""
        frames = [self._held]
        while sum(map(len, frames)) < count and (frame := next(self._frames, None)) is not None:
            frames.append(frame)
        if len(frames) > 1:
            self._held = pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)
        return self._held[:count].reset_index(drop=True)

    def take(self, count: int) -> pd.DataFrame:
        rows, self._held = self.peek(count), self._held[count:]
        return rows


def _split(table: pd.DataFrame) -> Frames:
    return (table.iloc[start : start + BATCH_ROWS] for start in range(0, max(len(table), 1), BATCH_ROWS))


def _read(folder: StorePath, table: str, without: list[str] | None = None) -> Frames:
    return read_frames(folder, table, BATCH_ROWS, without or [])


def _align(graph: StreamedGraph, segment_frames: Frames, point_frames: Frames) -> Iterator[Batch]:
    """The batches of `graph`, which has the positions and radii, with the other columns of its segments and points."""
    segments, others = _Rows(segment_frames), _Rows(point_frames)

    def batch(positions: np.ndarray, offsets: np.ndarray) -> Batch:
        points = others.take(offsets[-1]).assign(**dict(zip(POINT, positions, strict=True)))
        return Batch(segments.take(len(offsets) - 1), points, offsets)

    if graph.segments.empty:
        yield batch(np.empty((len(POINT), 0)), np.zeros(1, np.int64))
    for _, steps in graph.batches():
        yield batch(steps.points, steps.offsets)


def _join_next(table: pd.DataFrame, measured: _Rows, key: str) -> pd.DataFrame:
    """`measured` has some or all of the graph's rows, in the graph's order. Those of `table` come next."""
    is_own = measured.peek(len(table))[key].isin(table[key]).to_numpy()
    own = measured.take(int(np.append(is_own, False).argmin()))
    return table.join(own.set_index(key).drop(columns=list(table), errors="ignore"), on=key)


def _check_used_up(measured: _Rows, folder: StorePath) -> None:
    if len(measured.peek(1)):
        raise VascdaskError(f"the measures in {folder} are not those of this graph; run `vascdask measure` again")
