"""The result's mask shows the vessels of its graph, and nothing else."""

import numpy as np
import pytest
from scipy import ndimage

import vascdask
from vascdask.core.boxes import Box
from vascdask.evaluation.rendering import render
from vascdask.graph import polylines
from vascdask.graph.capsules import capsules_along, paint_mask
from vascdask.graph.tables import POINT, POSITION


def imaged(vessels):
    noise = np.random.default_rng(0).normal(0, 30, vessels.shape)
    return (200 + 1000 * ndimage.gaussian_filter(vessels.astype(float), 1) + noise).astype(np.uint16)


def count_parts(result):
    return ndimage.label(result.mask, np.ones((3, 3, 3)))[1]


def test_the_mask_covers_the_true_centrelines_and_has_the_true_volume(phantom, phantom_result):
    mask, points = phantom_result.mask.to_numpy(), phantom.truth.points[POINT].to_numpy()
    voxels = np.rint(points[:, :3] / phantom.voxel_size).astype(int)
    assert np.average(mask[tuple(voxels.T)], weights=polylines.weights(points, phantom.truth.offsets)) > 0.95
    assert mask.sum() == pytest.approx(render(phantom.truth, mask.shape, phantom.voxel_size).sum(), rel=0.1)


@pytest.mark.parametrize("options", [{}, {"segmenter": "level-set"}, {"method": "tree"}])
def test_every_method_paints_its_own_graph(phantom, trace, options):
    result = trace(phantom.image, phantom.voxel_size, roi=(8, 48, 20, 84, 30, 94), **options)
    mask, origin = result.mask.to_numpy(), result.mask.attrs["origin_um"]
    result.graph.points[POSITION] -= np.array(origin)
    share = render(result.graph, mask.shape, phantom.voxel_size)
    assert mask.sum() == pytest.approx(share.sum(), rel=0.05)
    assert mask[share == 1].all() and mask[share == 0].sum() < 0.002 * mask.sum()


def test_a_bridge_is_painted_only_while_the_graph_has_it(tubes, tmp_path):
    image = imaged(tubes((32, 32, 96), (2.5, (16, 16, -9), (16, 16, 41)), (2.5, (16, 16, 54), (16, 16, 105))))
    options = {"voxel_size": (1, 1, 1), "overwrite": True}
    bridged = vascdask.run(image, tmp_path, **options)
    assert bridged.segments.bridged_um.sum() > 0 and count_parts(bridged) == 1
    assert count_parts(vascdask.run(image, tmp_path, longest_bridge=0, **options)) == 2


def test_a_speck_that_is_no_vessel_is_left_out(tubes, trace):
    vessels = tubes((32, 48, 64), (2.5, (16, 12, -9), (16, 12, 70)), (2.5, (16, 36, 32), (16, 36, 32.1)))
    result = trace(imaged(vessels))
    assert len(result.segments) == 1 and result.mask[16, 12].all() and not result.mask[:, 24:].any()


def test_a_vessel_through_several_regions_is_whole(tubes, trace):
    result = trace(imaged(tubes((16, 280, 600), (2.5, (8, 10, -9), (8, 14, 610)), (2.5, (8, 40, 530), (8, 270, 560)))))
    points, mask = result.points, result.mask.to_numpy()
    assert len(list(result.folder.path.glob("points.parquet/*"))) == 2
    capsules = capsules_along(np.ascontiguousarray(points[POINT], np.float32), np.array(points.segment_id))
    assert np.array_equal(mask, paint_mask(capsules, Box.of(mask.shape), (1, 1, 1)))
    assert count_parts(result) == 2
