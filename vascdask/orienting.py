"""`orient`: give any graph its directions, and with known ends its flows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from vascdask.errors import VascdaskError
from vascdask.graph.loading import GraphLike, load_graph, place_and_unit
from vascdask.graph.tables import POSITION, Graph
from vascdask.orientation.circuit import Ends, circulate, listed
from vascdask.orientation.outline import nearest_node, outlines
from vascdask.orientation.outward import columns, directions
from vascdask.result import MASK_NAME, SUMMARY_NAME, Result, is_result, open_result
from vascdask.settings import Settings
from vascdask.spreadsheets import read_sheet
from vascdask.storage import Location, Place

FACE_SHARE = 0.03  # of a graph's extent; with no volume to go by, ends this near its bounding box may be cut
CONDITIONS = ("pressure_mmhg", "flow_nl_per_min")


def orient(
    graph: GraphLike,
    output: Location | Place | None = None,
    *,
    vessels: str | None = None,
    ends: Location | Place | None = None,
    root: Sequence[float] | None = None,
) -> Graph:
    """The graph with `outward`, `outward_confidence`, `branch_order` and `flow` for each segment.

    `vessels` is "arteries" or "veins". `ends` is a CSV file of inlets and outlets, from which flows and pressures are
    solved. `root` is z, y, x in micrometres near the node where a tree starts. `output` is a new or empty folder.
    """
    chosen, folder = Settings.of({"vessels": vessels, "root": root}), None if output is None else Place.of(output)
    if folder and (folder.is_file() or any(not name.startswith(".") for name in folder.names())):
        raise VascdaskError(f"{folder} is not a new or empty folder; choose another output")
    given = load_graph(graph)
    known = None if ends is None else _read_ends(Place.of(ends), given)
    roots = nearest_node(given, chosen.root)["id"]
    found = columns(directions(outlines(given, _inside(given)), roots), vessels)
    segments = given.segments.drop(columns=["flow_nl_per_min", "relative_flow"], errors="ignore").assign(**found)
    oriented = replace(given, nodes=given.nodes.drop(columns="pressure_mmhg", errors="ignore"), segments=segments)
    if known:
        oriented = _with_flows(oriented, known)
    if folder:
        oriented.write(folder)
        _pass_on_summary(graph, folder, {"orient": True, "vessels": vessels, "root": chosen.root}, ends)
    return oriented


def _inside(graph: Graph) -> np.ndarray:
    """A flat network has no faces on its flat axis."""
    low, high = graph.points[POSITION].min().to_numpy(), graph.points[POSITION].max().to_numpy()
    margin = np.where(high > low, FACE_SHARE * (high - low), -np.inf)
    return np.array([low + margin, high - margin])


def _read_ends(file: Place, graph: Graph) -> Ends:
    table = read_sheet(file, {"node_id": int, "kind": str}, dict.fromkeys(CONDITIONS, float))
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
            raise VascdaskError(f"in {file}, node {listed(ids[faulty])} {fault}")
    return Ends(ids, node, (table.kind == "inlet").to_numpy(), pressure, flow)


def _with_flows(graph: Graph, ends: Ends) -> Graph:
    """A connected part with no ends keeps the `flow` that it had."""
    radius, length = graph.segments.mean_radius_um.to_numpy(), graph.segments.length_um.to_numpy()
    if (radius <= 0).any():
        raise VascdaskError(f"flows need radii, and segment {listed(graph.segments.segment_id[radius <= 0])} has none")
    found = circulate(graph.ends, radius, length, len(graph.nodes), ends)
    solved = np.isfinite(found.pressure_mmhg[graph.ends[:, 0]])
    segments = graph.segments.assign(
        flow=np.where(solved, np.sign(found.flow_nl_per_min), graph.segments.flow).astype(np.int8),
        flow_nl_per_min=np.where(solved, np.abs(found.flow_nl_per_min), np.nan),
        relative_flow=np.where(solved, found.relative_flow, np.nan),
    )
    return replace(graph, nodes=graph.nodes.assign(pressure_mmhg=found.pressure_mmhg), segments=segments)


def _pass_on_summary(graph: GraphLike, folder: Place, settings: dict, ends: Location | Place | None) -> None:
    """The copy of a result is a result too, with the same voxel size, affine and mask."""
    if isinstance(graph, Graph):
        return
    source = graph.folder if isinstance(graph, Result) else place_and_unit(graph)[0]
    if is_result(source):
        summary: dict = {"mask": str(source / MASK_NAME)} | open_result(source).summary | {"request": None}
        summary["settings"] |= settings | {"ends": ends and str(Place.of(ends))}
        (folder / SUMMARY_NAME).write_json(summary)
