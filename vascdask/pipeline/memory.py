"""The memory that a run takes: a baseline for each process, and so many bytes for each voxel of a chunk's window."""

from dataclasses import dataclass

from vascdask.core.boxes import Grid, Index
from vascdask.methods.segmentation.lumens import lumen_reach

# Fitted to the peaks of real runs at 2.5% vessel; see "Forecasts" in docs/performance.md.
WORKER_BYTES = 320 * 2**20  # the interpreter, the libraries and the kernels
SEGMENT_BYTES = 250  # for each segment, in the client, while it orients the graph
STITCHING_BYTES = 40  # the same, while it stitches; this counts in a graph that is too large for it to orient
WINDOW_BYTES = 2.0  # for each voxel, besides the input: the contrast map, and the arrays that are made from it
IMAGE_SHARE = 0.5  # of an image's window, that is held at once; a mask is packed before it is read with halos


@dataclass(frozen=True)
class MemoryModel:
    shape: Index
    voxel_size: tuple[float, ...]
    itemsize: int
    is_mask: bool

    def task_count(self, chunk: int) -> int:
        return len(Grid.of(self.shape, chunk))

    def task_bytes(self, chunk: int) -> int:
        """The peak of the largest task, above its process's baseline."""
        halos, window = lumen_reach(self.voxel_size), 1
        for size, halo in zip(self.shape, halos, strict=True):
            window *= min(size, chunk + halo * (1 if size <= 2 * chunk else 2))
        return int(window * (WINDOW_BYTES + self.itemsize * (0 if self.is_mask else IMAGE_SHARE)))


def format_bytes(count: float) -> str:
    """Bytes, to three figures."""
    power = min(max(int(count * 1.024).bit_length() - 1, 0) // 10, 5)
    return f"{count / 1024**power:.3g} {('B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB')[power]}"
