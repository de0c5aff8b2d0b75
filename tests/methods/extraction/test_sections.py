"""Vessels that are flat, rough or wide have one centreline, and keep their true branches."""

import numpy as np
import pytest
from scipy import ndimage

from vascdask.methods.contrast_map import CONTRAST, contrast_map_of_mask
from vascdask.methods.extraction.exits import add_exits
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.extraction.thinning import AXIS
from vascdask.methods.image_model import Calibration


def junctions(result):
    return (np.bincount(result.graph.ends.ravel()) > 2).sum()


def ribbon(tubes, seed, *others):
    """A vessel along x, three times as deep as it is wide, with the ragged top and bottom of a slice-wise label."""
    mask = tubes((40, 48, 160), *((2.5, (z, 20, -9), (z, 22, 170)) for z in range(15, 26)), *others)
    grain = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=mask.shape), (0.8, 3, 1.5))
    return (
        ndimage.gaussian_filter(mask * 1.0, (2, 0.5, 0.5)) + 0.1 * grain / grain.std() * ndimage.binary_dilation(mask)
        > 0.55
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)])
def test_a_ragged_ribbon_is_one_vessel(tubes, trace, seed, axes):
    (segment,) = trace(ribbon(tubes, seed).transpose(axes), chunk=64).segments.itertuples()
    assert segment.length_um == pytest.approx(159, rel=0.06)


def test_a_ribbon_keeps_its_branches(tubes, trace):
    branches = (2.5, (20, 21, 50), (22, 36, 56)), (2.5, (20, 21, 110), (50, 24, 116))
    result = trace(ribbon(tubes, 0, *branches))
    assert (len(result.segments), junctions(result)) == (5, 2)


def test_thin_branches_neither_bend_their_trunk_nor_become_one_junction(tubes, trace):
    places = range(40, 160, 16)
    sides = [(2, (24, 30, x), (24, 40, x), (24 + 8 * (-1) ** k, 90, x + 40)) for k, x in enumerate(places)]
    result = trace(tubes((48, 72, 200), (12, (24, 30, -30), (24, 30, 230)), *sides))
    trunk = result.segments[result.segments.mean_radius_um > 9]
    assert trunk.length_um.sum() == pytest.approx(199, rel=0.015)
    assert junctions(result) >= len(places) - 1


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("leaves", [False, True])
def test_a_branch_that_leaves_the_volume_at_once_is_told_from_a_bend(tubes, trace, axis, leaves):
    apex = (5.5, 24, 32)
    vessels = [(4, (60, 22, -20), apex, (60, 26, 90)), *[(4, apex, (-20, 25, 33))] * leaves]
    result = trace(np.moveaxis(tubes((48, 48, 64), *vessels), 0, axis))
    assert len(result.segments) == (3 if leaves else 1)


def test_a_ribbon_that_rests_on_a_face_has_no_branches_there(tubes, trace):
    assert len(trace(tubes((32, 32, 96), *((2.5, (z, 14, -9), (z, 18, 110)) for z in range(-2, 9)))).segments) == 1


def test_a_spot_on_a_face_is_no_branch_where_the_axis_already_has_its_voxel(tubes):
    contrast_map = contrast_map_of_mask(tubes((32, 32, 64), (3, (40, 16, -9), (0, 16, 32), (40, 16, 73))))
    context = BlockContext.whole(contrast_map, Calibration((1.0, 1.0, 1.0)))
    line = np.zeros(64, AXIS)
    line["voxel"], line["wall_distance"] = sorted((abs(x - 32) * 9 // 10, 16, x) for x in range(64)), 3
    skeleton = SkeletonGraph.of_axis(line, context)
    skeleton = skeleton.replace_values(
        position=np.add(skeleton.position, (4.5, 0, 0)), contrast=np.full(64, CONTRAST.max())
    )
    keys = add_exits(skeleton, context).key
    assert len(np.unique(keys)) == len(keys)
