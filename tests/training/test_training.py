"""The parts of refitting, each on a job of seconds."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from vascdask.methods.contrast_map import VESSEL, contrast_map_of_mask
from vascdask.methods.extraction.learned_utilities import log_odds
from vascdask.methods.extraction.selection import prune_skeleton
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.extraction.thinning import medial_axis
from vascdask.methods.image_model import Calibration
from vascdask.methods.vesselness.network import WEIGHTS_FILE
from vascdask.training import fit_filter, fit_utilities
from vascdask.training.filter_examples import random_example
from vascdask.training.filter_gradients import loss_gradients
from vascdask.training.truth import Truth
from vascdask.training.vessels import NO_POINT, Vessels


def test_an_example_follows_from_its_seed():
    one, again, other = (random_example(0, number).volumes[0][0] for number in (4, 4, 5))
    np.testing.assert_array_equal(one, again)
    assert not np.array_equal(one, other, equal_nan=True)


def test_the_gradient_is_the_slope_of_the_loss():
    rng = np.random.default_rng(0)
    examples = (random_example(0, number) for number in range(50))
    example = next(e for e in examples if e.first_level == 0 and e.voxel_size[0] > 1.5).turned(rng)
    weights = fit_filter.random_weights(rng)
    for matrices, gradients in zip(weights, loss_gradients(example, weights)[0], strict=True):
        for matrix, gradient in zip(matrices, gradients, strict=True):
            step, losses = 2e-3 * gradient / np.linalg.norm(gradient), []
            for change in (step, -2 * step):
                matrix += change
                losses.append(loss_gradients(example, weights)[1][0])
            matrix += step
            assert (losses[0] - losses[1]) / 2 == pytest.approx(np.vdot(step, gradient), rel=0.03)


def test_refitting_writes_weights_like_the_package_s_on_any_number_of_threads(tmp_path, monkeypatch):
    monkeypatch.setattr(fit_filter, "FIRST_EXAMPLES", 3)
    for count in (1, 2):
        with ThreadPoolExecutor(count) as threads:
            fit_filter.fit_filter(tmp_path / f"{count}.npz", 2, 0, threads)
    one, two, shipped = (dict(np.load(path)) for path in (tmp_path / "1.npz", tmp_path / "2.npz", WEIGHTS_FILE))
    assert {name: matrix.shape for name, matrix in one.items()} == {name: m.shape for name, m in shipped.items()}
    np.testing.assert_equal(one, two)


def test_a_fitted_model_gives_the_true_odds():
    rng = np.random.default_rng(0)
    features = rng.normal(5, 3, (80, 300, 2))
    true = rng.random((80, 300)) < 1 / (1 + np.exp(5 - features[..., 0]))
    model = fit_utilities.fit_model("test", list(zip(features, true, strict=True)), (8,), rng)
    assert log_odds(model, np.array([[3, 5], [5, 2], [7, 8]])) == pytest.approx([-2, 0, 2], abs=0.3)


def test_a_branch_that_is_not_in_the_phantom_is_judged_false(tubes):
    mask = tubes((24, 64, 64), (3, (12, 20, -5), (12, 20, 70)), (3, (12, 20, 32), (12, 50, 32)))
    context = BlockContext.whole(contrast_map_of_mask(mask), Calibration((1.0, 1.0, 1.0)))
    axis = medial_axis(context.contrast_map >= VESSEL, (1.0, 1.0, 1.0))
    skeleton = prune_skeleton(SkeletonGraph.of_axis(axis, context), context)
    rows = np.arange(64)
    trunk = Vessels(np.array([(12.0, 20, x, 3) for x in rows]), rows - 1, rows * 0 + NO_POINT, rows * 0, 3, 30)
    true = Truth.of(trunk, (1.0, 1.0, 1.0), lambda points: np.ones(len(points), bool)).judge_chains(skeleton)
    assert true.tolist() == (skeleton.position[skeleton.chains.ends, 1].max(1) < 30).tolist()
    assert true.sum() == 2
