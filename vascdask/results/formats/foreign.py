"""Make a graph of the nodes and edges that other tools write."""

import numpy as np
import pandas as pd

from vascdask.core.headers import refuse_lookalikes
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.graph import polylines
from vascdask.graph.chains import chains
from vascdask.graph.completion import check_columns, check_unique, complete_graph, find_rows
from vascdask.graph.tables import POINT, Graph
from vascdask.results.formats.coordinates import UNITS, XYZR
from vascdask.results.formats.stated_lengths import scale_to_lengths
from vascdask.results.formats.units import micrometres_per_unit

# Other tools' names for our columns, best first. The second kind are lengths, and may be followed by a unit.
NODE_IDS = {"node_id": ["id", "node"]}
POINT_IDS = {"segment_id": ["edge_id"]}
SEGMENT_IDS = {
    "segment_id": ["edge_id", "id"],
    "source": ["node1id", "node1", "from"],
    "target": ["node2id", "node2", "to"],
    "outward": [],
    "flow": [],
}
POINT_LENGTHS = {"x_um": ["x", "pos_x"], "y_um": ["y", "pos_y"], "z_um": ["z", "pos_z"], "radius_um": ["radius", "r"]}
SEGMENT_LENGTHS = {"length_um": ["length"], "mean_radius_um": ["mean_radius", "radius", "avgRadiusAvg", "radius_avg"]}
# The words by which the header of an edge's column suggests one of those.
SEGMENT_WORDS = {"length_um": ("length", "len"), "mean_radius_um": ("radius", "radii", "diam")}
KEPT_IN_MICROMETRES = tuple(SEGMENT_LENGTHS)  # by our own exports, whatever the unit of their positions

Spellings = dict[str, list[str]]


def spellings(ids: Spellings, lengths: Spellings) -> dict[str, type | None]:
    """Every name that is understood, with the type of its column."""
    named = dict[str, type | None].fromkeys(name for ours, others in ids.items() for name in (ours, *others))
    return named | {name: float for others in lengths.values() for name, _ in _with_units(others)}


def graph_of(
    nodes: pd.DataFrame,
    edges: pd.DataFrame,
    points: pd.DataFrame | None,
    file: StorePath,
    stated: str | None,
    unit: str | None,
) -> Graph:
    """Edges are segments if they have ids, points, a length or a radius; and otherwise steps, which are joined up."""
    nodes = _in_our_terms(nodes, NODE_IDS, POINT_LENGTHS, file, stated, unit)
    edges = _in_our_terms(edges, SEGMENT_IDS, SEGMENT_LENGTHS, file, stated, unit)
    nodes, edges = _number_nodes(nodes, edges, file)
    if points is None:
        refuse_lookalikes(edges, SEGMENT_WORDS, file)
    are_steps = points is None and not {"segment_id", *SEGMENT_LENGTHS} & set(edges)
    if "segment_id" not in edges:
        edges.insert(0, "segment_id", np.arange(len(edges)))
    if points is not None:
        points = _in_our_terms(points, POINT_IDS, POINT_LENGTHS, file, stated, unit)
    from_edges = "radius_um" not in nodes and "mean_radius_um" in edges
    if from_edges:
        widest = edges.melt("mean_radius_um", ["source", "target"]).groupby("value").mean_radius_um.max()
        nodes["radius_um"] = nodes.node_id.map(widest).fillna(0)
    graph = complete_graph(nodes, edges, points, str(file))
    if points is None and "length_um" in edges:
        graph = scale_to_lengths(graph, file)
    if from_edges and points is None:
        graph.points["radius_um"] = np.repeat(graph.segments.mean_radius_um.to_numpy(), 2)
    return join_steps(graph.nodes.node_id.to_numpy(), graph.nodes[POINT].to_numpy(), graph.ends) if are_steps else graph


def join_steps(ids: np.ndarray, vertices: np.ndarray, links: np.ndarray, kept: np.ndarray | None = None) -> Graph:
    """Join links into whole segments, each the way its first link points. The `kept` vertices always stay nodes."""
    loops = np.empty((0, 2), int) if kept is None else np.column_stack([kept, kept])  # no chain runs through a loop
    every = np.vstack([links, loops])
    paths = chains(every, len(ids))
    first = paths.links[paths.link_offsets[:-1]]
    real = np.flatnonzero(first < len(links))
    rows, offsets = polylines.rows_of(paths.offsets, real, (every[first, 0] != paths.ends[:, 0])[real])
    visited = paths.vertices[rows]
    return Graph.from_arrays(ids[visited[polylines.end_rows(offsets)]], vertices[visited], offsets)


def points_table(rows: np.ndarray, segment_ids: np.ndarray, sizes: np.ndarray) -> pd.DataFrame:
    """From rows of x, y, z and radius, of which each segment has `sizes`."""
    return pd.DataFrame({"segment_id": np.repeat(segment_ids, sizes), **dict(zip(XYZR, rows.T, strict=True))})


def _with_units(names: list[str]) -> list[tuple[str, str | None]]:
    return [(f"{name}_{unit}" if unit else name, unit) for name in names for unit in (*UNITS.values(), None)]


def _in_our_terms(
    table: pd.DataFrame, ids: Spellings, lengths: Spellings, file: StorePath, stated: str | None, unit: str | None
) -> pd.DataFrame:
    """With our names for the columns, and lengths in micrometres."""
    present, table = {str(name).lower(): name for name in table}, table.copy()
    for ours, others in ids.items():
        if found := [present[name] for name in (ours, *others) if name in present]:
            table = table.rename(columns={found[0]: ours})
    for ours, others in lengths.items():
        found = [(present[name.lower()], own) for name, own in _with_units(others) if name.lower() in present]
        if found and not (ours in KEPT_IN_MICROMETRES and ours in table):
            name, own = found[0]
            values = check_columns(table[[name]], [], [name], str(file))[name].to_numpy()
            table = table.rename(columns={name: ours})
            table[ours] = values * micrometres_per_unit(file, own or stated, unit)
    return table


def _number_nodes(nodes: pd.DataFrame, edges: pd.DataFrame, file: StorePath) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Nodes whose ids are text are numbered from 0, and keep the text as `name`."""
    for kind, table, names in (("nodes", nodes, ["node_id"]), ("edges", edges, ["source", "target"])):
        if missing := [name for name in names if name not in table]:
            raise VascdaskError(f"the {kind} of {file} have no column {missing[0]}, only {', '.join(table.columns)}")
    named = pd.concat([edges.source, edges.target]) if len(edges) else nodes.node_id
    if nodes.node_id.dtype.kind in "iuf" or named.astype(str).str.fullmatch(r"-?\d+").all():
        nodes = check_columns(nodes, ["node_id"], [], f"the nodes of {file}")
        return nodes, check_columns(edges, ["source", "target"], [], f"the edges of {file}")
    names = check_unique(nodes.node_id, file)
    ends = {
        end: find_rows(edges[end].astype(str).to_numpy(), names, f"an edge of {file} ends at")
        for end in ("source", "target")
    }
    return nodes.assign(node_id=np.arange(len(nodes)), name=names), edges.assign(**ends)
