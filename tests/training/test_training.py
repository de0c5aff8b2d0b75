"""The parts of refitting, each on a job of seconds."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from vascdask.methods.extraction import networks
from vascdask.training import fit_passing, fitting
from vascdask.training.networks import fit_network, pick_rows
from vascdask.training.phantoms import random_phantom
from vascdask.training.truth import Truth
from vascdask.training.vessels import NO_POINT, Vessels


def test_a_phantom_follows_from_its_seed():
    one, again, other = (random_phantom(np.random.default_rng(seed)).image for seed in (4, 4, 5))
    np.testing.assert_array_equal(one, again)
    assert not np.array_equal(one, other)


def test_refitting_writes_models_like_those_of_the_package(tmp_path, monkeypatch, request):
    shipped = dict(np.load(networks.MODELS_FILE, allow_pickle=False))
    assert networks.MODELS_FILE.stat().st_size < 2**20
    request.addfinalizer(networks.load_model.cache_clear)
    monkeypatch.setattr(networks, "MODELS_FILE", tmp_path / "models.npz")
    monkeypatch.setattr(fitting, "PHANTOMS", 6)
    monkeypatch.setattr(fitting, "STEPS", dict.fromkeys(fitting.STEPS, 100))
    with ThreadPoolExecutor(2) as threads:
        fitting.fit_models(0, threads)
    new = dict(np.load(tmp_path / "models.npz", allow_pickle=False))
    assert {name: matrix.shape for name, matrix in new.items()} == {name: m.shape for name, m in shipped.items()}
    assert all(np.isfinite(matrix).all() for matrix in new.values())


def test_refitting_writes_a_model_of_contacts_like_that_of_the_package(tmp_path, monkeypatch):
    shipped = dict(np.load(fit_passing.CONTACTS_FILE))
    for name, value in {"TORTUOUS_PHANTOMS": 1, "SMOOTH_PHANTOMS": 3, "CONTACTS_FILE": tmp_path / "new.npz"}.items():
        monkeypatch.setattr(fit_passing, name, value)
    monkeypatch.setattr(fit_passing, "STEPS", 20)
    with ThreadPoolExecutor(2) as threads:
        fit_passing.fit_passing(0, threads)
    new = dict(np.load(tmp_path / "new.npz", allow_pickle=False))
    assert {name: matrix.shape for name, matrix in new.items()} == {name: m.shape for name, m in shipped.items()}
    assert all(np.isfinite(matrix).all() for matrix in new.values())


def test_a_fitted_model_gives_the_true_odds():
    rng = np.random.default_rng(0)
    features = rng.normal(5, 3, (80, 300, 2))
    true = rng.random((80, 300)) < 1 / (1 + np.exp(5 - features[..., 0]))
    model = fit_network("test", [pick_rows(*rows, 300) for rows in zip(features, true, strict=True)], (8,), 1000, rng)
    assert networks.log_odds(model, np.array([[3, 5], [5, 2], [7, 8]])) == pytest.approx([-2, 0, 2], abs=0.3)


def test_a_point_is_true_within_a_wide_vessel_although_a_capillary_is_nearer():
    rows = np.arange(128)
    points = np.array([(20.0, y, x, radius) for y, radius in ((20, 15), (38, 1)) for x in range(64)])
    vessels = Vessels(points, np.where(rows % 64, rows - 1, NO_POINT), rows * 0 + NO_POINT, rows // 64, 1, 30)
    truth = Truth.of(vessels, (1.0, 1.0, 1.0), np.ones((40, 64, 64), bool))
    assert truth.nearest(np.array([(20.0, y, 30) for y in (34, 38, 42)]))[1].tolist() == [True, True, False]
