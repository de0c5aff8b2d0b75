import numpy as np
import pytest
from scipy import ndimage

from vascdask.core.boxes import Box, Grid
from vascdask.evaluation.rendering import render
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.graph.capsules import capsules_along, capsules_by_chunk, paint_mask
from vascdask.graph.tables import POINT

SHAPE, SIZE = (30, 60, 70), (2.0, 1.0, 1.0)


def capsules_of(*vessels):
    points = graph_from_paths(vessels).points
    return capsules_along(np.ascontiguousarray(points[POINT], np.float32), np.array(points.segment_id))


def helix(radius):
    turn = np.linspace(0, 5, 120)
    return radius, *np.column_stack([15 + 6 * turn, 30 + 19 * np.sin(turn), 35 + 19 * np.cos(turn)])


@pytest.mark.parametrize("radius", [1.5, 3, 9])
def test_a_bent_vessel_is_painted_at_its_width(radius):
    share = render(graph_from_paths([helix(radius)]), SHAPE, SIZE)
    mask = paint_mask(capsules_of(helix(radius)), Box.of(SHAPE), SIZE)
    assert mask.sum() == pytest.approx(share.sum(), rel=0.03)
    assert mask[share > 0.9].all() and not mask[share == 0].any()


def test_a_wide_vessel_takes_fewer_capsules_and_none_joins_two_segments():
    assert len(capsules_of(helix(9))) < len(capsules_of(helix(1))) / 8
    apart = capsules_of((5, (0, 0, 0), (0, 0, 1), (0, 0, 2)), (5, (0, 1, 2), (0, 1, 3)))
    assert apart[:, :, :3].tolist() == [[[0, 0, 0], [0, 0, 2]], [[0, 1, 2], [0, 1, 3]]]


@pytest.mark.parametrize("seed", range(4))
def test_a_vessel_thinner_than_a_voxel_stays_connected(seed):
    path = np.random.default_rng(seed).uniform(0, 58, (4, 3))
    mask = paint_mask(capsules_of((0.05, *path)), Box.of(SHAPE), SIZE)
    assert ndimage.label(mask, np.ones((3, 3, 3)))[1] == 1
    assert mask[tuple(np.rint(path / SIZE).astype(int).T)].all()
    assert mask.sum() < np.abs(np.diff(path / SIZE, axis=0)).sum()


@pytest.mark.parametrize("chunk", [7, 16])
def test_chunks_change_no_voxel_and_empty_ones_get_no_capsule(chunk):
    capsules, grid = (
        capsules_of(helix(4), (0.1, (1, 1, 1), (58, 20, 9)), (3, (9, -9, 9), (9, 9, 9))),
        Grid.of(SHAPE, chunk),
    )
    by_chunk, mask = capsules_by_chunk(capsules, grid, SIZE), np.zeros(SHAPE, np.uint8)
    for number, own in by_chunk.items():
        mask[grid.box(number).slices] = paint_mask(own, grid.box(number), SIZE)
    assert np.array_equal(mask, paint_mask(capsules, grid.whole, SIZE))
    assert 0 < len(by_chunk) < 0.8 * len(grid)


def test_no_vessels_reach_no_chunk():
    assert capsules_by_chunk(capsules_of(), Grid.of(SHAPE, 16), SIZE) == {}
