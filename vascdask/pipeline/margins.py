"""Copies of the image beside the seams between chunks, so that a halo does not fetch whole chunks of the input again.

They are made for an input in an object store, while its coarse statistics are taken. Each axis has an array of the
image's shape, whose chunks are thin along that axis, and are stored only near its seams. A binned image is so much
smaller than its input that all of it is copied.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vascdask.core.boxes import Box, Grid
from vascdask.pipeline.job import Job
from vascdask.settings import MASK
from vascdask.volumes.arrays import StoredArray
from vascdask.volumes.levels import CHUNK_VOXELS

MARGIN_VOXELS = (32, 48, 48)  # on each side of a seam: more than the halos, unless vessels have long tails along z
LAYER_VOXELS = 16  # the thickness of a stored chunk, which divides the margins and any chunk of a run


def create_margins(job: Job) -> None:
    for axis, copy in enumerate(_copies(job)):
        chunks = np.where((np.arange(3) == axis) & (job.binning == 1), LAYER_VOXELS, CHUNK_VOXELS)
        dtype = job.image.dtype if job.binning == 1 else np.float32
        StoredArray.create(copy.place, job.grid.shape, dtype, Grid.of(job.grid.shape, chunks).box(0).shape)


def save_margins(job: Job, box: Box, voxels: np.ndarray) -> None:
    """From what `job.read_image` gave for a box of the statistics' grid."""
    for axis, copy in enumerate(_copies(job)):
        for margin in _margins(job, axis):
            if (part := margin & box).size:
                copy[part.slices] = voxels[part.within(box)]


def delete_margins(job: Job) -> None:
    job.workspace.of(MASK, "margins").delete()


@dataclass(frozen=True)
class ChunkReader:
    """Reads what `job.read_image` would, in and around one chunk."""

    job: Job
    chunk: Box
    window: Box  # all that is going to be read

    def prefetch(self) -> None:
        for copy, part in self._sources(self.window):
            if copy:
                copy.prefetch(part.slices)
            else:
                self.job.prefetch_image(part)

    def read(self, box: Box) -> np.ndarray:
        parts = [(part, copy[part.slices] if copy else self.job.read_image(part)) for copy, part in self._sources(box)]
        if len(parts) == 1:
            return parts[0][1]
        voxels = np.empty(box.shape, parts[0][1].dtype)
        for part, values in parts:
            voxels[part.within(box)] = values
        return voxels

    def _sources(self, box: Box) -> Iterator[tuple[StoredArray | None, Box]]:
        """Peel off what lies beyond the chunk, axis by axis, if the margins hold it. None stands for the input."""
        if self.job.binning > 1 and (copies := _copies(self.job)):
            yield copies[0], box
            return
        for axis, copy in enumerate(_copies(self.job)):
            if max(self.chunk.margins_in(self.window)[axis]) <= MARGIN_VOXELS[axis]:
                first, last = self.chunk.start[axis], self.chunk.stop[axis]
                beyond = _between(box, axis, 0, first), _between(box, axis, last, box.stop[axis])
                yield from ((copy, part) for part in beyond if part.size)
                box = _between(box, axis, first, last)
        if box.size:
            yield None, box


def _copies(job: Job) -> list[StoredArray]:
    place = getattr(job.image if job.binning == 1 else job.image.source, "place", None)
    if place is None or place.path:
        return []
    axes = "zyx" if job.binning == 1 else "z"
    return [StoredArray(job.workspace.of(MASK, f"margins/{job.binning}-{axis}.zarr")) for axis in axes]


def _margins(job: Job, axis: int) -> list[Box]:
    whole, edge, width = job.grid.whole, job.grid.chunk[axis], MARGIN_VOXELS[axis]
    if job.binning > 1 or (edge <= 2 * width and edge < whole.stop[axis]):
        return [whole]
    return [_between(whole, axis, seam - width, seam + width) for seam in range(edge, whole.stop[axis], edge)]


def _between(box: Box, axis: int, first: int, last: int) -> Box:
    start, stop = list(box.start), list(box.stop)
    start[axis], stop[axis] = first, last
    return box & Box(tuple(start), tuple(stop))
