"""Turn pieces into the rows of the three tables, for one region of the volume."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vascdask.graph import polylines
from vascdask.graph.pieces import ASPECT, BRIDGED, CONFIDENCE, NODE, SUPPORT, Pieces
from vascdask.graph.stitching import Stitched
from vascdask.graph.tables import POINT, Graph


def assemble(
    pieces: Pieces,
    local: np.ndarray,
    stitched: Stitched,
    rows: np.ndarray,
    first_id: int,
    origin: tuple[float, ...],
    first_new_id: int,
) -> tuple[Graph, np.ndarray]:
    """The nodes and segments of a region, in an order that does not depend on the chunks.

    `local` says, for both ends of each piece, whether its voxel is in the region. A whole piece belongs to the region
    of its lower key. `rows` are the rows of `pieces` that `stitched` runs through. Also returns the degree of each
    node that is a voxel of the region.
    """
    whole = np.flatnonzero(pieces.whole & local[np.arange(len(local)), pieces.key.argmin(1)])
    ends = np.vstack([pieces.key[whole], stitched.ends])
    points, offsets = _join_pieces(
        pieces,
        np.concatenate([whole, rows]),
        np.concatenate([np.zeros(len(whole), bool), stitched.flipped]),
        np.concatenate([np.arange(len(whole)), len(whole) + stitched.offsets]),
    )
    ring = ends[:, 0] == ends[:, 1]
    points[offsets[1:][ring] - 1, :3] = points[offsets[:-1][ring], :3]
    ends, points, offsets = _sort_segments(ends, points, offsets)
    points[:, :3] += origin
    graph = Graph.from_arrays(ends, points[:, :4], offsets, first_id + np.arange(len(ends)))
    graph.segments["aspect_ratio"] = polylines.means(points[:, ASPECT], points, offsets)
    graph.segments["contrast_to_noise"] = polylines.means(points[:, SUPPORT], points, offsets)
    graph.segments["bridged_um"] = polylines.sums(points[:, BRIDGED] * polylines.weights(points, offsets), offsets)
    graph.segments["confidence"] = polylines.means(points[:, CONFIDENCE], points, offsets)

    at_node = local & (pieces.partner == NODE)
    nodes = pd.DataFrame(pieces.end_points[at_node][:, :4] + np.append(origin, 0), columns=POINT)
    nodes.insert(0, "node_id", pieces.key[at_node])
    new = graph.nodes[graph.nodes.node_id >= first_new_id]
    degrees = np.unique(nodes.node_id, return_counts=True)[1]
    return replace(graph, nodes=pd.concat([nodes, new]).groupby("node_id", as_index=False).max()), degrees


def _join_pieces(
    pieces: Pieces, rows: np.ndarray, flipped: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Run each group of pieces together, without the boundary points between them."""
    taken, offsets = polylines.rows_of(pieces.offsets, rows, flipped)
    seams = np.delete(offsets, groups)
    kept = np.ones(len(taken), bool)
    kept[seams] = kept[seams - 1] = False
    return pieces.points[taken[kept]].astype(float), offsets[groups] - 2 * (groups - np.arange(len(groups)))


def _sort_segments(
    ends: np.ndarray, points: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Start each segment at its lower node, and sort by the nodes. Position settles loops and parallel segments."""
    after, before = points[offsets[:-1] + 1, :3].sum(1), points[offsets[1:] - 2, :3].sum(1)
    flipped = np.where(ends[:, 0] == ends[:, 1], after > before, ends[:, 0] > ends[:, 1])
    ends = np.sort(ends, axis=1)
    order = np.lexsort((np.where(flipped, before, after), ends[:, 1], ends[:, 0]))
    rows, offsets = polylines.rows_of(offsets, order, flipped[order])
    return ends[order], points[rows], offsets
