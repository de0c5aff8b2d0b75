"""The three tables of an edited graph."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from vascdask.graph import polylines
from vascdask.graph.tables import POINT, Graph
from vascdask.methods.editing.merging import Merged
from vascdask.methods.measures.steps import ratio
from vascdask.methods.orientation.geometry import SEGMENT_GEOMETRY, add_shapes

# These follow from the whole network, so any edit outdates them.
SOLVED_COLUMNS = ["flow_nl_per_min", "relative_flow", "order_from_artery", "order_from_vein"]
ORIENTED_COLUMNS = ["outward_confidence", "branch_order"]
# Each with its value along a join.
AVERAGED_COLUMNS = {"aspect_ratio": np.nan, "contrast_to_noise": np.nan, "confidence": 1.0}


def make_tables(
    source: Graph, merged: Merged, inside: np.ndarray | None, take_points: Callable[[pd.DataFrame], None]
) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """The nodes and the segments. The points go to `take_points`, in parts, of which there is at least one.

    Also returns a SEGMENT_GEOMETRY record for each segment, which is complete if the volume's `inside` is given.
    """
    nodes, node_ids = _make_nodes(source.nodes, merged)
    segments = _inherit_columns(source.segments, merged)
    segments["source"], segments["target"] = node_ids[merged.ends.T]
    ids, changed = segments.segment_id.to_numpy(), ~merged.is_unchanged
    length, radius = (segments[name].to_numpy(float, copy=True) for name in ("length_um", "mean_radius_um"))
    geometry = np.zeros(len(ids), SEGMENT_GEOMETRY)
    geometry["ends"] = node_ids[merged.ends]
    for rows, steps in merged.centrelines():
        points, offsets = steps.points.T, steps.offsets
        np.copyto(length[rows], polylines.lengths(points, offsets), where=changed[rows])
        np.copyto(radius[rows], polylines.means(points[:, 3], points, offsets), where=changed[rows])
        geometry["radius"][rows] = radius[rows]
        if inside is not None:
            add_shapes(geometry[rows], points[:, :3], offsets, inside)
        take_points(_point_table(np.repeat(ids[rows], np.diff(offsets)), steps.points))
    if not len(ids):
        take_points(_point_table(ids, np.empty((4, 0))))
    return nodes, segments.assign(length_um=length, mean_radius_um=radius), geometry


def _point_table(ids: np.ndarray, points: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"segment_id": ids, **dict(zip(POINT, points, strict=True))})


def _unused_ids(ids: np.ndarray, count: int) -> np.ndarray:
    """The lowest that the source does not use, so that no id names two different things."""
    return np.setdiff1d(np.arange(len(ids) + count), ids, assume_unique=True)[:count]


def _make_nodes(source: pd.DataFrame, merged: Merged) -> tuple[pd.DataFrame, np.ndarray]:
    """The nodes that segments end at, and the id of each of the draft's nodes."""
    points, given = merged.draft.nodes, source.node_id.to_numpy()
    ids = np.concatenate([given, _unused_ids(given, len(points) - len(given))])
    used = np.flatnonzero(np.bincount(merged.ends.ravel()))
    nodes = source.drop(columns="pressure_mmhg", errors="ignore").reset_index(drop=True).reindex(used)
    nodes = nodes.assign(node_id=ids[used], **dict(zip(POINT, points[used].T, strict=True)))
    return nodes.reset_index(drop=True), ids


def _inherit_columns(source: pd.DataFrame, merged: Merged) -> pd.DataFrame:
    """A changed segment has a new id, the labels of its longest part, and NaN for numbers of unknown meaning."""
    edges, offsets, changed = merged.draft.edges[merged.edges], merged.offsets, ~merged.is_unchanged
    origin, length, is_joined = edges["origin"], edges["length"], edges["is_joined"]
    longest = np.lexsort((-length, is_joined, polylines.owners(offsets)))[offsets[:-1]]
    kept = source.drop(columns=[*SOLVED_COLUMNS, *ORIENTED_COLUMNS], errors="ignore")
    segments = kept.take(origin[longest]).reset_index(drop=True)
    segments.loc[changed, "segment_id"] = _unused_ids(source.segment_id.to_numpy(), int(changed.sum()))

    def along_edges(name: str, on_joins: float) -> np.ndarray:
        return np.where(is_joined, on_joins, source[name].to_numpy(float, na_value=np.nan)[origin])

    for name in segments.select_dtypes("floating"):
        values: np.ndarray | float = np.nan
        if name in AVERAGED_COLUMNS:
            known = np.isfinite(each := along_edges(name, AVERAGED_COLUMNS[name]))
            values = ratio(*(polylines.sums(np.where(known, v * length, 0), offsets) for v in (each, 1)))
        elif name == "bridged_um":
            shares = np.nan_to_num(ratio(along_edges(name, 1), along_edges("length_um", 1)))
            values = polylines.sums(shares * length, offsets)
        segments[name] = np.where(changed, values, segments[name].to_numpy(float, na_value=np.nan))
    turn = np.where(merged.flipped, -1, 1)[longest] * ~is_joined[longest]
    for name in ("outward", "flow"):
        is_known = name in source and not (name == "flow" and source.columns.isin(SOLVED_COLUMNS).any())
        segments[name] = (turn * (segments[name].fillna(0) if is_known else 0)).astype(np.int8)
    return segments
