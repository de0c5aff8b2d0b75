"""Dask's `map_overlap` over the blocks of one chunk.

One `map_overlap` over a whole volume makes some 30 tasks a block, and decodes each stored chunk many times. So each
task maps over the blocks of its own window, which it reads once, a few blocks at a time.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from vascdask.boxes import Box, Index

BLOCK_PLANES = 128  # blocks span the window in y and x; this is also how deep stored chunks usually are


def over_blocks(
    function: Callable[[np.ndarray, Box], np.ndarray],
    read: Callable[[Box], np.ndarray],
    window: Box,
    core: Box,
    halo: Index,
) -> np.ndarray:
    """The core of what `function(block, its box)` gives, as bytes. `window` is the core with its halo."""
    import dask.array as da

    (first, *corner), (last, *far), step = window.start, window.stop, BLOCK_PLANES * -(-halo[0] // BLOCK_PLANES)
    cuts = [
        first,
        *(z for z in range(-(-first // step) * step, last, step) if min(z - first, last - z) > 2 * halo[0]),
        last,
    ]
    boxes = [Box((a, *corner), (b, *far)) for a, b in pairwise(cuts)]
    depth, out = (halo[0] if len(boxes) > 1 else 0, 0, 0), np.empty(core.shape, np.uint8)

    def filtered(block: np.ndarray, block_id: tuple[int, ...]) -> np.ndarray:
        return function(block, boxes[block_id[0]].grown(depth) & window)

    chunks = (tuple(box.shape[0] for box in boxes), *((size,) for size in window.shape[1:]))
    blocks = da.Array({("image", k, 0, 0): (read, box) for k, box in enumerate(boxes)}, "image", chunks, meta=out[:0])
    result = da.map_overlap(
        filtered, blocks, depth=depth, boundary="none", allow_rechunk=False, meta=out[:0], name="field"
    )
    da.store(result[core.within(window)], out, lock=False, scheduler="synchronous")
    return out
