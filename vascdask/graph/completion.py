"""Check tables that others made, and fill in what follows from them."""

import numpy as np
import pandas as pd

from vascdask.errors import VascdaskError
from vascdask.graph import polylines
from vascdask.graph.tables import POINT, Graph

LARGEST_EXACT_FLOAT = 2**53


def complete_graph(nodes: pd.DataFrame, segments: pd.DataFrame, points: pd.DataFrame | None, name: str) -> Graph:
    """A graph with the same ids and any further columns. With no `points`, segments are straight.

    `name` is what messages call the tables' source.
    """
    nodes = check_columns(nodes, ["node_id"], POINT, f"the nodes of {name}")
    segments = check_columns(segments, ["segment_id", "source", "target"], [], f"the segments of {name}")
    node_ids, segment_ids = check_unique(nodes.node_id, name), check_unique(segments.segment_id, name)
    ends = find_rows(segments[["source", "target"]].to_numpy(), node_ids, f"a segment of {name} ends at node")
    corners = nodes[POINT].to_numpy()[ends]
    if points is None:
        points = pd.DataFrame(corners.reshape(-1, 4), columns=POINT)
        points.insert(0, "segment_id", np.repeat(segment_ids.to_numpy(), 2))
    points = check_columns(points, ["segment_id"], POINT, f"the points of {name}")
    points, offsets = _sort_points(points, segment_ids, corners, name)
    path = points[POINT].to_numpy()
    lengths, radii = polylines.lengths(path, offsets), polylines.means(path[:, 3], path, offsets)
    for column, values in {"length_um": lengths, "mean_radius_um": radii, "outward": 0, "flow": 0}.items():
        given = segments[column] if column in segments else pd.Series(np.nan, segments.index, name=column)
        segments[column] = given.where(given.notna(), values)
    segments = check_columns(segments, ["outward", "flow"], ["length_um", "mean_radius_um"], f"the segments of {name}")
    for column in ("outward", "flow"):
        if (wrong := segments[column][segments[column].abs() > 1]).size:
            raise VascdaskError(f"in the segments of {name}, {column} must be 1, 0 or -1, not {wrong.iloc[0]}")
    segments = segments.astype({"outward": np.int8, "flow": np.int8})
    return Graph(
        _with_columns_first(nodes, "node_id", *POINT), segments, _with_columns_first(points, "segment_id", *POINT)
    )


def check_columns(table: pd.DataFrame, whole: list[str], real: list[str], name: str) -> pd.DataFrame:
    """A copy whose columns `whole` are int64 and whose columns `real` are finite floats."""
    table = table.reset_index(drop=table.index.name not in whole or table.index.name in table)
    for column in (*whole, *real):
        if column not in table:
            raise VascdaskError(f"{name} have no column {column}, only {', '.join(map(str, table.columns))}")
        numbers = pd.to_numeric(table[column], errors="coerce")
        values = numbers.to_numpy(float, na_value=np.nan)
        good, kind = np.isfinite(values), "a number"
        if column in whole:
            fits = numbers.abs() < LARGEST_EXACT_FLOAT if numbers.dtype.kind == "f" else numbers <= 2**63 - 1
            good, kind = good & (values == np.round(values)) & fits.to_numpy(bool, na_value=False), "a whole number"
        elif "radius" in column or "length" in column:
            good, kind = good & (values >= 0), "a number of at least 0"
        if not good.all():
            row = int(good.argmin())
            raise VascdaskError(f"in entry {row + 1} of {name}, {column} must be {kind}, not '{table[column][row]}'")
        table[column] = numbers.astype(np.int64 if column in whole else float)
    return table


def check_unique(ids: pd.Series, source: object) -> pd.Series:
    if not ids.is_unique:
        raise VascdaskError(f"{source} has {ids.name} {ids[ids.duplicated()].iloc[0]} more than once")
    return ids


def find_rows(wanted: np.ndarray, ids: pd.Series | pd.Index, complaint: str) -> np.ndarray:
    """Where each wanted id is among `ids`, which are unique."""
    rows = (ids if isinstance(ids, pd.Index) else pd.Index(ids)).get_indexer(wanted.ravel())
    if (rows < 0).any():
        raise VascdaskError(f"{complaint} {wanted.ravel()[rows.argmin()]}, which is not listed")
    return rows.reshape(wanted.shape)


def _with_columns_first(table: pd.DataFrame, *first: str) -> pd.DataFrame:
    return table[[*first, *table.columns.drop(list(first))]]


def _sort_points(
    points: pd.DataFrame, ids: pd.Series, corners: np.ndarray, name: str
) -> tuple[pd.DataFrame, np.ndarray]:
    """Points in the order of the segments, each from source to target; and the offsets of the segments."""
    owners = find_rows(points.segment_id.to_numpy(), ids, f"a point of {name} is on segment")
    sizes = np.bincount(owners, minlength=len(ids))
    if (sizes < 2).any():
        raise VascdaskError(f"segment {ids[sizes.argmin()]} of {name} has fewer than two points; list both its ends")
    order, offsets = np.argsort(owners, kind="stable"), polylines.offsets_of(sizes)
    ends = points[POINT].to_numpy()[order[polylines.end_rows(offsets)]]
    forwards, backwards = (np.linalg.norm((way - corners)[..., :3], axis=2).sum(1) for way in (ends, ends[:, ::-1]))
    rows, _ = polylines.rows_of(offsets, np.arange(len(ids)), backwards < forwards)
    return points.take(order[rows]).reset_index(drop=True), offsets
