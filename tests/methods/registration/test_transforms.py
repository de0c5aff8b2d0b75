import numpy as np
from scipy.spatial.transform import Rotation

from vascdask.methods.registration.transforms import fit_affine, fit_similarities, fit_smooth

POINTS = np.random.default_rng(0).uniform(0, 500, (1000, 3))
TURN, EQUAL = Rotation.from_rotvec([0.4, -1.1, 2.0]).as_matrix(), np.ones(len(POINTS))


def test_three_points_give_the_similarity_and_never_a_reflection():
    matrix, shift = fit_similarities(POINTS[:3], 1.7 * POINTS[:3] @ TURN.T + 5, EQUAL[:3])
    np.testing.assert_allclose(matrix, 1.7 * TURN, atol=1e-9)
    np.testing.assert_allclose(shift, 5, atol=1e-6)
    assert np.linalg.det(fit_similarities(POINTS, -POINTS, EQUAL)[0]) > 0


def test_a_flat_network_keeps_its_thickness():
    flat = POINTS * [0, 1, 1]
    np.testing.assert_allclose(fit_affine(flat, 2 * flat @ TURN.T, EQUAL, 50).matrix, 2 * TURN, atol=1e-6)


def test_a_warp_is_followed_and_can_be_undone():
    warped = (POINTS + 12 * np.sin(POINTS[:, ::-1] / 90)) @ TURN.T
    transform = fit_smooth(POINTS, warped, EQUAL, 50)
    assert np.abs(fit_affine(POINTS, warped, EQUAL, 50)(POINTS) - warped).mean() > 3
    assert np.abs(transform(POINTS) - warped).mean() < 1
    np.testing.assert_allclose(transform.inverse(transform(POINTS)), POINTS, atol=1e-3)
    np.testing.assert_allclose(transform(POINTS[0]), transform(POINTS)[0])


def test_noise_is_not_mistaken_for_a_warp():
    noisy = POINTS + np.random.default_rng(1).normal(0, 10, POINTS.shape)
    assert np.abs(fit_smooth(POINTS, noisy, EQUAL, 50)(POINTS) - POINTS).mean() < 1
