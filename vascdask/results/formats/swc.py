"""SWC: a forest with one row for each point."""

import json
import re
from io import StringIO

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import depth_first_order, minimum_spanning_tree

from vascdask.core.sheets import format_numeric_rows
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.completion import check_columns, check_unique, find_rows
from vascdask.graph.proximity import adjacency, find_components
from vascdask.graph.tables import Graph
from vascdask.results.formats.coordinates import XYZR, WorldGraph, is_first
from vascdask.results.formats.foreign import join_steps
from vascdask.results.formats.units import micrometres_per_unit

COLUMNS = ["id", "type", *XYZR, "parent"]
DECIMALS_OF_UM = 6
CUT = "# cut segment {}: point {} is point {}\n"


def read(file: StorePath, unit: str | None) -> Graph:
    """Roots, forks and tips become nodes, under their own ids. The loops that `write` cut are closed again."""
    text = (data := file.read()).decode(json.detect_encoding(data), "replace")
    stated = re.search(r"^#\s*units?\b[\s:=]*(\w+)", text, re.IGNORECASE | re.MULTILINE)
    scale = micrometres_per_unit(file, stated[1] if stated else None, unit)
    try:
        table = pd.read_csv(StringIO(text), sep=r"\s+", comment="#", names=COLUMNS, usecols=range(7))
    except ValueError:
        raise VascdaskError(f"{file} is not SWC: each row needs {', '.join(COLUMNS)}, with spaces between") from None
    table = check_columns(table, ["id", "parent"], XYZR, f"the points of {file}")
    ids = check_unique(table.id, file)
    is_root = ((table.parent < 0) | ((table.parent == 0) & ~(ids == 0).any())).to_numpy()
    links = find_rows(table[["parent", "id"]].to_numpy()[~is_root], ids, f"a point of {file} has the parent")
    cuts = np.array(re.findall(CUT.strip().format(r"-?\d+", r"(\d+)", r"(\d+)"), text), np.int64).reshape(-1, 2)
    copies, originals = find_rows(cuts, ids, f"a cut in {file} names point").T
    same = np.arange(len(ids))
    same[copies] = originals
    vertices = table[["z", "y", "x", "radius"]].to_numpy() * scale
    return join_steps(ids.to_numpy(), vertices, same[links], np.append(np.flatnonzero(is_root), originals))


def write(world: WorldGraph, file: StorePath) -> list[str]:
    """Each loop is opened at the end of its thinnest segment, which stops at a copy of its node."""
    graph, (links, owners), cut = world.graph, world.links(), _thinnest_of_loops(world.graph)
    last = np.searchsorted(owners, cut, "right") - 1
    originals, copies = links[last, 1], len(world.vertices) + np.arange(len(cut))
    links[last, 1] = copies
    vertices, roots = np.vstack([world.vertices, world.vertices[originals]]), _roots(graph)
    order = parents = np.empty(0, int)
    if len(roots):  # they are chained, so that one walk visits every tree
        forest = adjacency(np.vstack([links, np.column_stack([roots[:-1], roots[1:]])]), len(vertices))
        order, parents = depth_first_order(forest, roots[0], directed=False)
    ids = np.full(len(vertices) + 1, -1)
    ids[order], parents[roots] = 1 + np.arange(len(order)), -1
    decimals = DECIMALS_OF_UM - round(np.log10(world.coordinates.scale))
    columns = [ids[order], 0, *vertices[order].round(decimals).T, ids[parents[order]]]
    rows = format_numeric_rows(pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))), " ")
    cuts = "".join(map(CUT.format, graph.segments.segment_id.to_numpy()[cut], ids[copies], ids[originals]))
    file.write(f"# {' '.join(COLUMNS)}\n# unit: {world.coordinates.unit or 'unknown'}\n{cuts}".encode() + rows)
    note = f"SWC holds no loops, so {len(cut):,} of {len(graph.segments):,} segments were cut at one end"
    return [f"{note}; the file's header lists them"] if len(cut) else []


def _thinnest_of_loops(graph: Graph) -> np.ndarray:
    """The rows of the segments that are not in the spanning forest of the widest."""
    widest = np.argsort(-graph.segments.mean_radius_um.to_numpy(), kind="stable")
    widest = widest[is_first(graph.ends[widest])]
    forest = minimum_spanning_tree(adjacency(graph.ends[widest], len(graph.nodes), 1.0 + np.arange(len(widest))))
    return np.setdiff1d(np.arange(len(graph.segments)), widest[forest.data.astype(int) - 1])


def _roots(graph: Graph) -> np.ndarray:
    """A node of each connected part: by preference a tip, then one that its segment leads out from, then the widest."""
    count = len(graph.nodes)
    _, part = find_components(graph.ends, count)
    leaving = np.bincount(graph.ends.ravel(), np.outer(graph.segments.outward, [1, -1]).ravel(), count)
    is_tip = np.bincount(graph.ends.ravel(), minlength=count) == 1
    best = np.lexsort((graph.nodes.radius_um, leaving, is_tip))[::-1]
    return best[np.unique(part[best], return_index=True)[1]]
