"""Each utility is shown to decide a case: the answer changes when it is taken away."""

from dataclasses import replace

import numpy as np
import pytest

from vascdask.methods.extraction import junctions, selection, utilities

SHAPE = (24, 64, 96)
LEFT = (2.5, (12, 20, -5), (12, 20, 42))


@pytest.fixture
def without(monkeypatch):
    def remove(name):
        for function in ("chain_utilities", "bridge_utilities"):

            def zeroed(*arguments, real=getattr(utilities, function)):  # noqa: B008
                found = real(*arguments)
                return replace(found, **{name: np.zeros_like(found.cost)})

            monkeypatch.setattr(utilities, function, zeroed)

    return remove


def test_a_gap_between_facing_tips_is_bridged_and_recorded(tubes, trace):
    mask = tubes(SHAPE, LEFT, (2.5, (12, 20, 54), (12, 20, 100)))
    (segment,) = trace(mask).segments.itertuples()
    assert segment.length_um == pytest.approx(95, abs=1)
    assert 7 <= segment.bridged_um <= 14
    assert len(trace(mask, longest_bridge=0).segments) == 2


def test_localisation_keeps_a_dead_end(tubes, trace, without):
    mask = tubes(SHAPE, (2.5, (12, 20, -5), (12, 20, 100)), (2.5, (12, 20, 48), (12, 45, 48)))
    assert len(trace(mask).segments) == 3
    without("localisation")
    assert len(trace(mask).segments) <= 1


def test_alignment_refuses_tips_that_pass_each_other(tubes, trace, without):
    mask = tubes(SHAPE, LEFT, (2.5, (12, 33, 48), (12, 33, 100)))
    assert trace(mask).segments.bridged_um.sum() == 0
    without("alignment")
    assert trace(mask).segments.bridged_um.sum() > 0


def test_shortcutting_drops_the_second_way_round_a_pinhole(tubes, trace, monkeypatch):
    mask = tubes(SHAPE, (3.5, (12, 20, -5), (12, 20, 100)))
    mask[:, 20, 49] = False  # between the lines on which lumens are sought
    assert len(trace(mask).segments) == 1
    monkeypatch.setattr(utilities, "SHORTCUT", 0)
    monkeypatch.setattr(selection, "PRUNING_ROUNDS", 0)
    monkeypatch.setattr(selection, "REDUNDANCY_ROUNDS", 0)
    monkeypatch.setattr(junctions, "FURTHEST_MEET", 0.1)
    assert len(trace(mask).segments) > 1


def test_cost_refuses_a_new_junction_on_little_evidence(tubes, trace, without):
    mask = tubes(SHAPE, (2.5, (12, 40, -5), (12, 40, 100)), (2.5, (12, -5, 48), (12, 23, 48)))
    assert trace(mask).segments.bridged_um.sum() == 0
    without("cost")
    assert trace(mask).segments.bridged_um.sum() > 0


def test_a_gap_at_a_corner_is_bridged_if_one_tip_points_at_the_other(tubes, trace):
    mask = tubes((24, 64, 96), (2.5, (12, 14, -5), (12, 14, 44)), (2.5, (12, 14, 58), (12, 80, 40)))
    (segment,) = trace(mask).segments.itertuples()
    assert segment.bridged_um > 5
