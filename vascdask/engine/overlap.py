"""Dask's `map_overlap` over the blocks of one chunk.

One `map_overlap` over a whole volume makes some 30 tasks a block, and decodes each stored chunk many times. So each
task reads its window once, and maps over the blocks inside it.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from vascdask.boxes import Box, Index

BLOCK_PLANES = 256  # bounds the filter's temporary arrays; blocks span the window in y and x


def over_blocks(
    function: Callable[[np.ndarray, Box], np.ndarray], image: np.ndarray, window: Box, core: Box, halo: Index
) -> np.ndarray:
    """The core of what `function(block, its box)` gives, as bytes. `image` fills `window`, the core with its halo."""
    import dask.array as da

    count = max(core.shape[0] // max(BLOCK_PLANES, 2 * halo[0]), 1)
    cuts = [window.start[0], *(core.start[0] + core.shape[0] * k // count for k in range(1, count)), window.stop[0]]
    depth, out = halo[0] if count > 1 else 0, np.empty(core.shape, np.uint8)
    boxes = [Box((a, *window.start[1:]), (b, *window.stop[1:])) for a, b in pairwise(cuts)]

    def filtered(block: np.ndarray, block_id: tuple[int, ...]) -> np.ndarray:
        return function(block, boxes[block_id[0]].grown((depth, 0, 0)) & window)

    chunks = (tuple(box.shape[0] for box in boxes), *((size,) for size in window.shape[1:]))
    name = f"window-{id(image)}"
    blocks = da.Array(
        {(name, k, 0, 0): image[box.within(window)] for k, box in enumerate(boxes)}, name, chunks, image.dtype
    )
    result = da.map_overlap(filtered, blocks, depth=(depth, 0, 0), boundary="none", allow_rechunk=False, meta=out[:0])
    da.store(result[core.within(window)], out, lock=False, scheduler="synchronous")
    return out
