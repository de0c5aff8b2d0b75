"""The parts of refitting, each on a job of seconds."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from vascdask.methods.contrast_map import VESSEL, contrast_map_of_mask
from vascdask.methods.extraction.learned_utilities import MODELS_FILE, log_odds
from vascdask.methods.extraction.selection import prune_skeleton
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.extraction.thinning import medial_axis
from vascdask.methods.image_model import Calibration
from vascdask.training import fit_passing, fit_utilities
from vascdask.training.phantoms import random_phantom
from vascdask.training.truth import Truth
from vascdask.training.vessels import NO_POINT, Vessels


def test_a_phantom_follows_from_its_seed():
    one, again, other = (random_phantom(np.random.default_rng(seed)).image for seed in (4, 4, 5))
    np.testing.assert_array_equal(one, again)
    assert not np.array_equal(one, other)


def test_refitting_writes_models_like_those_of_the_package(tmp_path, monkeypatch):
    for name, value in {"PHANTOMS": 6, "STEPS": 20, "MODELS_FILE": tmp_path / "models.npz"}.items():
        monkeypatch.setattr(fit_utilities, name, value)
    with ThreadPoolExecutor(2) as threads:
        fit_utilities.fit_utilities(0, threads)
    new, shipped = (dict(np.load(path, allow_pickle=False)) for path in (tmp_path / "models.npz", MODELS_FILE))
    assert {name: matrix.shape for name, matrix in new.items()} == {name: m.shape for name, m in shipped.items()}
    assert all(np.isfinite(matrix).all() for matrix in new.values())
    assert MODELS_FILE.stat().st_size < 2**20


def test_refitting_writes_a_model_of_contacts_like_that_of_the_package(tmp_path, monkeypatch):
    shipped = dict(np.load(fit_passing.CONTACTS_FILE))
    for name, value in {"TORTUOUS_PHANTOMS": 1, "SMOOTH_PHANTOMS": 3, "CONTACTS_FILE": tmp_path / "new.npz"}.items():
        monkeypatch.setattr(fit_passing, name, value)
    monkeypatch.setattr(fit_utilities, "STEPS", 20)
    with ThreadPoolExecutor(2) as threads:
        fit_passing.fit_passing(0, threads)
    new = dict(np.load(tmp_path / "new.npz", allow_pickle=False))
    assert {name: matrix.shape for name, matrix in new.items()} == {name: m.shape for name, m in shipped.items()}
    assert all(np.isfinite(matrix).all() for matrix in new.values())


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
    true = Truth.of(trunk, (1.0, 1.0, 1.0), np.ones(mask.shape, bool)).judge_chains(skeleton)
    assert true.tolist() == (skeleton.position[skeleton.chains.ends, 1].max(1) < 30).tolist()
    assert true.sum() == 2
