"""Follow vessels through a series of graphs that have been brought into one frame."""

from dataclasses import dataclass

import numpy as np

from vascdask.methods.registration.evidence import AGREEING_MISFIT
from vascdask.methods.registration.networks import COMPACT_FLOAT, CentrelineSamples, evenly_spaced_rows, norms
from vascdask.methods.registration.transforms import in_parts
from vascdask.methods.registration.vessels import (
    LEAST_SHARED,
    TOLERANCE_LIMITS,
    TOLERANCE_MEDIANS,
    TOLERANCE_SAMPLES,
)

LEAST_COVERED = 0.7  # of a vessel, by the segments that divide it; and of a segment, by a vessel that is all of it


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Every vessel that any graph has shown, once. Samples are in order of `segment`, which is their vessel."""

    lines: CentrelineSamples
    first_time: np.ndarray  # of each vessel: the graph that its samples were taken from

    def __len__(self) -> int:
        return len(self.first_time)


@dataclass(frozen=True)
class Counterparts:
    """What another graph has at each of some samples."""

    segment: np.ndarray  # that runs along it, or -1
    radius: np.ndarray  # of that segment there
    is_apart: np.ndarray  # no vessel is near, in any direction


def find_tolerance(lines: CentrelineSamples, other: CentrelineSamples) -> float:
    """How far apart two tracings of one vessel may lie, in µm."""
    least, most = np.multiply(TOLERANCE_LIMITS, other.spacing)
    sample = lines[evenly_spaced_rows(len(lines), TOLERANCE_SAMPLES)]
    _, closest, misfit = other.nearest(sample.points, sample.chords, most)
    distances = norms(closest - sample.points)[misfit < AGREEING_MISFIT]
    return float(np.clip(TOLERANCE_MEDIANS * np.median(distances), least, most) if len(distances) else most)


def find_counterparts(lines: CentrelineSamples, other: CentrelineSamples, tolerance: float) -> Counterparts:
    found = Counterparts(*(np.empty(len(lines), kind) for kind in (np.int32, COMPACT_FLOAT, bool)))
    for part in in_parts(len(lines)):
        points, reach = lines.points[part], np.fmax(tolerance, lines.radius[part])  # a wide centreline is less sure
        rows, closest, misfit = other.nearest(points, lines.chords[part], reach)
        found.segment[part], found.radius[part] = (
            np.where(misfit < AGREEING_MISFIT, other.segment[rows], -1),
            other.radius[rows],
        )
        found.is_apart[part] = norms(closest - points) > np.fmax(reach, other.radius[rows])
    return found


def extend_catalogue(
    catalogue: Catalogue, lines: CentrelineSamples, ends: np.ndarray, time: int, tolerance: float
) -> Catalogue:
    """Add what a graph shows for the first time: vessels, and junctions that divide a known vessel into several.

    `ends` has the two nodes of each of its segments.
    """
    known, found = catalogue.lines, find_counterparts(lines, catalogue.lines, tolerance)
    within, share = commonest(lines.segment, found.segment, len(ends))
    is_new = mean_by(lines.segment, found.segment >= 0, len(ends)) < LEAST_SHARED
    lengths = np.bincount(lines.segment, norms(lines.chords) * (found.segment == within[lines.segment]), len(ends))
    is_piece = share > LEAST_SHARED
    is_divided = _find_divided(within[is_piece], ends[is_piece], lengths[is_piece], known)
    is_piece &= is_divided[within]
    # Of a segment that continues a known stump, only the rest is new.
    is_added = is_piece[lines.segment] | (is_new[lines.segment] & (found.segment < 0))

    is_kept, added = ~is_divided[known.segment], lines[np.flatnonzero(is_added)]
    segments, numbers = np.unique(added.segment, return_inverse=True)
    kept_numbers = (np.cumsum(~is_divided, dtype=np.int32) - 1)[known.segment[is_kept]]
    vessels = np.concatenate([kept_numbers, numbers.astype(np.int32) + np.int32((~is_divided).sum())])
    points, chords, radius = (
        np.concatenate([getattr(known, name)[is_kept], getattr(added, name)]) for name in ("points", "chords", "radius")
    )
    first_time = np.concatenate([catalogue.first_time[~is_divided], np.full(len(segments), time)])
    return Catalogue(CentrelineSamples(points, chords, radius, vessels, known.spacing), first_time)


def _find_divided(vessels: np.ndarray, ends: np.ndarray, lengths: np.ndarray, known: CentrelineSamples) -> np.ndarray:
    """Which known vessels are covered by several segments end to end, given the vessel that each segment lies in.

    Pieces with a gap between them are a flaw of one tracing, and divide nothing.
    """
    whole = np.bincount(known.segment, norms(known.chords))
    pieces, covered = (np.bincount(vessels, weights, len(whole)) for weights in (None, lengths))
    shared, span = pieces[vessels] > 1, ends.max(initial=0) + 1
    nodes = np.bincount(np.unique(vessels[shared, None] * span + ends[shared]) // span, minlength=len(whole))
    return (pieces > 1) & (nodes == pieces + 1) & (covered > LEAST_COVERED * whole)


def locate_vessels(
    catalogue: Catalogue, lines: CentrelineSamples, segment_radii: np.ndarray, is_imaged: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each vessel, its segment in a graph or -1, and its radius there; and the samples that no vessel is near.

    `is_imaged` says which of the catalogue's samples the graph could have. A vessel is traced if segments run along
    half of those, and a quarter of them all. One that is all of a segment has its mean radius.
    """
    vessel, count, found = catalogue.lines.segment, len(catalogue), find_counterparts(catalogue.lines, lines, tolerance)
    is_along = found.segment >= 0
    along, possible = (mean_by(vessel, chosen, count) for chosen in (is_along, is_imaged | is_along))
    is_traced = along >= LEAST_SHARED * np.maximum(possible, LEAST_SHARED)
    segments = np.where(is_traced, commonest(vessel, found.segment, count)[0], -1)
    shared = np.bincount(vessel, norms(catalogue.lines.chords) * (found.segment == segments[vessel]), count)
    own_length, length = (np.bincount(each.segment, norms(each.chords)) for each in (catalogue.lines, lines))
    is_whole = shared > LEAST_COVERED * np.maximum(length[segments], own_length * along)
    radii = np.where(is_whole, segment_radii[segments], mean_by(vessel[is_along], found.radius[is_along], count))
    return segments, np.where(is_traced, radii, np.nan), found.is_apart


def mean_by(owners: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """0 for an owner that has no values."""
    return np.bincount(owners, values, count) / np.maximum(np.bincount(owners, minlength=count), 1)


def commonest(owners: np.ndarray, votes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each owner, the vote other than -1 that most of its samples give, or else -1; and the share that give it."""
    best, share = np.full(count, -1), np.zeros(count)
    starts = np.flatnonzero(np.append(True, (owners[1:] != owners[:-1]) | (votes[1:] != votes[:-1])))
    sizes, is_vote, span = np.diff(starts, append=len(owners)), votes[starts] >= 0, np.int64(votes.max()) + 2
    pairs, runs = np.unique(owners[starts[is_vote]] * span + votes[starts[is_vote]], return_inverse=True)
    tally, (owner, vote) = np.bincount(runs, sizes[is_vote]), np.divmod(pairs, span)
    np.maximum.at(share, owner, tally)
    is_best = tally == share[owner]
    best[owner[is_best]] = vote[is_best]
    return best, share / np.maximum(np.bincount(owners, minlength=count), 1)
