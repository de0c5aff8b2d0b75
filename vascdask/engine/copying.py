"""Give the workers an input that they can read in blocks, decoding each part of the original once."""

from typing import Any

import numpy as np

from vascdask.core.boxes import Box, Grid, Index
from vascdask.core.storage import StorePath
from vascdask.engine.checkpoints import Arrays
from vascdask.engine.runner import StageRunner
from vascdask.volumes.arrays import COMPRESSOR, StoredArray, quick_compressor
from vascdask.volumes.cropping import is_blockwise
from vascdask.volumes.lazy import read_regions
from vascdask.volumes.levels import CHUNK_VOXELS

SLAB_BYTES = 2**28  # what one task holds of the input, unless a single plane or chunk of it is more
BOX_VOXELS = 2 * CHUNK_VOXELS  # the edge of a task's box, along the axes that the input leaves free
THIN_CHUNK_VOXELS = 16  # a chunk that is thinner is made wider, to keep the files few


def make_readable(array: Any, folder: StorePath, runner: StageRunner) -> Any:
    """The array itself if it can be read in place, and otherwise a Zarr copy in `folder`, made once."""
    in_process = runner.workers.client is None
    if is_blockwise(array) or (isinstance(array, np.ndarray) and in_process):
        return array
    if in_process and Box.of(array.shape).size * array.dtype.itemsize <= SLAB_BYTES:
        return np.asarray(array[:, :, :])
    return copy_to_zarr(array, folder / "input.zarr", folder / "copied", runner, is_temporary=True)


def copy_to_zarr(
    array: Any, place: StorePath, markers: StorePath, runner: StageRunner, dtype: Any = None, is_temporary: bool = False
) -> StoredArray:
    """A Zarr copy of any array. An interrupted copy is resumed. A temporary one is larger, but quicker."""
    (boxes, chunks), copy = copy_layout(array), StoredArray(place)
    if not markers.names():
        dtype = np.dtype(dtype or array.dtype)
        StoredArray.create(place, array.shape, dtype, chunks, quick_compressor(dtype) if is_temporary else COMPRESSOR)
    if not hasattr(array, "place"):
        if not markers.names():
            _store(array, copy, runner)
            (markers / "all").write(b"")
    elif getattr(array, "is_stream", False):
        runner.run("convert", markers, _copy_boxes, [0], lambda _: (array, copy, [*map(boxes.box, boxes)]))
    else:
        runner.run("convert", markers, _copy_boxes, boxes, lambda number: (array, copy, [boxes.box(number)]))
    return copy


def copy_layout(array: Any) -> tuple[Grid, Index]:
    """The tasks' boxes, which are no smaller than the input's chunks, and the copy's chunks, which divide them."""
    shape, least = np.array(array.shape), np.array(array.chunks if hasattr(array, "place") else (1, 1, 1))
    edges = -(-least // BOX_VOXELS) * BOX_VOXELS
    while np.minimum(edges, shape).prod() * array.dtype.itemsize > SLAB_BYTES and (edges >= 2 * least).any():
        edges[np.argmax(np.where(edges >= 2 * least, edges, 0))] //= 2
    chunks = np.minimum(edges, CHUNK_VOXELS if edges.min() >= THIN_CHUNK_VOXELS else BOX_VOXELS)
    return Grid.of(shape, edges), Grid.of(shape, chunks).box(0).shape


def _copy_boxes(source: Any, target: StoredArray, boxes: list[Box]) -> Arrays:
    blocks = read_regions(source, [box.slices for box in boxes])
    for box in boxes:
        target[box.slices] = next(blocks)
    return {}


def _store(array: Any, copy: Any, runner: StageRunner) -> None:
    if isinstance(array, np.ndarray):
        copy[...] = array
    else:
        import dask.array as da

        da.store(array.rechunk(BOX_VOXELS), copy, lock=False, scheduler=runner.workers.client or "threads")
