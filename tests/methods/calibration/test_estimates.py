import numpy as np
import pytest

import vascdask
from vascdask.evaluation.phantoms import make_phantom
from vascdask.methods.calibration.blur import Diameters, estimate_blur
from vascdask.methods.image_model import Calibration
from vascdask.settings import CALIBRATED


@pytest.mark.parametrize("blur", [(1.5, 0.7, 0.7), (3.0, 1.2, 1.2)])
def test_the_blur_is_found_and_the_radii_allow_for_it(trace, blur):
    phantom = make_phantom("lightsheet", (80, 128, 128), seed=1, blur_um=blur)
    result = trace(phantom.image, phantom.voxel_size)
    assert result.summary["settings"]["blur"] == pytest.approx(blur, rel=0.25)
    assert vascdask.score(result, phantom.truth)["radius_error"] < 0.08


def test_background_and_noise_are_measured(trace):
    image = np.random.default_rng(0).normal(500, 20, (64, 64, 64)).astype(np.float32)
    settings = trace(image, smoothing=0).summary["settings"]
    assert (settings["background"], settings["noise"]) == pytest.approx((500, 20), abs=1.5)


@pytest.mark.parametrize("scale", [np.uint16(257), np.float32(1 / 255)])
def test_a_quiet_8_bit_image_keeps_its_rounding_noise_when_it_is_rescaled(trace, scale):
    image = np.random.default_rng(0).normal(10, 0.13, (48, 48, 48)).round().astype(np.uint8)
    plain, rescaled = (trace(each).summary["settings"]["noise"] for each in (image, image * scale))
    assert rescaled == pytest.approx(plain * scale, rel=0.01)


def test_every_estimate_is_recorded_and_can_be_given_back(phantom_result, phantom, trace, same_tables):
    given = {name: phantom_result.summary["settings"][name.replace("_", "-")] for name in CALIBRATED}
    assert len(phantom_result.summary["estimated"]) == len(given)
    again = trace(phantom.image, phantom.voxel_size, **given)
    assert again.summary["estimated"] == []
    same_tables(again, phantom_result)


def test_an_override_takes_effect(phantom_result, phantom, trace):
    sharp = trace(phantom.image, phantom.voxel_size, blur=(0, 0, 0))
    assert sharp.points.radius_um.median() > 1.02 * phantom_result.points.radius_um.median()
    assert len(trace(phantom.image, phantom.voxel_size, noise=1e4).segments) == 0


def test_too_few_sections_of_either_kind_give_a_blur_of_half_a_voxel():
    offset = np.tile(np.linspace(0, 5, 25), (30, 2, 1))
    directions = np.tile([(0.0, 1, 0), (1, 0, 0)], (30, 1, 1))
    half_clipped = Diameters(directions, np.full((30, 2), 2.0), offset, np.exp(-(offset**2) / 6), np.arange(30) < 15)
    assert estimate_blur(half_clipped, Calibration((2.0, 1.0, 1.0))) == (1, 0.5, 0.5)
