"""Distorted copies of a graph whose matches are known, and the scores of Almasi's 5.5.3."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from vascdask.graph import polylines
from vascdask.graph.chains import chains
from vascdask.graph.tables import POINT, POSITION, Graph

NODE_PITCH_UM = 50.0  # one node to a cube of this side, about as in mouse cortex
VESSEL_BOW = 0.1  # standard deviation of a vessel's sideways bow, over its chord
RADIUS_UM, RADIUS_LOG_DEVIATION = 3.0, 0.25  # the median, and the standard deviation of the logarithm
RADIUS_ERROR = 0.1  # the same, between two measurements of one vessel
WAVES = 4  # sine waves in a warp, each about as long as the graph is wide


def random_network(nodes: int, rng: np.random.Generator) -> Graph:
    """A looped network of about so many nodes that repeats nowhere. Quick at any size, but its vessels may touch."""
    count = round(nodes * 1.22)  # the rest end up with no vessel or two
    sites = rng.random((count, 3)) * NODE_PITCH_UM * np.cbrt(nodes)
    sites = sites[np.lexsort((sites // (4 * NODE_PITCH_UM)).T)]
    near = KDTree(sites, balanced_tree=False).query(sites, [2, 3, 4, 5])[1]
    mutual = (near[near] == np.arange(count)[:, None, None]).any(2) & (near > np.arange(count)[:, None])
    ends = np.column_stack([np.nonzero(mutual)[0], near[mutual]])
    along, chord = np.linspace(0, 1, 5)[:, None], np.diff(sites[ends], axis=1)
    points = np.empty((len(ends), len(along), 4))
    bow = np.cross(chord, rng.normal(0, VESSEL_BOW, chord.shape))
    points[..., :3] = sites[ends[:, :1]] + along * chord + 4 * along * (1 - along) * bow
    points[..., 3] = RADIUS_UM * rng.lognormal(0, RADIUS_LOG_DEVIATION, (len(ends), 1))
    return merge_segments(Graph.from_arrays(ends, points, np.arange(len(ends) + 1) * len(along)))


def subgraph(graph: Graph, kept: np.ndarray) -> Graph:
    """The segments of a boolean mask, with their ids."""
    lines = np.flatnonzero(kept)
    rows, offsets = polylines.rows_of(graph.offsets, lines)
    ends, ids = graph.segments[["source", "target"]].to_numpy(), graph.segments.segment_id.to_numpy()
    return Graph.from_arrays(ends[lines], graph.points[POINT].to_numpy()[rows], offsets, ids[lines])


def merge_segments(graph: Graph) -> Graph:
    """Join vessels through nodes of degree two, as a tracing that missed the side branch would have them."""
    found = chains(graph.ends, len(graph.nodes))
    flipped = graph.ends[found.links, 0] != np.delete(found.vertices, found.offsets[1:] - 1)
    rows, offsets = polylines.rows_of(graph.offsets, found.links, flipped)
    ends = graph.nodes.node_id.to_numpy()[found.ends]
    return Graph.from_arrays(ends, graph.points[POINT].to_numpy()[rows], offsets[found.link_offsets])


def drop_nodes(graph: Graph, share: float, rng: np.random.Generator) -> Graph:
    """Remove this share of the nodes, and their segments: α in the thesis's (5.15)."""
    return subgraph(graph, (rng.random(len(graph.nodes)) >= share)[graph.ends].all(1))


def drop_segments(graph: Graph, share: float, rng: np.random.Generator) -> Graph:
    """Remove this share of the segments, and make the vessels that they branched from whole again."""
    return merge_segments(subgraph(graph, rng.random(len(graph.segments)) >= share))


def crop_graph(graph: Graph, low: float | tuple[float, ...], high: float | tuple[float, ...]) -> Graph:
    """The segments that lie between these shares of the graph's extent, along z, y and x."""
    nodes = graph.nodes[POSITION].to_numpy()
    shares = (nodes - nodes.min(0)) / (np.ptp(nodes, axis=0) + 1e-9)
    return subgraph(graph, ((shares >= low) & (shares <= high)).all(1)[graph.ends].all(1))


@dataclass(frozen=True)
class DistortedCopy:
    """A distorted graph under new ids. `nodes` and `segments` give the old id of each new one."""

    graph: Graph
    nodes: pd.Series
    segments: pd.Series


def distort(
    graph: Graph, rng: np.random.Generator, jitter_um: float = 0.0, warp: float = 0.0, scale: float | None = None
) -> DistortedCopy:
    """Move each node by Gaussian noise (σ in the thesis), and its vessels with it.

    `warp` bends the graph by about this share of its width. With a `scale`, it is also turned and moved at random.
    """
    points, offsets = graph.points[POINT].to_numpy(copy=True), graph.offsets
    owner, width = polylines.owners(offsets), np.ptp(points[:, :3], axis=0).max()
    travelled = np.cumsum(polylines.steps(points, offsets))
    along = ((travelled - travelled[offsets[owner]]) / (polylines.lengths(points, offsets)[owner] + 1e-12))[:, None]
    noise = rng.normal(0, jitter_um, (len(graph.nodes), 3))
    phases = points[:, :3] @ rng.normal(0, 2 * np.pi / np.sqrt(3) / width, (3, WAVES)) + rng.uniform(0, 7, WAVES)
    points[:, :3] += np.sin(phases) @ rng.normal(0, warp * width / np.sqrt(WAVES), (WAVES, 3))
    points[:, :3] += (1 - along) * noise[graph.ends[owner, 0]] + along * noise[graph.ends[owner, 1]]
    points[:, 3] *= rng.lognormal(0, RADIUS_ERROR, len(graph.segments))[owner]
    if scale is not None:
        points[:, :3] = Rotation.random(rng=rng).apply(points[:, :3]) + rng.normal(0, width, 3)
        points *= scale
    names, order = rng.permutation(len(graph.nodes)), rng.permutation(len(graph.segments))
    flipped = rng.random(len(order)) < 0.5
    rows, offsets = polylines.rows_of(offsets, order, flipped)
    ends = names[np.where(flipped[:, None], graph.ends[order, ::-1], graph.ends[order])]
    old_nodes, old_segments = graph.nodes.node_id.to_numpy(), graph.segments.segment_id.to_numpy()[order]
    return DistortedCopy(
        Graph.from_arrays(ends, points[rows], offsets), pd.Series(old_nodes, names), pd.Series(old_segments)
    )


def match_rates(matches: pd.DataFrame, truth: pd.Series, fixed_ids: pd.Series) -> dict[str, float]:
    """Score matches (`fixed_id`, `moving_id`) against the old id of each moving one.

    TPR is the share of the true pairs that were found. TNR is the share left unmatched of those that have no match.
    """
    shared = truth.isin(fixed_ids)
    right = (truth.loc[matches.moving_id].to_numpy() == matches.fixed_id.to_numpy()).sum()
    wrongly_matched = pd.concat(
        [
            fixed_ids[~fixed_ids.isin(truth)].isin(matches.fixed_id),
            truth[~shared].index.to_series().isin(matches.moving_id),
        ]
    )
    return {
        "tpr": right / max(shared.sum(), 1),
        "tnr": 1 - wrongly_matched.mean(),
        "precision": right / max(len(matches), 1),
        "f1": 2 * right / max(len(matches) + shared.sum(), 1),
    }
