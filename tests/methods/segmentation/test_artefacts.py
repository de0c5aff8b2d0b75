"""What is not a vessel gives none, and does not change the vessels beside it."""

import numpy as np
import pytest

from vascdask.commands.score import score
from vascdask.evaluation.artefacts import ARTEFACTS
from vascdask.evaluation.phantoms import make_phantom

SHAPE = (64, 112, 112)


def totals(result):
    radius = np.average(result.segments.mean_radius_um, weights=result.segments.length_um)
    return result.summary["totals"]["length_um"], result.summary["totals"]["junctions"], radius


@pytest.mark.parametrize("artefact", ["none", *ARTEFACTS])
def test_an_artefact_alone_gives_no_vessels(trace, artefact):
    phantom = make_phantom("empty", SHAPE, artefacts=[] if artefact == "none" else [artefact])
    assert trace(phantom.image, phantom.voxel_size).segments.length_um.tolist() == []


@pytest.mark.parametrize("artefact", ARTEFACTS)
def test_an_artefact_beside_vessels_adds_few(trace, artefact):
    # The surface hides the vessels just under it, so that specimen must be large enough to have a middle.
    shape, most_missed = ((96, 144, 144), 0.5) if artefact == "bright-edge" else (SHAPE, 0.05)
    phantom = make_phantom("lightsheet", shape, artefacts=[artefact])
    rates = score(trace(phantom.image, phantom.voxel_size), phantom.truth)
    assert rates["G_FPR"] < 0.03
    assert rates["G_FNR"] < most_missed


def test_padding_around_a_whole_specimen_changes_neither_length_nor_junctions(trace):
    phantom = make_phantom("lightsheet", (72, 128, 128), seed=3, artefacts=["empty-space"])
    bare = totals(trace(phantom.image, phantom.voxel_size))[:2]
    for level in (0, np.nan, 100):  # the last is the camera's dark level
        padded = np.pad(phantom.image.astype(np.float32), ((13, 19), (21, 27), (30, 18)), constant_values=level)
        assert totals(trace(padded, phantom.voxel_size))[:2] == pytest.approx(bare, rel=0.01)


def test_half_the_stain_does_not_pass_for_biology(trace):
    phantoms = (make_phantom("lightsheet", (96, 176, 176), stain=stain) for stain in (1, 0.5))
    full, half = (totals(trace(phantom.image, phantom.voxel_size)) for phantom in phantoms)
    assert half == pytest.approx(full, rel=0.02)


def test_dark_vessels_on_a_bright_ground(trace, phantom, phantom_result):
    dark = trace(4000 - phantom.image, phantom.voxel_size, dark_vessels=True)
    (length, junctions, radius), bright = totals(dark), totals(phantom_result)
    assert (length, radius) == pytest.approx(bright[::2], rel=0.01)
    assert junctions == pytest.approx(bright[1], abs=1)  # the noise of a dark image is modelled differently
    assert score(dark, phantom.truth)["mean_error"] < 0.05
