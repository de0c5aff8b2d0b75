"""An oval vessel has the radius of a circle of equal area, and a round one stays round under blur."""

import numpy as np
import pytest
from pytest import approx
from scipy import ndimage

import vascdask

SHAPE = (56, 88, 96)


def oval(short, long, degrees, voxel_size=(1, 1, 1)):
    """A mask of one oblique vessel with these semi-axes. The long one is turned this far from the horizontal."""
    axis = np.array([0.1, 0.15, 1]) / np.linalg.norm([0.1, 0.15, 1])
    level = np.cross(axis, [1, 0, 0]) / np.linalg.norm(np.cross(axis, [1, 0, 0]))
    wide = np.cos(np.radians(degrees)) * level + np.sin(np.radians(degrees)) * np.cross(axis, level)
    grid = np.moveaxis(np.indices(np.floor_divide(SHAPE, voxel_size)), 0, -1) * voxel_size - np.divide(SHAPE, 2.01)
    return (grid @ wide / long) ** 2 + (grid @ np.cross(axis, wide) / short) ** 2 <= 1


@pytest.fixture(scope="module")
def imaged(tubes):
    """An image of a mask, among capillaries that show the blur."""
    places = [(z, y) for z in (8, 26, 44) for y in (7, 79)]
    capillaries = tubes(SHAPE, *((2.5, (z, y, -5), (z + 3, y + 2, 101)) for z, y in places))

    def image(mask, blur=1.0):
        clean = ndimage.gaussian_filter((mask | capillaries) * 1.0, blur)
        return np.random.default_rng(0).normal(200 + 1000 * clean, 30).astype(np.uint16)

    return image


def widest(result):
    return result.segments.loc[result.segments.mean_radius_um.idxmax()]


@pytest.mark.parametrize("degrees", [0, 22, 45, 90])
@pytest.mark.parametrize("is_mask", [True, False])
def test_any_turn_of_an_oval_has_its_area_and_aspect(trace, imaged, degrees, is_mask):
    mask = oval(4, 12, degrees)
    segment = widest(trace(mask if is_mask else imaged(mask)))
    assert segment.mean_radius_um == approx(48**0.5, rel=0.04)
    assert segment.aspect_ratio == approx(3, rel=0.08)


@pytest.mark.parametrize(("short", "long"), [(2, 12), (7, 21), (12, 24)])
def test_very_flat_and_wide_ovals(trace, short, long):
    segment = widest(trace(oval(short, long, 0)))
    assert (segment.mean_radius_um, segment.aspect_ratio) == approx(((short * long) ** 0.5, long / short), rel=0.08)


@pytest.mark.parametrize("degrees", [30, 45])
def test_the_centreline_does_not_wander_across_an_oval(trace, degrees):
    points = trace(oval(3, 11, degrees)).points.query("15 < x_um < 80")[["z_um", "y_um", "x_um"]].to_numpy()
    assert np.linalg.norm(np.diff(points, axis=0), axis=1).sum() < 1.02 * np.linalg.norm(points[-1] - points[0])


def test_the_measures_give_the_area_and_both_axes_of_an_oval_in_deep_voxels(trace):
    (row,) = vascdask.measure(trace(oval(6, 15, 0, (3, 1, 1)), (3, 1, 1)), maps=False).segments.itertuples()
    assert (row.section_area_um2, row.major_axis_um, row.minor_axis_um) == approx((90 * np.pi, 30, 12), rel=0.08)


def test_the_radius_does_not_jump_as_a_round_vessel_flattens(trace):
    for aspect in (1, 1.1, 1.2, 1.3, 1.5):
        assert widest(trace(oval(6, 6 * aspect, 0))).mean_radius_um == approx(6 * aspect**0.5, rel=0.04)


def test_a_capillary_is_round_although_the_blur_along_z_grows_with_depth(trace, imaged):
    shallow, deep = (imaged(np.zeros(SHAPE, bool), (blur, 1, 1)) for blur in (2, 3.5))
    segments = trace(np.where(np.arange(SHAPE[0])[:, None, None] < 36, shallow, deep)).segments
    assert list(segments.aspect_ratio) == approx([1] * 6, abs=0.02)
    assert list(segments.mean_radius_um) == approx([2.5] * 6, rel=0.12)


def test_chunks_do_not_change_an_oval(trace, same_tables):
    same_tables(trace(oval(3, 11, 30), chunk=32), trace(oval(3, 11, 30)))
