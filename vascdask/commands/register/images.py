"""Read an image at any points, and so carry it into another frame."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import map_coordinates

from vascdask.core.boxes import Box, Grid, voxel_keys
from vascdask.core.storage import StorePath
from vascdask.engine.cluster import Workers
from vascdask.engine.window import run_tasks
from vascdask.methods.registration.transforms import Transform

if TYPE_CHECKING:
    from vascdask.volumes import Source
    from vascdask.volumes.arrays import StoredArray

BLOCK_VOXELS = 128  # the edge of what is read, and written, at once
KNOT_VOXELS = 4  # the transform is inverted this far apart and interpolated between, as it is far smoother


def levels_at(image: "Source", points: np.ndarray, order: int = 1) -> np.ndarray:
    """The image at points (..., 3) in µm, and NaN outside it. Only the blocks that hold a point are read."""
    grid, index = Grid.of(image.array.shape, BLOCK_VOXELS), (points.reshape(-1, 3) - image.origin) / image.voxel_size
    voxels = np.floor(index + 0.5).astype(np.int64)
    inside = np.flatnonzero(grid.whole.holds(voxels))
    blocks = grid.owners(voxel_keys(voxels[inside], grid.shape))
    levels, sequence = np.full(len(index), np.nan), np.argsort(blocks, kind="stable")
    for rows in np.split(inside[sequence], np.flatnonzero(np.diff(blocks[sequence])) + 1) if len(inside) else ():
        low, high = voxels[rows].min(0), voxels[rows].max(0)
        box = Box.of(high - low + 1, low).grown(1) & grid.whole
        block = np.asarray(image.array[box.slices], float)
        levels[rows] = map_coordinates(block, (index[rows] - box.start).T, order=order, mode="nearest")
    return levels.reshape(points.shape[:-1])


def write_resampled(
    moving: "Source", like: "Source", transform: Transform, place: StorePath, order: int, workers: Workers
) -> None:
    """Write the moving image on the voxels of another, as OME-Zarr. Voxels that it does not reach are 0."""
    from vascdask.volumes.arrays import StoredArray
    from vascdask.volumes.ome import describe_ome_zarr

    grid, size, origin = Grid.of(like.array.shape, BLOCK_VOXELS), like.voxel_size, like.origin
    dtype = np.uint8 if moving.array.dtype == bool else moving.array.dtype
    stored = StoredArray.create(place / "0", grid.shape, dtype, grid.box(0).shape)
    tasks = ((moving, transform, stored, grid.box(number), size, origin, order) for number in grid)
    run_tasks(workers, "resample", _resample_box, tasks)
    describe_ome_zarr(place, size, origin)  # last, so that half of one never opens


def _resample_box(
    moving: "Source", transform: Transform, stored: "StoredArray", box: Box, size: tuple, origin: tuple, order: int
) -> None:
    knots = np.moveaxis(np.indices([(count - 1) // KNOT_VOXELS + 2 for count in box.shape]), 0, -1) * KNOT_VOXELS
    points = transform.inverse((knots + box.start) * size + origin)
    for axis, count in enumerate(box.shape):
        below, rest = np.divmod(np.arange(count), KNOT_VOXELS)
        share = np.expand_dims(rest / KNOT_VOXELS, tuple(range(1, 4 - axis)))
        points = (1 - share) * points.take(below, axis) + share * points.take(below + 1, axis)
    levels = np.nan_to_num(levels_at(moving, points, order))
    stored[box.slices] = (levels if stored.dtype.kind == "f" else levels.round()).astype(stored.dtype)
