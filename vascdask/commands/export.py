"""`export`: write a graph for another tool."""

from dataclasses import dataclass

from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.results.formats import csv_files
from vascdask.results.formats.coordinates import Placed
from vascdask.results.formats.registry import FILES, FOLDERS, module_for
from vascdask.results.loading import GraphLike, load_graph, place_of, summary_of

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
    writer = module_for(place, FILES | FOLDERS, f"the format of {place} is not known; end its name with one of")
    source, summary = place_of(graph), summary_of(graph)
    inputs = [] if summary or not source else [source, *csv_files.companions(source)]
    files, mark = csv_files.files(place) if writer is csv_files else [place], getattr(writer, "MARK", None)
    for target in files:
        _check_free(target, mark, inputs, overwrite)
    _check_fits(summary["totals"]["points"] if summary else 0)
    image = summary["input"] if summary and world else {}
    placed = Placed.of(load_graph(graph), image)
    _check_fits(len(placed.graph.points))
    if mark:
        place.delete()
    unit = getattr(writer, "UNIT", placed.unit) or "the unit of its header"
    frame = "the image's world coordinates" if image.get("affine") else "x, y, z"
    return Exported(files, [f"positions are {frame}, in {unit}", *writer.write(placed, place)])


def _check_free(target: StorePath, mark: tuple[str, bytes] | None, inputs: list[StorePath], overwrite: bool) -> None:
    """A folder is only ever replaced by one of its own format, which has the file of the `mark` with its text."""
    names = target.names()
    if not names and not target.is_file():
        return
    if any(target.is_within(source) or source.is_within(target) for source in inputs):
        raise VascdaskError(f"{target} is the input or a part of it; choose another name")
    if names and not (mark and (target / mark[0]).is_file() and mark[1] in (target / mark[0]).read()):
        raise VascdaskError(f"{target} is a folder of other files; choose another name")
    if not overwrite:
        raise VascdaskError(f"{target} exists; --overwrite replaces it")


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
