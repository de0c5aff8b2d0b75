"""Summarise each segment's geometry for orientation. A large graph's points are streamed."""

from contextlib import suppress

import numpy as np

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.graph import polylines
from vascdask.graph.completion import check_columns
from vascdask.graph.tables import POSITION, Graph
from vascdask.methods.orientation.geometry import SEGMENT_GEOMETRY, add_shapes, inside_graph, summarise_segments
from vascdask.results.loading import GraphLike, load_graph
from vascdask.results.streaming import StreamedGraph, is_large

SIZES = ["length_um", "mean_radius_um"]


def load_geometry(graph: GraphLike, place: StorePath | None, inside: np.ndarray | None) -> tuple[Graph, np.ndarray]:
    """The graph, which may be stored at `place`, and a SEGMENT_GEOMETRY record for each segment."""
    with suppress(VascdaskError, ValueError):  # `load_graph` puts such tables in order, or says what is wrong
        if place and is_large(place):
            return _stream_geometry(StreamedGraph.of(graph, place), place, inside)
    whole = load_graph(graph)
    return whole, summarise_segments(whole, inside_graph(whole.nodes) if inside is None else inside)


def _stream_geometry(stream: StreamedGraph, place: StorePath, inside: np.ndarray | None) -> tuple[Graph, np.ndarray]:
    nodes, segments = stream.nodes, stream.segments
    inside, positions = inside_graph(nodes) if inside is None else inside, nodes[POSITION].to_numpy()
    geometry = np.empty(len(segments), SEGMENT_GEOMETRY)
    sizes = segments.reindex(columns=SIZES).to_numpy(float, copy=True)
    geometry["ends"], ends = segments[["source", "target"]], stream.ends
    for rows, steps in stream.batches():
        points, offsets = steps.points.T, steps.offsets
        away = np.linalg.norm(points[offsets[:-1], None, :3] - positions[ends[rows]], axis=2)
        if (np.diff(offsets) < 2).any() or (away[:, 1] < away[:, 0]).any():
            raise VascdaskError("a segment's points do not run from its source to its target")
        if (unknown := np.isnan(sizes[rows])).any():
            measured = polylines.lengths(points, offsets), polylines.means(points[:, 3], points, offsets)
            np.copyto(sizes[rows], np.column_stack(measured), where=unknown)
        geometry["radius"][rows] = sizes[rows, 1]
        add_shapes(geometry[rows], points[:, :3], offsets, inside)
    segments = check_columns(segments.assign(**dict(zip(SIZES, sizes.T, strict=True))), [], SIZES, str(place))
    return StreamedGraph.with_stored_points(nodes, segments, place), geometry
