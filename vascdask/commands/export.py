"""`export`: write a graph for another tool."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import Graph
from vascdask.results.export_batches import batch_graph, batch_result, batch_tables, has_points_in_order, join_measures
from vascdask.results.export_layouts import export_layout, list_export_files
from vascdask.results.formats.batches import BatchedGraph
from vascdask.results.formats.coordinates import Coordinates, WorldGraph
from vascdask.results.formats.registry import FILES, find_writer
from vascdask.results.guard import OutputFolder
from vascdask.results.loading import GraphLike, list_graph_files, load_graph, place_and_unit, place_of, summary_of
from vascdask.results.measures import open_measures
from vascdask.results.result import WORK_NAME, Result
from vascdask.results.streaming import StreamedGraph, is_large
from vascdask.results.table_parts import count_rows
from vascdask.settings import NO_SHRINKAGE
from vascdask.volumes.rasters import Frame
from vascdask.volumes.source import list_paths

POINT_BYTES = 400  # of memory, for a graph that is held whole, in the format that takes most
FEW_POINTS = 2**20  # fit on any machine, so none is asked what it has
OTHER_FORMATS = "choose .csv, .graphml, .vtp or .precomputed, which are streamed"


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
    image: Location | StorePath | None = None,
    overwrite: bool = False,
) -> Exported:
    """Write a graph in another tool's format. That of a result also has the columns of its measures.

    CSV, GraphML, VTP and Neuroglancer's format are streamed, so the graph need not fit in memory.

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
    image : path or URL, optional
        For Neuroglancer's view, an OME-Zarr copy of the traced image, if that was in another format or has moved.
    overwrite : bool
        Replace `file` if it exists.

    Returns
    -------
    Exported
        The `files` that were written, and `notes` on their coordinates and on what the format could not hold.
    """
    place = StorePath.of(file)
    writer, summary, source = find_writer(place), summary_of(graph), place_of(graph)
    result = Result(source, summary) if source and summary else None
    inputs = [*list_graph_files(graph), *list_paths(image)]
    destination = OutputFolder(place.parent, export_layout(place), inputs, overwrite, is_shared=True)
    destination.check()
    if image is not None and not hasattr(writer, "write_view"):
        raise VascdaskError("--image is for Neuroglancer, whose export has a name that ends in .precomputed")
    if hasattr(writer, "paint"):
        with destination.replace() as staging:
            writer.paint(StreamedGraph.of(graph, source), Frame.of(summary), voxel_size, staging / place.name)
        return Exported([place], [f"voxels hold {writer.VALUES}, and 0 outside the vessels"])
    if voxel_size is not None:
        raise VascdaskError("--voxel-size is for a label volume, whose name ends in .zarr")
    shown = None if image is None else writer.check_image(StorePath.of(image), Frame.of(summary))
    batched, remarks = _open_batches(graph, result, is_streamed=hasattr(writer, "stream"))
    traced = summary["input"] if summary and world else {}
    coordinates = Coordinates.of(traced)
    # An object store takes one file whole or not at all, and could move it into place only by copying it.
    is_one_upload = not place.path and place.name.lower().endswith((*FILES,)) and list_export_files(place) == [place]
    with nullcontext(place.parent) if is_one_upload else destination.replace() as staging:
        if hasattr(writer, "stream"):
            notes = writer.stream(batched, coordinates, staging / place.name)
        else:
            notes = writer.write(WorldGraph(batched.load(), coordinates), staging / place.name)
        if hasattr(writer, "write_view"):
            notes += writer.write_view(result, shown, staging / place.name, place)
    unit = getattr(writer, "UNIT", coordinates.unit) or "the unit of its header"
    frame = "the image's world coordinates" if traced.get("affine") else "x, y, z"
    return Exported(list_export_files(place), [f"positions are {frame}, in {unit}", *notes, *remarks])


def _open_batches(graph: GraphLike, result: Result | None, is_streamed: bool) -> tuple[BatchedGraph, list[str]]:
    """The graph, with the columns of any measures, and notes. One that must be held whole and cannot is refused."""
    if not result:
        return _open_other_graph(graph, is_streamed), []
    if not is_streamed:
        _check_fits(result.summary["totals"]["points"], OTHER_FORMATS)
    batched = batch_result(result.folder)
    if not (measures := open_measures(result.folder)):
        return batched, ["for the measured columns, such as tortuosity, first run `vascdask measure`"]
    is_corrected = measures.summary["options"]["shrinkage"] != NO_SHRINKAGE
    note = "the columns from the measures are corrected for shrinkage; positions, length_um and mean_radius_um are not"
    return join_measures(batched, measures.folder), [note] * is_corrected


def _open_other_graph(graph: GraphLike, is_streamed: bool) -> BatchedGraph:
    folder, unit = (None, None) if isinstance(graph, Graph | Result) else place_and_unit(graph)
    if folder and not unit and WORK_NAME not in folder.names() and is_large(folder):
        if is_streamed and has_points_in_order(tables := StreamedGraph.of(graph, folder)):
            return batch_tables(tables)
        advice = "put the points in the order of the segments, so that they can be streamed"
        _check_fits(count_rows(folder, "points"), advice if is_streamed else OTHER_FORMATS)
    whole = load_graph(graph)
    if not is_streamed:
        _check_fits(len(whole.points), OTHER_FORMATS)
    return batch_graph(whole)


def _check_fits(points: int, advice: str) -> None:
    if points > FEW_POINTS:
        from vascdask.engine.machine import machine_bytes
        from vascdask.pipeline.memory import format_bytes

        if points * POINT_BYTES > machine_bytes():
            raise VascdaskError(
                f"exporting {points:,} points takes about {format_bytes(points * POINT_BYTES)} of memory, "
                f"and this machine has {format_bytes(machine_bytes())}; {advice}"
            )
