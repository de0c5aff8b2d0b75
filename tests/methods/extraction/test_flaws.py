"""The flaws of real images, on phantoms that the models were not trained on, each with its right answer."""

import numpy as np
import pytest
import zarr
from scipy import ndimage
from scipy.signal import lfilter
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import vascdask
from vascdask.evaluation.phantoms import make_phantom
from vascdask.evaluation.rendering import render
from vascdask.evaluation.typed_graphs import graph_from_paths


def totals(result):
    return result.summary["totals"]["length_um"], result.summary["totals"]["junctions"]


def imaged(dye, blur=1.0, noise=10):
    blurred = ndimage.gaussian_filter(dye.astype(np.float32), blur)
    return (100 + 500 * blurred + np.random.default_rng(0).normal(0, noise, dye.shape)).clip(0).astype(np.uint16)


def dye_of(shape, *vessels, **options):
    return render(graph_from_paths(vessels), shape, (1, 1, 1), **options)


def assert_alike(result, other):
    assert totals(result)[0] == pytest.approx(totals(other)[0], rel=0.03)
    assert totals(result)[1] == pytest.approx(totals(other)[1], rel=0.08)


@pytest.mark.parametrize("axis", range(3))
def test_a_mirror_image_has_the_same_vessels(trace, phantom, phantom_result, axis):
    assert_alike(trace(np.flip(phantom.image, axis), phantom.voxel_size), phantom_result)


def test_stuck_pixels_change_nothing(trace, phantom, phantom_result):
    image = phantom.image.copy()
    image[:, [7, 40, 66, 101, 127], [90, 3, 64, 31, 77]] = 65535
    assert_alike(trace(image, phantom.voxel_size), phantom_result)


def test_voxels_twice_as_fine_give_the_same_vessels(trace, phantom, phantom_result):
    finer = ndimage.zoom(phantom.image.astype(np.float32), (1, 2, 2), order=1, grid_mode=True, mode="nearest")
    assert_alike(trace(finer, np.divide(phantom.voxel_size, (1, 2, 2))), phantom_result)


def test_an_oversampled_image_is_traced_binned_and_keeps_its_own_voxels_in_the_mask(trace, same_tables):
    phantom = make_phantom("lightsheet", (48, 64, 64))
    plain, size = trace(phantom.image, phantom.voxel_size), np.divide(phantom.voxel_size, (1, 5, 5))
    finer = ndimage.zoom(phantom.image, (1, 5, 5), order=3, grid_mode=True, mode="nearest")[:, :-1]
    result = trace(finer, size)
    assert result.summary["binning"] > 1
    assert "binning" not in plain.summary
    assert totals(result) == pytest.approx(totals(plain), rel=0.05, abs=1)
    places = result.points[["z_um", "y_um", "x_um"]].to_numpy()
    expected = plain.points[["z_um", "y_um", "x_um"]].to_numpy() + (phantom.voxel_size - size) / 2
    np.testing.assert_allclose(np.median(places - expected[KDTree(expected).query(places)[1]], axis=0), 0, atol=0.1)
    mask = zarr.open_array(f"{result.folder}/mask.ome.zarr/0", mode="r")[:]
    assert mask.shape == finer.shape
    assert mask[tuple(np.rint(places / size).astype(int).clip(0, np.subtract(mask.shape, 1)).T)].mean() > 0.99
    same_tables(result, trace(finer, size, binning=result.summary["binning"], chunk=32), atol=0.05)


@pytest.mark.parametrize("radius", [8, 28])
def test_a_lone_wide_vessel_is_one_segment_of_its_radius(trace, radius):
    (segment,) = trace(imaged(dye_of((96, 128, 160), (radius, (46, 55, -50), (50, 73, 210))))).segments.itertuples()
    assert (segment.length_um, segment.mean_radius_um) == pytest.approx((160, radius), rel=0.1)


def test_a_vessel_that_is_wider_than_the_stack_is_deep_is_one_segment(trace):
    dye = render(graph_from_paths([(36, (22, 80, -60), (24, 110, 260))]), (10, 192, 192), (5, 1, 1))
    (segment,) = trace(imaged(dye, (0.5, 1, 1)), (5, 1, 1)).segments.itertuples()
    assert segment.length_um == pytest.approx(192, rel=0.1)


def test_wide_vessels_that_cross_and_touch_do_not_join(trace):
    dye = dye_of((64, 96, 96), (7, (25.5, 44, -20), (25.5, 52, 120)), (6, (37.5, -20, 50), (37.5, 120, 44)))
    assert totals(trace(imaged(dye)))[1] == 0


@pytest.mark.parametrize("way", [1, -1])
def test_a_projection_tail_adds_no_line_whichever_way_it_points(trace, same_tables, way):
    dye = dye_of((64, 64, 96), (2.5, (12, 14, -9), (16, 22, 110)), (2.5, (26, 48, -9), (20, 40, 110)))
    tailed = np.maximum(dye, np.minimum(lfilter([0.25], [1, -0.92], dye, axis=0), 0.7))
    result = trace(image := imaged(tailed, 0.8, 30)[::way])
    assert result.segments.length_um.tolist() == pytest.approx([95, 95], rel=0.05)
    assert result.points.z_um.mean() == pytest.approx(31.5 - way * 13, abs=1.5)
    same_tables(result, trace(image, chunk=32))


def test_vessels_that_a_face_cuts_are_not_taken_for_tails(trace):
    dye = dye_of((48, 64, 96), (3, (0, 14, -9), (1, 22, 110)), (3, (1, 48, -9), (0, 40, 110)))
    assert trace(imaged(dye)).summary["settings"]["tails"] == [0, 0]


def points_at_an_end(line, other):
    """Within 15 degrees and across a short gap, which is just what a broken vessel looks like."""
    chords = other[[0, -1]] - line[[0, -1], None]
    ways = (line[[0, -1]] - line[[-1, 0]])[:, None] / np.linalg.norm(line[-1] - line[0])
    gaps = np.linalg.norm(chords, axis=2)
    return (((chords * ways).sum(2) > np.cos(np.radians(15)) * gaps) & (gaps < 30)).any()


def test_capillaries_with_a_patchy_stain_of_the_wall_are_single_lines_of_their_outer_radius(trace, same_tables):
    shape, fork = (48, 128, 128), (24, 60, 60)
    lines = [((20, 50, -9), fork), (fork, (30, 20, 140)), (fork, (18, 110, 140)), ((26, 95, -9), (22, 140, 80))]
    outer, inner = (dye_of(shape, *((radius, *line) for line in lines)) for radius in (5.5, 4))
    patches = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=shape), 3)
    result = trace(image := imaged((outer - inner) * np.exp(0.5 * patches / patches.std()), 0.6))
    assert (len(result.segments), totals(result)[1]) == (4, 1)
    assert result.segments.mean_radius_um.tolist() == pytest.approx([5.5] * 4, rel=0.12)
    same_tables(result, trace(image, chunk=64))


@pytest.mark.parametrize("is_mask", [True, False])
def test_tubes_that_only_end_near_each_other_stay_apart(trace, is_mask):
    rng, lines = np.random.default_rng(0), []
    while len(lines) < 50:
        centre, way = rng.uniform(0, 140, 3), rng.normal(size=3)
        new = centre + np.linspace(-1, 1, 30)[:, None] * way * rng.uniform(15, 35) / np.linalg.norm(way)
        clashes = (
            cdist(new, old).min() < 15 or points_at_an_end(new, old) or points_at_an_end(old, new) for old in lines
        )
        if new.min() > 10 and new.max() < 130 and not any(clashes):
            lines.append(new)
    dye = dye_of((140, 140, 140), *((rng.uniform(2, 4), line[0], line[-1]) for line in lines))
    assert len(trace(dye >= 0.5 if is_mask else imaged(dye)).segments) == 50


@pytest.mark.parametrize("segmenter", ["crever", "level-set"])
def test_confidence_is_about_the_share_of_the_length_that_is_true(trace, segmenter):
    phantom = make_phantom("noisy", (64, 112, 112))
    result = trace(phantom.image, phantom.voxel_size, segmenter=segmenter)
    assert result.segments.confidence.between(0, 1).all()
    stated = np.average(result.segments.confidence, weights=result.segments.length_um)
    assert stated == pytest.approx(1 - vascdask.score(result, phantom.truth)["G_FPR"], abs=0.12)


def test_a_mask_has_no_confidence(trace, tubes):
    assert "confidence" not in trace(tubes((20, 20, 60), (3, (10, 10, -5), (10, 10, 70)))).segments


def test_outlines_that_disagree_between_deep_planes_give_no_spurs(trace, tubes):
    voxel = (5, 1, 1)
    stubs = [
        (2.6, (20, 30, x), (25, 30 + side * 9, x + 3)) for x, side in zip(range(20, 140, 24), [1, -1] * 3, strict=False)
    ]
    trunk, branch = (3, (20, 30, -5), (20, 30, 170)), (2.6, (20, 30, 80), (25, 60, 90))
    assert totals(trace(tubes((9, 64, 160), trunk, branch, *stubs, voxel_size=voxel), voxel))[1] == 1


def test_most_cells_between_the_vessels_are_not_traced(trace, phantom):
    rng, size = np.random.default_rng(0), np.array(phantom.voxel_size)
    room = ndimage.distance_transform_edt(render(phantom.truth, phantom.image.shape, size) == 0, size)
    voxels = rng.integers(phantom.image.shape, size=(250, 3))
    centres = voxels[room[tuple(voxels.T)] > 7] * size
    bodies = [
        (3, centre - half, centre + half)
        for centre, half in zip(centres, rng.normal(0, 1.8, centres.shape), strict=True)
    ]
    cells = ndimage.gaussian_filter(render(graph_from_paths(bodies), phantom.image.shape, size), 0.8)
    result = trace(phantom.image + 600 * cells, phantom.voxel_size)
    assert vascdask.score(result, phantom.truth)["G_FPR"] < 0.05


def test_the_ghosts_of_a_light_sheet_are_not_traced(trace):
    dye = dye_of((64, 64, 128), (2, (20, 14, -9), (26, 22, 140)), (2, (40, 48, -9), (34, 40, 140)))
    ghosted = dye + 0.22 * (np.roll(dye, 8, 0) + np.roll(dye, -8, 0))
    assert trace(imaged(ghosted)).segments.length_um.tolist() == pytest.approx([127, 127], rel=0.03)
