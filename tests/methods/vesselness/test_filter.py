"""The learned filter's arithmetic. What it finds is tested through whole runs, in test_flaws.py."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vascdask.core.boxes import Box
from vascdask.methods.vesselness.filter import Windows, find_cores, find_cores_in_memory, image_reach
from vascdask.methods.vesselness.layers import aligned_rows, apply_layer
from vascdask.methods.vesselness.network import WEIGHTS_FILE
from vascdask.methods.vesselness.pyramid import coarsen, level_factors, stored_level_of

VOXELS = [(1.0, 1.0, 1.0), (5.0, 1.0, 1.0), (1.0, 2.0, 1.0), (0.5, 1.0, 1.0)]


@pytest.fixture(scope="module")
def image(phantom):
    return phantom.image[:43, :77, :101].astype(np.float32)


@pytest.mark.parametrize("is_residual", [False, True])
def test_a_layer_is_a_matrix_product(is_residual):
    rng = np.random.default_rng(0)
    source, weights = (rng.normal(size=shape).astype(np.float32) for shape in ((24, 32), (97, 32)))
    taps, out = rng.integers(24, size=(24, 3)).astype(np.int32), aligned_rows(24, 32)
    apply_layer(source, taps, weights, out, 0.25 * is_residual, 0.5)
    right = source[taps].reshape(24, -1) @ weights[:-1] + weights[-1] + is_residual * np.minimum(source, 4 * source)
    np.testing.assert_allclose(out, np.maximum(right, right / 2), atol=1e-4)


def test_deep_voxels_are_halved_only_once_the_others_have_caught_up():
    assert level_factors((5, 1, 1))[:5] == [(1, 1, 1), (1, 2, 2), (1, 4, 4), (2, 8, 8), (4, 16, 16)]


def test_a_coarser_level_is_the_mean_of_the_known_voxels():
    plane = np.array([[[1, 3, np.nan, np.nan, 7], [np.nan, 8, np.nan, np.nan, 9]]], np.float32)
    np.testing.assert_array_equal(coarsen(plane, (2, 2, 2)), [[[4, np.nan, 8]]])


@settings(max_examples=15)
@given(st.sampled_from(VOXELS), st.tuples(*(st.integers(0, n) for n in (42, 76, 100))), st.integers(1, 40))
def test_a_box_gives_the_same_cores_as_the_whole_volume_from_no_more_than_its_halo(image, voxel, start, edge):
    whole = Windows(Box.of(image.shape), image.shape, voxel)
    part = replace(whole, box=Box.of((edge,) * 3, start) & whole.box)

    def read(box):
        assert box & part.box.grown(image_reach(voxel)) == box
        return image[box.slices].copy()

    found = find_cores(read, stored_level_of(image, voxel)[part.stored.slices].copy(), part)
    np.testing.assert_array_equal(found, find_cores_in_memory(image, voxel)[part.box.slices])


@pytest.mark.parametrize(("gain", "offset"), [(1e-6, 0), (300, -5e4), (1, 2e4)])
def test_the_gain_and_offset_of_the_camera_do_not_matter(image, gain, offset):
    one, other = (find_cores_in_memory(each, VOXELS[0]) for each in (image, image * np.float32(gain) + offset))
    assert (one > 0).mean() > 0.02
    assert (np.abs(one.astype(int) - other) > 1).mean() < 0.001


@pytest.mark.parametrize("level", [0, 700, np.nan])
def test_a_blank_volume_has_no_cores_and_is_not_read(level):
    stored, shape = np.full((16, 16, 16), level, np.float32), (64, 64, 64)
    assert not find_cores(lambda box: pytest.fail("read"), stored, Windows(Box.of(shape), shape, VOXELS[0])).any()


def test_the_weights_are_small_and_hold_only_numbers():
    assert WEIGHTS_FILE.stat().st_size < 2**20
    with np.load(WEIGHTS_FILE, allow_pickle=False) as stored:
        assert all(np.isfinite(matrix).all() for matrix in stored.values())
