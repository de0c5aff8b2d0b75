"""Edit a graph into a folder, or into memory."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from vascdask.commands.edit.editing import edit_graph
from vascdask.commands.edit.options import EditOptions
from vascdask.commands.edit.tables import make_tables
from vascdask.core.storage import StorePath
from vascdask.graph.tables import Graph, part_file, write_table
from vascdask.methods.editing.merging import Merged
from vascdask.methods.orientation.geometry import inside_result, nearest_node
from vascdask.methods.orientation.outward import direction_columns, infer_directions
from vascdask.results.exclusion import open_exclusion, write_exclusion
from vascdask.results.measured_space import MeasuredSpace
from vascdask.results.records import Record
from vascdask.results.streaming import StreamedGraph
from vascdask.volumes.rasters import Frame, Raster


def edit_in_memory(graph: StreamedGraph, options: EditOptions, summary: Record, space: MeasuredSpace | None) -> Graph:
    parts: list[pd.DataFrame] = []
    nodes, segments, *_ = _edit(graph, options, summary, space, parts.append)
    return Graph(nodes, segments, pd.concat(parts, ignore_index=True))


def edit_into(
    folder: StorePath, graph: StreamedGraph, options: EditOptions, summary: Record, space: MeasuredSpace | None
) -> Record:
    """Write the tables, and return the summary with this edit added. A graph that is no result has no `space`."""
    sizes: list[int] = []

    def write_points(part: pd.DataFrame) -> None:
        write_table(part, part_file(folder, "points", len(sizes)))
        sizes.append(len(part))

    nodes, segments, record, mask = _edit(graph, options, summary, space, write_points)
    write_table(nodes, folder / "nodes.parquet")
    write_table(segments, folder / "segments.parquet")
    if mask and space and (frame := Frame.of(summary)):
        write_exclusion(folder, frame, [raster for raster in (mask, space.excluded) if raster])
    totals = {
        "nodes": len(nodes),
        "junctions": int((np.unique(segments[["source", "target"]], return_counts=True)[1] > 2).sum()),
        "segments": len(segments),
        "points": sum(sizes),
    } | {name: float(segments[name].sum()) for name in ("length_um", "bridged_um") if name in segments}
    revised = summary | {"totals": summary.get("totals", {}) | totals, "edits": [*summary.get("edits", []), record]}
    if "settings" in summary:  # flows that were solved have been dropped
        revised["settings"] = {k: v for k, v in summary["settings"].items() if k not in ("ends", "flow-from-classes")}
    return revised


def _edit(
    graph: StreamedGraph,
    options: EditOptions,
    summary: Record,
    space: MeasuredSpace | None,
    take_points: Callable[[pd.DataFrame], None],
) -> tuple[pd.DataFrame, pd.DataFrame, Record, Raster | None]:
    """The nodes, the segments, the edit's record and its exclusion mask. An oriented result is oriented again."""
    frame, settings = Frame.of(summary), summary.get("settings", {})
    mask = None if options.exclude is None else open_exclusion(options.exclude, frame, options.mask_voxel_size)
    if mask and not space:
        space = MeasuredSpace(np.outer([-np.inf, np.inf], np.ones(3)), np.zeros(3))
    draft, record = edit_graph(graph, options, frame, mask, space and replace(space, exclude=mask))
    inside = inside_result(summary) if settings.get("orient") else None
    nodes, segments, geometry = make_tables(graph, Merged.of(draft), inside, take_points)
    del draft
    if inside is not None:
        found = infer_directions(geometry, nearest_node(nodes, settings.get("root"))["id"])
        segments = segments.assign(**direction_columns(found, settings.get("vessels")))
    return nodes, segments, record, mask
