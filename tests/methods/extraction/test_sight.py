import numpy as np

from vascdask.core.boxes import Box
from vascdask.methods.extraction.sight import Sight
from vascdask.methods.extraction.thinning import AXIS

CORE, FACES = Box.of((64, 64, 64)), Box.of((64, 256, 256))


def sight_of_two_vessels():
    """Both run along x. That at y = 10 is wide, and that at y = 100 is a capillary."""
    axis = np.zeros((2, 256), AXIS)
    axis["voxel"][..., 0], axis["voxel"][..., 1], axis["voxel"][..., 2] = 32, [[10], [100]], np.arange(256)
    axis["wall_distance"] = [[12], [2]]
    window, axis = CORE.grown(108) & FACES, axis.ravel()
    axis = axis[window.holds(axis["voxel"])]
    return Sight.around(CORE, CORE.grown(48) & FACES, window, axis, (1, 1, 1)), axis["voxel"].reshape(2, -1, 3)


def test_the_halo_widens_along_a_wide_vessel_and_not_along_a_capillary():
    sight, vessels = sight_of_two_vessels()
    assert [sight.holds(voxels).sum() for voxels in vessels] == [64 + 108, 64 + 48]
    assert sight.holds(np.array([(32, 10 + 3 * 12, 150)])).all()


def test_a_vessel_is_cut_where_it_leaves_the_sight_and_not_at_a_face():
    sight, vessels = sight_of_two_vessels()
    seen = [voxels[sight.holds(voxels)] for voxels in vessels]
    assert [voxels[sight.is_on_edge(voxels, FACES), 2].tolist() for voxels in seen] == [[171], [111]]
