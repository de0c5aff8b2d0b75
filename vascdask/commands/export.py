"""`export`: write a graph for another tool."""

from dataclasses import dataclass

from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.results.export_layouts import export_layout, list_export_files
from vascdask.results.formats.coordinates import WorldGraph
from vascdask.results.formats.registry import find_writer
from vascdask.results.guard import OutputFolder
from vascdask.results.loading import GraphLike, list_graph_files, load_graph, summary_of

POINT_BYTES = 400  # of memory, in the format that takes most
FEW_POINTS = 2**20  # fit on any machine, so none is asked what it has


@dataclass(frozen=True)
class Exported:
    """What was written, and what its user should know: the frame and unit, and what the format could not hold."""

    files: list[StorePath]
    notes: list[str]


def export(graph: GraphLike, file: Location | StorePath, *, world: bool = True, overwrite: bool = False) -> Exported:
    """Write a graph in another tool's format.

    Parameters
    ----------
    graph : Graph, Result, path or URL
        Anything that `load_graph` reads.
    file : path or URL
        Its extension chooses the format: .csv, .graphml, .swc, .vtp, .geff or Neuroglancer's .precomputed.
    world : bool
        If the graph is a result whose image had an affine, write it in that image's world coordinates. Otherwise
        positions are in micrometres.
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
    _check_fits(summary["totals"]["points"] if summary else 0)
    image = summary["input"] if summary and world else {}
    in_world = WorldGraph.of(load_graph(graph), image)
    _check_fits(len(in_world.graph.points))
    with destination.replace() as staging:
        notes = writer.write(in_world, staging / place.name)
    unit = getattr(writer, "UNIT", in_world.unit) or "the unit of its header"
    frame = "the image's world coordinates" if image.get("affine") else "x, y, z"
    return Exported(list_export_files(place), [f"positions are {frame}, in {unit}", *notes])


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
