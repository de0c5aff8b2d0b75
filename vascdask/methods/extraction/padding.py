"""Where empty padding cuts the vessels off. Tracing treats such a plane as a face of the volume."""

import numpy as np

from vascdask.core.boxes import Box

OUTER_PLANES = 8  # the outermost of a mask, which are compared; upsampling makes a few alike
FLAT_SHARE = 0.6  # of the area of those behind it; the outermost plane of a rounded end or side has less
LEAST_EXTENT = 16  # voxels; a mask that is thinner along an axis is one vessel, and not a cut through many
MOST_AREA = 0.5  # of the mask's bounding box; so is one that fills more of a plane
NO_PLANES = np.empty((0, 3), np.int64)


def outer_planes(bits: np.ndarray, box: Box) -> np.ndarray:
    """Rows of axis, plane and area for the outermost planes of a mask that fills `box`, and is packed along x."""
    rows, projection = [], np.bitwise_or.reduce(bits)
    filled = bits.reshape(len(bits), -1).max(1), projection.max(1), np.unpackbits(np.bitwise_or.reduce(projection))
    for axis, planes in enumerate(map(np.flatnonzero, filled)):
        for plane in np.union1d(planes[:OUTER_PLANES], planes[-OUTER_PLANES:]).tolist():
            voxels = bits[:, :, plane // 8] & (128 >> plane % 8) if axis == 2 else np.unpackbits(bits.take(plane, axis))
            rows.append((axis, box.start[axis] + plane, np.count_nonzero(voxels)))
    return np.array(rows, np.int64).reshape(-1, 3)


def box_without_padding(whole: Box, by_chunk: list[np.ndarray]) -> Box:
    """The volume less its padding, from the `outer_planes` of all its chunks."""
    if not len(planes := np.concatenate(by_chunk)):
        return whole
    start, stop = list(whole.start), list(whole.stop)
    by_axis = [planes[planes[:, 0] == axis, 1:].T for axis in range(3)]
    sizes = np.array([np.ptp(plane) + 1 for plane, _ in by_axis])
    for axis, (plane, area) in enumerate(by_axis):
        first, areas = int(plane.min()), np.bincount(plane - plane.min(), area)
        for ends, outer, bound in (
            (start, areas[:OUTER_PLANES], first),
            (stop, areas[::-1][:OUTER_PLANES], first + len(areas)),
        ):
            if (
                sizes[axis] > LEAST_EXTENT
                and FLAT_SHARE * outer.max() <= outer[0] < MOST_AREA * np.delete(sizes, axis).prod()
            ):
                ends[axis] = bound
    return Box(tuple(start), tuple(stop))
