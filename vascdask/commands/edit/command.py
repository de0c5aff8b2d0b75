"""`edit`: filter and correct a graph, into a new folder."""

from collections.abc import Sequence
from typing import Any

from vascdask.commands.edit.options import EditOptions
from vascdask.commands.edit.writing import edit_in_memory, edit_into
from vascdask.commands.revision import Revision
from vascdask.commands.run.settings_file import gather_table
from vascdask.core.storage import Location, StorePath
from vascdask.graph.tables import Graph
from vascdask.results.layouts import EDITED
from vascdask.results.loading import GraphLike
from vascdask.results.measured_space import space_of_result
from vascdask.results.result import Result


def edit(
    graph: GraphLike,
    output: Location | StorePath | None = None,
    *,
    settings_file: Location | StorePath | None = None,
    edits: Location | StorePath | None = None,
    exclude: Any = None,
    mask_voxel_size: Sequence[float] | None = None,
    largest_piece: bool | None = None,
    shortest_spur: float | None = None,
    shortest_piece: float | None = None,
    least_confidence: float | None = None,
    tolerance: float | None = None,
    overwrite: bool = False,
) -> Result | Graph:
    """Correct a graph at marked places, and filter it. The source is not changed.

    The corrections come first, then the filters. Segments that then meet end to end are merged. docs/editing.md
    defines each step. Lengths are in micrometres.

    Parameters
    ----------
    graph : Graph, Result, path or URL
        Anything that `load_graph` reads.
    output : path or URL, optional
        A new or empty folder for the edited graph. Without one, nothing is written.
    settings_file : path or URL, optional
        A TOML file whose table [edit] has these options. Arguments override it.
    edits : path or URL, optional
        A CSV file whose rows delete, join, cut or uncross the vessels at given places, in order.
    exclude : path, URL or array, optional
        A mask that is nonzero where vessels are to be removed. A 2-D one holds for every plane.
    mask_voxel_size : three floats, optional
        The z, y, x voxel size of that mask, if it is not on the traced image's voxels.
    largest_piece : bool, optional
        Keep only the connected piece with the greatest length.
    shortest_spur : float, optional
        Remove the branches to a dead end that are shorter than this.
    shortest_piece : float, optional
        Remove the connected pieces whose vessels add up to less than this.
    least_confidence : float, optional
        Remove the segments whose `confidence` is lower.
    tolerance : float, optional
        How far outside a vessel's wall an edit's place may lie. By default it is 5, or two voxels if that is more.
    overwrite : bool
        Replace the output of an earlier `edit`.

    Returns
    -------
    Result or Graph
        A result, if one was edited into a folder, and otherwise a graph. Both have `nodes`, `segments` and `points`.

    Examples
    --------
    >>> edited = vascdask.edit("result", "edited", edits="edits.csv", shortest_spur=10)
    """
    given = {name: value for name, value in locals().items() if name in EditOptions.__annotations__}
    options = EditOptions(**gather_table("edit", settings_file, given))
    revision = Revision.of(graph, output, EDITED, options, overwrite)
    source, summary = revision.open_graph(), revision.summary
    space = space_of_result(revision.source, summary) if revision.source and summary else None
    if output is None:
        return edit_in_memory(source, options, summary, space)
    return revision.write("edit", lambda staging: edit_into(staging, source, options, summary, space))
