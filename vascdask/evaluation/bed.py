"""A random capillary bed around a few wide vessels.

Junction sites are scattered with a least spacing. Bowed capillaries are then tried between neighbouring sites, short
ones first, and each is kept if both sites have room for it and it clears every vessel kept before.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from vascdask.evaluation.linked_points import LinkedPoints

CAPILLARY_RADIUS_UM = (1.8, 3.5)  # mouse cortex
TRUNK_RADIUS_UM = (8.0, 14.0)  # penetrating arterioles and venules
TRUNK_PITCH_UM = 190.0  # one wide vessel for each square of this side, about as in mouse cortex
TRUNK_SITE_STEP_UM = (30.0, 50.0)  # between the places where a capillary may leave a wide vessel
TRUNK_SWAY_UM = 8.0  # amplitude of a wide vessel's meander
TRUNK_WAVELENGTH_UM = (220.0, 400.0)  # long enough to keep its bends far gentler than its radius
TRUNK_TILT = 0.15  # largest slope against the axis that it runs along; neighbours lean alike, so they never meet
SITE_SPACING_UM = 30.0  # the shortest capillary
DARTS_PER_UM3 = 4.5e-5  # sites tried; set so that vessels fill 2-3% of the volume
LONGEST_CHORD_UM = 68.0  # the longest capillary, end to end
CAPILLARY_BOW = 0.11  # standard deviation of a capillary's sideways bow, over its chord; gives a tortuosity near 1.1
LEAST_ANGLE_DEGREES = 65.0  # between two vessels that leave one site
CLEARANCE_UM = 6.0  # wall to wall, before rounding the corners takes up to half of it
JUNCTION_ZONE_UM = 16.0  # beyond a site's wall: vessels that leave at the least angle have parted by here
OVERHANG_UM = 70.0  # the bed goes on this far past each face, so that it is as dense there as inside
PATH_POINTS = 25  # for each vessel between two sites: steps of 1-3 µm
ALONG = np.linspace(0, 1, PATH_POINTS)

Depth = Callable[[np.ndarray], np.ndarray]


def grow_bed(
    extent: np.ndarray, rng: np.random.Generator, wide_vessels: bool, depth: Depth | None = None
) -> LinkedPoints:
    """A bed that overhangs the box from 0 to `extent` µm. With `depth`, it keeps to where that is positive."""
    trunks = _trunks(extent, rng) if wide_vessels else []
    trunk_paths = np.concatenate([np.empty((0, PATH_POINTS, 4)), *trunks])
    if depth is not None:
        trunk_paths = trunk_paths[(depth(trunk_paths[..., :3]) > trunk_paths[..., 3]).all(axis=1)]
    trunk_sites, trunk_ends = np.unique(trunk_paths[:, [0, -1]].reshape(-1, 4), axis=0, return_inverse=True)
    sites = np.concatenate([trunk_sites, _scatter_sites(extent, trunk_paths.reshape(-1, 4), rng)])
    ends, paths = _candidate_capillaries(sites, len(trunk_sites), rng)
    if depth is not None:
        inside = (depth(paths[..., :3]) > paths[..., 3]).all(axis=1)
        ends, paths = ends[inside], paths[inside]
    ends, paths = np.concatenate([trunk_ends.reshape(-1, 2), ends]), np.concatenate([trunk_paths, paths])
    kept = _choose_paths(sites, ends, paths, len(trunk_paths))
    return LinkedPoints.from_paths(sites, ends[kept], paths[kept]).smooth()


def _trunks(extent: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Wide vessels that cross the box side by side, each as paths from site to site, shape (n, points, 4)."""
    axis = rng.integers(3)
    across = np.delete(np.arange(3), axis)
    counts = np.maximum(np.round(extent[across] / TRUNK_PITCH_UM), 1).astype(int)
    tilt = rng.uniform(-TRUNK_TILT, TRUNK_TILT, 2) * min(1, TRUNK_PITCH_UM / extent[axis])
    trunks = []
    for cell in np.ndindex(*counts):
        centre = (np.array(cell) + rng.uniform(0.3, 0.7, 2)) * extent[across] / counts
        stops = [-OVERHANG_UM - rng.uniform(*TRUNK_SITE_STEP_UM)]
        while stops[-1] < extent[axis] + OVERHANG_UM:
            stops.append(stops[-1] + rng.uniform(*TRUNK_SITE_STEP_UM))
        run = np.array([np.linspace(start, stop, PATH_POINTS) for start, stop in pairwise(stops)])
        phase = run[..., None] / rng.uniform(*TRUNK_WAVELENGTH_UM, 2) + rng.random(2)
        path = np.empty((*run.shape, 4))
        path[..., axis] = run
        path[..., across] = (
            centre + tilt * (run[..., None] - extent[axis] / 2) + TRUNK_SWAY_UM * np.sin(2 * np.pi * phase)
        )
        path[..., 3] = np.interp(run, [stops[0], stops[-1]], rng.uniform(*TRUNK_RADIUS_UM, 2))
        trunks.append(path)
    return trunks


def _scatter_sites(extent: np.ndarray, trunk_points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Capillary sites (z, y, x, radius) by dart throwing, clear of each other and of the wide vessels."""
    size = extent + 2 * OVERHANG_UM
    darts = rng.random((round(size.prod() * DARTS_PER_UM3), 3)) * size - OVERHANG_UM
    darts = darts[KDTree(trunk_points[:, :3]).query(darts, distance_upper_bound=SITE_SPACING_UM)[0] == np.inf]
    kept = np.zeros(len(darts), bool)
    for dart, near in enumerate(KDTree(darts).query_ball_point(darts, SITE_SPACING_UM)):
        kept[dart] = not kept[near].any()
    return np.column_stack([darts[kept], rng.uniform(*CAPILLARY_RADIUS_UM, kept.sum())])


def _candidate_capillaries(
    sites: np.ndarray, trunk_site_count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The two sites and the path of each capillary that might be, in the order in which to try them."""
    ends = KDTree(sites[:, :3]).query_pairs(LONGEST_CHORD_UM, output_type="ndarray")
    ends = np.unique(ends[ends[:, 1] >= trunk_site_count], axis=0)
    start = sites[ends[:, 0], :3]
    chord = sites[ends[:, 1], :3] - start
    length = np.linalg.norm(chord, axis=1)
    paths = np.empty((len(ends), PATH_POINTS, 4))
    paths[..., :3] = start[:, None] + ALONG[:, None] * chord[:, None]
    for harmonic in (1, 2):  # a C and an S
        sideways = np.cross(chord, rng.normal(0, CAPILLARY_BOW / harmonic**1.5, chord.shape))
        paths[..., :3] += np.sin(harmonic * np.pi * ALONG)[:, None] * sideways[:, None]
    paths[..., 3] = rng.uniform(*CAPILLARY_RADIUS_UM, (len(ends), 1))
    # Branches of wide vessels go first. The random factor mixes long capillaries in among the short.
    order = np.lexsort((length * rng.uniform(1, 1.6, len(ends)), ends[:, 0] >= trunk_site_count))
    return ends[order], paths[order]


def _choose_paths(sites: np.ndarray, ends: np.ndarray, paths: np.ndarray, trunk_count: int) -> np.ndarray:
    """Which paths to keep: the first `trunk_count`, then each that fits among those kept before it."""
    headings = paths[:, [2, -3], :3] - paths[:, [0, -1], :3]
    headings /= np.linalg.norm(headings, axis=2, keepdims=True)
    pad = paths[..., 3:] + CLEARANCE_UM / 2
    low, high = (paths[..., :3] - pad).min(axis=1), (paths[..., :3] + pad).max(axis=1)
    centres = KDTree((low + high) / 2)
    widest = (high - low).max(initial=0)
    sharpest = np.cos(np.radians(LEAST_ANGLE_DEGREES))
    leaving: list[list[np.ndarray]] = [[] for _ in sites]
    kept = np.zeros(len(paths), bool)
    for index, pair in enumerate(ends.tolist()):
        if index >= trunk_count:
            if any(len(leaving[site]) == 3 for site in pair):
                continue
            if any(old @ headings[index, end] > sharpest for end in (0, 1) for old in leaving[pair[end]]):
                continue
            reach = (widest + (high[index] - low[index]).max()) / 2
            near = np.array(centres.query_ball_point(centres.data[index], reach, p=np.inf))
            near = near[kept[near]]
            near = near[((low[near] < high[index]) & (high[near] > low[index])).all(axis=1)]
            if not _clears(paths[index], pair, paths[near], ends[near], sites):
                continue
        kept[index] = True
        for site, heading in zip(pair, headings[index], strict=True):
            leaving[site].append(heading)
    return kept


def _clears(path: np.ndarray, pair: list[int], others: np.ndarray, other_ends: np.ndarray, sites: np.ndarray) -> bool:
    """Whether a path keeps its distance from the others, except close to a site that it shares with them."""
    points = others.reshape(-1, 4)
    gaps = cdist(points[:, :3], path[:, :3]) - points[:, 3:] - path[:, 3]
    close = (gaps < CLEARANCE_UM).reshape(-1, PATH_POINTS, PATH_POINTS).any(axis=1)
    for site in pair:
        in_zone = np.linalg.norm(path[:, :3] - sites[site, :3], axis=1) < sites[site, 3] + JUNCTION_ZONE_UM
        close &= ~np.outer((other_ends == site).any(axis=1), in_zone)
    return not close.any()
