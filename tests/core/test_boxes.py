"""Box and halo arithmetic, against the sets of voxels that it stands for."""

from itertools import pairwise, product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vascdask.core.boxes import Box, Grid, reach_in_voxels, voxel_keys


def triples(least, most):
    return st.tuples(*[st.integers(least, most)] * 3)


BOXES = st.builds(Box.of, triples(1, 7), triples(-4, 6))
BOXES_OR_EMPTY = BOXES | st.builds(Box, triples(-4, 8), triples(-4, 8))
GRIDS = st.builds(Grid.of, triples(1, 9), triples(2, 6))


def voxels_of(box):
    return set(product(*map(range, box.start, box.stop)))


def rows_of(voxels):
    return np.array(sorted(voxels), int).reshape(-1, 3)


@given(BOXES_OR_EMPTY, BOXES_OR_EMPTY)
def test_an_intersection_has_the_voxels_that_both_boxes_hold(one, other):
    shared, rows = voxels_of(one) & voxels_of(other), rows_of(voxels_of(one))
    assert voxels_of(one & other) == shared
    assert (one & other).size == len(shared)
    assert {*map(tuple, rows[other.holds(rows)])} == shared


@given(BOXES, triples(0, 2))
def test_a_halo_adds_every_voxel_within_reach_and_can_be_cut_off_again(box, halo):
    outer, steps = box.grown(halo), rows_of(product(*(range(-reach, reach + 1) for reach in halo)))
    assert voxels_of(outer) == {*map(tuple, (rows_of(voxels_of(box))[:, None] + steps).reshape(-1, 3).tolist())}
    positions = rows_of(voxels_of(outer)).reshape(*outer.shape, 3)
    np.testing.assert_array_equal(positions[box.within(outer)].reshape(-1, 3), rows_of(voxels_of(box)))


@given(BOXES_OR_EMPTY, triples(1, 5))
def test_a_coarsened_box_has_the_cells_of_its_voxels(box, cell):
    assert voxels_of(box.coarsened(cell)) == {*map(tuple, rows_of(voxels_of(box)) // cell)}


@given(st.builds(Box.of, triples(1, 40), triples(-9, 40)), st.integers(1, 9), st.integers(1, 9))
def test_slabs_fill_a_box_and_are_cut_at_multiples_that_leave_no_thin_end(box, planes, thinnest):
    slabs, first, last = box.slabs(planes, thinnest), box.start[0], box.stop[0]
    cuts = [z for z in range(first, last) if z % planes == 0 and min(z - first, last - z) >= thinnest]
    assert [(slab.start[0], slab.stop[0]) for slab in slabs] == list(pairwise([first, *cuts, last]))
    assert {(slab.start[1:], slab.stop[1:]) for slab in slabs} == {(box.start[1:], box.stop[1:])}


@given(GRIDS)
def test_each_voxel_is_in_one_chunk_which_is_its_owner(grid):
    assert sum(grid.box(number).size for number in grid) == grid.whole.size
    for number in grid:
        keys = voxel_keys(rows_of(voxels_of(grid.box(number))), grid.shape)
        assert set(grid.owners(keys)) == {number}


@given(GRIDS, triples(0, 7))
def test_a_chunk_has_as_much_halo_as_the_volume_holds(grid, halo):
    voxels = rows_of(voxels_of(grid.whole))
    for number in grid:
        core = grid.box(number)
        distance = np.abs(voxels - voxels.clip(core.start, np.subtract(core.stop, 1)))
        np.testing.assert_array_equal(rows_of(voxels_of(grid.box(number, halo))), voxels[(distance <= halo).all(1)])


@given(GRIDS, BOXES_OR_EMPTY)
def test_the_chunks_that_touch_a_box_share_a_voxel_with_it(grid, box):
    voxels = voxels_of(box)
    assert grid.touching(box) == [number for number in grid if voxels_of(grid.box(number)) & voxels]


@given(st.integers(1, 40), st.tuples(*[st.sampled_from([0.1, 0.3, 0.65, 1.0, 1.3, 5.0])] * 3))
def test_a_reach_is_the_fewest_voxels_that_span_the_distance(finest_voxels, voxel_size):
    reach, distance = np.array(reach_in_voxels(finest_voxels, voxel_size)), finest_voxels * min(voxel_size) - 1e-6
    assert (reach * voxel_size >= distance).all()
    assert ((reach - 1) * voxel_size < distance).all()
