"""Vessels that cross and touch are parted, and those that meet are not."""

import numpy as np
import pytest
from scipy import ndimage

from vascdask.methods.extraction import passing

SHAPE, CENTRE = (48, 96, 96), np.array([24, 48.3, 47.6])


def crossing(radii, degrees, miss):
    """Two straight vessels, whose axes are `miss` times the sum of their radii apart in z."""
    turns = np.radians([8, 8 + degrees])
    ways, lift = np.column_stack([[0, 0], np.sin(turns), np.cos(turns)]), np.array([miss * sum(radii) / 2, 0, 0])
    middles = CENTRE - lift, CENTRE + lift
    return [(r, mid - 90 * way, mid + 90 * way) for r, mid, way in zip(radii, middles, ways, strict=True)]


def image_of(mask):
    blurred = ndimage.gaussian_filter(mask * np.float32(500), (1.3, 1, 1))
    return (100 + blurred + np.random.default_rng(0).normal(0, 15, mask.shape)).astype(np.uint16)


@pytest.mark.parametrize("view", [np.asarray, image_of])
@pytest.mark.parametrize(("radii", "degrees"), [((3, 3), 90), ((5, 4), 50), ((7, 3), 75)])
def test_vessels_that_touch_keep_their_own_courses_and_radii(tubes, trace, view, radii, degrees):
    vessels = crossing(radii, degrees, 0.88)
    mask = tubes(SHAPE, *vessels)
    assert ndimage.label(mask)[1] == 1
    result = trace(view(mask))
    assert len(result.segments) == 2
    lines = sorted((line for _, line in result.points.groupby("segment_id")), key=lambda line: line.z_um.mean())
    for line, (radius, start, stop) in zip(lines, vessels, strict=True):
        near = line[np.hypot(line.y_um - CENTRE[1], line.x_um - CENTRE[2]) < 25]
        off_axis = np.cross(near[["z_um", "y_um", "x_um"]] - start, (stop - start) / np.linalg.norm(stop - start))
        assert np.linalg.norm(off_axis, axis=1).max() < 1
        assert near.radius_um.to_numpy() == pytest.approx(radius, rel=0.15)


def test_they_are_joined_without_the_variable(tubes, trace, monkeypatch):
    monkeypatch.setattr(passing, "PASSING_ODDS", 100)
    assert len(trace(tubes(SHAPE, *crossing((3, 3), 90, 0.88))).segments) >= 4


@pytest.mark.parametrize("view", [np.asarray, image_of])
@pytest.mark.parametrize(("radii", "degrees"), [((3, 3), 90), ((5, 4), 70), ((7, 3), 75)])
def test_vessels_whose_axes_meet_are_one_junction(tubes, trace, view, radii, degrees):
    result = trace(view(tubes(SHAPE, *crossing(radii, degrees, 0))))
    assert (len(result.segments), result.summary["totals"]["junctions"]) == (4, 1)


def test_a_short_vessel_between_two_others_stays(tubes, trace):
    rung = (2.5, np.subtract(CENTRE, (6, 0, 0)), np.add(CENTRE, (6, 0, 0)))
    assert len(trace(tubes(SHAPE, *crossing((3, 3), 90, 2), rung)).segments) == 5


@pytest.mark.parametrize("shift", [(7.5, -16, -16), (5, 14, 18)])
def test_chunks_change_nothing_at_a_crossing(tubes, trace, same_tables, shift):
    """The shifts put the crossing on and beside a corner of the chunks."""
    mask = tubes(SHAPE, *((r, start + shift, stop + shift) for r, start, stop in crossing((4, 3), 60, 0.88)))
    same_tables(whole := trace(mask), trace(mask, chunk=32))
    assert len(whole.segments) == 2
