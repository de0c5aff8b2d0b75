"""A graph made ready for comparison: evenly spaced samples along its segments."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from vascdask.graph import polylines
from vascdask.graph.chains import chains
from vascdask.graph.tables import POINT, Graph
from vascdask.methods.registration.networks import unit_vectors
from vascdask.methods.registration.sampling import ALL_COLUMNS, POSITION_COLUMNS, equal_pieces, make_interpolator


@dataclass(frozen=True, eq=False)
class SampledGraph:
    """Rows of `nodes` and `points` are z, y, x and radius in µm. Segment i has `offsets[i]:offsets[i + 1]`."""

    nodes: np.ndarray  # with the radius of the widest vessel that ends there
    ends: np.ndarray  # (segments, 2): rows of `nodes`
    points: np.ndarray
    offsets: np.ndarray
    lengths: np.ndarray  # the µm of centreline that each sample stands for
    tangents: np.ndarray

    @classmethod
    def of(cls, graph: Graph, step_um: float) -> "SampledGraph":
        """Samples at the middles of equal pieces of each segment, none longer than the step."""
        points, offsets = graph.points[POINT].to_numpy(float), graph.offsets
        total = polylines.lengths(points, offsets)
        counts = np.maximum(np.ceil(total / step_um), 1).astype(np.int64)
        along, (owner, start, piece) = make_interpolator(points, offsets), equal_pieces(total, counts)
        tangents = unit_vectors(along(owner, start + piece, POSITION_COLUMNS) - along(owner, start, POSITION_COLUMNS))
        end_points = points[polylines.end_rows(offsets)]
        nodes = np.zeros((len(graph.nodes), 4))
        nodes[graph.ends, :3] = end_points[..., :3]
        np.maximum.at(nodes[:, 3], graph.ends, end_points[..., 3])
        middles = along(owner, start + piece / 2, ALL_COLUMNS)
        return cls(nodes, graph.ends, middles, polylines.offsets_of(counts), piece, tangents)

    @cached_property
    def owners(self) -> np.ndarray:
        return polylines.owners(self.offsets)

    @cached_property
    def degree(self) -> np.ndarray:
        return np.bincount(self.ends.ravel(), minlength=len(self.nodes))

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points[:, :3], balanced_tree=False)


def join_segments(ends: np.ndarray, node_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Segments joined through nodes of degree 2: the chain of each segment, and each chain's two end nodes."""
    found = chains(ends, node_count)
    chain = np.empty(len(ends), np.int64)
    chain[found.links] = found.link_owners
    return chain, found.ends
