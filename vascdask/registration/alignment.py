"""Global alignment: Almasi's 5.2, with the pose searched for and then put to a test."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vascdask.errors import VascdaskError
from vascdask.registration import poses
from vascdask.registration.evidence import Evidence, weigh
from vascdask.registration.networks import Centrelines, Network, norms, spread_rows
from vascdask.registration.transforms import Transform, fit_affine, fit_smooth, similarities

Side = tuple[Network, Centrelines]

PATCH_SAMPLES = 3000  # a pose is judged on this much of a graph, some 500 nodes, which an affine map can fit
FITTED_SAMPLES = 500  # of a patch, at each step of refining a pose
FIRST_SAMPLES = 64  # what a pose from one junction is known to fit
RELIABLE_STRENGTH = 35.0  # see docs/registration.md for what unrelated graphs reach
CLEAR_STRENGTH = 70.0  # with this much, no wider search is made
RIVAL_SHARE = 0.85  # of the best pose's strength; another pose that reaches it makes the answer ambiguous
TRIED_POSES = 4  # distinct ones, from each search
GUESSES = (1500, 30_000)  # in the first and second search of junctions, at least
MOST_STRETCH = 2.0  # of one axis against another; more is a fit that has collapsed
MOST_STRAIN = 0.25  # that a warp is taken to have, in telling poses apart
GROWTH_STEP = 1.5  # spacings by which the aligned region widens; the strain over this stays within tolerance
SHELLS = 3  # a sample is drawn to the target in so many steps running
GROWTH_SAMPLES = 200_000


class NoAlignment(VascdaskError):
    """The graphs do not agree at any pose, or agree at several."""


@dataclass(frozen=True)
class Trial:
    transform: Transform
    evidence: Evidence
    centre: np.ndarray  # of the patch, in the source's frame


def align(fixed: Side, moving: Side, landmarks: np.ndarray | None = None) -> tuple[Transform, Evidence]:
    """The map from moving to fixed, near enough to match nodes. `landmarks` is (2, k, 3): fixed, then moving."""
    swapped = len(moving[1]) > 2 * len(fixed[1])  # the search places the smaller graph in the larger
    source, target = (fixed, moving) if swapped else (moving, fixed)
    if landmarks is None:
        best = _search(source, target)
    else:
        mine, theirs = landmarks if swapped else landmarks[::-1]
        start = Transform(*similarities(mine, theirs, np.ones(len(mine))))
        best = _tried(start, mine.mean(0), source[1], target[1], False)
        if best.evidence.strength < RELIABLE_STRENGTH:  # the user's word is then all that there is
            best = Trial(start, weigh(_patch(source[1], best.centre).moved(start), target[1]), best.centre)
    transform = _grown(best, source[1], target[1]) if best.evidence.strength >= RELIABLE_STRENGTH else best.transform
    if swapped:
        points = source[1].points[spread_rows(len(source[1]), GROWTH_SAMPLES)]
        transform = fit_smooth(transform(points), points, np.ones(len(points)), moving[0].spacing)
    return transform, best.evidence


def _search(source: Side, target: Side) -> Trial:
    """Try the pose as given and then ever costlier guesses, until one is clearly right."""
    mine, theirs = source[1], target[1]
    sample = mine.points[spread_rows(len(mine), PATCH_SAMPLES)]
    shared = sample[theirs.tree.query(sample, distance_upper_bound=theirs.spacing)[0] < np.inf]
    given = [_tried(Transform(), np.median(shared, axis=0), mine, theirs, False)] if len(shared) else []
    trials, best = list(given), Trial(Transform(), Evidence(), sample[0])
    for guesses, local in _guesses(source, target):
        fresh = 0
        for matrix, shift, centre in zip(guesses.matrices, guesses.shifts, guesses.centres, strict=True):
            guess = Transform(matrix, shift)
            found = [trial for trial in trials if trial.evidence.strength >= RELIABLE_STRENGTH]
            if fresh < TRIED_POSES and not any(_alike(guess, trial, centre, theirs) for trial in found):
                trials.append(_tried(guess, centre, mine, theirs, local))
                fresh += 1
        best = max(trials, key=lambda trial: trial.evidence.strength, default=best)
        if best.evidence.strength >= CLEAR_STRENGTH:
            break
    if best.evidence.strength < RELIABLE_STRENGTH:
        raise NoAlignment(
            f"no reliable alignment: at the best pose {best.evidence.agreement:.0%} of the vessels agree, against "
            f"{best.evidence.chance:.0%} by chance (strength {best.evidence.strength:.0f}, of {RELIABLE_STRENGTH:.0f} "
            "needed); if the graphs do overlap, check their voxel sizes or give --landmarks"
        )
    rivals = [
        trial
        for trial in trials
        if trial.evidence.strength >= RIVAL_SHARE * best.evidence.strength
        and not _alike(trial.transform, best, trial.centre, theirs)
    ]
    if rivals and not (given and _alike(given[0].transform, best, given[0].centre, theirs)):
        raise NoAlignment("no reliable alignment: several poses fit as well, as in a symmetric graph; give --landmarks")
    return best


def _guesses(source: Side, target: Side) -> Iterator[tuple[poses.Poses, bool]]:
    """Batches of poses, and whether they hold only near their centres."""
    lines, more = (source[1], target[1]), len(target[0].nodes) // 30
    for count in GUESSES:
        yield poses.from_junctions(source[0], target[0], lines, count + more, whole_arms=True), True
    yield poses.from_junctions(source[0], target[0], lines, GUESSES[1] + more, whole_arms=False), True
    yield poses.from_outlines(*lines), False


def _alike(pose: Transform, trial: Trial, centre: np.ndarray, target: Centrelines) -> bool:
    """Could a pose that holds at `centre` and a trial be two views of one warped map?"""
    other = trial.transform
    turned = np.linalg.norm(pose.matrix - other.matrix, 2) > 2 * MOST_STRAIN * other.scale
    slack = target.spacing + MOST_STRAIN * other.scale * norms(centre - trial.centre)
    return not turned and bool(norms(pose(centre) - other(centre)) < slack)


def _patch(lines: Centrelines, centre: np.ndarray) -> Centrelines:
    """The samples around a point, the nearest first."""
    return lines[lines.tree.query(centre, min(PATCH_SAMPLES, len(lines)))[1]]


def _tried(transform: Transform, centre: np.ndarray, source: Centrelines, target: Centrelines, local: bool) -> Trial:
    """Refine a pose by iterated closest points: outwards from its centre if `local`, or else from coarse to fine."""
    patch = _patch(source, centre)
    if local:
        counts = np.geomspace(FIRST_SAMPLES, len(patch), 7).astype(int).tolist()
        steps = [(count, 1.5) for count in counts] + [(len(patch), 1.0)] * 2
    else:
        steps = [(len(patch), widening) for widening in (4, 3, 3, 2, 2, 1.5, 1.5, 1, 1)]
    for count, widening in steps:
        samples = patch[spread_rows(min(count, len(patch)), FITTED_SAMPLES)]
        moved = samples.moved(transform)
        tolerance = widening * poses.TOLERANCE * min(moved.spacing, target.spacing)
        _, feet, misfit = target.nearest(moved.points, moved.chords, tolerance)
        transform = fit_affine(samples.points, feet, np.exp(-misfit / 2), source.spacing)
        most, _, least = np.linalg.svd(transform.matrix, compute_uv=False)
        if not (most < MOST_STRETCH * least and poses.SCALES[0] < transform.scale < poses.SCALES[1]):
            return Trial(Transform(), Evidence(), centre)
    return Trial(transform, weigh(patch.moved(transform), target), centre)


def _grown(trial: Trial, source: Centrelines, target: Centrelines) -> Transform:
    """Carry an alignment from its patch over the whole source, a shell at a time, bending it as it goes."""
    samples = source[spread_rows(len(source), int(np.clip(len(source) // 3, PATCH_SAMPLES, GROWTH_SAMPLES)))]
    samples = samples[np.argsort(norms(samples.points - trial.centre))]
    distance, step = norms(samples.points - trial.centre), GROWTH_STEP * source.spacing
    transform, tolerance = trial.transform, max(trial.evidence.tolerance, poses.TOLERANCE * target.spacing)
    feet, weights = np.zeros_like(samples.points), np.zeros(len(samples))
    radius, inner, outer = np.median(norms(_patch(source, trial.centre).points - trial.centre)), 0, 0
    while inner < len(samples):
        outer = max(int(np.searchsorted(distance, radius)), min(outer + FIRST_SAMPLES, len(samples)))
        shell = samples[np.arange(inner, outer)].moved(transform)
        _, feet[inner:outer], misfit = target.nearest(shell.points, shell.chords, tolerance)
        weights[inner:outer] = np.exp(-misfit / 2)
        transform = fit_smooth(samples.points[:outer], feet[:outer], weights[:outer], source.spacing)
        radius = max(radius, distance[outer - 1]) + step
        inner = min(int(np.searchsorted(distance, radius - SHELLS * step)), outer)
    return transform
