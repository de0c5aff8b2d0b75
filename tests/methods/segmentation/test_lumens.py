import numpy as np
import pytest

from vascdask.core.boxes import Box
from vascdask.methods.contrast_map import VESSEL, contrast_map_of_mask, vessel_bits
from vascdask.methods.segmentation.lumens import fill_balls, filled_planes, lumen_balls


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_window_is_filled_plane_by_plane_as_the_whole_box_is(is_packed):
    box, window, size = Box.of((20, 40, 43), (3, 5, 7)), Box((6, 8, 18), (20, 40, 45)), (2.0, 1.0, 1.0)
    z, y, x = np.indices(box.shape)
    contrast_map = contrast_map_of_mask(np.abs(np.hypot(2 * (z - 10), x - 14 - y / 4) - 8) < 1.5)
    stored = vessel_bits(contrast_map) if is_packed else contrast_map.copy()
    planes = np.stack(list(filled_planes(stored, is_packed, box, window, size)))
    hollow = (contrast_map >= VESSEL)[window.within(box)]
    fill_balls(contrast_map, box, lumen_balls(contrast_map, box, size), size)
    assert (planes == (contrast_map >= VESSEL)[window.within(box)]).all()
    assert planes.sum() > 1.5 * hollow.sum()
