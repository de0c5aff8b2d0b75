"""Find the pairs of nearby points in a block, through a grid of cells."""

import numpy as np

from vascdask.core.jit import kernel
from vascdask.graph import polylines

CELLS_PER_POINT = 4  # at most, which bounds the grid's memory


def pairs_within(position: np.ndarray, chosen: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Each pair of a `chosen` point and another point that has it within its own `reach`, shape (2, pair)."""
    if not len(chosen):
        return np.empty((2, 0), np.int64)
    position = position - position.min(0)
    extent = position.max(0)
    edge = max(
        float(reach.min()), float(np.cbrt(extent.prod() / CELLS_PER_POINT / len(chosen))), extent.max() / 256, 1e-9
    )
    shape = (extent / edge).astype(np.int64) + 1
    cells = np.ravel_multi_index(tuple((position[chosen] / edge).astype(np.int64).T), shape)
    chosen, starts = chosen[np.argsort(cells)], polylines.offsets_of(np.bincount(cells, minlength=shape.prod()))
    grid, out = (position[chosen], chosen, starts, shape, edge), np.empty((2, 16 * len(position)), np.int64)
    while (count := _search(grid, position, reach.astype(float), out)) > out.shape[1]:
        out = np.empty((2, count), np.int64)
    return out[:, :count].copy()


@kernel
def _search(grid: tuple, position: np.ndarray, reach: np.ndarray, out: np.ndarray) -> int:
    """Write as many pairs as `out` holds, and count them all. The cells of a row along x are consecutive."""
    (places, chosen, starts, shape, edge), count = grid, 0
    low, high = np.empty(3, np.int64), np.empty(3, np.int64)
    for point in range(len(position)):
        for axis in range(3):
            low[axis] = max(int((position[point, axis] - reach[point]) / edge), 0)
            high[axis] = min(int((position[point, axis] + reach[point]) / edge) + 1, shape[axis])
        z, y, x, squared_reach = position[point, 0], position[point, 1], position[point, 2], reach[point] ** 2
        for k in range(low[0], high[0]):
            for j in range(low[1], high[1]):
                row = (k * shape[1] + j) * shape[2]
                for slot in range(starts[row + low[2]], starts[row + high[2]]):
                    squared = (places[slot, 0] - z) ** 2 + (places[slot, 1] - y) ** 2 + (places[slot, 2] - x) ** 2
                    if count < out.shape[1]:
                        out[0, count], out[1, count] = chosen[slot], point
                    count += (squared <= squared_reach) & (chosen[slot] != point)
    return count
