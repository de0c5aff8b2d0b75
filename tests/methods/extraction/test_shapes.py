"""Masks of the kinds that break thinning and stitching, each with its right answer."""

import networkx as nx
import numpy as np
import pytest


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("offset", [0, 1])
def test_bars_of_any_width_survive(trace, axis, offset):
    mask = np.zeros((70, 12, 80), bool)
    for width, start in zip(range(1, 8), [2, 8, 15, 23, 33, 45, 58], strict=True):
        mask[start + offset : start + offset + width, 2 + offset : 2 + offset + width] = True
    segments = trace(np.moveaxis(mask, 2, axis), chunk=32).segments
    assert segments.length_um.to_numpy() == pytest.approx([79] * 7, rel=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_a_tube_at_any_angle_has_its_length_and_radius(tubes, trace, seed):
    rng = np.random.default_rng(seed)
    size, radius, way = [(1, 1, 1), (3, 1, 1)][seed % 2], rng.uniform(3, 8), np.append(rng.uniform(-0.4, 0.4, 2), 1)
    centre = np.array([47.5, 47.5, 47.5])
    mask = tubes((96 // size[0], 96, 96), (radius, centre - 70 * way, centre + 70 * way), voxel_size=size)
    (segment,) = trace(mask, size, chunk=48).segments.itertuples()
    assert segment.length_um == pytest.approx(95 * np.linalg.norm(way), rel=0.02)
    assert segment.mean_radius_um == pytest.approx(radius, rel=0.06)


@pytest.mark.parametrize("size", [12, 70])
def test_a_ring_through_many_chunks_is_one_loop(tubes, trace, size):
    turn = np.linspace(0, 2 * np.pi, 120)
    ring = np.column_stack([15.5 + 8 * np.sin(turn), 80 + size * np.sin(turn), 80 + size * np.cos(turn)])
    result = trace(tubes((32, 160, 160), (3, *ring)), chunk=32)
    (segment,) = result.segments.itertuples()
    assert segment.source == segment.target == result.nodes.node_id.item()
    assert segment.length_um == pytest.approx(np.linalg.norm(np.diff(ring, axis=0), axis=1).sum(), rel=0.02)


def test_a_vessel_wider_than_a_chunk_has_one_centreline_and_keeps_its_neighbours_apart(tubes, trace):
    mask = tubes((80, 96, 160), (30, (38, 40, -40), (42, 38, 200)), (2.5, (40.3, 78, -5), (41, 79, 170)))
    segments = trace(mask, chunk=32).segments.sort_values("mean_radius_um")
    assert segments.mean_radius_um.to_numpy() == pytest.approx([2.5, 30], rel=0.08)
    assert segments.length_um.to_numpy() == pytest.approx([159, 159], rel=0.03)


@pytest.mark.parametrize("hole", [(1, 1, 1), (4, 4, 9)])
def test_cavities_leave_one_centreline(tubes, trace, hole):
    mask = tubes((32, 32, 96), (8, (16, 16, -9), (16, 16, 110)))
    mask[15 : 15 + hole[0], 15 : 15 + hole[1], 28 : 28 + hole[2]] = False
    assert len(trace(mask, chunk=32).segments) == 1


def test_a_long_cavity_leaves_the_same_axis_when_the_next_chunk_holds_a_wide_vessel(tubes, trace, same_tables):
    mask = tubes((64, 128, 64), (6, (32, 53, -9), (32, 53, 80)), (14, (32, 80, -30), (32, 80, 90)))
    mask[31:33, 52:54, 14:51] = False
    same_tables(trace(mask, chunk=64), trace(mask, chunk=128))


def test_bumps_are_judged_against_the_vessel(tubes, trace):
    spots = np.random.default_rng(0).random((40, 2)) * (2 * np.pi, 128)
    bumps = [(2, p, np.add(p, 0.01)) for p in ((24 + 11.5 * np.sin(t), 24 + 11.5 * np.cos(t), x) for t, x in spots)]
    assert len(trace(tubes((48, 48, 128), (12, (24, 24, -20), (24, 24, 150)), *bumps)).segments) == 1


def test_close_junctions_stay_distinct_and_lie_where_the_axes_meet(tubes, trace):
    places = range(24, 100, 12)
    comb = [(2, (24, 16, x), (24 + (-1) ** k * 15, 46, x + 8)) for k, x in enumerate(places)]
    result = trace(tubes((48, 64, 128), (4, (24, 16, -9), (24, 16, 140)), *comb), chunk=32)
    graph = result.to_networkx()
    assert nx.is_tree(graph)
    forks = sorted((n["x_um"], n["y_um"], n["z_um"]) for i, n in graph.nodes(data=True) if graph.degree[i] > 2)
    assert np.array(forks) == pytest.approx(np.array([(x, 16, 24) for x in places]), abs=1.2)


@pytest.mark.parametrize("voxels", [0, 1])
def test_nothing_gives_an_empty_graph(trace, voxels):
    mask = np.zeros((20, 20, 20), bool)
    mask[10, 10, 10] = voxels
    result = trace(mask)
    assert (len(result.nodes), len(result.segments), len(result.points)) == (0, 0, 0)
    assert result.segments.segment_id.dtype == np.int64
    assert len(result.to_networkx()) == 0
