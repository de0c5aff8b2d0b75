"""Thinning and its distance transform on random masks, against SciPy and scikit-image."""

from collections import namedtuple
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.measure import euler_number

from vascdask.methods.extraction import thinning
from vascdask.methods.extraction.cavities import find_runs
from vascdask.methods.extraction.distance_transform import BEYOND_LAYER, LAYER, squared_distances

BettiNumbers = namedtuple("BettiNumbers", "components loops cavities")
VOXEL_SIZES = st.tuples(*[st.sampled_from([1.0, 1.3, 2.0, 5.0])] * 3)


def random_mask(shape, share, grain, seed):
    """Blobs about `grain` voxels wide, which fill `share` of the volume."""
    values = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), grain)
    return values < np.quantile(values, share)


def masks(longest):
    """From scattered voxels to a solid with a few holes, which takes several rounds to thin."""
    return st.builds(
        random_mask,
        st.tuples(*[st.sampled_from([longest, longest - 1, longest // 2, 5, 2, 1])] * 3),
        st.sampled_from([0.5, 0.1, 0.3, 0.7, 0.9, 0.999]),
        st.sampled_from([1, 0, 2, 4]),
        st.integers(0, 2**32),
    )


def skeleton_of(mask, voxel_size):
    skeleton = np.zeros_like(mask)
    skeleton[tuple(thinning.medial_axis(mask, voxel_size)["voxel"].T)] = True
    return skeleton


def betti_numbers(mask):
    """Vessel voxels connect through corners, and background voxels through faces."""
    components = ndimage.label(mask, np.ones((3, 3, 3)))[1]
    cavities = ndimage.label(~np.pad(mask, 1))[1] - 1
    return BettiNumbers(components, components + cavities - euler_number(mask, connectivity=3), cavities)


def without_puncturing():
    """The last round ends by puncturing sheets, which is the one step that is meant to change the topology."""
    remove = thinning._remove_simple_voxels
    return mock.patch.object(thinning, "_remove_simple_voxels", lambda *arguments: remove(*arguments[:-1], False))


@given(masks(longest=20), st.sampled_from([0.5, 1.0, 46.0]))
def test_small_cavities_are_filled_and_the_components_and_loops_are_kept(mask, side):
    filled = ndimage.binary_fill_holes(mask)  # in so small a volume, every cavity is small enough to be filled
    assume(not filled.all())
    with without_puncturing():
        skeleton = skeleton_of(mask, (side,) * 3)
    assert betti_numbers(skeleton) == betti_numbers(filled)
    assert not (skeleton & ~filled).any()


@given(masks(longest=40), VOXEL_SIZES)
def test_components_and_loops_are_kept_at_any_width_and_voxel_size(mask, voxel_size):
    mask = ndimage.binary_fill_holes(mask)
    assume(not mask.all())
    with without_puncturing():
        assert betti_numbers(skeleton_of(mask, voxel_size)) == betti_numbers(mask)


@given(masks(longest=40), VOXEL_SIZES)
def test_puncturing_sheets_breaks_no_component_and_no_loop(mask, voxel_size):
    mask = ndimage.binary_fill_holes(mask)
    assume(not mask.all())
    skeleton = skeleton_of(mask, voxel_size)
    found, expected = betti_numbers(skeleton), betti_numbers(mask)
    assert (found.components, found.cavities) == (expected.components, 0)
    assert found.loops >= expected.loops
    assert not (skeleton & ~mask).any()


@given(st.tuples(*[st.integers(1, 30)] * 3), VOXEL_SIZES)
def test_a_cavity_of_any_size_leaves_one_component_and_no_closed_sheet(cavity, voxel_size):
    shell = np.pad(np.pad(np.zeros(cavity, bool), 3, constant_values=True), 1)
    found = betti_numbers(skeleton_of(shell, voxel_size))
    assert (found.components, found.cavities) == (1, 0)


@pytest.mark.xfail(strict=True, reason="a sheet that encloses nothing is punctured too, which leaves a tight loop")
def test_a_solid_block_has_no_loop():
    assert betti_numbers(skeleton_of(np.pad(np.ones((7, 12, 11), bool), 1), (1.0, 1.0, 1.0))) == (1, 0, 0)


def test_a_mask_whose_only_background_is_a_cavity_has_no_axis():
    mask = np.pad(np.zeros((1, 1, 1), bool), 4, constant_values=True)
    assert len(thinning.medial_axis(mask, (1.0, 1.0, 1.0))) == 0


@given(masks(longest=40), VOXEL_SIZES)
@example(np.indices((40, 3, 3))[0] > 0, (1.0, 1.0, 1.0))  # more planes than are held at once, and past a layer
def test_the_distance_transform_is_scipys_within_a_layer(mask, voxel_size):
    assume(not mask.all())
    sides = np.array(voxel_size) / min(voxel_size)
    bordered = np.pad(mask.astype(np.uint8), ((1, 1), (1, 1), (1, 1 + -(mask.shape[2] + 2) % 8)))
    found = squared_distances(find_runs(bordered), bordered.shape, mask.shape, 2 * sides**2)
    expected = 2 * ndimage.distance_transform_edt(mask, sampling=sides)[mask] ** 2
    rounding = 0.5 * np.count_nonzero(2 * sides**2 % 1) + 1e-6  # each axis's term is rounded to a whole number
    beyond = found == BEYOND_LAYER
    np.testing.assert_allclose(found[~beyond], expected[~beyond], rtol=0, atol=rounding)
    assert (expected[beyond] > 2 * LAYER**2 - rounding).all()
    assert (found[~beyond] <= 2 * LAYER**2).all()
