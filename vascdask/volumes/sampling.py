"""A few thin slabs of a volume, to judge it by before it is read."""

from typing import Any

import numpy as np

from vascdask.volumes.lazy import read_regions
from vascdask.volumes.regions import Region

SLAB_PLANES, SLAB_VOXELS = 3, 512  # a slab's thickness, and its most along y and x
# Where the slabs lie, as shares of the room along z, y and x. No two are in line, so one large vessel cannot fill all.
_PLACES = ((0.1, 0.3, 0.7), (0.3, 0.7, 0.9), (0.5, 0.5, 0.5), (0.7, 0.1, 0.3), (0.9, 0.9, 0.1))
_STREAM_BYTES = 2**27  # of a compressed stream, which must be decoded from its start


def sample_slabs(array: Any) -> np.ndarray:
    """The slabs, stacked along a first axis."""
    return np.stack([*read_regions(array, sample_regions(array))])


def sample_regions(*arrays: Any) -> list[Region]:
    """Where the slabs lie, in each of some arrays of one shape."""
    shape = np.array(arrays[0].shape)
    for array in arrays:
        if getattr(array, "is_stream", False):
            shape[0] = min(shape[0], max(_STREAM_BYTES // (shape[1:].prod() * array.dtype.itemsize), SLAB_PLANES))
    size = np.minimum(shape, (SLAB_PLANES, SLAB_VOXELS, SLAB_VOXELS))
    size[0] = min(size[0], max(shape[0] // len(_PLACES), 1))  # slabs must not overlap, as a stream cannot be rewound
    starts = np.multiply(_PLACES, shape - size + 1).astype(int)
    starts[:, 0] = np.multiply(_PLACES, shape // size)[:, 0].astype(int) * size[0]
    starts = starts[np.unique(starts[:, 0], return_index=True)[1]]
    return [(*map(slice, start.tolist(), (start + size).tolist()),) for start in starts]
