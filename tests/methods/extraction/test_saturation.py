"""Vessels that are clipped keep their radius."""

import numpy as np
import pytest
from pytest import approx
from scipy import ndimage

from vascdask.core.boxes import Box
from vascdask.evaluation.rendering import render
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.methods.calibration.clipping import clipping_level
from vascdask.methods.calibration.sampling import Patch

SHAPE, BLUR = (64, 96, 96), 1.5


def vessels(rows, radius=3):
    """Blurred oblique vessels, three in each of these rows of y, whose dye has a brightness of 1."""
    paths = [(radius, (z, y, -9), (z + 7, y + 9, 105)) for z in (8, 28, 48) for y in rows]
    return ndimage.gaussian_filter(render(graph_from_paths(paths), SHAPE, (1, 1, 1)), BLUR)


def noisy(clean):
    return np.random.default_rng(0).normal(200 + 1000 * clean, 20)


@pytest.mark.parametrize(
    "store",
    [
        lambda image: (image * 255 / 600).clip(0, 255).astype(np.uint8),
        lambda image: (image * 4095 / 850).clip(0, 4095).astype(np.uint16),
        lambda image: np.minimum(image / 1000, 0.55).astype(np.float32),
    ],
    ids=["8 bits", "12 bits", "float"],
)
def test_every_vessel_clipped(trace, store):
    result = trace(store(noisy(vessels((12, 42, 72)))))
    assert list(result.segments.mean_radius_um) == approx([3] * 9, rel=0.1)
    assert result.summary["settings"]["blur"] == approx([BLUR] * 3, rel=0.1)


def test_vessels_of_three_brightnesses_under_one_clipping_level(trace):
    image = noisy(0.45 * vessels([12]) + 0.9 * vessels([42]) + 1.8 * vessels([72]))
    assert list(trace(image.clip(0, 750).astype(np.uint16)).segments.mean_radius_um) == approx([3] * 9, rel=0.1)


@pytest.mark.parametrize("radius", [3, 9])
def test_dark_vessels_clipped_at_zero(trace, radius):
    wide = render(graph_from_paths([(radius, (28, 44, -9), (34, 52, 105))]), SHAPE, (1, 1, 1))
    image = (650 - noisy(vessels((6, 80)) + ndimage.gaussian_filter(wide, BLUR))).clip(0).astype(np.uint16)
    assert sorted(trace(image, dark_vessels=True).segments.mean_radius_um) == approx([3] * 6 + [radius], rel=0.1)


def test_a_clipped_oval_keeps_both_axes(trace):
    z, y, x = np.indices(SHAPE)
    oval = ndimage.gaussian_filter((np.hypot((z - 28 - x / 15) / 4, (y - 44 - x / 11) / 10) <= 1) * 1.0, BLUR)
    segments = trace(noisy(vessels((6, 80)) + oval).clip(0, 600).astype(np.uint16)).segments
    widest = segments.loc[segments.mean_radius_um.idxmax()]
    assert (widest.mean_radius_um, widest.aspect_ratio) == approx((40**0.5, 2.5), rel=0.1)


def test_neither_padding_nor_the_brightest_voxel_is_a_clipping_level():
    image, box = (1500 - noisy(vessels([42]))).astype(np.uint16), Box.of(SHAPE)
    patches = [Patch(image, box, np.empty(0), box)]
    assert clipping_level(patches, -1) is None
    image[..., :20] = 0
    assert clipping_level(patches, -1) is None
    np.maximum(image, 900, out=image, where=image > 0)[..., :20] = 1300
    assert clipping_level(patches, -1) == 900


def test_chunks_do_not_change_a_clipped_vessel(trace, same_tables):
    image = noisy(vessels((12, 42))).clip(0, 600).astype(np.uint16)
    same_tables(trace(image, chunk=48), trace(image))
