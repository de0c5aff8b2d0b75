"""Dask's `map_overlap` over the blocks of one chunk.

One `map_overlap` over a whole volume makes some 30 tasks a block, and decodes each stored chunk many times. So each
task maps over the blocks of its own window, which it reads once, a few blocks at a time.
"""

from collections.abc import Callable

import numpy as np

from vascdask.core.boxes import Box, Index


def map_blocks_with_halo(
    function: Callable[[np.ndarray, Box], np.ndarray],
    read: Callable[[Box], np.ndarray],
    window: Box,
    core: Box,
    halo: Index,
    planes: int,
    out: np.ndarray,
) -> None:
    """Fill `out` with the core of what `function(block, its box)` gives. `window` is the core with its halo.

    Blocks span the window in y and x, and have a multiple of `planes` planes.
    """
    boxes = window.slabs(planes * -(-halo[0] // planes), 2 * halo[0] + 1)
    if len(boxes) == 1:  # which spares a small run the import
        out[...] = function(read(window), window)[core.within(window)]
        return
    import dask.array as da

    depth = (halo[0], 0, 0)

    def apply_to_block(block: np.ndarray, block_id: tuple[int, ...]) -> np.ndarray:
        return function(block, boxes[block_id[0]].grown(depth) & window)

    chunks = (tuple(box.shape[0] for box in boxes), *((size,) for size in window.shape[1:]))
    blocks = da.Array({("image", k, 0, 0): (read, box) for k, box in enumerate(boxes)}, "image", chunks, meta=out[:0])
    result = da.map_overlap(
        apply_to_block, blocks, depth=depth, boundary="none", allow_rechunk=False, meta=out[:0], name="filter"
    )
    da.store(result[core.within(window)], out, lock=False, scheduler="synchronous")
