"""Global alignment: Almasi's 5.2, with the pose searched for and then put to a test."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vascdask.errors import VascdaskError
from vascdask.methods.registration import poses
from vascdask.methods.registration.evidence import RELIABLE_STRENGTH, Evidence, weigh
from vascdask.methods.registration.growth import drawn, grow_alignment
from vascdask.methods.registration.networks import CentrelineSamples, Network, norms, spread_rows
from vascdask.methods.registration.transforms import Transform, fit_affine, fit_smooth, similarities

Side = tuple[Network, CentrelineSamples]

PATCH_SAMPLES = 3000  # a pose is judged on this much of a graph, some 500 nodes, which an affine map can fit
FITTED_SAMPLES = 500  # of a patch, at each step of refining a pose
FIRST_SAMPLES = 64  # what a pose from one junction is known to fit
CLEAR_STRENGTH = 70.0  # with this much, no wider search is made
RIVAL_SHARE = 0.85  # of the best pose's strength; another pose that reaches it makes the answer ambiguous
MIRROR, MIRROR_LEAD = Transform(np.diag([-1.0, 1, 1])), 3.0  # two symmetric subjects fit about alike either way
TRIED_POSES = 4  # distinct ones, from each search
RETRIES = 2
GUESSES = (1500, 30_000)  # in the first and second search of junctions, at least
MOST_STRETCH = 2.0  # of one axis against another; more is a fit that has collapsed
MOST_STRAIN = 0.25  # that a warp is taken to have, in telling poses apart
INVERSION_SAMPLES = 200_000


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
        if not best.evidence.is_reliable:  # the user's word is then all that there is
            best = Trial(start, weigh(_patch(source[1], best.centre).moved(start), target[1]), best.centre)
    transform = best.transform
    if best.evidence.is_reliable:
        tolerance = max(best.evidence.tolerance, poses.TOLERANCE * target[0].spacing)
        transform = grow_alignment(transform, _patch(source[1], best.centre), source[1], target[1], tolerance)
    if swapped:
        points = source[1].points[spread_rows(len(source[1]), INVERSION_SAMPLES)]
        transform = fit_smooth(transform(points), points, np.ones(len(points)), moving[0].spacing)
    return transform, best.evidence


def _search(source: Side, target: Side) -> Trial:
    """Try the pose as given and then ever costlier guesses, until one is clearly right."""
    mine, theirs = source[1], target[1]
    sample = mine.points[spread_rows(len(mine), PATCH_SAMPLES)]
    shared = sample[theirs.tree.query(sample, distance_upper_bound=theirs.spacing)[0] < np.inf]
    given = [_tried(Transform(), np.median(shared, axis=0), mine, theirs, False)] if len(shared) else []
    trials = [Trial(Transform(), Evidence(), sample[0]), *given]
    for guesses, local in _guesses(source, target):
        trials += _distinct_trials(guesses, local, trials, mine, theirs)
        best = max(trials, key=lambda trial: trial.evidence.strength)
        if best.evidence.strength >= CLEAR_STRENGTH:
            break
    else:  # two subjects agree only loosely, and a pose settles slowly between them
        for _ in range(RETRIES):
            trials.append(_tried(best.transform, best.centre, mine, theirs, False))
            best = max(best, trials[-1], key=lambda trial: trial.evidence.strength)
    if _mirror_strength(source, target, best.centre) > max(MIRROR_LEAD * best.evidence.strength, CLEAR_STRENGTH):
        raise NoAlignment("no reliable alignment: the graphs fit far better mirrored; add --mirrored, or take it away")
    if not best.evidence.is_reliable:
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


def _distinct_trials(
    guesses: poses.Poses, local: bool, earlier: list[Trial], source: CentrelineSamples, target: CentrelineSamples
) -> list[Trial]:
    """Refine the first few guesses that are no repeat. A pose from one junction may fail where its like succeeds."""
    trials: list[Trial] = []
    for matrix, shift, centre in zip(guesses.matrices, guesses.shifts, guesses.centres, strict=True):
        guess, known = Transform(matrix, shift), [] if local else list(trials)
        known += [trial for trial in earlier + trials if trial.evidence.is_reliable]
        if len(trials) < TRIED_POSES and not any(_alike(guess, trial, centre, target) for trial in known):
            trials.append(_tried(guess, centre, source, target, local))
    return trials


def _mirror_strength(source: Side, target: Side, centre: np.ndarray) -> float:
    """How well a patch fits in mirror image. A stack taken back to front can half fit by its symmetric parts."""
    patch = _patch(source[1], centre)
    near = norms(source[0].nodes - centre) <= norms(patch.points[-1] - centre)
    mirrored = source[0].around(near)[0].moved(MIRROR), patch.moved(MIRROR)
    guesses = next(_guesses(mirrored, target))[0][:2]
    return max(
        (trial.evidence.strength for trial in _distinct_trials(guesses, True, [], mirrored[1], target[1])), default=0
    )


def _guesses(source: Side, target: Side) -> Iterator[tuple[poses.Poses, bool]]:
    """Batches of poses, and whether they hold only near their centres."""
    lines, more = (source[1], target[1]), len(target[0].nodes) // 30
    for count in GUESSES:
        yield poses.from_junctions(source[0], target[0], lines, count + more, whole_arms=True), True
    yield poses.from_junctions(source[0], target[0], lines, GUESSES[1] + more, whole_arms=False), True
    yield poses.from_outlines(*lines), False


def _alike(pose: Transform, trial: Trial, centre: np.ndarray, target: CentrelineSamples) -> bool:
    """Could a pose that holds at `centre` and a trial be two views of one warped map?"""
    other = trial.transform
    turned = np.linalg.norm(pose.matrix - other.matrix, 2) > 2 * MOST_STRAIN * other.scale
    slack = target.spacing + MOST_STRAIN * other.scale * norms(centre - trial.centre)
    return not turned and bool(norms(pose(centre) - other(centre)) < slack)


def _patch(lines: CentrelineSamples, centre: np.ndarray) -> CentrelineSamples:
    """The samples around a point, the nearest first."""
    return lines[lines.tree.query(centre, min(PATCH_SAMPLES, len(lines)))[1]]


def _tried(
    transform: Transform, centre: np.ndarray, source: CentrelineSamples, target: CentrelineSamples, local: bool
) -> Trial:
    """Refine a pose by iterated closest points: outwards from its centre if `local`, or else from coarse to fine."""
    patch = _patch(source, centre)
    if local:
        counts = np.geomspace(FIRST_SAMPLES, len(patch), 7).astype(int).tolist()
        steps = [(count, 1.5) for count in counts] + [(len(patch), 1.0)] * 2
    else:
        steps = [(len(patch), widening) for widening in (4, 3, 3, 2, 2, 1.5, 1.5, 1, 1)]
    for count, widening in steps:
        samples = patch[spread_rows(min(count, len(patch)), FITTED_SAMPLES)]
        tolerance = widening * poses.TOLERANCE * min(source.spacing * transform.scale, target.spacing)
        transform = fit_affine(samples.points, *drawn(samples, transform, target, tolerance), source.spacing)
        most, _, least = np.linalg.svd(transform.matrix, compute_uv=False)
        if not (most < MOST_STRETCH * least and poses.SCALES[0] < transform.scale < poses.SCALES[1]):
            return Trial(Transform(), Evidence(), centre)
    return Trial(transform, weigh(patch.moved(transform), target), centre)
