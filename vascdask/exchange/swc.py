"""SWC: a forest with one row for each point."""

import re
from io import StringIO

import numpy as np
import pandas as pd

from vascdask.errors import VascdaskError
from vascdask.exchange.units import micrometres_per_unit
from vascdask.graph import polylines
from vascdask.graph.chains import chains
from vascdask.graph.completion import checked, rows_of
from vascdask.graph.tables import Graph
from vascdask.storage import Place

COLUMNS = ["id", "type", "x", "y", "z", "radius", "parent"]


def read(file: Place, unit: str | None) -> Graph:
    """Roots, forks and tips become nodes, under their own ids. Segments run from parent to child."""
    text = file.read().decode("utf-8-sig", "replace")
    stated = re.search(r"^#\s*units?\b[\s:=]*(\w+)", text, re.IGNORECASE | re.MULTILINE)
    scale = micrometres_per_unit(file, stated[1] if stated else None, unit)
    try:
        table = pd.read_csv(StringIO(text), sep=r"\s+", comment="#", names=COLUMNS, usecols=range(7))
    except ValueError:
        raise VascdaskError(f"{file} is not SWC: each row needs {', '.join(COLUMNS)}, with spaces between") from None
    table = checked(table, ["id", "parent"], COLUMNS[2:6], f"the points of {file}")
    if not table.id.is_unique:
        raise VascdaskError(f"{file} has point {table.id[table.id.duplicated()].iloc[0]} more than once")
    is_root = ((table.parent < 0) | ((table.parent == 0) & ~(table.id == 0).any())).to_numpy()
    children, roots = np.flatnonzero(~is_root), np.flatnonzero(is_root)
    parents = rows_of(table.parent.to_numpy()[children], table.id, f"a point of {file} has the parent")
    links = np.column_stack([np.append(parents, roots), np.append(children, roots)])  # a loop makes each root a node
    paths = chains(links, len(table))
    first = paths.links[paths.link_offsets[:-1]]
    real = np.flatnonzero(first < len(children))
    rows, offsets = polylines.rows_of(paths.offsets, real, (links[first, 0] != paths.ends[:, 0])[real])
    vertices = paths.vertices[rows]
    ends = table.id.to_numpy()[vertices[np.column_stack([offsets[:-1], offsets[1:] - 1])]]
    return Graph.from_arrays(ends, table[["z", "y", "x", "radius"]].to_numpy()[vertices] * scale, offsets)
