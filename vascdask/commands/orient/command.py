"""`orient`: give any graph its directions, and with known ends its flows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from vascdask.commands.orient.loading import load_geometry
from vascdask.commands.run.measuring import EARLIER_MEASURES, inherit_measures, measure_new_result
from vascdask.core.headers import refuse_lookalikes
from vascdask.core.sheets import read_sheet
from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import Graph
from vascdask.methods.orientation.circuit import Ends, format_ids, solve_flow
from vascdask.methods.orientation.geometry import inside_result, nearest_node
from vascdask.methods.orientation.outward import direction_columns, infer_directions
from vascdask.results.copies import copy_volumes
from vascdask.results.guard import OutputFolder
from vascdask.results.layouts import ORIENTED_GRAPH, ORIENTED_RESULT
from vascdask.results.loading import GraphLike, list_graph_files, place_of
from vascdask.results.result import SUMMARY_NAME, is_result, open_result
from vascdask.results.streaming import StreamedGraph
from vascdask.settings import Settings

# The optional columns of --ends, and the words by which another header suggests each.
CONDITIONS = {"pressure_mmhg": ("press", "mmhg", "p", "bp"), "flow_nl_per_min": ("flow", "flux", "lpermin", "q")}


def orient(
    graph: GraphLike,
    output: Location | StorePath | None = None,
    *,
    vessels: str | None = None,
    ends: Location | StorePath | None = None,
    root: Sequence[float] | None = None,
) -> Graph:
    """Find which way each segment leads and, if inlets and outlets are known, how much blood it carries.

    docs/flow.md defines the columns and gives the method.

    Parameters
    ----------
    graph : Graph, Result, path or URL
        Anything that `load_graph` reads.
    output : path or URL, optional
        A new or empty folder for the oriented graph. Without one, nothing is written.
    vessels : {"arteries", "veins"}, optional
        Says whether blood flows away from the trunk or towards it, which turns `outward` into `flow`.
    ends : path or URL, optional
        A CSV file of inlets and outlets, from which flows and pressures are solved.
    root : three floats, optional
        A z, y, x position in micrometres, near the node where a tree starts.

    Returns
    -------
    Graph
        The graph with `outward`, `outward_confidence`, `branch_order` and `flow` for each segment.
    """
    chosen, folder = Settings.of({"vessels": vessels, "root": root}), None if output is None else StorePath.of(output)
    source = place_of(graph)
    summary = open_result(source).summary if source and is_result(source) else None
    layout = ORIENTED_RESULT if summary else ORIENTED_GRAPH
    destination = OutputFolder(folder, layout, list_graph_files(graph)) if folder else None
    if destination:
        destination.check()
    given, geometry = load_geometry(graph, source, inside_result(summary) if summary else None)
    known = None if ends is None else _read_ends(StorePath.of(ends), given)
    found = direction_columns(infer_directions(geometry, nearest_node(given.nodes, chosen.root)["id"]), vessels)
    nodes = given.nodes.drop(columns="pressure_mmhg", errors="ignore")
    segments = given.segments.drop(columns=["flow_nl_per_min", "relative_flow"], errors="ignore").assign(**found)
    if known:
        nodes, segments = _with_flows(nodes, segments, given.ends, known)
    if isinstance(given, StreamedGraph):
        oriented: Graph = StreamedGraph.with_stored_points(nodes, segments, given.folder)
    else:
        oriented = Graph(nodes, segments, given.points)
    if destination:
        with destination.replace() as staging:
            oriented.write(staging)
            if source and summary:
                used = {"vessels": vessels, "root": chosen.root, "ends": ends and str(StorePath.of(ends))}
                settings = summary["settings"] | used | {"orient": True}
                settings.pop("flow-from-classes", None)
                revised = summary | {"made_by": "orient", "settings": settings}
                summary = inherit_measures(source, copy_volumes(source, revised, staging))
                (staging / SUMMARY_NAME).write_json(summary)
        if summary and EARLIER_MEASURES in summary:
            measure_new_result(open_result(destination.folder), None)
    return oriented


def _read_ends(file: StorePath, graph: Graph) -> Ends:
    table = read_sheet(file, {"node_id": int, "kind": str}, dict.fromkeys(CONDITIONS, float))
    refuse_lookalikes(table, CONDITIONS, file)
    table = table.reindex(columns=["node_id", "kind", *CONDITIONS]).assign(kind=table.kind.str.casefold())
    table = table.drop_duplicates()
    if table.empty:
        raise VascdaskError(f"{file} lists no ends")
    ids, (pressure, flow) = table.node_id.to_numpy(), (table[name].to_numpy(float) for name in CONDITIONS)
    node = pd.Index(graph.nodes.node_id).get_indexer(ids)
    faults = {
        "is not in the graph": node < 0,
        "has no segment": ~np.isin(node, graph.ends),
        "must be of kind inlet or outlet": ~table.kind.isin(["inlet", "outlet"]).to_numpy(),
        "is listed twice, differently": table.node_id.duplicated().to_numpy(),
        "has both a pressure and a flow; give one, and the other follows": np.isfinite(pressure + flow),
        "has a negative flow; its kind gives the direction": flow < 0,
    }
    for fault, faulty in faults.items():
        if faulty.any():
            raise VascdaskError(f"in {file}, node {format_ids(ids[faulty])} {fault}")
    return Ends(ids, node, (table.kind == "inlet").to_numpy(), pressure, flow)


def _with_flows(
    nodes: pd.DataFrame, segments: pd.DataFrame, links: np.ndarray, ends: Ends
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A connected part with no ends keeps the `flow` that it had."""
    radius, length = segments.mean_radius_um.to_numpy(), segments.length_um.to_numpy()
    if (radius <= 0).any():
        raise VascdaskError(f"flows need radii, and segment {format_ids(segments.segment_id[radius <= 0])} has none")
    found = solve_flow(links, radius, length, len(nodes), ends)
    solved = np.isfinite(found.pressure_mmhg[links[:, 0]])
    return nodes.assign(pressure_mmhg=found.pressure_mmhg), segments.assign(
        flow=np.where(solved, np.sign(found.flow_nl_per_min), segments.flow).astype(np.int8),
        flow_nl_per_min=np.where(solved, np.abs(found.flow_nl_per_min), np.nan),
        relative_flow=np.where(solved, found.relative_flow, np.nan),
    )
