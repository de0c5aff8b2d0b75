"""What changed between two registered graphs: vessels lost, gained, wider and narrower."""

import numpy as np
import pandas as pd

from vascdask.graph.tables import POSITION
from vascdask.methods.false_discoveries import q_values
from vascdask.methods.registration.networks import CentrelineSamples, norms, unit_vectors
from vascdask.methods.registration.radius_changes import LEAST_WIDENING, weigh_radius_changes
from vascdask.methods.registration.vessels import SegmentMatches
from vascdask.methods.registration.visibility import ImagedVolume, call_absences, measure_visibility, select_judged

CHANGE_KINDS = ("lost", "gained", "wider", "narrower", "untraced", "uncertain")
SHORTEST_RESIZED = 3.0  # in radii; a shorter segment lies within its junctions, and has no radius of its own
SHORTEST_CUT = 6.0  # the same where a face cuts it, since the face also cuts its last sections


def find_changes(
    vessels: SegmentMatches,
    lines: tuple[CentrelineSamples, CentrelineSamples],
    volumes: tuple[ImagedVolume, ImagedVolume],
    false_discovery_rate: float,
) -> pd.DataFrame:
    """A row for each change. `fixed` and `moving` are rows of segments, or -1. `lines` are in the fixed frame."""
    matches = vessels.matches
    stumps = matches.fixed.isin(vessels.unmatched[0].segment) | matches.moving.isin(vessels.unmatched[1].segment)
    tables = [_find_resized(matches[~stumps], lines, volumes, false_discovery_rate)]
    for side, (name, absent) in enumerate((("fixed", "lost"), ("moving", "gained"))):
        own, other = volumes[side], volumes[1 - side]
        unmatched = select_judged(vessels.unmatched[side], own, other)
        references = lines[side][np.isin(lines[side].segment, matches[name])]
        seen = measure_visibility(unmatched, references, own, other, vessels.tolerance)
        calls, rows = call_absences(seen, false_discovery_rate).reset_index(drop=True), seen.index.to_numpy()
        table, has_stump = describe_segments(lines[side], rows), np.isin(rows, matches[name])
        # A vessel that closes often leaves a stump, which matches.
        table[has_stump] = describe_segments(unmatched, rows)[has_stump]
        change = np.select([calls.is_absent, calls.is_untraced], [absent, "untraced"], "uncertain")
        table = table.assign(**{name: rows}, change=change, visibility=calls.visibility, q_value=calls.q_value)
        tables.append(table.rename(columns={"radius": f"{name}_radius_um"}))
    table = pd.concat(tables, ignore_index=True).fillna({"fixed": -1, "moving": -1})
    return table.astype({"fixed": np.int64, "moving": np.int64})


def describe_segments(lines: CentrelineSamples, segments: np.ndarray) -> pd.DataFrame:
    """The middle, the length and the radius of some segments."""
    first, last = (np.searchsorted(lines.segment, segments, side) for side in ("left", "right"))  # type: ignore[call-overload]
    steps = norms(lines.chords)
    table = pd.DataFrame(lines.points[(first + last) // 2], columns=POSITION)
    length, radius = (np.bincount(lines.segment, values)[segments] for values in (steps, lines.radius))
    return table.assign(length_um=length, radius=radius / (last - first))


def _find_resized(
    matches: pd.DataFrame,
    lines: tuple[CentrelineSamples, CentrelineSamples],
    volumes: tuple[ImagedVolume, ImagedVolume],
    false_discovery_rate: float,
) -> pd.DataFrame:
    """The matches whose radii differ by more than measurement explains."""
    is_excluded = volumes[0].excludes(lines[0].points) | volumes[1].excludes(lines[0].points)
    radii = matches[["fixed_radius_um", "moving_radius_um"]]
    is_judged = (radii.min(axis=1) > 0) & (matches.shared_um > SHORTEST_RESIZED * radii.max(axis=1))
    is_short = is_judged & (matches.shared_um <= SHORTEST_CUT * radii.max(axis=1))
    is_judged &= ~(is_short & matches.fixed.isin(_cut_segments(lines[0], matches.fixed[is_short], volumes)))
    matches = matches[is_judged & ~matches.fixed.isin(lines[0].segment[is_excluded])]
    tests = weigh_radius_changes(matches, lines)
    matches = matches.assign(
        change=np.where(tests.growth > 0, "wider", "narrower"),
        length_um=matches.shared_um,
        radius_error_um=tests.error * matches.fixed_radius_um,
        q_value=q_values(tests.p_value.to_numpy()),
    )
    is_called = (tests.growth.abs() > LEAST_WIDENING) & (matches.q_value <= false_discovery_rate)
    matches = matches[is_called].reset_index(drop=True)
    middles = describe_segments(lines[0], matches.fixed.to_numpy())[POSITION]
    return matches.drop(columns=["confidence", "whole", "shared_um"]).join(middles)


def _cut_segments(
    lines: CentrelineSamples, segments: pd.Series, volumes: tuple[ImagedVolume, ImagedVolume]
) -> np.ndarray:
    """Those of these segments that would leave either volume if they ran on for a radius."""
    own = lines[np.isin(lines.segment, segments)]
    ahead = unit_vectors(own.chords) * own.radius[:, None]
    is_held = [volume.holds(own.points + way * ahead) for volume in volumes for way in (-1, 1)]
    return own.segment[~np.all(is_held, axis=0)]
