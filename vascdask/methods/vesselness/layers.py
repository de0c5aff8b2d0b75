"""One layer of a network, on rows that may lie anywhere in an array. A row's result never depends on the others."""

import numpy as np

from vascdask.core.jit import leaf
from vascdask.core.vectors import LANES, add, add_product, load, scale_negatives, store

ROWS = 8  # multiplied at a time, which keeps a processor's multipliers busy


@leaf
def apply_layer(
    source: np.ndarray, taps: np.ndarray, weights: np.ndarray, out: np.ndarray, leak_in: float, leak_out: float
) -> None:
    """Each row of `out` is the rows of `source` that its row of `taps` names, side by side, times `weights`.

    The last row of `weights` is the bias. The result goes through a leaky ReLU of slope `leak_out`. Unless `leak_in` is
    0 the layer is residual: `source` went through one of that slope, and what it was before is added. `out` has a
    multiple of ROWS rows, and of LANES columns.
    """
    depth, width = source.shape[1], weights.shape[1]
    for first in range(0, len(out), ROWS):
        for column in range(0, width, LANES):
            a = b = c = d = e = f = g = h = load(weights, (len(weights) - 1) * width + column)
            for tap in range(taps.shape[1]):
                i, j = taps[first, tap] * depth, taps[first + 1, tap] * depth
                k, m = taps[first + 2, tap] * depth, taps[first + 3, tap] * depth
                n, o = taps[first + 4, tap] * depth, taps[first + 5, tap] * depth
                p, q = taps[first + 6, tap] * depth, taps[first + 7, tap] * depth
                for item in range(depth):
                    row = load(weights, (tap * depth + item) * width + column)
                    a, b = add_product(a, row, source, i + item), add_product(b, row, source, j + item)
                    c, d = add_product(c, row, source, k + item), add_product(d, row, source, m + item)
                    e, f = add_product(e, row, source, n + item), add_product(f, row, source, o + item)
                    g, h = add_product(g, row, source, p + item), add_product(h, row, source, q + item)
            at = first * width + column
            for total in (a, b, c, d, e, f, g, h):
                whole = add(total, scale_negatives(load(source, at), 1 / leak_in)) if leak_in else total
                store(out, at, scale_negatives(whole, leak_out))
                at += width


def aligned_rows(count: int, width: int) -> np.ndarray:
    """An empty array whose rows start on cache lines, as a vector that spans two is read at half the speed."""
    items = np.empty(count * width + LANES, np.float32)
    return items[-items.ctypes.data // 4 % LANES :][: count * width].reshape(count, width)
