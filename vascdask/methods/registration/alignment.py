"""Global alignment: Almasi's 5.2, with the pose searched for and then put to a test."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vascdask.errors import VascdaskError
from vascdask.methods.registration import poses
from vascdask.methods.registration.evidence import RELIABLE_STRENGTH, Evidence, weigh_evidence
from vascdask.methods.registration.growth import closest_points, grow_alignment
from vascdask.methods.registration.networks import CentrelineSamples, Network, evenly_spaced_rows, norms
from vascdask.methods.registration.transforms import Transform, fit_affine, fit_similarities, fit_smooth

PreparedGraph = tuple[Network, CentrelineSamples]

PATCH_SAMPLES = 3000  # a pose is judged on this much of a graph, some 500 nodes, which an affine map can fit
FITTED_SAMPLES = 500  # of a patch, at each step of refining a pose
FIRST_SAMPLES = 64  # what a pose from one junction is known to fit
CLEAR_STRENGTH = 70.0  # with this much, no wider search is made
RIVAL_SHARE = 0.85  # of the best pose's strength; another pose that reaches it makes the answer ambiguous
MIRROR, MIRROR_LEAD = Transform(np.diag([-1.0, 1, 1])), 3.0  # two symmetric subjects fit about alike either way
TRIED_POSES = 4  # distinct ones, from each search
RETRIES = 2
CANDIDATE_POSES = (1500, 30_000)  # in the first and second search of junctions, at least
MOST_STRETCH = 2.0  # of one axis against another; more is a fit that has collapsed
MOST_STRAIN = 0.25  # that a warp is taken to have, in telling poses apart
INVERSION_SAMPLES = 200_000


class NoAlignment(VascdaskError):
    """The graphs do not agree at any pose, or agree at several."""


@dataclass(frozen=True)
class ScoredPose:
    transform: Transform
    evidence: Evidence
    centre: np.ndarray  # of the patch, in the source's frame


def align(
    fixed: PreparedGraph, moving: PreparedGraph, landmarks: np.ndarray | None = None
) -> tuple[Transform, Evidence]:
    """The map from moving to fixed, near enough to match nodes. `landmarks` is (2, k, 3): fixed, then moving."""
    swapped = len(moving[1]) > 2 * len(fixed[1])  # the search places the smaller graph in the larger
    source, target = (fixed, moving) if swapped else (moving, fixed)
    if landmarks is None:
        best = _search(source, target)
    else:
        mine, theirs = landmarks if swapped else landmarks[::-1]
        start = Transform(*fit_similarities(mine, theirs, np.ones(len(mine))))
        best = _refine_pose(start, mine.mean(0), source[1], target[1], False)
        if not best.evidence.is_reliable:  # the landmarks are then taken as they are
            best = ScoredPose(
                start, weigh_evidence(_patch(source[1], best.centre).apply_transform(start), target[1]), best.centre
            )
    transform = best.transform
    if best.evidence.is_reliable:
        tolerance = max(best.evidence.tolerance, poses.POSE_TOLERANCE * target[0].spacing)
        transform = grow_alignment(transform, _patch(source[1], best.centre), source[1], target[1], tolerance)
    if swapped:
        points = source[1].points[evenly_spaced_rows(len(source[1]), INVERSION_SAMPLES)]
        transform = fit_smooth(transform(points), points, np.ones(len(points)), moving[0].spacing)
    return transform, best.evidence


def _search(source: PreparedGraph, target: PreparedGraph) -> ScoredPose:
    """Try the pose as given and then ever costlier candidates, until one is clearly right."""
    mine, theirs = source[1], target[1]
    sample = mine.points[evenly_spaced_rows(len(mine), PATCH_SAMPLES)]
    shared = sample[theirs.tree.query(sample, distance_upper_bound=theirs.spacing)[0] < np.inf]
    given = [_refine_pose(Transform(), np.median(shared, axis=0), mine, theirs, False)] if len(shared) else []
    scored_poses = [ScoredPose(Transform(), Evidence(), sample[0]), *given]
    for candidates, local in _candidate_poses(source, target):
        scored_poses += _refine_distinct_poses(candidates, local, scored_poses, mine, theirs)
        best = max(scored_poses, key=lambda scored: scored.evidence.strength)
        if best.evidence.strength >= CLEAR_STRENGTH:
            break
    else:  # two subjects agree only loosely, and a pose settles slowly between them
        for _ in range(RETRIES):
            scored_poses.append(_refine_pose(best.transform, best.centre, mine, theirs, False))
            best = max(best, scored_poses[-1], key=lambda scored: scored.evidence.strength)
    if _mirror_strength(source, target, best.centre) > max(MIRROR_LEAD * best.evidence.strength, CLEAR_STRENGTH):
        raise NoAlignment("no reliable alignment: the graphs fit far better mirrored; add --mirrored, or take it away")
    if not best.evidence.is_reliable:
        raise NoAlignment(
            f"no reliable alignment: at the best pose {best.evidence.agreement:.0%} of the vessels agree, against "
            f"{best.evidence.chance:.0%} by chance (strength {best.evidence.strength:.0f}, of {RELIABLE_STRENGTH:.0f} "
            "needed); if the graphs do overlap, check their voxel sizes or give --landmarks"
        )
    rivals = [
        scored
        for scored in scored_poses
        if scored.evidence.strength >= RIVAL_SHARE * best.evidence.strength
        and not _are_alike(scored.transform, best, scored.centre, theirs)
    ]
    if rivals and not (given and _are_alike(given[0].transform, best, given[0].centre, theirs)):
        raise NoAlignment("no reliable alignment: several poses fit as well, as in a symmetric graph; give --landmarks")
    return best


def _refine_distinct_poses(
    candidates: poses.Poses,
    local: bool,
    earlier: list[ScoredPose],
    source: CentrelineSamples,
    target: CentrelineSamples,
) -> list[ScoredPose]:
    """Refine the first few new candidates. A pose from one junction may fail where a similar one succeeds."""
    scored_poses: list[ScoredPose] = []
    for matrix, shift, centre in zip(candidates.matrices, candidates.shifts, candidates.centres, strict=True):
        candidate, known = Transform(matrix, shift), [] if local else list(scored_poses)
        known += [scored for scored in earlier + scored_poses if scored.evidence.is_reliable]
        if len(scored_poses) < TRIED_POSES and not any(
            _are_alike(candidate, scored, centre, target) for scored in known
        ):
            scored_poses.append(_refine_pose(candidate, centre, source, target, local))
    return scored_poses


def _mirror_strength(source: PreparedGraph, target: PreparedGraph, centre: np.ndarray) -> float:
    """How well a patch fits in mirror image. A stack taken back to front can half fit by its symmetric parts."""
    patch = _patch(source[1], centre)
    near = norms(source[0].nodes - centre) <= norms(patch.points[-1] - centre)
    network = source[0].select(np.flatnonzero(near[source[0].ends].any(1)))[0]
    mirrored = network.apply_transform(MIRROR), patch.apply_transform(MIRROR)
    candidates = next(_candidate_poses(mirrored, target))[0][:2]
    return max(
        (scored.evidence.strength for scored in _refine_distinct_poses(candidates, True, [], mirrored[1], target[1])),
        default=0,
    )


def _candidate_poses(source: PreparedGraph, target: PreparedGraph) -> Iterator[tuple[poses.Poses, bool]]:
    """Batches of poses, and whether they hold only near their centres."""
    lines, more = (source[1], target[1]), len(target[0].nodes) // 30
    for count in CANDIDATE_POSES:
        yield poses.poses_from_junctions(source[0], target[0], lines, count + more, whole_arms=True), True
    yield poses.poses_from_junctions(source[0], target[0], lines, CANDIDATE_POSES[1] + more, whole_arms=False), True
    yield poses.poses_from_principal_axes(*lines), False


def _are_alike(pose: Transform, scored: ScoredPose, centre: np.ndarray, target: CentrelineSamples) -> bool:
    """Could a pose that holds at `centre` and a scored pose belong to one warped map?"""
    other = scored.transform
    turned = np.linalg.norm(pose.matrix - other.matrix, 2) > 2 * MOST_STRAIN * other.scale
    slack = target.spacing + MOST_STRAIN * other.scale * norms(centre - scored.centre)
    return not turned and bool(norms(pose(centre) - other(centre)) < slack)


def _patch(lines: CentrelineSamples, centre: np.ndarray) -> CentrelineSamples:
    """The samples around a point, the nearest first."""
    return lines[lines.tree.query(centre, min(PATCH_SAMPLES, len(lines)))[1]]


def _refine_pose(
    transform: Transform, centre: np.ndarray, source: CentrelineSamples, target: CentrelineSamples, local: bool
) -> ScoredPose:
    """Refine a pose by iterated closest points: outwards from its centre if `local`, or else from coarse to fine."""
    patch = _patch(source, centre)
    if local:
        counts = np.geomspace(FIRST_SAMPLES, len(patch), 7).astype(int).tolist()
        steps = [(count, 1.5) for count in counts] + [(len(patch), 1.0)] * 2
    else:
        steps = [(len(patch), widening) for widening in (4, 3, 3, 2, 2, 1.5, 1.5, 1, 1)]
    for count, widening in steps:
        samples = patch[evenly_spaced_rows(min(count, len(patch)), FITTED_SAMPLES)]
        tolerance = widening * poses.POSE_TOLERANCE * min(source.spacing * transform.scale, target.spacing)
        transform = fit_affine(samples.points, *closest_points(samples, transform, target, tolerance), source.spacing)
        most, _, least = np.linalg.svd(transform.matrix, compute_uv=False)
        if not (most < MOST_STRETCH * least and poses.SCALES[0] < transform.scale < poses.SCALES[1]):
            return ScoredPose(Transform(), Evidence(), centre)
    return ScoredPose(transform, weigh_evidence(patch.apply_transform(transform), target), centre)
