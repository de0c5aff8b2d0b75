"""Each region gets the thresholds that it would get alone, and padding changes none of them."""

import numpy as np
import pytest
from scipy import ndimage

import vascdask
from vascdask.evaluation.rendering import render
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.methods.calibration.estimation import calibrate_in_memory
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.contrast import has_data

SEAM_VOXELS = 16  # beside a far brighter tile, whose noise is carried over the seam


def length(result):
    return result.summary["totals"]["length_um"]


def grain(shape, sigma, seed=0):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return values / values.std()


@pytest.mark.parametrize("cut", [0, 3], ids=["seam between cells", "seam in a cell"])
def test_a_tile_at_a_tenth_of_the_gain_keeps_its_vessels(trace, phantom, phantom_result, cut):
    bright, dim = phantom.image[:, :, cut:], phantom.image[:, :, ::-1] * np.float32(0.1)
    x = trace(np.concatenate([bright, dim], 2), phantom.voxel_size).points.x_um / phantom.voxel_size[2]
    alone, seam = phantom_result.points.x_um / phantom.voxel_size[2], bright.shape[2] - 0.5
    assert (x < seam).sum() == pytest.approx((alone > cut).sum(), rel=0.03)
    assert (x > seam + SEAM_VOXELS).sum() == pytest.approx((alone < dim.shape[2] - SEAM_VOXELS).sum(), rel=0.03)


def test_vessels_are_found_a_cell_away_from_a_brighter_tile(trace, phantom, phantom_result):
    x = trace(np.concatenate([phantom.image, 0.3 * phantom.image[:, :, ::-1]], 2), phantom.voxel_size).points.x_um
    beyond, before = (x / phantom.voxel_size[2] - 127.5, 127.5 - phantom_result.points.x_um / phantom.voxel_size[2])
    assert beyond.between(8, SEAM_VOXELS).sum() == pytest.approx(before.between(8, SEAM_VOXELS).sum(), rel=0.1)


@pytest.mark.parametrize("axis", [0, 2], ids=["with depth", "across"])
def test_light_that_fades_eightfold_leaves_the_vessels_where_they_were(trace, phantom, phantom_result, axis):
    count = phantom.image.shape[axis]
    fade = np.geomspace(1, 1 / 8, count, dtype=np.float32).reshape([-1 if a == axis else 1 for a in range(3)])
    faded = trace(phantom.image * fade, phantom.voxel_size)
    assert length(faded) == pytest.approx(length(phantom_result), rel=0.03)
    places = [result.points[f"{'zyx'[axis]}_um"] / phantom.voxel_size[axis] for result in (faded, phantom_result)]
    assert (places[0] > count / 2).mean() == pytest.approx((places[1] > count / 2).mean(), abs=0.02)


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_box_of_padding_gives_what_the_bare_stack_gives(trace, phantom, phantom_result, value):
    padded = np.pad(phantom.image.astype(np.float32), ((5, 6), (9, 12), (19, 3)), constant_values=value)
    result = trace(padded, phantom.voxel_size)
    assert length(result) == pytest.approx(length(phantom_result), rel=0.02)
    for name in ("noise", "contrast", "background"):
        assert result.summary["settings"][name] == pytest.approx(phantom_result.summary["settings"][name], rel=0.08)


def test_chunks_change_nothing_in_a_padded_stack_of_uneven_gain(trace, phantom, same_tables):
    image = np.pad(phantom.image[:40, :64] * np.geomspace(1, 0.1, 128, dtype=np.float32), ((0, 3), (9, 12), (7, 3)))
    same_tables(*(trace(image, phantom.voxel_size, chunk=chunk) for chunk in (32, 256)), 0.05)


def test_scattered_zeros_are_data_beside_padding():
    image = np.pad(np.random.default_rng(0).poisson(1.5, (4, 32, 32)), ((1, 0), (0, 3), (7, 0)))
    known = has_data(image, Calibration((1, 1, 1), zero_is_missing=True))
    assert known[1:, :27, 12:].all()
    assert not (known[0].any() or known[:, 32:].any() or known[:, :, :7].any())


def test_the_texture_of_leaked_dye_is_not_traced(trace, phantom):
    shape = phantom.image.shape
    leaked = (np.arange(shape[2]) < 0.4 * shape[2]) * np.where(grain(shape, (1.5, 3, 3)) > 0.6, 0.25, 1)
    dye = 200 * ndimage.gaussian_filter(leaked, 0.8)
    rates = vascdask.score(trace(phantom.image + dye, phantom.voxel_size), phantom.truth)
    assert rates["G_FPR"] < 0.03
    assert rates["G_FNR"] < 0.12


def test_a_band_of_leaked_dye_is_not_taken_for_a_wide_vessel(phantom):
    image = np.pad(phantom.image, ((0, 0), (64, 64), (64, 64)), "symmetric")
    band = np.clip((48 - np.hypot(*np.ogrid[-54:57:1.55, -128:128])) / 32, 0, 1)[..., None]
    clean, leaky = (calibrate_in_memory(i, phantom.voxel_size)[0] for i in (image, image + 600 * band))
    assert leaky.largest_radius < 1.5 * clean.largest_radius


@pytest.mark.parametrize(("count", "blur"), [(400, 0), (150, 0.8)], ids=["hot voxels", "debris"])
def test_bright_specks_do_not_set_the_contrast(trace, phantom, phantom_result, count, blur):
    specks = np.zeros(phantom.image.shape, np.float32)
    specks.flat[np.random.default_rng(0).integers(specks.size, size=count)] = 1
    specks = ndimage.gaussian_filter(specks, blur)
    result = trace(phantom.image + specks * (20 * float(phantom.image.max()) / specks.max()), phantom.voxel_size)
    assert result.summary["settings"]["contrast"] == pytest.approx(phantom_result.summary["settings"]["contrast"], 0.3)
    assert blur or length(result) == pytest.approx(length(phantom_result), rel=0.03)


def dense_bed(pitch, blur):
    """Rows of vessels with a radius of 3 voxels along x, and their length."""
    rng, shape = np.random.default_rng(0), (64, 112, 112)
    rows = [(z, y + z % (2 * pitch) / 2) for z in range(8, shape[0], pitch) for y in range(2, shape[1] - 8, pitch)]
    paths = [(3, *((z + rng.normal(), y + rng.normal(0, 2), x) for x in range(-8, 130, 16))) for z, y in rows]
    dye = render(graph_from_paths(paths), shape, (1, 1, 1)) * np.exp(0.4 * grain(shape, 6))
    return 100 + 3000 * ndimage.gaussian_filter(dye, blur) + rng.normal(0, 10, shape), len(rows) * shape[2]


def test_a_bed_with_no_tissue_between_its_blurred_vessels_is_traced(trace):
    image, true_length = dense_bed(16, 2.5)
    assert length(trace(image)) == pytest.approx(true_length, rel=0.15)


def test_a_dense_bed_under_long_axial_blur_is_traced_whole_in_any_chunks(trace, same_tables):
    image, true_length = dense_bed(20, (7, 2.5, 2.5))
    whole = trace(image)
    assert length(whole) == pytest.approx(true_length, rel=0.08)
    same_tables(whole, trace(image, chunk=32))


def test_a_dense_bed_is_traced_alike_when_its_estimates_are_given(trace):
    image, _ = dense_bed(20, (7, 2.5, 2.5))
    first = trace(image)
    given = {name.replace("-", "_"): first.summary["settings"][name] for name in first.summary["estimated"]}
    assert length(trace(image, **given)) == pytest.approx(length(first), rel=0.02)


def test_smooth_texture_is_not_taken_for_a_dense_bed(trace):
    assert length(trace(1000 + 100 * grain((64, 96, 96), 2.5) + 5 * grain((64, 96, 96), 0, 1))) == 0


def test_the_estimates_do_not_depend_on_where_the_lattice_lies(phantom):
    here, shifted = (calibrate_in_memory(phantom.image[k:, k:, k:], phantom.voxel_size)[0] for k in (0, 3))
    for name in ("background", "noise", "contrast", "smoothing", "smallest_radius"):
        assert getattr(shifted, name) == pytest.approx(getattr(here, name), rel=0.05)
