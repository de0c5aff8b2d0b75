import numpy as np
import pytest

from vascdask.evaluation.rendering import LUMEN_BRIGHTNESS, render
from vascdask.evaluation.typed_graphs import graph_from_paths


def test_a_typed_graph_shares_nodes_where_ends_meet():
    graph = graph_from_paths([(2, (0, 0, 0), (0, 3, 4)), (3, (0, 3, 4), (0, 3, 9), (2, 3, 9))])
    assert len(graph.nodes) == 3
    assert graph.segments.length_um.tolist() == [5, 7]
    assert graph.segments.target[0] == graph.segments.source[1]


@pytest.mark.parametrize("voxel", [(1, 1, 1), (3, 0.7, 0.7), (0.5, 2, 1), (5, 5, 5)])
def test_volume_and_centre_are_right_for_any_voxel_size(voxel):
    start, stop = np.array([10.3, 9.1, 11.7]), np.array([38.2, 41.0, 30.4])
    path = np.linspace(start, stop, 30)  # many overlapping pieces, which must count once
    dye = render(graph_from_paths([(2, *path)]), tuple(int(55 / step) for step in voxel), voxel)
    assert dye.dtype == np.float32
    assert dye.sum() * np.prod(voxel) == pytest.approx(np.pi * (4 * np.linalg.norm(stop - start) + 32 / 3), rel=0.03)
    centre = [np.average(index * step, weights=dye) for index, step in zip(np.indices(dye.shape), voxel, strict=True)]
    assert centre == pytest.approx((start + stop) / 2, abs=0.15 * max(voxel))


def test_only_wide_vessels_are_hollow():
    graph = graph_from_paths([(10, (15, 15, -20), (15, 15, 40)), (2, (15, 15, 10), (15, 60, 10))])
    dye = render(graph, (31, 50, 21), (1, 1, 1), wall_um=3)
    assert dye[15, [15, 20, 23, 40], 10] == pytest.approx([LUMEN_BRIGHTNESS, LUMEN_BRIGHTNESS, 1, 1])


def test_nothing_in_view_is_dark():
    for vessels in ([], [(2, (-50, 0, 0), (-10, 0, 0))]):
        assert not render(graph_from_paths(vessels), (8, 8, 8), (1, 1, 1)).any()
