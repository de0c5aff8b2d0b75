"""Give the workers an input that they can read in blocks."""

from typing import Any

import numpy as np

from vascdask.boxes import Grid
from vascdask.engine import tasks
from vascdask.engine.stages import Stages
from vascdask.storage import Place
from vascdask.volumes.arrays import StoredArray

SLAB_BYTES = 2**28  # what one task holds of a file that is stored plane by plane
STORED_EDGE = 128


def readable(array: Any, folder: Place, stages: Stages) -> Any:
    """The array itself if it can be read in place, and otherwise a Zarr copy in `folder`, made once."""
    in_process = stages.workers.client is None
    if (isinstance(array, StoredArray) and not _is_planewise(array)) or (isinstance(array, np.ndarray) and in_process):
        return array
    shape, copy, markers = array.shape, StoredArray(folder / "input.zarr"), folder / "copied"
    plane_bytes = shape[1] * shape[2] * array.dtype.itemsize
    if in_process and plane_bytes * shape[0] <= SLAB_BYTES:
        return np.asarray(array[:, :, :])
    from_memory = isinstance(array, np.ndarray) or hasattr(array, "dask")
    planes = STORED_EDGE if from_memory else 2 ** int(np.log2(np.clip(SLAB_BYTES // plane_bytes, 1, STORED_EDGE)))
    edge = STORED_EDGE if planes >= 16 else 2 * STORED_EDGE
    if not markers.names():
        StoredArray.create(copy.place, shape, array.dtype, Grid.of(shape, (planes, edge, edge)).box(0).shape)
    if not from_memory:
        slabs = Grid.of(shape, (planes, *shape[1:]))
        stages.run("convert", markers, tasks.copy_box, slabs, lambda number: (array, copy, slabs.box(number)))
    elif not markers.names():
        _store(array, copy, stages)
        (markers / "all").write(b"")
    return copy


def _is_planewise(array: StoredArray) -> bool:
    """Would reading a block decode far more than the block?"""
    return int(np.prod(np.maximum(array.chunks, 256))) > 8 * 256**3


def _store(array: Any, copy: Any, stages: Stages) -> None:
    if isinstance(array, np.ndarray):
        copy[...] = array
    else:
        import dask.array as da

        da.store(array.rechunk(2 * STORED_EDGE), copy, lock=False, scheduler=stages.workers.client or "threads")
