"""An OME-Zarr volume in which each voxel of a vessel holds its segment's id plus one, as viewers take 0 for nothing."""

from collections.abc import Sequence

import numpy as np

from vascdask.core.boxes import Grid
from vascdask.core.jit import kernel
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.graph import polylines
from vascdask.results.formats.grids import pair_with_cells
from vascdask.results.owned_files import LEVEL_PATTERNS
from vascdask.results.streaming import StreamedGraph
from vascdask.volumes.arrays import StoredArray
from vascdask.volumes.levels import CHUNK_VOXELS
from vascdask.volumes.ome import describe_ome_zarr
from vascdask.volumes.rasters import Frame
from vascdask.volumes.units import check_voxel_size

VALUES = "segment_id + 1"
MARK, CONTENTS = ("zarr.json", VALUES.encode()), (r"zarr\.json", *LEVEL_PATTERNS)
MOST_CHUNKS = 10**7  # some 2 × 10¹³ voxels, as for an image


def paint(graph: StreamedGraph, frame: Frame | None, voxel_size: Sequence[float] | None, folder: StorePath) -> None:
    """On the voxels of the traced image, or on others of this size. Each chunk is written once."""
    if voxel_size is None and not frame:
        raise VascdaskError("this graph has no image whose voxels could be labelled; pass --voxel-size Z Y X, in µm")
    size = frame.voxel_size if frame and voxel_size is None else np.array(check_voxel_size(voxel_size or ()))
    ids = graph.segments.segment_id.to_numpy()
    if ids.min(initial=0) < 0:
        raise VascdaskError(f"a label volume holds {VALUES}, so no segment_id may be negative")
    points, offsets = _read_points(graph)
    lows, highs = _bounding_boxes(points, offsets)
    corner, far = frame.bounds if frame else (lows.min(0, initial=0) // size * size - size / 2, highs.max(0, initial=0))
    shape = np.maximum(np.ceil((far - corner) / size - 1e-6), 1)
    if np.ceil(shape / CHUNK_VOXELS).prod() > MOST_CHUNKS:
        raise VascdaskError(f"the label volume would have {shape.prod():.3g} voxels; pass a larger --voxel-size")

    grid, labels = Grid.of(shape.astype(int).tolist(), CHUNK_VOXELS), ids.astype(np.uint64) + 1
    labels = labels.astype(np.uint32) if labels.max(initial=0) < 2**32 else labels
    stored = StoredArray.create(folder / "0", grid.shape, labels.dtype, grid.box(0).shape)
    first, last = (((ends - corner) // (size * CHUNK_VOXELS)).astype(int) for ends in (lows - size, highs + size))
    chunks, segments = pair_with_cells(first, last, grid.counts)
    numbers, starts = np.unique(chunks, return_index=True)
    for number, own in zip(numbers, np.split(segments, starts[1:]), strict=False):
        box, (rows, own_offsets) = grid.box(number), polylines.rows_of(offsets, own)
        nearest = np.full(box.shape, -1, np.int32)
        _paint_tubes(points[rows] - [*corner + (np.array(box.start) + 0.5) * size, 0], own_offsets, size, nearest)
        stored[box.slices] = np.append(labels[own], labels.dtype.type(0))[nearest]
    describe_ome_zarr(folder, size.tolist(), (corner + size / 2).tolist(), notes={"labels": VALUES})


def _read_points(graph: StreamedGraph) -> tuple[np.ndarray, np.ndarray]:
    """Rows of z, y, x and radius in single precision, and the segments' offsets."""
    batches = [(steps.points.T.astype(np.float32), np.diff(steps.offsets)) for _, steps in graph.batches()]
    points, sizes = zip((np.empty((0, 4), np.float32), np.empty(0, int)), *batches, strict=True)
    return np.concatenate(points), polylines.offsets_of(np.concatenate(sizes))


def _bounding_boxes(points: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = (extreme.reduceat(points, offsets[:-1]) for extreme in (np.minimum, np.maximum))
    return low[:, :3] - high[:, 3:], high[:, :3] + high[:, 3:]


@kernel
def _paint_tubes(points: np.ndarray, offsets: np.ndarray, size: np.ndarray, nearest: np.ndarray) -> None:
    """Give a voxel that is inside a tube, or on its centreline, to the line whose wall it lies furthest within."""
    least = np.full(nearest.shape, np.inf, np.float32)
    low, high = np.empty(3, np.int64), np.empty(3, np.int64)
    for line in range(len(offsets) - 1):
        for row in range(offsets[line], offsets[line + 1] - 1):
            start, end = points[row], points[row + 1]
            dz, dy, dx, reach = end[0] - start[0], end[1] - start[1], end[2] - start[2], max(start[3], end[3])
            for axis in range(3):
                low[axis] = max(np.floor((min(start[axis], end[axis]) - reach) / size[axis] + 0.5), 0)
                high[axis] = min(np.floor((max(start[axis], end[axis]) + reach) / size[axis] + 1.5), least.shape[axis])
            for k in range(low[0], high[0]):
                for j in range(low[1], high[1]):
                    for i in range(low[2], high[2]):
                        z, y, x = k * size[0] - start[0], j * size[1] - start[1], i * size[2] - start[2]
                        t = min(max((z * dz + y * dy + x * dx) / (dz * dz + dy * dy + dx * dx + 1e-12), 0.0), 1.0)
                        z, y, x = z - t * dz, y - t * dy, x - t * dx
                        to_wall = np.sqrt(z * z + y * y + x * x) - (start[3] + t * (end[3] - start[3]))
                        is_on_line = max(abs(z) / size[0], abs(y) / size[1], abs(x) / size[2]) <= 0.5
                        if (to_wall < 0 or is_on_line) and to_wall < least[k, j, i]:
                            least[k, j, i], nearest[k, j, i] = to_wall, line
