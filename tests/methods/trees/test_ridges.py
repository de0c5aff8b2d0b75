import numpy as np
import pytest
from scipy import ndimage

from vascdask.core.boxes import Box
from vascdask.evaluation.rendering import render
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.methods.image_model import Calibration
from vascdask.methods.trees.ridges import Scales, ridges, strongest, with_radii
from vascdask.methods.trees.smoothing import TRUNCATE, smooth_image

START, ALONG = np.array([20.3, 20.6, 19.8]), np.array([2, 3, 6]) / 7


def tube(radius, size=(1.0, 1.0, 1.0)):
    shape = tuple(int(40 / side) for side in size)
    return render(graph_from_paths([(radius, START - 60 * ALONG, START + 60 * ALONG)]), shape, size), Scales.of(
        Calibration(size)
    )


def found(image, scales, window=None, core=None):
    window = window or Box.of(image.shape)
    return ridges(image[window.slices], window, core or window, image.shape, scales, 0.3)


def test_smoothing_matches_scipy():
    image = np.random.default_rng(0).random((5, 9, 30), np.float32)
    expected = ndimage.gaussian_filter(image, (2, 0.5, 1.2), mode="nearest", truncate=TRUNCATE)
    np.testing.assert_allclose(smooth_image(image, np.array([2, 0.5, 1.2]), np.empty_like(image)), expected, atol=1e-6)


@pytest.mark.parametrize(("radius", "size"), [(0.5, (1, 1, 1)), (2, (1, 1, 1)), (5, (1, 1, 1)), (2.5, (2, 1, 1))])
def test_a_tube_gives_one_row_of_points_with_its_tangent_and_radius(radius, size):
    points = with_radii(strongest(found(*tube(radius, size)), max(size)), 1.0)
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
