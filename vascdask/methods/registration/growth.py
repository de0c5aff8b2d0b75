"""Carry an alignment from the patch where it was found over a whole graph, bending it as it goes."""

import numpy as np

from vascdask.methods.registration.networks import CentrelineSamples, evenly_spaced_rows
from vascdask.methods.registration.transforms import Transform, fit_smooth

SAMPLE_LIMITS = (3000, 400_000)  # the fewest and the most; between them, every third
NEIGHBOURS = 24  # samples whose agreement is pooled, and over which the front advances in a step
TRUSTED_SHARE = 0.5  # of the agreement in the patch
VISITS = 3  # to a sample once it is trusted
REFINING_TOLERANCES = (1.5, 1.5, 1.0, 1.0, 0.7, 0.7)  # the tolerance at each step, over the one given
NEGLIGIBLE = 0.01  # agreement
LEAST_PROGRESS = 0.001  # the share by which the trusted region must widen in a step


def grow_alignment(
    transform: Transform,
    patch: CentrelineSamples,
    source: CentrelineSamples,
    target: CentrelineSamples,
    tolerance: float,
) -> Transform:
    """Match the samples at the edge of the aligned region to the target, refit, and repeat while the region widens.

    The front waits where the deformation is strong, and stops where the graphs no longer overlap.
    """
    samples = _subsample(source)
    near = samples.tree.query(samples.points, min(NEIGHBOURS, len(samples)))[1].astype(np.int32)

    enough = TRUSTED_SHARE * closest_points(patch, transform, target, tolerance)[1].mean()
    closest, weights, visits = np.zeros_like(samples.points), np.zeros(len(samples)), np.zeros(len(samples), int)
    reached, trusted = np.zeros(len(samples), bool), np.zeros(len(samples), bool)
    reached[samples.tree.query(patch.points)[1]] = True
    stalled = 0
    while stalled < VISITS:
        active, before = np.flatnonzero(reached & (visits < VISITS)), trusted.sum()
        closest[active], weights[active] = closest_points(samples[active], transform, target, tolerance)
        trusted[active] |= weights[near[active]].mean(1) > enough
        visits += trusted
        if not trusted.any():
            break
        used = np.zeros(len(samples), bool)
        used[near[trusted]] = True
        transform = fit_smooth(samples.points[used], closest[used], weights[used], source.spacing)
        reached |= used | used[near].any(1)
        stalled = stalled + 1 if trusted.sum() <= before * (1 + LEAST_PROGRESS) else 0
    return transform


def refine_alignment(
    transform: Transform, source: CentrelineSamples, target: CentrelineSamples, tolerance: float
) -> Transform:
    """Fit a nearly right map to the centrelines. Tracing moves junctions and tips along a vessel, but not across it."""
    samples = _subsample(source)
    for widening in REFINING_TOLERANCES:
        closest, weights = closest_points(samples, transform, target, widening * tolerance)
        if (used := weights > NEGLIGIBLE).sum() >= NEIGHBOURS:
            transform = fit_smooth(samples.points[used], closest[used], weights[used], source.spacing)
    return transform


def _subsample(lines: CentrelineSamples) -> CentrelineSamples:
    return lines[evenly_spaced_rows(len(lines), int(np.clip(len(lines) // 3, *SAMPLE_LIMITS)))]


def closest_points(
    lines: CentrelineSamples, transform: Transform, target: CentrelineSamples, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Where each sample belongs on the target, and how well it agrees there, from 0 to 1."""
    moved = lines.apply_transform(transform)
    _, closest, misfit = target.nearest(moved.points, moved.chords, tolerance)
    return closest, np.exp(-misfit / 2)
