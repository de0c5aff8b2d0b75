"""`export`: write a graph for another tool."""

from dataclasses import dataclass

from vascdask.errors import VascdaskError
from vascdask.exchange import sheets
from vascdask.exchange.formats import FILES, FOLDERS, module_for
from vascdask.exchange.placing import Placed
from vascdask.graph.loading import GraphLike, load_graph, place_and_unit
from vascdask.graph.tables import Graph
from vascdask.result import Result, is_result, open_result
from vascdask.storage import Location, Place


@dataclass(frozen=True)
class Exported:
    """What was written, and what its user should know: the frame and unit, and what the format could not hold."""

    files: list[Place]
    notes: list[str]


def export(graph: GraphLike, file: Location | Place, *, world: bool = True, overwrite: bool = False) -> Exported:
    """Write a graph as .csv, .graphml, .swc, .vtp, .geff or Neuroglancer's .precomputed, by the extension.

    If the graph is a result whose image had an affine, it is put in that image's world, unless `world` is false.
    Otherwise it is in micrometres.
    """
    place = Place.of(file)
    writer = module_for(place, FILES | FOLDERS, f"the format of {place} is not known; end its name with one of")
    source = (
        graph.folder if isinstance(graph, Result) else None if isinstance(graph, Graph) else place_and_unit(graph)[0]
    )
    summary = open_result(source).summary if source and is_result(source) else None
    files, mark = sheets.files(place) if writer is sheets else [place], getattr(writer, "MARK", None)
    for target in files:
        _check_free(target, mark, None if summary else source, overwrite)
    image = summary["input"] if summary and world else {}
    placed = Placed.of(load_graph(graph), image)
    if mark:
        place.delete()
    unit = getattr(writer, "UNIT", placed.unit) or "the unit of its header"
    frame = "the image's world coordinates" if image.get("affine") else "x, y, z"
    return Exported(files, [f"positions are {frame}, in {unit}", *writer.write(placed, place)])


def _check_free(target: Place, mark: str | None, source: Place | None, overwrite: bool) -> None:
    """A folder is only ever replaced by one of its own format, which holds the file `mark`."""
    names = target.names()
    if not names and not target.is_file():
        return
    if source and (target.is_within(source) or source.is_within(target)):
        raise VascdaskError(f"{target} is the input or a part of it; choose another name")
    if names and mark not in names:
        raise VascdaskError(f"{target} is a folder of other files; choose another name")
    if not overwrite:
        raise VascdaskError(f"{target} exists; --overwrite replaces it")
