"""What changed between two registered graphs: vessels lost, gained, wider and narrower."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.spatial import ConvexHull, Delaunay

from vascdask.methods.registration.networks import CentrelineSamples, norms, spacing_of, tree_of, unit_vectors
from vascdask.methods.registration.transforms import Transform
from vascdask.methods.registration.vessels import SegmentMatches

CHANGE_KINDS = ("lost", "gained", "wider", "narrower", "untraced", "uncertain")
LEAST_WIDENING = np.log(1.2)  # a smaller change of radius is not reported, however exact the radii
WIDENING_DEVIATIONS = 3.0  # of the log ratio of radii, over all matches
MAD_TO_DEVIATION = 1.4826
ABSENT_BELOW, PRESENT_ABOVE = 0.25, 0.5  # visibility below and above which a vessel is absent and present
FAINT_OWN_SHARE = 0.25  # of its neighbours' contrast; a vessel this dim in its own image proves nothing by its absence
BRIGHTER_PART = 0.75  # the quantile along a vessel; blood cells leave dark gaps in a vessel that is still there
SHORTEST_CHANGE = 3.0  # in tolerances or voxels; a shorter stub cannot be told from the vessel that it leaves
REFERENCE_SAMPLES = 24  # samples of matched vessels nearby, that tell how the two images compare there
REFERENCE_REACH = 3.0  # in spacings
RING_ANGLES = np.linspace(0, 2 * np.pi, 8, endpoint=False)
SEARCH_OFFSETS = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]) / 2  # in tolerances: where a vessel is looked for
CORNERS = np.array(list(product((-1, 1), repeat=3)))

LevelReader = Callable[[np.ndarray], np.ndarray]  # an image's levels at points (..., 3) in µm; NaN outside it


@dataclass(frozen=True, eq=False)
class ImagedVolume:
    """What one graph was traced from, in its own frame."""

    hull_points: np.ndarray  # points whose convex hull it covers
    read_levels: LevelReader | None = None
    voxel: float = 0.0  # the longest side of one, in µm

    @classmethod
    def around(cls, nodes: np.ndarray) -> "ImagedVolume":
        """For a graph with no image: the hull of its nodes, given a little thickness in case they lie flat."""
        extremes = nodes[ConvexHull(nodes, qhull_options="QJ").vertices]
        return cls((extremes[:, None] + 0.05 * spacing_of(nodes) * CORNERS).reshape(-1, 3))

    def holds(self, points: np.ndarray) -> np.ndarray:
        corners = self.hull_points[ConvexHull(self.hull_points, qhull_options="QJ").vertices]
        return Delaunay(corners, qhull_options="QJ").find_simplex(points) >= 0


def find_changes(
    vessels: SegmentMatches,
    lines: tuple[CentrelineSamples, CentrelineSamples],
    volumes: tuple[ImagedVolume, ImagedVolume],
    transform: Transform,
) -> pd.DataFrame:
    """A row for each change. `fixed` and `moving` are rows of segments, or -1. `lines` are in the fixed frame."""
    matches = vessels.matches
    stumps = matches.fixed.isin(vessels.unmatched[0].segment) | matches.moving.isin(vessels.unmatched[1].segment)
    tables = [_find_resized(matches[~stumps], lines[0])]
    for side, (name, absent) in enumerate((("fixed", "lost"), ("moving", "gained"))):
        unmatched = vessels.unmatched[side]
        inside = volumes[1 - side].holds(unmatched.points if side else transform.inverse(unmatched.points))
        unmatched = unmatched[
            inside & (pd.Series(inside).groupby(unmatched.segment).transform("mean").to_numpy() > 0.5)
        ]
        rows = np.unique(unmatched.segment)
        table, has_stump = _describe_segments(lines[side], rows), np.isin(rows, matches[name])
        # A vessel that closes often leaves a stump, which matches.
        table[has_stump] = _describe_segments(unmatched, rows)[has_stump]
        table = table.assign(**{name: rows}, visibility=np.nan)
        if len(rows) and len(matches) and all(volume.read_levels for volume in volumes):
            references = lines[side][np.isin(lines[side].segment, matches[name])]
            table["visibility"] = _visibility(unmatched, references, side, volumes, transform, vessels.tolerance)
        change = np.select(
            [table.visibility < ABSENT_BELOW, table.visibility > PRESENT_ABOVE], [absent, "untraced"], "uncertain"
        )
        tables.append(table.assign(change=change).rename(columns={"radius": f"{name}_radius_um"}))
    table = pd.concat(tables, ignore_index=True).fillna({"fixed": -1, "moving": -1})
    return table.astype({"fixed": np.int64, "moving": np.int64})


def _find_resized(matches: pd.DataFrame, fixed: CentrelineSamples) -> pd.DataFrame:
    """The matches whose radii differ by more than measurement explains."""
    matches = matches[(matches.fixed_radius_um > 0) & (matches.moving_radius_um > 0)]
    growth = np.log(matches.moving_radius_um / matches.fixed_radius_um)
    deviation = MAD_TO_DEVIATION * (growth - growth.median()).abs().median()
    matches = matches.assign(change=np.where(growth > 0, "wider", "narrower"), length_um=matches.shared_um)
    matches = matches[growth.abs() > max(LEAST_WIDENING, WIDENING_DEVIATIONS * deviation)].reset_index(drop=True)
    middles = _describe_segments(fixed, matches.fixed.to_numpy())[["z_um", "y_um", "x_um"]]
    return matches.drop(columns=["confidence", "whole", "shared_um"]).join(middles)


def _describe_segments(lines: CentrelineSamples, segments: np.ndarray) -> pd.DataFrame:
    """The middle, the length and the radius of some segments."""
    first, last = (np.searchsorted(lines.segment, segments, side) for side in ("left", "right"))  # type: ignore[call-overload]
    steps = norms(lines.chords)
    table = pd.DataFrame(lines.points[(first + last) // 2], columns=["z_um", "y_um", "x_um"])
    length, radius = (np.bincount(lines.segment, values)[segments] for values in (steps, lines.radius))
    return table.assign(length_um=length, radius=radius / (last - first))


def _visibility(
    unmatched: CentrelineSamples,
    matched: CentrelineSamples,
    side: int,
    volumes: tuple[ImagedVolume, ImagedVolume],
    transform: Transform,
    tolerance: float,
) -> np.ndarray:
    """Each unmatched vessel's contrast in the other image, over what its own image and its neighbours predict.

    It is 1 for a vessel that is as visible as before, 0 for one that is gone, and NaN where the images cannot tell.
    """
    owner = np.unique(unmatched.segment, return_inverse=True)[1]
    middles = pd.DataFrame(unmatched.points).groupby(owner).mean().to_numpy()
    distance, near = tree_of(matched.points).query(middles, list(range(1, min(REFERENCE_SAMPLES, len(matched)) + 1)))
    used, near = np.unique(near, return_inverse=True)
    relative = []
    for volume, frame in zip(volumes, (None, transform), strict=True):
        (vessel, around), (reference, tissue) = (
            _levels(part, volume, frame, tolerance) for part in (unmatched, matched[used])
        )
        typical, background = (_row_medians(values[near]) for values in (reference[:, 0] - tissue, tissue))
        vessel[(vessel == 0) & (background != 0)[owner, None]] = np.nan  # padding, where nothing was imaged
        # Dark vessels have negative contrast, and so have their neighbours.
        vessel = (vessel - around[:, None]) / np.where(typical == 0, np.nan, typical)[owner, None]
        by_offset = pd.DataFrame(vessel).groupby(owner).quantile(BRIGHTER_PART).to_numpy()
        relative.append(np.fmax.reduce(by_offset, axis=1))
    own, other = relative[side], relative[1 - side]
    known = (own > FAINT_OWN_SHARE) & (distance[:, -1] < REFERENCE_REACH * unmatched.spacing)
    is_long = np.bincount(owner, norms(unmatched.chords)) > SHORTEST_CHANGE * max(
        tolerance, *(volume.voxel for volume in volumes)
    )
    known &= is_long | (other > PRESENT_ABOVE * own)
    return np.where(known, other, np.nan) / np.where(known, own, 1)


def _levels(
    lines: CentrelineSamples, volume: ImagedVolume, frame: Transform | None, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The level at each sample, for each of `SEARCH_OFFSETS`; and the median on a ring in the tissue around it."""
    assert volume.read_levels
    tangent = unit_vectors(lines.chords)
    across = unit_vectors(np.cross(tangent, np.eye(3)[np.abs(tangent).argmin(1)]))[:, None]
    ring = np.cos(RING_ANGLES)[:, None] * across + np.sin(RING_ANGLES)[:, None] * np.cross(tangent[:, None], across)
    ring *= (2 * lines.radius + max(tolerance, volume.voxel))[:, None, None]
    points = lines.points[:, None] + np.hstack(
        [np.broadcast_to(tolerance * SEARCH_OFFSETS, (len(lines), *SEARCH_OFFSETS.shape)), ring]
    )
    levels = volume.read_levels(frame.inverse(points) if frame else points)
    return levels[:, : len(SEARCH_OFFSETS)], _row_medians(levels[:, len(SEARCH_OFFSETS) :])


def _row_medians(values: np.ndarray) -> np.ndarray:
    """Without NaNs, and without NumPy's warning for a row of them."""
    return pd.DataFrame(values).median(axis=1).to_numpy()
