"""Exclusion masks, and the copy of them that an edited result keeps, so that what they cover is not measured."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from vascdask.core.boxes import Grid
from vascdask.core.storage import StorePath
from vascdask.results.result import EXCLUSION_NAME
from vascdask.volumes import open_source
from vascdask.volumes.axes import NoVolume
from vascdask.volumes.ome import write_ome_zarr
from vascdask.volumes.outlines import Outline, is_picture, open_outline
from vascdask.volumes.rasters import Frame, Raster, open_raster

SIZE_OPTION = "pass --mask-voxel-size Z Y X, in micrometres"
MOST_VOXELS = 2**26  # of the copy; a larger mask is sampled more coarsely
BLOCK_VOXELS = 128  # the edge of what is sampled at a time
FEWEST_PLANES = 2  # one would not open as a volume


def open_exclusion(mask: Any, frame: Frame | None, voxel_size: Sequence[float] | None) -> Raster:
    """Lay a mask over a graph's image. A 2-D one holds for every plane."""
    with suppress(NoVolume):
        if not is_picture(mask):
            return open_raster(mask, frame, voxel_size, SIZE_OPTION)
    return open_outline(mask, frame, voxel_size, SIZE_OPTION)


def write_exclusion(result: StorePath, frame: Frame, masks: Sequence[Raster]) -> None:
    """Store the union of some masks, as finely as the finest of them, but no more finely than the image."""
    corner, extent = frame.bounds[0], np.ptp(frame.bounds, axis=0)
    size = np.maximum(np.min([mask.voxel_size for mask in masks], axis=0), frame.voxel_size)
    if all(isinstance(mask, Outline) for mask in masks):
        size[0] = extent[0]
    while (shape := np.maximum(np.ceil(extent / size - 1e-6), FEWEST_PLANES).astype(int)).prod() > MOST_VOXELS:
        size[size < 2 * size.min()] *= 2
    size = np.minimum(size, extent / FEWEST_PLANES)
    values, grid = np.zeros(shape, np.uint8), Grid.of(shape.tolist(), BLOCK_VOXELS)
    for box in map(grid.box, grid):
        centres = ((np.indices(box.shape).reshape(3, -1).T + box.start + 0.5) * size + corner).T
        values[box.slices] = np.any([mask.holds(centres) for mask in masks], axis=0).reshape(box.shape)
    write_ome_zarr(result / EXCLUSION_NAME, values, size.tolist(), (corner + size / 2).tolist())


def read_exclusion(result: StorePath) -> Raster | None:
    """What `edit` has excluded from a result, if anything."""
    if EXCLUSION_NAME not in result.names():
        return None
    source = open_source(result / EXCLUSION_NAME)
    values, size, origin = source.array[:, :, :], np.array(source.voxel_size), np.array(source.origin)
    return (
        Outline(values[0], size[1:], origin[1:])
        if (values == values[0]).all()
        else Raster(values, np.diag(size), origin)
    )
