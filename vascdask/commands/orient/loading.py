"""Load a graph for orientation. A large one's points pass through memory a batch at a time."""

from contextlib import suppress
from functools import cached_property

import numpy as np
import obstore
import pandas as pd

from vascdask.core.failures import explain_failure
from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.graph import polylines
from vascdask.graph.completion import check_columns, check_unique
from vascdask.graph.tables import POSITION, Graph, read_table, write_table
from vascdask.methods.orientation.geometry import SEGMENT_GEOMETRY, add_shapes, inside_graph, summarise_segments
from vascdask.results.loading import GraphLike, load_graph
from vascdask.results.streaming import MANY_SEGMENTS, Stream

SIZES = ["length_um", "mean_radius_um"]


class LargeGraph(Graph):
    """Its points stay in `folder` until they are used."""

    folder: StorePath

    @classmethod
    def of(cls, nodes: pd.DataFrame, segments: pd.DataFrame, folder: StorePath) -> "LargeGraph":
        graph = cls.__new__(cls)
        vars(graph).update(nodes=nodes, segments=segments, folder=folder)
        return graph

    @cached_property
    def points(self) -> pd.DataFrame:  # type: ignore[override]
        return read_table(self.folder, "points")

    def write(self, folder: Location | StorePath) -> None:
        if "points" in vars(self):
            return super().write(folder)
        source, target = self.folder / "points.parquet", StorePath.of(folder)
        write_table(self.nodes, target / "nodes.parquet")
        write_table(self.segments, target / "segments.parquet")
        for name in [f"{source.name}/{part}" for part in source.names()] or [source.name]:
            with explain_failure(f"cannot copy {(file := self.folder / name)}"):
                obstore.put(*(target / name).located(), file.path or file.read())


def outlined(graph: GraphLike, place: StorePath | None, inside: np.ndarray | None) -> tuple[Graph, np.ndarray]:
    """The graph, which may be stored at `place`, and an OUTLINE record for each segment."""
    if place and "points.parquet" in place.names():
        with suppress(VascdaskError, ValueError):  # `load_graph` puts such tables in order, or says what is wrong
            if len(read_table(place, "segments", ["segment_id"])) > MANY_SEGMENTS:
                return _streamed(Stream.of(graph, place), place, inside)
    whole = load_graph(graph)
    return whole, summarise_segments(whole, inside_graph(whole.nodes) if inside is None else inside)


def _streamed(stream: Stream, place: StorePath, inside: np.ndarray | None) -> tuple[Graph, np.ndarray]:
    nodes, segments = stream.nodes, stream.segments
    inside, positions = inside_graph(nodes) if inside is None else inside, nodes[POSITION].to_numpy()
    for ids in (nodes.node_id, segments.segment_id):
        check_unique(ids, place)
    outline, sizes = (
        np.empty(len(segments), SEGMENT_GEOMETRY),
        segments.reindex(columns=SIZES).to_numpy(float, copy=True),
    )
    outline["ends"], ends = segments[["source", "target"]], stream.ends()
    for rows, steps in stream.batches():
        points, offsets = steps.points.T, steps.offsets
        away = np.linalg.norm(points[offsets[:-1], None, :3] - positions[ends[rows]], axis=2)
        if (np.diff(offsets) < 2).any() or (away[:, 1] < away[:, 0]).any():
            raise VascdaskError("a segment's points do not run from its source to its target")
        if (unknown := np.isnan(sizes[rows])).any():
            measured = polylines.lengths(points, offsets), polylines.means(points[:, 3], points, offsets)
            np.copyto(sizes[rows], np.column_stack(measured), where=unknown)
        outline["radius"][rows] = sizes[rows, 1]
        add_shapes(outline[rows], points[:, :3], offsets, inside)
    segments = check_columns(segments.assign(**dict(zip(SIZES, sizes.T, strict=True))), [], SIZES, str(place))
    return LargeGraph.of(nodes, segments, place), outline
