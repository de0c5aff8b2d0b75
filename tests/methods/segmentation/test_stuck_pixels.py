import numpy as np
import pytest
from scipy import ndimage

from vascdask.methods.segmentation.stuck_pixels import remove_stuck_pixels


@pytest.mark.parametrize("kind", [np.uint16, np.float32])
def test_stuck_pixels_go_from_a_copy_and_nothing_else_changes(kind):
    clean = np.random.default_rng(0).normal(100, 5, (7, 22, 27)).astype(kind)
    image, places = clean.copy(), (slice(None), [0, 9, 21, 13], [0, 14, 5, 26])
    image[places] = 60000
    mended = remove_stuck_pixels(image)
    assert image[places].min() == 60000
    assert mended[places].max() < 125
    mended[places] = clean[places]
    np.testing.assert_array_equal(mended, clean)


def test_the_thinnest_vessel_along_z_stays():
    image = np.zeros((8, 16, 16), np.float32)
    image[:, 4, 4] = image[:, 10, 9] = 1000
    image = ndimage.gaussian_filter(image, 0.5)
    assert remove_stuck_pixels(image) is image
