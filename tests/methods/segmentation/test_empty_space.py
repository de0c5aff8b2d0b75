"""Empty space is not filtered, and that changes no vessel."""

import numpy as np
import pytest

from vascdask.core.boxes import Box
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation import empty_space
from vascdask.methods.segmentation.coarse_statistics import coarse_statistics
from vascdask.pipeline import tasks

CLEAR = Calibration((1.0, 1.0, 1.0), coarse_level=100, noise=2.0, is_mask=False)


@pytest.fixture(params=["padding", "medium"])
def specimen(request, phantom):
    """Tissue in one corner of a volume."""
    shape = (40, 128, 224)
    image = np.random.default_rng(0).normal(30, 3, shape).astype(np.uint16) * (request.param == "medium")
    image[:, :64, :64] = phantom.image[:40, :64, :64]
    return image


def test_empty_chunks_are_skipped_and_the_vessels_stay(specimen, phantom, trace, same_tables, monkeypatch):
    filtered, real = [], tasks._segment_box
    monkeypatch.setattr(tasks, "_segment_box", lambda *given: (filtered.append(given[2]), real(*given)))
    chunked = trace(specimen, phantom.voxel_size, chunk=64)
    assert 0 < len(filtered) < chunked.summary["chunk_count"]
    whole = trace(specimen, phantom.voxel_size, chunk=256)
    assert filtered[-1].size < specimen.size / 2
    monkeypatch.setattr(empty_space, "FAINTEST_SIGNAL", -np.inf)
    for other in (chunked, trace(specimen, phantom.voxel_size, chunk=256)):
        np.testing.assert_array_equal(other.mask, whole.mask)
        same_tables(other, whole, 0.02)
    assert len(whole.segments) > 5


@pytest.mark.parametrize(("level", "vessel", "is_empty"), [(30, 0, True), (30, 30, False), (200, 0, False)])
def test_a_faint_vessel_in_the_dark_and_a_bright_plateau_are_not_empty(level, vessel, is_empty):
    image = np.random.default_rng(0).normal(level, 3, (32, 32, 32))
    image[9:11, 9:11] += vessel
    assert (empty_space.find_empty_cells(coarse_statistics(image, (8, 8, 8), 1), CLEAR) == is_empty).all()


def test_empty_cells_are_cleared_wherever_the_block_starts():
    cells, cell = np.random.default_rng(0).random((4, 4, 4)) < 0.5, (2, 4, 8)
    box = Box((1, 5, 3), (7, 14, 30))
    contrast_map = np.ones(box.shape, np.uint8)
    empty_space.clear_empty_cells(contrast_map, cells[box.coarsened(cell).slices], box, cell)
    np.testing.assert_array_equal(contrast_map, np.kron(~cells, np.ones(cell))[box.slices])
