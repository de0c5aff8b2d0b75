"""Wide vessels, whose shape is taken from a coarser level."""

import numpy as np
import pytest
from scipy import ndimage

from vascdask.core.boxes import Box
from vascdask.methods.extraction.wide_vessels import WideVessels, coarse_mask


def rough_oval(shape, wide, deep, voxel_depth=1):
    """A flat vessel along x, which leans a little in y."""
    z, y, x = np.indices(shape) - (np.reshape(shape, (3, 1, 1, 1)) - 1) / 2
    bumps = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), (2 / voxel_depth, 2, 2))
    return np.hypot(z * voxel_depth / deep, (y - 0.1 * x) / wide) < 1 + 0.05 * bumps / bumps.std()


@pytest.mark.parametrize(("wide", "deep", "voxel_depth"), [(36, 10, 1), (40, 12, 5)])
def test_a_flat_rough_vessel_is_one_line_along_its_middle_with_the_radius_of_equal_area(trace, wide, deep, voxel_depth):
    result = trace(rough_oval((40 // voxel_depth, 120, 240), wide, deep, voxel_depth), (voxel_depth, 1, 1))
    (segment,) = result.segments.itertuples()
    assert segment.length_um == pytest.approx(240, rel=0.06)
    inner = result.points.query("50 < x_um < 190")
    assert (inner.y_um - 59.5 - 0.1 * (inner.x_um - 119.5)).abs().max() < wide / 6
    assert inner.radius_um.mean() == pytest.approx(np.sqrt(wide * deep), rel=0.15)


def test_capillaries_join_a_flat_vessel_once_each_whatever_the_chunk(trace, tubes, same_tables):
    mask = rough_oval((40, 192, 240), 36, 10)
    mask |= tubes(mask.shape, (2, (20, 96, 70), (24, -9, 60)), (2, (20, 96, 170), (14, 200, 185)))
    whole = trace(mask)
    assert (len(whole.segments), whole.summary["totals"]["junctions"]) == (5, 2)
    on_trunk = whole.nodes.query("radius_um > 10")
    assert on_trunk.y_um.tolist() == pytest.approx((95.5 + 0.1 * (on_trunk.x_um - 119.5)).tolist(), abs=5)
    same_tables(whole, trace(mask, chunk=64), atol=0.05)


@pytest.mark.parametrize("repeats", [2, 3, 5])
def test_a_mask_with_each_voxel_repeated_has_the_same_vessel(trace, tubes, repeats):
    mask = tubes((26, 44, 40), (3, (5, 6, 6), (20, 37, 33)))
    (segment,) = trace(np.kron(mask, np.ones((repeats,) * 3, bool)), (1 / repeats,) * 3).segments.itertuples()
    assert (segment.length_um, segment.mean_radius_um) == pytest.approx((43.8, 3), rel=0.07)


@pytest.mark.parametrize("step", [(4, 4, 4), (1, 2, 4)])
def test_a_coarse_voxel_is_solid_when_four_fifths_of_its_voxels_are_vessel(step):
    mask = np.random.default_rng(0).random((9, 14, 27)) < 0.8
    padded = np.pad(
        mask.astype(float), [(0, -n % s) for n, s in zip(mask.shape, step, strict=True)], constant_values=np.nan
    )
    shares = np.nanmean(padded.reshape(-1, step[0], padded.shape[1] // step[1], step[1], 7, 4), (1, 3, 5))
    np.testing.assert_array_equal(coarse_mask(np.packbits(mask, axis=2), mask.shape, step), shares >= 0.8)


def test_a_window_inside_a_giant_vessel_gets_the_depth_that_the_whole_volume_gives():
    z, y, _ = np.indices((64, 64, 64)) - 31.5
    solid, faces = (np.hypot(z, y) < 28).view(np.uint8), Box.of(256)
    whole, part = (
        WideVessels.around(window, lambda box: solid[box.slices], faces, (1, 1, 1))
        for window in (faces, Box.of(16, 120))
    )
    middle = np.full((1, 3), 128)
    np.testing.assert_array_equal(part.sizes_at(middle, 112), whole.sizes_at(middle, 112))
    np.testing.assert_allclose(whole.sizes_at(middle, 112), 112, rtol=0.03)


def test_a_dim_flat_vein_beside_a_bright_one_is_one_line(trace):
    z, y, x = np.indices((10, 320, 256)) * np.reshape([5, 1, 1], (3, 1, 1, 1))
    bright, dim = (np.hypot((z - 22) / 16, (y - middle - 0.1 * x) / 30) < 1 for middle in (60, 230))
    capillary = np.hypot(z - 20, y - 150 - 6 * np.sin(x / 30)) < 3
    dye = ndimage.gaussian_filter(bright + capillary + 0.2 * dim, (0.5, 1, 1))
    result = trace(100 + 200 * dye + np.random.default_rng(0).normal(0, 10, dye.shape), (5, 1, 1))
    assert result.segments.length_um.tolist() == pytest.approx([257] * 3, rel=0.08)
    assert (result.segments.mean_radius_um > 15).sum() == 2
