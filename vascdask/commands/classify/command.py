"""`classify`: give each segment its class, into a new folder."""

from collections.abc import Sequence
from typing import Any

from vascdask.commands.classify.classifying import classify_graph
from vascdask.commands.classify.options import ClassifyOptions
from vascdask.commands.revision import Revision
from vascdask.commands.run.settings_file import gather_table
from vascdask.core.storage import Location, StorePath
from vascdask.graph.tables import Graph
from vascdask.results.layouts import CLASSIFIED
from vascdask.results.loading import GraphLike
from vascdask.results.records import Record
from vascdask.results.result import Result


def classify(
    graph: GraphLike,
    output: Location | StorePath | None = None,
    *,
    settings_file: Location | StorePath | None = None,
    seeds: Location | StorePath | None = None,
    artery_stain: Any = None,
    stain_channel: int | None = None,
    stain_voxel_size: Sequence[float] | None = None,
    capillary_radius: float | None = None,
    tolerance: float | None = None,
    overwrite: bool = False,
) -> Result | Graph:
    """Tell arteries, capillaries and veins apart. The source is not changed, and the copy keeps its ids.

    Shape cannot tell an artery from a vein, so a wide vessel that no seed or stain names has the class "large".
    docs/classes.md defines the columns and gives the method.

    Parameters
    ----------
    graph : Graph, Result, path or URL
        Anything that `load_graph` reads.
    output : path or URL, optional
        A new or empty folder for the classified graph. Without one, nothing is written.
    settings_file : path or URL, optional
        A TOML file whose table [classify] has these options. Arguments override it.
    seeds : path or URL, optional
        A CSV file with `z_um`, `y_um`, `x_um` and `kind`, which is artery or vein. One seed on each tree is enough.
    artery_stain : path, URL or array, optional
        An image in which arteries are bright, such as one of smooth muscle.
    stain_channel : int, optional
        The stain's channel, counted from 0. Without `artery_stain`, it is one of the image that was traced.
    stain_voxel_size : three floats, optional
        The stain's z, y, x voxel size in micrometres, if it is not on the traced image's voxels.
    capillary_radius : float, optional
        The typical radius of a capillary, in micrometres. By default it is measured on the graph.
    tolerance : float, optional
        How far outside a vessel's wall a seed may lie, as for `edit`.
    overwrite : bool
        Replace the output of an earlier `classify`.

    Returns
    -------
    Result or Graph
        A result, if one was classified into a folder, and otherwise a graph. Its `segments` have `vessel_class`,
        `order_from_artery` and `order_from_vein`, and with seeds or a stain `flow` and `relative_flow`.

    Examples
    --------
    >>> segments = vascdask.classify("result", "classified", seeds="seeds.csv").segments
    >>> length_um = segments.groupby("vessel_class").length_um.sum()
    """
    given = {name: value for name, value in locals().items() if name in ClassifyOptions.__annotations__}
    options = ClassifyOptions(**gather_table("classify", settings_file, given))
    revision = Revision.of(graph, output, CLASSIFIED, options, overwrite)
    source = revision.open_graph()
    segments, summary = classify_graph(source, options, revision.summary)
    classified = source.with_segments(segments)

    def write_tables(staging: StorePath) -> Record:
        classified.write(staging)
        return summary

    return classified if output is None else revision.write("classify", write_tables)
