"""The attributed graph of Almasi's 5.1, with radii, and for any degree."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from vascdask.graph import polylines
from vascdask.methods.registration.sampling import POSITION_COLUMNS, RADIUS_COLUMN, equal_pieces, make_interpolator
from vascdask.methods.registration.transforms import Transform, in_parts

SPACING_RANK = 4  # the spacing is the distance to this nearest node: past the tight clusters that tracing leaves
SPACING_SAMPLE = 5000  # nodes; enough for a median
STATIONS = np.linspace(0, 1, 5)  # shares of its length at which a segment's shape is kept
HEADING_REACH = 0.5  # spacings from a node, over which a vessel's heading is taken
SAMPLE_STEP = 0.3  # spacings between samples of the centrelines; chords this short follow a vessel's bends
NEAREST_SAMPLES = 3  # the nearest sample may belong to a crossing vessel
ANGLE_TOLERANCE = 0.45  # the sine of the angle between two tangents that counts as one tolerance
LEAF_POINTS = 32  # of a k-d tree, which then takes a third of the memory that SciPy's 10 do
COMPACT_FLOAT = np.float32  # for what is bulky and need not be exact: a whole brain has tens of millions of samples


def tree_of(points: np.ndarray) -> KDTree:
    return KDTree(points, LEAF_POINTS, balanced_tree=False, compact_nodes=False)


def norms(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / (norms(vectors)[..., None] + 1e-12)


def evenly_spaced_rows(count: int, most: int) -> np.ndarray:
    """At most so many of the rows, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Network:
    """Nodes and whole segments, in µm. Arm `2 * s + side` is segment s as it leaves the node `ends[s, side]`."""

    nodes: np.ndarray  # (n, 3)
    ends: np.ndarray  # (m, 2): rows of `nodes`
    stations: np.ndarray  # (m, 5, 3)
    headings: np.ndarray  # (m, 2, 3): a point a short way along each arm
    length: np.ndarray
    radius: np.ndarray
    spacing: float  # the unit of every tolerance that is not estimated

    @cached_property
    def degree(self) -> np.ndarray:
        return np.bincount(self.ends.ravel(), minlength=len(self.nodes))

    @cached_property
    def first_arm(self) -> np.ndarray:
        return polylines.offsets_of(self.degree)

    @cached_property
    def arms(self) -> np.ndarray:
        """Node i has `arms[first_arm[i]:first_arm[i + 1]]`, the longest first."""
        return np.lexsort((-np.repeat(self.length, 2), self.ends.ravel()))

    @cached_property
    def tree(self) -> KDTree:
        return tree_of(self.nodes)

    def apply_transform(self, transform: Transform) -> "Network":
        positions = {name: transform(getattr(self, name), COMPACT_FLOAT) for name in ("stations", "headings")}
        sizes = {name: getattr(self, name) * transform.scale for name in ("length", "radius", "spacing")}
        return replace(self, nodes=transform(self.nodes), **positions, **sizes)  # type: ignore[arg-type]

    def select(self, kept: np.ndarray) -> tuple["Network", np.ndarray]:
        """The network of these rows of segments, and the row here of each of its nodes."""
        rows, ends = np.unique(self.ends[kept], return_inverse=True)
        parts = {name: getattr(self, name)[kept] for name in ("stations", "headings", "length", "radius")}
        return replace(self, nodes=self.nodes[rows], ends=ends.reshape(-1, 2), **parts), rows


@dataclass(frozen=True, eq=False)
class CentrelineSamples:
    """Every segment cut into short chords. A sample is the middle of one."""

    points: np.ndarray
    chords: np.ndarray
    radius: np.ndarray
    segment: np.ndarray
    spacing: float

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: np.ndarray) -> "CentrelineSamples":
        return CentrelineSamples(
            self.points[rows], self.chords[rows], self.radius[rows], self.segment[rows], self.spacing
        )

    @cached_property
    def tree(self) -> KDTree:
        return tree_of(self.points)

    def apply_transform(self, transform: Transform) -> "CentrelineSamples":
        """The chords follow the affine part alone: a smooth displacement barely turns them."""
        chords, scale = self.chords @ transform.matrix.T.astype(COMPACT_FLOAT), transform.scale
        return CentrelineSamples(
            transform(self.points), chords, self.radius * scale, self.segment, self.spacing * scale
        )

    def nearest(
        self, points: np.ndarray, chords: np.ndarray, tolerance: float | np.ndarray, count: int = NEAREST_SAMPLES
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each point: the sample that best agrees in position and direction, its closest point, and the misfit.

        The misfit is the squared distance in tolerances, plus the squared angle in `ANGLE_TOLERANCE`s.
        """
        shape, tolerance = points.shape[:-1], np.broadcast_to(tolerance, points.shape[:-1]).reshape(-1, 1)
        points, chords = points.reshape(-1, 1, 3), chords.reshape(-1, 1, 3)
        rows, closest, misfits = np.zeros(len(points), np.int64), np.zeros((len(points), 3)), np.zeros(len(points))
        for part in in_parts(len(points)):
            near = self.tree.query(points[part, 0], list(range(1, min(count, len(self)) + 1)))[1]
            gap, chord = points[part] - self.points[near], self.chords[near].astype(float)
            squared = np.einsum("...i,...i", chord, chord) + 1e-24
            gap -= chord * np.clip(np.einsum("...i,...i", gap, chord) / squared, -0.5, 0.5)[..., None]
            turn = 1 - np.einsum("...i,...i", chord, unit_vectors(chords[part])) ** 2 / squared
            misfit = np.einsum("...i,...i", gap, gap) / tolerance[part] ** 2 + turn / ANGLE_TOLERANCE**2
            best = np.arange(len(near)), misfit.argmin(1)
            rows[part], closest[part], misfits[part] = near[best], points[part, 0] - gap[best], misfit[best]
        return rows.reshape(shape), closest.reshape(*shape, 3), misfits.reshape(shape)


def build_network(
    nodes: np.ndarray, ends: np.ndarray, batches: Iterable[tuple[np.ndarray, np.ndarray]]
) -> tuple[Network, CentrelineSamples]:
    """A graph made ready to match. Each batch has the `points` (z, y, x, radius) and `offsets` of the next segments."""
    spacing, parts = spacing_of(nodes[np.bincount(ends.ravel(), minlength=len(nodes)) > 0]), defaultdict(list)
    ends, done = ends.copy(), 0
    for points, offsets in batches:
        own = ends[done : (done := done + len(offsets) - 1)]
        away = norms(nodes[own] - points[offsets[:-1], None, :3])
        own[away[:, 1] < away[:, 0]] = own[away[:, 1] < away[:, 0], ::-1]  # its points start at its target
        for name, values in _sample_segments(points, offsets, spacing).items():
            parts[name].append(values)

    def join(*names: str) -> list[np.ndarray]:
        return [np.concatenate(parts.pop(name)) for name in names]

    stations, headings, length, radius, counts = join("stations", "headings", "length", "radius", "counts")
    middles, chords, radii = join("middles", "chords", "radii")
    lines = CentrelineSamples(middles, chords, radii, np.arange(len(ends), dtype=np.int32).repeat(counts), spacing)
    return Network(nodes, ends, stations, headings, length, radius, spacing), lines


def _sample_segments(points: np.ndarray, offsets: np.ndarray, spacing: float) -> dict[str, np.ndarray]:
    """The arrays of `Network` and of `CentrelineSamples` for some segments, and the `counts` of their samples."""
    length, along = polylines.lengths(points, offsets), make_interpolator(points, offsets)
    rows, reach = np.arange(len(length))[:, None], np.minimum(HEADING_REACH * spacing, length)
    # Nodes may crowd while their vessels are long; the mean length then bounds the number of samples.
    counts = np.maximum(np.round(length / (SAMPLE_STEP * max(spacing, length.mean() / 10))), 1).astype(np.int64)
    segment, start, piece = equal_pieces(length, counts)
    chords = along(segment, start + piece, POSITION_COLUMNS) - along(segment, start, POSITION_COLUMNS)
    return {
        "stations": along(rows, length[:, None] * STATIONS, POSITION_COLUMNS).astype(COMPACT_FLOAT),
        "headings": along(rows, np.column_stack([reach, length - reach]), POSITION_COLUMNS).astype(COMPACT_FLOAT),
        "length": length,
        "radius": polylines.means(points[:, 3], points, offsets),
        "counts": counts,
        "middles": along(segment, start + piece / 2, POSITION_COLUMNS),
        "chords": chords.astype(COMPACT_FLOAT),
        "radii": along(segment, start + piece / 2, RADIUS_COLUMN)[:, 0].astype(COMPACT_FLOAT),
    }


def total_turn(network: Network) -> np.ndarray:
    """Each segment's curvature summed along it, in about radians. Fixed stations keep it free of the sampling."""
    return norms(np.diff(unit_vectors(np.diff(network.stations, axis=1)), axis=1)).sum(1)


def spacing_of(nodes: np.ndarray) -> float:
    sample = nodes[evenly_spaced_rows(len(nodes), SPACING_SAMPLE)]
    return float(np.median(tree_of(nodes).query(sample, [min(SPACING_RANK + 1, len(nodes))])[0]))
