"""Carry an alignment from the patch where it was found over a whole graph, bending it as it goes."""

import numpy as np

from vascdask.methods.registration.networks import CentrelineSamples, spread_rows
from vascdask.methods.registration.transforms import Transform, fit_smooth

SAMPLES = (3000, 400_000)  # the fewest and the most; between them, every third
NEIGHBOURS = 24  # samples whose agreement is pooled, and over which the front advances in a step
TRUSTED_SHARE = 0.5  # of the agreement in the patch
VISITS = 3  # to a sample once it is trusted
POLISHING = (1.5, 1.5, 1.0, 1.0, 0.7, 0.7)  # the tolerance at each step, over the one given
NEGLIGIBLE = 0.01  # agreement
LEAST_PROGRESS = 0.001  # the share by which the trusted region must widen in a step


def grow_alignment(
    transform: Transform,
    patch: CentrelineSamples,
    source: CentrelineSamples,
    target: CentrelineSamples,
    tolerance: float,
) -> Transform:
    """Draw the samples at the edge of the aligned region to the target, refit, and repeat while the region widens.

    The front waits where the deformation is strong, and stops where the graphs no longer overlap.
    """
    samples = _sampled(source)
    near = samples.tree.query(samples.points, min(NEIGHBOURS, len(samples)))[1].astype(np.int32)

    enough = TRUSTED_SHARE * drawn(patch, transform, target, tolerance)[1].mean()
    feet, weights, visits = np.zeros_like(samples.points), np.zeros(len(samples)), np.zeros(len(samples), int)
    reached, trusted = np.zeros(len(samples), bool), np.zeros(len(samples), bool)
    reached[samples.tree.query(patch.points)[1]] = True
    stalled = 0
    while stalled < VISITS:
        active, before = np.flatnonzero(reached & (visits < VISITS)), trusted.sum()
        feet[active], weights[active] = drawn(samples[active], transform, target, tolerance)
        trusted[active] |= weights[near[active]].mean(1) > enough
        visits += trusted
        if not trusted.any():
            break
        used = np.zeros(len(samples), bool)
        used[near[trusted]] = True
        transform = fit_smooth(samples.points[used], feet[used], weights[used], source.spacing)
        reached |= used | used[near].any(1)
        stalled = stalled + 1 if trusted.sum() <= before * (1 + LEAST_PROGRESS) else 0
    return transform


def refine_alignment(
    transform: Transform, source: CentrelineSamples, target: CentrelineSamples, tolerance: float
) -> Transform:
    """Fit a nearly right map to the centrelines. Tracing moves junctions and tips along a vessel, but not across it."""
    samples = _sampled(source)
    for widening in POLISHING:
        feet, weights = drawn(samples, transform, target, widening * tolerance)
        if (used := weights > NEGLIGIBLE).sum() >= NEIGHBOURS:
            transform = fit_smooth(samples.points[used], feet[used], weights[used], source.spacing)
    return transform


def _sampled(lines: CentrelineSamples) -> CentrelineSamples:
    return lines[spread_rows(len(lines), int(np.clip(len(lines) // 3, *SAMPLES)))]


def drawn(
    lines: CentrelineSamples, transform: Transform, target: CentrelineSamples, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Where each sample belongs on the target, and how well it agrees there, from 0 to 1."""
    moved = lines.moved(transform)
    _, feet, misfit = target.nearest(moved.points, moved.chords, tolerance)
    return feet, np.exp(-misfit / 2)
