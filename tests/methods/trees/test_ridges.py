import numpy as np
import pytest
from scipy import ndimage

from vascdask.core.boxes import Box
from vascdask.evaluation.rendering import render
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.methods.image_model import Calibration
from vascdask.methods.trees.ridges import Scales, estimate_radii, find_ridge_points, suppress_across_scales
from vascdask.methods.trees.search import pairs_within
from vascdask.methods.trees.smoothing import TRUNCATE, sample_smoothed, smooth_planes

START, ALONG = np.array([20.3, 20.6, 19.8]), np.array([2, 3, 6]) / 7


def tube(radius, size=(1.0, 1.0, 1.0)):
    shape = tuple(int(40 / side) for side in size)
    return render(graph_from_paths([(radius, START - 60 * ALONG, START + 60 * ALONG)]), shape, size), Scales.of(
        Calibration(size)
    )


def found(image, scales, window=None, core=None):
    window = window or Box.of(image.shape)
    return find_ridge_points(image[window.slices], window, core or window, image.shape, scales, 0.3)


def test_smoothing_matches_scipy_in_planes_and_at_points():
    rng, sigmas, rim = np.random.default_rng(0), np.array([2, 0.5, 1.2]), 7
    image, points = rng.random((5, 9, 200), np.float32), rng.uniform(-1, 9, (50, 3))
    expected = ndimage.gaussian_filter(image, sigmas, mode="nearest", truncate=TRUNCATE)
    padded = np.pad(image, rim, "edge")
    smooth_planes(padded, sigmas, range(rim, rim + len(image)), smooth := np.empty_like(padded))
    np.testing.assert_allclose(smooth[rim:-rim, rim:-rim, rim:-rim], expected, atol=1e-6)
    between = ndimage.map_coordinates(expected, points.T, order=1, mode="nearest")
    np.testing.assert_allclose(sample_smoothed(image, sigmas, points), between, atol=1e-6)


@pytest.mark.parametrize("extent", [(9, 9, 9), (0, 3, 500), (0, 0, 0)])
def test_the_search_finds_the_pairs_that_trying_all_does(extent):
    rng = np.random.default_rng(0)
    position, reach, chosen = rng.random((200, 3)) * extent - 4, rng.uniform(0.5, 4, 200), np.arange(0, 200, 2)
    is_near = np.linalg.norm(position[:, None] - position, axis=2) <= reach
    expected = [[a, b] for a, b in np.argwhere(is_near).tolist() if a in chosen and a != b]
    assert sorted(pairs_within(position, chosen, reach).T.tolist()) == expected


@pytest.mark.parametrize(("radius", "size"), [(0.5, (1, 1, 1)), (2, (1, 1, 1)), (5, (1, 1, 1)), (2.5, (2, 1, 1))])
def test_a_tube_gives_one_row_of_points_with_its_tangent_and_radius(radius, size):
    points = estimate_radii(suppress_across_scales(found(*tube(radius, size)), max(size)), 1.0)
    along = (points["position"] - START) @ ALONG
    points, along = points[np.abs(along) < 8], along[np.abs(along) < 8]
    assert len(points) < 30
    assert np.diff(np.sort(along)).max() < 2 * max(size)
    assert np.linalg.norm(points["position"] - START - along[:, None] * ALONG, axis=1).max() < 0.15 * max(size)
    assert np.abs(points["tangent"] @ ALONG).mean() > np.cos(np.radians(8))
    assert np.median(points["radius"]) == pytest.approx(radius, rel=0.15)


def test_plates_and_blank_images_have_no_ridges():
    image, scales = np.zeros((24, 24, 24), np.float32), Scales.of(Calibration((1, 1, 1)))
    assert not len(found(image, scales))
    image[12] = 1
    assert not len(found(image, scales))


def test_a_core_with_its_halo_gives_the_same_points_as_the_whole():
    image, scales = tube(1)[0], Scales.of(Calibration((1, 1, 1), contrast=1, noise=0.01, is_mask=False))
    core = Box((0, 0, 0), (40, 40, 18))
    part = found(image, scales, core.grown(scales.halo) & Box.of(image.shape), core)
    assert len(part) > 20
    assert part.tobytes() == found(image, scales, core=core).tobytes()
