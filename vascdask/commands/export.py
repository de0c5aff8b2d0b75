"""`export`: write a graph for another tool."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import pandas as pd

from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import Graph
from vascdask.methods.measures.angles import ANGLES
from vascdask.results.export_layouts import export_layout, list_export_files
from vascdask.results.formats.coordinates import WorldGraph
from vascdask.results.formats.registry import FILES, find_writer
from vascdask.results.guard import OutputFolder
from vascdask.results.loading import GraphLike, list_graph_files, load_graph, place_of, summary_of
from vascdask.results.measures import open_measures
from vascdask.results.streaming import StreamedGraph
from vascdask.settings import NO_SHRINKAGE
from vascdask.volumes.rasters import Frame

POINT_BYTES = 400  # of memory, in the format that takes most
FEW_POINTS = 2**20  # fit on any machine, so none is asked what it has


@dataclass(frozen=True)
class Exported:
    """What was written, and what its user should know: the frame and unit, and what the format could not hold."""

    files: list[StorePath]
    notes: list[str]


def export(
    graph: GraphLike,
    file: Location | StorePath,
    *,
    world: bool = True,
    voxel_size: Sequence[float] | None = None,
    overwrite: bool = False,
) -> Exported:
    """Write a graph in another tool's format. That of a result also has the columns of its measures.

    Parameters
    ----------
    graph : Graph, Result, path or URL
        Anything that `load_graph` reads.
    file : path or URL
        Its extension chooses the format: .csv, .graphml, .swc, .vtp, .geff or Neuroglancer's .precomputed. With
        .zarr it is a label volume, whose voxels hold `segment_id` plus one.
    world : bool
        If the graph is a result whose image had an affine, write it in that image's world coordinates. Otherwise
        positions are in micrometres.
    voxel_size : three floats, optional
        The z, y, x voxel size of a label volume, in micrometres. By default it is that of the traced image.
    overwrite : bool
        Replace `file` if it exists.

    Returns
    -------
    Exported
        The `files` that were written, and `notes` on their coordinates and on what the format could not hold.
    """
    place = StorePath.of(file)
    writer, summary = find_writer(place), summary_of(graph)
    destination = OutputFolder(place.parent, export_layout(place), list_graph_files(graph), overwrite, is_shared=True)
    destination.check()
    if hasattr(writer, "paint"):
        with destination.replace() as staging:
            writer.paint(StreamedGraph.of(graph, place_of(graph)), Frame.of(summary), voxel_size, staging / place.name)
        return Exported([place], [f"voxels hold {writer.VALUES}, and 0 outside the vessels"])
    if voxel_size is not None:
        raise VascdaskError("--voxel-size is for a label volume, whose name ends in .zarr")
    _check_fits(summary["totals"]["points"] if summary else 0)
    image = summary["input"] if summary and world else {}
    measured, remarks = _join_measures(load_graph(graph), place_of(graph) if summary else None)
    in_world = WorldGraph.of(measured, image)
    _check_fits(len(in_world.graph.points))
    # An object store takes one file whole or not at all, and could move it into place only by copying it.
    is_one_upload = not place.path and place.name.lower().endswith((*FILES,)) and list_export_files(place) == [place]
    with nullcontext(place.parent) if is_one_upload else destination.replace() as staging:
        notes = writer.write(in_world, staging / place.name)
    unit = getattr(writer, "UNIT", in_world.unit) or "the unit of its header"
    frame = "the image's world coordinates" if image.get("affine") else "x, y, z"
    return Exported(list_export_files(place), [f"positions are {frame}, in {unit}", *notes, *remarks])


def _join_measures(graph: Graph, result: StorePath | None) -> tuple[Graph, list[str]]:
    """Add the columns that the measures of a result have and its tables lack. Also gives notes."""
    if not result:
        return graph, []
    if not (measures := open_measures(result)):
        return graph, ["for the measured columns, such as tortuosity, first run `vascdask measure`"]

    def join(table: pd.DataFrame, measured: pd.DataFrame, key: str) -> pd.DataFrame:
        return table.join(measured.set_index(key).drop(columns=list(table), errors="ignore"), on=key)

    junctions = measures.junctions.filter(["node_id", *ANGLES, "depth_um"])
    nodes, segments = join(graph.nodes, junctions, "node_id"), join(graph.segments, measures.segments, "segment_id")
    is_corrected = measures.summary["options"]["shrinkage"] != NO_SHRINKAGE
    note = "the columns from the measures are corrected for shrinkage; positions, length_um and mean_radius_um are not"
    return Graph(nodes, segments, graph.points), [note] * is_corrected


def _check_fits(points: int) -> None:
    if points > FEW_POINTS:
        from vascdask.engine.machine import machine_bytes
        from vascdask.pipeline.memory import format_bytes

        if points * POINT_BYTES > machine_bytes():
            raise VascdaskError(
                f"exporting {points:,} points takes about {format_bytes(points * POINT_BYTES)} of memory, "
                f"and this machine has {format_bytes(machine_bytes())}; "
                "read the Parquet tables instead, or trace a part with --roi"
            )
