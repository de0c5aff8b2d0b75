"""Empty padding around a volume whose faces cut its vessels."""

import numpy as np
import pytest

from vascdask.core.boxes import Box, Grid
from vascdask.evaluation.phantoms import make_phantom
from vascdask.methods.extraction.padding import box_without_padding, outer_planes
from vascdask.results.measures import open_measures

PADDING = ((14, 19), (0, 27), (30, 5))


def totals(result):
    forks = (np.bincount(result.graph.ends.ravel()) > 2).sum()
    return result.segments.length_um.sum(), len(result.segments), forks


def faces_of(mask, chunk=256):
    grid = Grid.of(mask.shape, chunk)
    boxes = map(grid.box, grid)
    return box_without_padding(grid.whole, [outer_planes(np.packbits(mask[box.slices], axis=2), box) for box in boxes])


@pytest.fixture(scope="module")
def bed():
    return make_phantom("mask", (112, 128, 144), seed=2)


@pytest.mark.parametrize("chunk", [16, 256])
def test_the_planes_that_cut_a_bed_are_found(bed, chunk):
    assert faces_of(np.pad(bed.image > 0, PADDING), chunk) == Box.of(bed.image.shape, (14, 0, 30))


def test_a_whole_vessel_or_a_solid_block_has_no_cut(tubes):
    block = np.pad(np.ones((20, 20, 30), bool), 6)
    for mask in (block, tubes((64, 64, 64), (6, (12, 14, 12), (50, 48, 52))), np.zeros((9, 9, 9), bool)):
        assert faces_of(mask) == Box.of(mask.shape)


@pytest.mark.parametrize("chunk", [48, 256])
def test_padding_hardly_changes_the_totals_of_a_mask(bed, trace, chunk):
    plain, padded = (trace(mask > 0, bed.voxel_size, chunk=chunk) for mask in (bed.image, np.pad(bed.image, PADDING)))
    assert totals(padded) == pytest.approx(totals(plain), rel=0.01)
    one, other = (open_measures(result.folder).summary["totals"]["dead_ends"] for result in (plain, padded))
    tips = (np.bincount(padded.graph.ends.ravel()) == 1).sum()
    assert other - one < 0.1 * tips  # nearly all tips are cuts


def test_padding_hardly_changes_the_length_in_an_image(phantom, phantom_result, trace):
    padded = trace(np.pad(phantom.image, PADDING), phantom.voxel_size)
    assert totals(padded)[0] == pytest.approx(totals(phantom_result)[0], rel=0.01)
