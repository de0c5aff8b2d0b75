"""The distance to the wall of each voxel of a mask, as far as one round of thinning reaches."""

import numpy as np

from vascdask.core.jit import kernel, leaf

LAYER = 10  # voxels of the finest axis; twice its square must fit in a byte
BEYOND_LAYER = 255
RING_PLANES = 32  # planes: a power of two that holds a layer on each side
UNCHECKED_STEPS = 2  # taken without checking whether they can matter, which costs less than a mispredicted branch


@kernel
def squared_distances(spans: np.ndarray, bordered: tuple, shape: tuple, weights: np.ndarray) -> np.ndarray:
    """Twice the squared distance to the background for each voxel of `spans`, or BEYOND_LAYER past LAYER.

    `spans` are the runs of an array of shape `bordered`, which holds a box of `shape` and a border of one voxel.
    What lies outside the box is not background, so a vessel keeps its distance to the wall where a face cuts it. The
    distance is taken along x, y and z in turn, a plane at a time, so that what is read is still in the cache.
    """
    nx, plane = bordered[2], bordered[1] * bordered[2]
    costs = np.minimum(np.rint(weights[:, None] * np.arange(LAYER + 2) * np.arange(LAYER + 2)), BEYOND_LAYER).astype(
        np.int64
    )
    firsts = np.searchsorted(spans[:, 0], np.arange(shape[0] + 2) * plane)
    rows = np.full(plane + 2 * LAYER * nx, BEYOND_LAYER, np.uint8)
    ring = np.full(RING_PLANES * plane, BEYOND_LAYER, np.uint8)
    out, count = np.empty((spans[:, 1] - spans[:, 0]).sum(), np.uint8), 0
    along_y, along_z = np.arange(-LAYER, LAYER + 1) * nx, np.empty(2 * LAYER + 1, np.int64)
    costs_z, costs_y = costs[0], costs[1]
    for z in range(1, shape[0] + 1 + LAYER):
        slot = z % RING_PLANES * plane
        ring[slot : slot + plane].fill(0 if z <= shape[0] else BEYOND_LAYER)
        if z <= shape[0]:
            rows[(LAYER + 1) * nx : (LAYER + 1 + shape[1]) * nx].fill(0)
            own = spans[firsts[z] : firsts[z + 1]] + (LAYER * nx - z * plane)
            for span in range(len(own)):
                start, stop = own[span, 0], own[span, 1]
                before = start - LAYER - 1 if start % nx == 1 else start - 1
                after = stop + LAYER if stop % nx == shape[2] + 1 else stop
                for at in range(start, stop):
                    rows[np.uint64(at)] = costs[2, np.uint64(min(at - before, after - at, LAYER + 1))]
            for span in range(len(own)):
                for at in range(own[span, 0], own[span, 1]):
                    ring[np.uint64(slot + at - LAYER * nx)] = _least_along_axis(rows, at, along_y, costs_y)
        done = z - LAYER
        if done > 0:
            for k in range(2 * LAYER + 1):
                along_z[k] = ((done + k - LAYER) % RING_PLANES - done) * plane
            for span in range(firsts[done], firsts[done + 1]):
                for at in range(spans[span, 0], spans[span, 1]):
                    out[np.uint64(count)] = _least_along_axis(ring, at, along_z, costs_z)
                    count += 1
    return out


@leaf
def _least_along_axis(values: np.ndarray, at: int, steps: np.ndarray, costs: np.ndarray) -> int:
    """The least of the values within a layer along one axis, each plus the cost of its distance."""
    best = values[np.uint64(at + steps[LAYER])] + 0
    for k in range(1, LAYER + 1):
        if k > UNCHECKED_STEPS and costs[k] >= best:
            break
        one, other = np.uint64(at + steps[LAYER - k]), np.uint64(at + steps[LAYER + k])
        best = min(best, costs[k] + min(values[one], values[other]))
    return best if best <= 2 * LAYER**2 else BEYOND_LAYER
