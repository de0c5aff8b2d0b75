"""Which voxels napari's camera and sliders show, and how to move them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vascdask.core.boxes import Box
from vascdask.volumes.rasters import Frame


@dataclass(frozen=True)
class Camera:
    """Positions are z, y, x in µm, whichever axes are on the screen."""

    viewer: Any
    frame: Frame

    @property
    def displayed(self) -> list[int]:
        """The axes on the screen. Other layers may have added axes before z, y and x."""
        dims = self.viewer.dims
        return [axis - dims.ndim + 3 for axis in dims.displayed if axis >= dims.ndim - 3]

    @property
    def is_3d(self) -> bool:
        return self.viewer.dims.ndisplay == 3

    @property
    def um_per_pixel(self) -> float:
        return 1 / self.viewer.scene.camera.zoom

    @property
    def bounds(self) -> np.ndarray:
        """The low and the high corner of what is shown: a slab, or in 3-D a cube as wide as the canvas is high."""
        dims, axes = self.viewer.dims, self.displayed
        centre = np.array(dims.point[-3:])
        reach = np.maximum([dims.margin_left[-3:], dims.margin_right[-3:]], self.frame.voxel_size / 2)
        pixels = [min(self.viewer.canvas.size)] * 3 if self.is_3d else self.viewer.canvas.size
        for axis, middle, count in zip(axes[::-1], self.viewer.scene.camera.center[::-1], pixels[::-1], strict=False):
            centre[axis], reach[:, axis] = middle, count * self.um_per_pixel / 2
        return centre + reach * [[-1], [1]]

    @property
    def slab(self) -> np.ndarray:
        """The same, with no limits along the axes of the screen."""
        return np.where(np.isin(range(3), self.displayed), [[-np.inf], [np.inf]], self.bounds)

    @property
    def box(self) -> Box:
        """The same in voxels. It is never empty, even if the view has left the volume."""
        low, high = np.rint((self.bounds - self.frame.origin) / self.frame.voxel_size).astype(int)
        last = np.subtract(self.frame.shape, 1)
        return Box(tuple(low.clip(0, last).tolist()), tuple((high.clip(0, last) + 1).tolist()))

    def direction(self, event: Any) -> np.ndarray:
        """The unit vector along which a mouse event looks."""
        if self.is_3d:
            return np.array(event.view_direction[-3:], float)
        return np.isin(range(3), self.displayed, invert=True).astype(float)

    def choose_by_axis(self, in_plane: int, in_depth: int, in_3d: int) -> np.ndarray:
        return np.full(3, in_3d) if self.is_3d else np.where(np.isin(range(3), self.displayed), in_plane, in_depth)

    def look_at(self, place: np.ndarray, widest_um: float) -> None:
        """Put a place in the middle, and zoom in if the canvas shows more than this along its shorter side."""
        dims, camera = self.viewer.dims, self.viewer.scene.camera
        dims.set_point(range(dims.ndim - 3, dims.ndim), place.tolist())
        camera.center = (0, 0, 0, *place[self.displayed])[-3:]
        camera.zoom = max(camera.zoom, min(self.viewer.canvas.size) / widest_um)

    def set_thickness(self, um: float) -> None:
        dims = self.viewer.dims
        dims.thickness = (*dims.thickness[:-3], *np.maximum(um, self.frame.voxel_size).tolist())
