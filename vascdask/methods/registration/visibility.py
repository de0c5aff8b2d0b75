"""Whether a vessel that a graph lacks is gone from that graph's image, or was only missed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pandas as pd
from scipy import special
from scipy.spatial import ConvexHull, Delaunay

from vascdask.methods.false_discoveries import q_values
from vascdask.methods.measures.steps import ratio
from vascdask.methods.registration.networks import CentrelineSamples, norms, spacing_of, unit_vectors
from vascdask.methods.registration.transforms import Transform

ABSENT_BELOW, PRESENT_ABOVE = 0.25, 0.5  # visibility below and above which a vessel is absent and present
FAINT_OWN_SHARE = 0.25  # of its neighbours' contrast; a vessel this dim in its own image proves nothing by its absence
DARKEST = 0.25  # of the light that the neighbours predict; where the tissue has less, any vessel may be hidden
SEEN_ERRORS = 4.0  # a vessel whose median contrast is this many standard errors is there, however faint
LEAST_NOISE = 0.005  # of the neighbours' contrast; the glow of other vessels gives as much in an image with no noise
BRIGHTER_PART = 0.75  # the quantile along a vessel; blood cells leave dark gaps in a vessel that is still there
QUANTILE_ERROR = 1.36  # the standard error of that quantile over that of a mean, for Gaussian noise
MAD_TO_DEVIATION = 1.4826
SHORTEST_CHANGE = 3.0  # in tolerances or voxels; a shorter stub cannot be told from the vessel that it leaves
REFERENCE_SAMPLES = 24  # samples of matched vessels nearby, that tell how the two images compare there
REFERENCE_REACH = 3.0  # in spacings
VESSELS_AT_ONCE = 20_000
RING_ANGLES = np.linspace(0, 2 * np.pi, 8, endpoint=False)
SEARCH_OFFSETS = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]) / 2  # in tolerances: where a vessel is looked for
CORNERS = np.array(list(product((-1, 1), repeat=3)))

PointReader = Callable[[np.ndarray], np.ndarray]  # a value at each of some points (..., 3), in µm


@dataclass(frozen=True, eq=False)
class ImagedVolume:
    """What one graph was traced from. The fields are in its own frame, and the methods take points of the fixed one."""

    hull_points: np.ndarray  # points whose convex hull it covers
    read_levels: PointReader | None = None  # NaN outside the image
    voxel: float = 0.0  # the longest side of one, in µm
    read_excluded: PointReader | None = None
    transform: Transform = field(default_factory=Transform)  # to the fixed frame

    @classmethod
    def around(cls, nodes: np.ndarray) -> "ImagedVolume":
        """For a graph with no image: the hull of its nodes, given a little thickness in case they lie flat."""
        extremes = nodes[ConvexHull(nodes, qhull_options="QJ").vertices]
        return cls((extremes[:, None] + 0.05 * spacing_of(nodes) * CORNERS).reshape(-1, 3))

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Which points were imaged, and are not excluded."""
        corners = self.hull_points[ConvexHull(self.hull_points, qhull_options="QJ").vertices]
        imaged = Delaunay(corners, qhull_options="QJ").find_simplex(self.transform.inverse(points)) >= 0
        return imaged & ~self.excludes(points)

    def excludes(self, points: np.ndarray) -> np.ndarray:
        if not self.read_excluded:
            return np.zeros(len(points), bool)
        return self.read_excluded(self.transform.inverse(points))


def select_judged(missing: CentrelineSamples, own: ImagedVolume, other: ImagedVolume) -> CentrelineSamples:
    """The vessels that lie mostly where the `other` volume could show them, and only their samples there."""
    inside = other.holds(missing.points) & ~own.excludes(missing.points)
    return missing[inside & (pd.Series(inside).groupby(missing.segment).transform("mean").to_numpy() > 0.5)]


def measure_visibility(
    missing: CentrelineSamples, matched: CentrelineSamples, own: ImagedVolume, other: ImagedVolume, tolerance: float
) -> pd.DataFrame:
    """A row for each vessel of `missing`, by its segment. Samples are in the fixed frame, and in order of segment.

    `visibility` is its contrast in the `other` image, over what its `own` image and the `matched` vessels nearby
    predict. That is 1 for a vessel that is as visible as before, and 0 for one that is gone. `p_value` is the chance
    that noise hides so well a vessel that is half as visible. Both are NaN where the images cannot tell.
    """
    segments, firsts = np.unique(missing.segment, return_index=True)
    table = pd.DataFrame(np.nan, segments, ["visibility", "p_value"])
    if len(matched) and own.read_levels and other.read_levels:
        firsts = np.append(firsts, len(missing))
        for start in range(0, len(segments), VESSELS_AT_ONCE):
            stop = min(start + VESSELS_AT_ONCE, len(segments))
            part = missing[np.arange(firsts[start], firsts[stop])]
            table.iloc[start:stop] = _compare_images(part, matched, own, other, tolerance)
    return table


def call_absences(table: pd.DataFrame, false_discovery_rate: float) -> pd.DataFrame:
    """From the table of `measure_visibility`: each vessel's `q_value`, and whether it `is_absent` or `is_untraced`."""
    q_value = q_values(table.p_value.to_numpy(float))
    return table[["visibility"]].assign(
        q_value=q_value,
        is_absent=(table.visibility < ABSENT_BELOW) & (q_value <= false_discovery_rate),
        is_untraced=table.visibility > PRESENT_ABOVE,
    )


@dataclass(frozen=True)
class _Appearance:
    """Of each vessel in one image, relative to the matched vessels near it."""

    contrast: np.ndarray  # of its brighter part
    median_contrast: np.ndarray
    noise: np.ndarray  # over the neighbours' contrast
    light: np.ndarray  # that the tissue around it has, as a share of theirs


def _compare_images(
    missing: CentrelineSamples, matched: CentrelineSamples, own: ImagedVolume, other: ImagedVolume, tolerance: float
) -> np.ndarray:
    """The two columns of `measure_visibility`."""
    owner = np.unique(missing.segment, return_inverse=True)[1]
    middles = pd.DataFrame(missing.points).groupby(owner).mean().to_numpy()
    distance, near = matched.tree.query(middles, list(range(1, min(REFERENCE_SAMPLES, len(matched)) + 1)))
    used, near = np.unique(near, return_inverse=True)
    here, there = (_appearance(missing, owner, matched[used], near, volume, tolerance) for volume in (own, other))

    expected = np.where(here.contrast > FAINT_OWN_SHARE, here.contrast, np.nan) * np.maximum(there.light, DARKEST)
    expected[distance[:, -1] > REFERENCE_REACH * missing.spacing] = np.nan
    visibility = there.contrast / expected

    length, resolution = np.bincount(owner, norms(missing.chords)), max(tolerance, own.voxel, other.voxel)
    independent = np.clip(length / resolution, 1, np.bincount(owner))
    error = QUANTILE_ERROR * np.fmax(there.noise, LEAST_NOISE) / np.sqrt(independent)
    could_be_gone = (length > SHORTEST_CHANGE * resolution) & (there.light > DARKEST)
    visibility[~could_be_gone & (visibility <= PRESENT_ABOVE)] = np.nan
    p_value = special.ndtr((visibility - PRESENT_ABOVE) * expected / error)
    p_value[np.isfinite(p_value) & (there.median_contrast > SEEN_ERRORS * error)] = 1
    return np.column_stack([visibility, p_value])


def _appearance(
    lines: CentrelineSamples,
    owner: np.ndarray,
    references: CentrelineSamples,
    near: np.ndarray,
    volume: ImagedVolume,
    tolerance: float,
) -> _Appearance:
    """`near` has, for each vessel, some rows of `references`."""
    (vessel, ring), (reference, reference_ring) = (_levels(part, volume, tolerance) for part in (lines, references))
    around, tissue = _row_medians(ring), _row_medians(reference_ring)
    typical, background = (_row_medians(values[near]) for values in (reference[:, 0] - tissue, tissue))
    vessel[(vessel == 0) & (background != 0)[owner, None]] = np.nan  # padding, where nothing was imaged
    # Dark vessels have negative contrast, and so have their neighbours.
    typical[typical == 0] = np.nan
    by_offset = pd.DataFrame((vessel - around[:, None]) / typical[owner, None]).groupby(owner)
    contrast, median = (np.fmax.reduce(by_offset.quantile(share).to_numpy(), axis=1) for share in (BRIGHTER_PART, 0.5))

    # Less light lowers the tissue's level, and its variance too, which a camera's offset does not hide. Some of the
    # references may lie in the same shadow, so the brighter half of them is the standard.
    level = pd.Series(around).groupby(owner).median().to_numpy()
    scatter = pd.Series(np.abs(ring - around[:, None]).ravel()).groupby(owner.repeat(ring.shape[1])).median().to_numpy()
    lit = np.where((reference[:, 0] - tissue)[near] / typical[:, None] >= 1, 1, np.nan)
    lit_level = _row_medians(tissue[near] * lit)
    lit_scatter = _row_medians((np.abs(reference_ring - tissue[:, None])[near] * lit[..., None]).reshape(len(near), -1))
    lit_level[lit_level <= lit_scatter] = np.nan  # it has been subtracted, and says nothing of the light
    light = np.fmin(np.fmin(ratio(level, lit_level), ratio(scatter, lit_scatter) ** 2), 1)
    return _Appearance(contrast, median, MAD_TO_DEVIATION * scatter / np.abs(typical), light)


def _levels(lines: CentrelineSamples, volume: ImagedVolume, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """The levels at each sample: at each of `SEARCH_OFFSETS`, and on a ring in the tissue around it."""
    assert volume.read_levels
    tangent = unit_vectors(lines.chords)
    across = unit_vectors(np.cross(tangent, np.eye(3)[np.abs(tangent).argmin(1)]))[:, None]
    ring = np.cos(RING_ANGLES)[:, None] * across + np.sin(RING_ANGLES)[:, None] * np.cross(tangent[:, None], across)
    ring *= (2 * lines.radius + max(tolerance, volume.voxel))[:, None, None]
    points = lines.points[:, None] + np.hstack(
        [np.broadcast_to(tolerance * SEARCH_OFFSETS, (len(lines), *SEARCH_OFFSETS.shape)), ring]
    )
    levels = volume.read_levels(volume.transform.inverse(points))
    return levels[:, : len(SEARCH_OFFSETS)], levels[:, len(SEARCH_OFFSETS) :]


def _row_medians(values: np.ndarray) -> np.ndarray:
    """Without NaNs, and without NumPy's warning for a row of them."""
    return pd.DataFrame(values).median(axis=1).to_numpy(copy=True)
