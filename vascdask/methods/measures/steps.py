"""A batch of centrelines as straight steps, and the shape of each segment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ellipe

from vascdask.graph import polylines

ARM_RADII = 4  # an arm's direction is taken this far out, which is clear of the junction's own bulge
CHORD_RADII = 2  # a tube cannot bend much within its diameter, so finer wiggles are noise


@dataclass(frozen=True, eq=False)
class Steps:
    """Step i is the frustum that ends at point i. The first step of each segment has no length.

    `points` has shape (4, n): z, y, x and radius. Segment j has the columns `offsets[j]:offsets[j + 1]`, and the
    `aspect_ratio` of its section, which is taken as round where that is NaN.
    """

    points: np.ndarray
    offsets: np.ndarray
    aspect_ratio: np.ndarray | float = 1.0

    @cached_property
    def moves(self) -> np.ndarray:
        moves = np.empty_like(self.points)
        np.subtract(self.points[:, 1:], self.points[:, :-1], out=moves[:, 1:])
        moves[:, self.offsets[:-1]] = 0
        return moves

    @cached_property
    def middles(self) -> np.ndarray:
        return self.points - 0.5 * self.moves

    @cached_property
    def length(self) -> np.ndarray:
        return column_norms(self.moves[:3])

    @cached_property
    def radius_by_length(self) -> np.ndarray:
        return self.middles[3] * self.length

    @cached_property
    def mean_radii(self) -> np.ndarray:
        """Of the segments, by length."""
        length = self.sums(self.length)
        return np.where(length > 0, ratio(self.sums(self.radius_by_length), length), self.points[3, self.offsets[:-1]])

    @cached_property
    def volume(self) -> np.ndarray:
        return np.pi * self.length * (self.middles[3] ** 2 + self.moves[3] ** 2 / 12)

    @cached_property
    def surface(self) -> np.ndarray:
        aspect = np.broadcast_to(np.fmax(self.aspect_ratio, 1), len(self.offsets) - 1)
        perimeter = 4 * np.sqrt(aspect) * ellipe(1 - aspect**-2.0)  # of an ellipse with the area of the unit circle
        return perimeter.repeat(np.diff(self.offsets)) * self.middles[3] * np.sqrt(self.length**2 + self.moves[3] ** 2)

    @cached_property
    def _arc(self) -> np.ndarray:
        """Distance along the whole batch, with a gap before each segment."""
        apart = self.length.copy()
        apart[self.offsets[:-1]] = 1
        return apart.cumsum()

    def sums(self, values: np.ndarray) -> np.ndarray:
        return polylines.sums(values, self.offsets)

    def at(self, segments: np.ndarray, shares: np.ndarray | float) -> np.ndarray:
        """The positions, shape (3, n), that lie these shares of the way along these segments."""
        arc = self._arc_at(segments, shares)
        return np.stack([np.interp(arc, self._arc, axis) for axis in self.points[:3]])

    def radii_at(self, segments: np.ndarray, shares: np.ndarray | float) -> np.ndarray:
        return np.interp(self._arc_at(segments, shares), self._arc, self.points[3])

    def _arc_at(self, segments: np.ndarray, shares: np.ndarray | float) -> np.ndarray:
        first, last = self._arc[self.offsets[:-1]][segments], self._arc[self.offsets[1:] - 1][segments]
        return first + shares * (last - first)

    def subdivide(self, longest: float) -> "Steps":
        """The same vessels, with long steps cut into equal ones."""
        if self.length.max() <= longest:
            return self
        counts = np.maximum(np.ceil(self.length / longest), 1).astype(np.int64)
        ends = polylines.offsets_of(counts)
        step = polylines.owners(ends)
        short_of_end = (ends[step + 1] - 1 - np.arange(ends[-1])) / counts[step]
        points = self.points.take(step, 1) - short_of_end * self.moves.take(step, 1)
        return Steps(points, ends[self.offsets], self.aspect_ratio)


def column_norms(vectors: np.ndarray) -> np.ndarray:
    """The lengths of vectors that run along the first axis."""
    return np.sqrt(np.einsum("i...,i...->...", vectors, vectors))


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)


def angles_between(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """In radians, between unit vectors."""
    return 2 * np.arctan2(column_norms(one - other), column_norms(one + other))


def measure_shapes(steps: Steps, is_loop: np.ndarray, scale: float) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The measures of each segment, with lengths multiplied by `scale`; and the directions of its two arms.

    An arm is the unit vector along which a segment leaves a node. They have shape (3, segments, 2).
    """
    every, starts, radii = np.arange(len(is_loop)), steps.offsets[:-1], steps.points[3]
    first, last = steps.points[:3, starts], steps.points[:3, steps.offsets[1:] - 1]
    length, volume, radius = steps.sums(steps.length), steps.sums(steps.volume), steps.mean_radii
    chord = np.where(is_loop, np.nan, column_norms(last - first))
    columns = {
        "length_um": length * scale,
        "mean_radius_um": radius * scale,
        "sd_radius_um": np.sqrt(np.fmax(ratio(volume / np.pi, length) - radius**2, 0)) * scale,
        "min_radius_um": np.minimum.reduceat(radii, starts) * scale,
        "max_radius_um": np.maximum.reduceat(radii, starts) * scale,
        "volume_um3": volume * scale**3,
        "surface_um2": steps.sums(steps.surface) * scale**2,
        "tortuosity": ratio(length, chord),
        "curvature_per_um": _curvatures(steps, length, radius, is_loop) / scale,
        **dict(zip(("direction_z", "direction_y", "direction_x"), ratio(last - first, chord), strict=True)),
    }
    share = np.fmin(ratio(ARM_RADII * np.where(radius > 0, radius, np.inf), length), np.where(is_loop, 0.25, 1))
    arms = np.stack([steps.at(every, share) - first, steps.at(every, 1 - share) - last], axis=2)
    return columns, ratio(arms, column_norms(arms))


def measure_sections(shapes: dict[str, np.ndarray], aspect_ratio: np.ndarray) -> dict[str, np.ndarray]:
    """The mean area of each segment's section, and the full axes of an ellipse of its mean radius and aspect ratio."""
    radius = shapes["mean_radius_um"]
    return {
        "section_area_um2": np.pi * (radius**2 + shapes["sd_radius_um"] ** 2),
        "major_axis_um": 2 * radius * np.sqrt(aspect_ratio),
        "minor_axis_um": 2 * radius / np.sqrt(aspect_ratio),
    }


def _curvatures(steps: Steps, length: np.ndarray, radius: np.ndarray, is_loop: np.ndarray) -> np.ndarray:
    """The mean turn between successive chords of equal arcs, over the length of an arc."""
    counts = np.fmin(ratio(length, CHORD_RADII * radius), np.diff(steps.offsets) - 1)
    counts = np.maximum(counts.astype(np.int64), np.where(is_loop, 3, 2))
    offsets = polylines.offsets_of(counts + 1)
    segment = polylines.owners(offsets)
    chords = np.diff(steps.at(segment, (np.arange(offsets[-1]) - offsets[segment]) / counts[segment]))
    chords = ratio(chords, column_norms(chords))
    turns = np.zeros(offsets[-1])
    turns[1:-1] = angles_between(chords[:, :-1], chords[:, 1:])
    turns[offsets[:-1]] = turns[offsets[1:] - 1] = 0
    return ratio(polylines.sums(turns, offsets), length * (counts - 1) / counts)
