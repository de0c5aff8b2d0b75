"""The two segmenters, and the filling of lumens."""

from dataclasses import fields

import numpy as np
import pytest

from vascdask.commands.score import score
from vascdask.core.boxes import Box
from vascdask.errors import VascdaskError
from vascdask.evaluation.phantoms import make_phantom
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.background import Background
from vascdask.methods.segmentation.block import SEGMENTERS, segment
from vascdask.settings import Settings


def test_the_level_set_is_another_way_to_the_same_vessels_in_any_chunks(trace, phantom, phantom_result):
    whole, chunked = (trace(phantom.image, phantom.voxel_size, segmenter="level-set", chunk=n) for n in (128, 48))
    np.testing.assert_array_equal(whole.mask, chunked.mask)
    assert (whole.mask.to_numpy() != phantom_result.mask.to_numpy()).any()
    rates = score(whole, phantom.truth)
    assert max(rates["G_FPR"], rates["G_FNR"]) < 0.1


def test_an_unknown_segmenter_is_refused():
    box, background = Box.of((8, 8, 8)), Background.of_level(np.zeros((1, 1, 1), np.float32), Box.of((1, 1, 1)))
    with pytest.raises(VascdaskError, match="crever or level-set, not 'otsu'"):
        segment(np.zeros(box.shape, np.uint8), box, background, Calibration((1.0, 1.0, 1.0)), "otsu")


def test_the_settings_offer_exactly_the_segmenters_that_exist():
    (option,) = (option for option in fields(Settings) if option.name == "segmenter")
    assert set(option.metadata["choices"]) == set(SEGMENTERS)


def test_lumens_are_filled_alike_in_any_chunks(trace):
    phantom = make_phantom("hollow", (56, 96, 96), seed=1)
    lumen = phantom.truth.points.query("radius_um > 7")[["z_um", "y_um", "x_um"]].to_numpy() / phantom.voxel_size
    whole, chunked = (trace(phantom.image, phantom.voxel_size, chunk=n).mask.to_numpy() for n in (96, 48))
    assert whole[tuple(np.rint(lumen).astype(int).T)].mean() > 0.9
    np.testing.assert_array_equal(whole, chunked)


@pytest.mark.parametrize(("radius", "wall"), [(8, 2), (14, 3), (5, 2)])
def test_a_mask_of_a_vessels_wall_is_one_vessel_in_any_chunks(trace, tubes, same_tables, radius, wall):
    outer, inner = (tubes((64, 64, 96), (r, (30, 33, -20), (34, 31, 116))) for r in (radius, radius - wall))
    whole, chunked = (trace(outer & ~inner, chunk=n) for n in (96, 32))
    assert whole.segments.mean_radius_um.tolist() == [pytest.approx(radius, rel=0.1)]
    same_tables(whole, chunked, 0.02)
