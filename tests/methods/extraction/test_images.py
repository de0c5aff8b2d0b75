"""Images of a few vessels, each with its right answer, and Almasi's own critical points."""

import numpy as np
import pytest

from vascdask.commands.score import score
from vascdask.core.boxes import Box
from vascdask.evaluation.imaging import simulate_image
from vascdask.evaluation.phantoms import make_phantom
from vascdask.evaluation.recipes import Recipe
from vascdask.evaluation.rendering import render
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.methods.contrast_map import contrast_map_of_mask
from vascdask.methods.extraction.convexity import CONCAVE, hull_ratios, shell_count
from vascdask.methods.extraction.skeleton import BlockContext
from vascdask.methods.image_model import Calibration

VOXEL = (1.0, 1.0, 1.0)
MICROSCOPE = Recipe(voxel_size=VOXEL, blur_um=(1.5, 0.9, 0.9))


def dye_of(shape, *vessels, wall_um=None):
    return render(graph_from_paths(vessels), shape, VOXEL, wall_um=wall_um)


def image_of(dye):
    return simulate_image(dye, MICROSCOPE, None, np.random.default_rng(0))


@pytest.mark.parametrize("axis", range(3))
def test_a_lone_tube_with_no_noise_is_found(trace, axis):
    dye = np.moveaxis(dye_of((40, 40, 96), (3, (20, 20, -9), (20, 20, 110))), 2, axis)
    (segment,) = trace((200 * dye).astype(np.uint8)).segments.itertuples()
    assert segment.length_um == pytest.approx(95, rel=0.02)
    assert segment.mean_radius_um == pytest.approx(3, rel=0.1)


def test_a_hollow_vessel_has_one_centreline_and_its_radius_while_a_loop_stays_open(trace):
    radius, turn = 14, np.linspace(0, 2 * np.pi, 60)
    ring = np.column_stack([28 + np.sin(turn), 76 + 9 * np.sin(turn), 48 + 9 * np.cos(turn)])
    dye = dye_of((56, 96, 96), (radius, (26, 26, -30), (30, 32, 130)), (2.5, *ring), wall_um=2.5)
    result = trace(image_of(dye))
    loop, wide = result.segments.sort_values("mean_radius_um").itertuples()
    assert wide.length_um == pytest.approx(95, rel=0.03)
    assert wide.mean_radius_um == pytest.approx(radius, rel=0.1)
    assert loop.source == loop.target
    assert loop.length_um == pytest.approx(2 * np.pi * 9, rel=0.1)
    assert not result.mask[28, 76, 48]


def test_a_vessel_wider_than_a_chunk_has_one_centreline_beside_capillaries(trace):
    capillaries = [(2.5, (z, y, -9), (z + 3, y + 2, 140)) for z, y in ((46, 88), (20, 110), (70, 125), (40, 145))]
    dye = dye_of((96, 160, 128), (30, (46, 46, -40), (50, 44, 170)), *capillaries)
    segments = trace(image_of(dye), chunk=48).segments.sort_values("mean_radius_um")
    assert segments.length_um.to_numpy() == pytest.approx([127] * 5, rel=0.03)
    assert segments.mean_radius_um.to_numpy() == pytest.approx([2.5] * 4 + [30], rel=0.1)


def pair_with_a_stretch(length, level):
    """Two capillaries along x. The middle of the second has this share of its dye."""
    dye = dye_of((40, 72, 128), (2.5, (18, 16, -9), (22, 22, 140)), (2.5, (22, 48, -9), (18, 54, 140)))
    dye[:, 36:, 64 - length // 2 : 64 + length // 2] *= level
    return image_of(dye)


def test_a_faint_stretch_is_bridged_and_its_segment_says_so(trace):
    image = pair_with_a_stretch(16, 0.11)
    clear, faint = trace(image).segments.sort_values("bridged_um").itertuples()
    assert (clear.length_um, faint.length_um) == pytest.approx((127, 127), rel=0.02)
    assert clear.bridged_um == 0
    assert 2 < faint.bridged_um < 24
    assert 10 < faint.contrast_to_noise < 0.95 * clear.contrast_to_noise
    assert len(trace(image, longest_bridge=0).segments) == 3


@pytest.mark.parametrize("gap", [24, 40])
def test_dead_ends_that_face_each_other_over_dark_tissue_stay_apart(trace, gap):
    segments = trace(pair_with_a_stretch(gap, 0)).segments
    assert sorted(segments.length_um) == pytest.approx([63.5 - gap / 2] * 2 + [127], abs=4)
    assert not segments.bridged_um.any()


def test_convexity_points_are_another_way_to_the_same_vessels(trace):
    phantom = make_phantom("noisy", (64, 112, 112), seed=3)  # on many, the two agree exactly
    default, result = (trace(phantom.image, phantom.voxel_size, points=kind) for kind in ("medial", "convexity"))
    assert not result.points.equals(default.points)
    assert score(result, phantom.truth)["mean_error"] < 0.08


@pytest.mark.parametrize(
    ("arms", "concave"),
    [
        ([(0, 0, 1), (0, 0, -1)], False),
        ([(0.3, 0.5, 1), (-0.3, -0.5, -1)], False),
        ([(0, 0, 1), (0, 0.95, 0.3)], True),
        ([(0, 0, -1), (0, 0.8, 0.6), (0, -0.8, 0.6)], True),
    ],
    ids=["straight", "oblique", "sharp-bend", "fork"],
)
def test_the_hull_finds_bends_and_forks_and_the_shell_tells_them_apart(tubes, arms, concave):
    centre, box = np.full(3, 20), Box.of((41, 41, 41))
    contrast_map = contrast_map_of_mask(tubes(box.shape, *((3, centre, centre + 30 * np.array(arm)) for arm in arms)))
    (ratio,) = hull_ratios(contrast_map, centre[None], np.full((1, 3), 8))
    assert ratio >= 1
    assert (ratio > CONCAVE) == concave
    contrast_map[28] = contrast_map.max()  # another vessel, which crosses the shell
    assert shell_count(BlockContext.whole(contrast_map, Calibration(VOXEL)), centre.astype(float), 7) == len(arms)
