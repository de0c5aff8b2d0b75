from itertools import combinations

import numpy as np
import pytest

from vascdask.core.devices import CPU
from vascdask.methods.trees.energy import JointEnergy, fit_tangents, make_lines
from vascdask.methods.trees.least_squares import levenberg_marquardt
from vascdask.methods.trees.neighbours import find_neighbours
from vascdask.methods.trees.ridges import RIDGE

FORMS = ["quadratic", "absolute", "unoriented"]
UNKNOWNS = 6 * 4
ARMS = np.array([[0, 0, -1], [0, 0.6, 0.8], [0, -0.6, 0.8]])


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def random_squares(form):
    rng = np.random.default_rng(0)
    measured = make_lines(rng.normal(size=(6, 3)), unit(rng.normal((0, 0, 1), 0.5, (6, 3))))
    energy = JointEnergy(measured, rng.uniform(0.5, 2, 6), np.array(list(combinations(range(6), 2))), form, CPU)
    lines = energy.take_step(measured, rng.normal(0, 0.2, UNKNOWNS))
    return energy.over_lines(lines).linearise, energy.take_step, lines


def noisy_fork():
    """Points on a trunk and two branches, with tangents of either sign; then their true places and directions."""
    rng, points = np.random.default_rng(1), np.zeros(36, RIDGE)
    places = (ARMS[:, None] * np.arange(0.5, 12)[:, None]).reshape(-1, 3)
    outward = np.repeat(ARMS * [[-1], [1], [1]], 12, axis=0)
    points["position"], points["total_blur"] = places + rng.normal(0, 0.15, places.shape), 1
    points["tangent"] = unit(outward + rng.normal(0, 0.1, places.shape)) * rng.choice([-1, 1], (36, 1))
    return points, places, outward


@pytest.mark.parametrize("form", FORMS)
def test_the_jacobian_and_its_transpose_match_finite_differences(form):
    linearise, take_step, lines = random_squares(form)
    residuals, jacobian = linearise(lines)
    steps = 1e-6 * np.eye(UNKNOWNS)
    slopes = [(linearise(take_step(lines, s))[0] - linearise(take_step(lines, -s))[0]) / 2e-6 for s in steps]
    np.testing.assert_allclose(jacobian @ np.eye(UNKNOWNS), np.transpose(slopes), atol=1e-6)
    np.testing.assert_allclose(jacobian.T @ np.eye(len(residuals)), slopes, atol=1e-6)


def test_levenberg_marquardt_descends_to_a_stationary_point():
    linearise, take_step, lines = random_squares("quadratic")
    fits = [linearise(levenberg_marquardt(lines, linearise, take_step, steps)) for steps in (0, 1, 2, 60)]
    assert (np.diff([np.square(residuals).sum() for residuals, _ in fits]) < 0).all()
    residuals, jacobian = fits[-1]
    assert np.abs(jacobian.T @ residuals).max() < 1e-3


@pytest.mark.parametrize("form", FORMS)
def test_points_are_drawn_to_their_lines_and_oriented_forms_diverge(form):
    points, places, outward = noisy_fork()
    fitted = fit_tangents(points, find_neighbours(points, 1.0, np.inf), 1.0, form)
    before, after = (np.linalg.norm(np.cross(p["position"] - places, outward), axis=1).mean() for p in (points, fitted))
    assert after < 0.85 * before
    assert ((fitted["tangent"] * outward).sum(1) > 0).all() == (form != "unoriented")
