"""Finish a forest of points: drop its twigs, and put each fork where its arms meet.

A ridge fades or merges with its neighbour near a fork, so the links there are in the right order but the wrong place.
"""

import numpy as np

from vascdask.graph import polylines
from vascdask.graph.chains import Chains, chains
from vascdask.methods.extraction import lines

PRUNINGS = 3
LEAST_EVIDENCE = 30.0  # summed squared signal-to-noise ratio of a twig's own points: two at 4 noise units
LEAST_ALONE = 200.0  # the same for a vessel that joins no other
STUB_VOXELS = 1.5  # a twig must reach this far beyond its parent's wall
BLIND_VOXELS = 1.0  # beyond the radius at a fork; nearer points are hardly trusted
BLIND_TRUST, FADE_VOXELS = 0.02, 1.5  # their weight, and the distance over which it rises to 1
FIT_VOXELS = 4.0  # trust falls off over this distance, as vessels bend
STAY = 0.02  # the weight that holds a fork where it is, against 1 for a good arm
TANGENT = 2.0  # voxels squared: the spread of points along an arm that tells its direction as well as their tangents do
HALF_TRUST = 2.0  # an arm with this many clear points counts for a half
FITS = 3
SMOOTHING_RADII = 0.6  # the ridge of a wide vessel is flat, and wanders
RADIUS_ROWS = 3


def prune_twigs(points: np.ndarray, links: np.ndarray, voxel: float) -> Chains:
    """Without the twigs that noise, or a second ridge inside a wide vessel, would explain."""
    for _ in range(PRUNINGS):
        found, degree = chains(links, len(points)), np.bincount(links.ravel(), minlength=len(points))
        tips, own = degree[found.ends] == 1, degree[found.vertices] < 3
        evidence = polylines.sums(points["signal_to_noise"][found.vertices] ** 2 * own, found.offsets)
        span = np.linalg.norm(np.diff(points["position"][found.ends], axis=1)[:, 0], axis=1)
        short = span < points["radius"][found.ends].max(1) + STUB_VOXELS * voxel
        short &= polylines.sums(own * 1, found.offsets) < 3 + 2 * span / voxel
        weak = tips.any(1) & (short | (evidence < np.where(tips.all(1), LEAST_ALONE, LEAST_EVIDENCE)))
        # Where a vessel ends in twigs alone, the best of them is its end.
        forks = found.ends[np.arange(len(found)), tips.argmin(1)]
        lost, best = np.bincount(forks[weak], minlength=len(points)), np.zeros(len(points))
        np.maximum.at(best, forks[weak], span[weak])
        weak &= ~((degree[forks] > 2) & (lost[forks] >= degree[forks] - 1) & (span == best[forks]))
        links = np.delete(links, found.links[weak[found.link_owners]], axis=0)
    return chains(links, len(points))


def centrelines(points: np.ndarray, found: Chains, voxel: float) -> np.ndarray:
    """A row of z, y, x and radius for each entry of the chains. Each runs straight through a fork's blind zone."""
    path, radius = points["position"][found.vertices], points["radius"][found.vertices].astype(float)
    path[found.end_rows], trusted = _fitted_ends(points, found, voxel)
    radius = lines.running_midmean(radius, trusted, found.offsets, RADIUS_ROWS)
    trusted[found.end_rows] = True
    rows = np.arange(len(path))
    path = np.column_stack([np.interp(rows, rows[trusted], values[trusted]) for values in path.T])
    return np.column_stack([lines.smooth_lines(path, found.offsets, SMOOTHING_RADII * radius / voxel), radius])


def _fitted_ends(points: np.ndarray, found: Chains, voxel: float) -> tuple[np.ndarray, np.ndarray]:
    """Where each chain starts and ends, and which of its entries are clear of the forks there.

    Arrays of shape (entry, 2) hold a value for each end of the entry's chain.
    """
    at_fork = np.bincount(found.ends.ravel())[found.ends] > 2
    forks, fork = np.unique(found.ends[at_fork], return_inverse=True)
    path, ends = points["position"][found.vertices], points["position"][found.ends]
    blind = np.where(at_fork, points["radius"][found.ends] + BLIND_VOXELS * voxel, -np.inf)[found.owners]
    tangent = points["tangent"][found.vertices].astype(float)
    tangent[np.einsum("na,na->n", tangent, lines.tangents(path, found.offsets, 2)) < 0] *= -1
    arc = polylines.steps(path, found.offsets).cumsum()
    along = np.abs(arc[:, None] - arc[found.end_rows][found.owners])
    nearness = np.exp(-0.5 * ((along - blind.clip(0)).clip(0) / (FIT_VOXELS * voxel)) ** 2)
    beyond = np.linalg.norm(path[:, None] - ends[found.owners], axis=2)
    for _ in range(FITS):
        clear = np.clip((beyond - blind) / (FADE_VOXELS * voxel) + 0.5, BLIND_TRUST, 1).prod(1, keepdims=True)
        centre, direction, trust = _arms(path, tangent, clear * nearness, found, voxel)
        # The place nearest to all of a fork's lines, by least squares.
        across = ((np.eye(3) - direction[..., None] * direction[..., None, :]) * trust[..., None, None])[at_fork]
        matrix, pull = np.tile(STAY * np.eye(3), (len(forks), 1, 1)), STAY * points["position"][forks]
        np.add.at(matrix, fork, across)
        np.add.at(pull, fork, np.einsum("nab,nb->na", across, centre[at_fork]))
        ends[at_fork] = np.linalg.solve(matrix, pull[..., None])[fork, :, 0]
        ahead = np.einsum("nsa,nsa->ns", path[:, None] - ends[found.owners], direction[found.owners]) * (1, -1)
        beyond = np.where(along > blind + 2 * FIT_VOXELS * voxel, along, ahead)  # further on, the vessel may turn back
    return ends, (beyond > blind).all(1)


def _arms(
    path: np.ndarray, tangent: np.ndarray, weight: np.ndarray, found: Chains, voxel: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For both ends of each chain, a point on a fitted line, its direction along the chain, and its weight."""
    total = polylines.sums(weight, found.offsets)[..., None]
    centre, direction = (polylines.sums(weight[..., None] * v[:, None], found.offsets) / total for v in (path, tangent))
    away = path[:, None] - centre[found.owners]
    lever = weight * np.einsum("nsa,nsa->ns", away, direction[found.owners])
    direction = TANGENT * direction + polylines.sums(lever[..., None] * away, found.offsets) / total / voxel**2
    direction /= np.maximum(np.linalg.norm(direction, axis=2, keepdims=True), 1e-12)
    return centre, direction, (total / (total + HALF_TRUST))[..., 0]
