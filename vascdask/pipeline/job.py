"""All that a task needs to know of a run, small enough to send with each one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vascdask.core.boxes import Box, Grid, Index
from vascdask.core.storage import StorePath
from vascdask.graph.tables import POINT, part_file
from vascdask.methods.contrast_map import contrast_map_of_bits
from vascdask.methods.extraction.wide_vessels import WideVessels, coarse_mask, coarse_voxel
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.block import Segmenter, find_segmenter
from vascdask.methods.segmentation.coarse_statistics import MAP_NAMES, cell_shape
from vascdask.methods.segmentation.stuck_pixels import STUCK_BLOCK, remove_stuck_pixels
from vascdask.pipeline.workspace import Workspace
from vascdask.settings import MASK, Settings
from vascdask.volumes.arrays import StoredArray
from vascdask.volumes.masks import mask_of
from vascdask.volumes.reslicing import SAME_AXES, in_order

STATISTICS_VOXELS = 256  # the edge of what is summarised at a time, so that calibration does not depend on the chunk
REGION_VOXELS = 512  # the edge of the region that one part of the tables covers, for the same reason
SLAB_PLANES = 128  # at least; fewer would be mostly halo
BYTE = (1, 1, 8)  # voxels


def statistics_task_edge(chunk: int) -> int:
    """Of a task that takes coarse statistics, which is about as large as the others."""
    return max(chunk // STATISTICS_VOXELS, 1) * STATISTICS_VOXELS


@dataclass(frozen=True)
class Job:
    image: Any  # a StoredArray, or a NumPy array for tasks in this process
    grid: Grid
    origin: tuple[float, ...]
    calibration: Calibration
    settings: Settings
    workspace: Workspace
    faces: Box  # the volume, less any padding that cuts its vessels
    given_segmenter: Segmenter | None = None  # in place of the one that the settings name
    binning: int = 1  # how many of the input's finest voxels one of `image` spans
    axes: Index = SAME_AXES  # the input's axis for each of those of `image`

    @property
    def segmenter(self) -> Segmenter:
        return self.given_segmenter or find_segmenter(self.settings.segmenter)

    @property
    def cell(self) -> Index:
        return cell_shape(self.calibration.voxel_size)

    @property
    def statistics_grid(self) -> Grid:
        return Grid.of(self.grid.shape, STATISTICS_VOXELS)

    @property
    def statistics_tasks(self) -> Grid:
        return Grid.of(self.grid.shape, statistics_task_edge(self.grid.chunk[0]))

    @property
    def regions(self) -> Grid:
        return Grid.of(self.grid.shape, REGION_VOXELS)

    def calibration_work(self, name: str) -> StorePath:
        """An image that is binned is calibrated twice, and keeps the work of both."""
        return self.workspace.of(MASK, f"binning-{self.binning}/{name}")

    @property
    def statistics(self) -> list[StoredArray]:
        return [StoredArray(self.calibration_work(f"{name}.zarr")) for name in MAP_NAMES]

    @property
    def contrast_map(self) -> StoredArray:
        return StoredArray(self.workspace.of(MASK, "contrast-map.zarr"))

    @property
    def bits(self) -> StoredArray:
        """A segmented input again, eight voxels to a byte, which is several times as quick to read."""
        return StoredArray(self.workspace.of(MASK, "bits.zarr"))

    @property
    def coarse_mask(self) -> StoredArray:
        """The level from which the shapes of wide vessels are taken."""
        return StoredArray(self.workspace.of(MASK, "coarse-mask.zarr"))

    @property
    def coordinates(self) -> tuple[str, ...]:
        """The tables' columns for the axes of `image`."""
        return in_order(POINT, self.axes)

    def table_part(self, table: str, region: int) -> StorePath:
        return part_file(self.workspace.tables, table, region)

    @property
    def slab_planes(self) -> int:
        """How many planes to read at a time, so that few are held and no stored chunk is decoded twice."""
        depth = self.image.chunks[0] if hasattr(self.image, "place") else 1
        return -(-SLAB_PLANES // depth) * depth

    def window(self, number: int, halo: Index) -> Box:
        return self.grid.box(number, halo) & self.faces

    def cells_around(self, box: Box, reach: Index | int) -> Box:
        return box.coarsened(self.cell).grown(reach) & self.grid.whole.coarsened(self.cell)

    def read_image(self, box: Box) -> np.ndarray:
        """The input's voxels; those of an image come without its stuck pixels."""
        if self.settings.segmented:
            return np.asarray(self.image[box.slices])
        window = self._image_window(box)
        return remove_stuck_pixels(np.asarray(self.image[window.slices]))[box.within(window)]

    def prefetch_image(self, box: Box) -> None:
        if isinstance(self.image, StoredArray):
            self.image.prefetch(self._image_window(box).slices)

    def _image_window(self, box: Box) -> Box:
        return box.coarsened(STUCK_BLOCK).refined(STUCK_BLOCK) & self.grid.whole

    def read_coarse_statistics(self, cells: Box) -> np.ndarray:
        for stored in self.statistics:
            stored.prefetch(cells.slices)
        return np.stack([stored[cells.slices] for stored in self.statistics])

    def write_coarse_mask(self, box: Box, bits: np.ndarray) -> None:
        """From the mask in a chunk, packed along x."""
        step = coarse_voxel(self.calibration.voxel_size)
        self.coarse_mask[box.coarsened(step).slices] = coarse_mask(bits, box.shape, step)

    def read_wide_vessels(self, box: Box) -> WideVessels | None:
        size = self.calibration.voxel_size
        return WideVessels.around(box, lambda coarse: self.coarse_mask[coarse.slices], self.faces, size)

    def read_mask(self, box: Box) -> np.ndarray:
        """A segmented input, as booleans."""
        return mask_of(self.read_image(box), self.settings.threshold, self.settings.labels)

    def prefetch_contrast_map(self, box: Box) -> None:
        if self.settings.segmented:
            self.bits.prefetch(box.coarsened(BYTE).slices)
        else:
            self.contrast_map.prefetch(box.slices)

    def read_contrast_map(self, box: Box) -> np.ndarray:
        stored = self.read_as_stored(box)
        return contrast_map_of_bits(stored, 0, box.shape[2]) if self.settings.segmented else stored

    def read_as_stored(self, box: Box) -> np.ndarray:
        """The contrast map or, of a segmented input, its bits: packed along x from the box's first voxel."""
        if not self.settings.segmented:
            return self.contrast_map[box.slices]
        bits = self.bits[box.coarsened(BYTE).slices]
        if first := box.start[2] % BYTE[2]:
            for plane in bits:
                carried = plane[:, 1:] >> BYTE[2] - first
                plane <<= first
                plane[:, :-1] |= carried
        return bits
