"""Fill the small closed holes of a mask, which thinning would wrap in sheets."""

import numpy as np

from vascdask.core.jit import kernel


@kernel
def find_runs(mask: np.ndarray) -> np.ndarray:
    """Rows of (start, stop) in the flattened mask, for each stretch of ones along x.

    The mask holds only 0 and 1, has a border of zeros, and rows of a whole number of 8-byte words.
    """
    words, count = mask.ravel().view(np.int64), 0
    for word in range(1, len(words)):
        count += (words[word] ^ (words[word] << 8 | words[word - 1] >> 56)) * 0x0101010101010101 >> 56
    edges, slot = np.empty(count + 1, np.int64), 0
    for word in range(1, len(words)):
        changes = words[word] ^ (words[word] << 8 | words[word - 1] >> 56)
        if changes:
            for byte in range(8):
                edges[slot] = 8 * word + byte
                slot += changes >> 8 * byte & 1
    return edges[:slot].reshape(-1, 2)


@kernel
def fill_cavities(mask: np.ndarray, spans: np.ndarray, shape: tuple, limits: tuple) -> bool:
    """Fill each enclosed hole whose extent is within `limits` voxels per axis. Returns whether there was one.

    `spans` are the mask's runs, and `shape` is its size without the border.
    """
    flat, (_, ny, nx) = mask.ravel(), mask.shape
    seen, outside = 2, 3
    queue = np.empty(limits[0] * limits[1] * limits[2] + 6, np.int64)
    marked = [0]
    filled = False
    for k in range(len(spans) - 1):
        first = spans[k, 1]
        # The first voxel of a hole in raster order has vessel before it on all three axes.
        if spans[k + 1, 0] - first > limits[2] or flat[first] or flat[first - nx] != 1 or flat[first - ny * nx] != 1:
            continue
        queue[0], flat[first] = first, seen
        head, tail, closed = 0, 1, True
        y0 = y1 = first // nx % ny
        x0 = x1 = first % nx
        while closed and head < tail:
            at = queue[head]
            head += 1
            z, y, x = at // (ny * nx), at // nx % ny, at % nx
            y0, y1, x0, x1 = min(y0, y), max(y1, y), min(x0, x), max(x1, x)
            closed = at >= first and 0 < y <= shape[1] and 0 < x <= shape[2] and z <= shape[0]
            closed &= z - first // (ny * nx) < limits[0] and y1 - y0 < limits[1] and x1 - x0 < limits[2]
            for step in (-ny * nx, -nx, -1, 1, nx, ny * nx):
                closed &= tail < len(queue)
                if closed and flat[at + step] == 0:
                    flat[at + step], queue[tail] = seen, at + step
                    tail += 1
                closed = closed and flat[at + step] != outside
        for i in range(tail):
            flat[queue[i]] = 1 if closed else outside
            if not closed:
                marked.append(queue[i])
        filled |= closed
    for at in marked:
        flat[at] = 0
    return filled
