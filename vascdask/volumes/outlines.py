"""A 2-D mask, as drawn on a projection, that holds for every plane of a volume."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import ndimage

from vascdask.core.failures import explain_failure
from vascdask.core.npy_lock import NPY_HEADER_LOCK
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.files import open_file
from vascdask.volumes.rasters import Frame, Raster
from vascdask.volumes.readers.slice_names import PICTURES, TIFFS
from vascdask.volumes.source import name_of, path_of
from vascdask.volumes.units import check_voxel_size

WIDEST_LINE_PIXELS = 4  # a mask that is nowhere wider is a drawn line, and stands for what it encloses


class Outline(Raster):
    """A plane whose first pixel has its centre at the y, x `origin`, repeated at every depth."""

    def __init__(self, plane: np.ndarray, pixel_size: np.ndarray, origin: np.ndarray) -> None:
        super().__init__(plane[None], np.diag([pixel_size.min(), *pixel_size]), np.array([0, *origin]))

    def at(self, positions: np.ndarray, outside: float = 0) -> np.ndarray:
        return super().at(positions * np.array([[0], [1], [1]]), outside)


def is_picture(mask: Any) -> bool:
    return name_of(mask).lower().endswith(PICTURES)


def open_outline(mask: Any, frame: Frame | None, voxel_size: Sequence[float] | None, option: str) -> Outline:
    """Lay a plane over a graph's image, as `open_raster` lays a volume. Messages name `option` for `voxel_size`."""
    plane = _fill_line(_read_plane(mask))
    if voxel_size is not None:
        size = np.array(check_voxel_size(voxel_size))
    elif frame and plane.shape in (frame.shape[1:], tuple(frame.whole_shape or ())[1:]):
        size = frame.voxel_size
    else:
        planes = f"the image's planes are {frame.shape[1]} × {frame.shape[2]}" if frame else "the graph has no image"
        raise VascdaskError(f"{name_of(mask)} is {plane.shape[0]} × {plane.shape[1]} pixels, but {planes}; {option}")
    if not frame:
        return Outline(plane, size[1:], np.zeros(2))
    extent = np.array([frame.shape[0] * frame.voxel_size[0], *(size[1:] * plane.shape)])
    return Outline(plane, size[1:], (frame.corner_for(extent, size) + size / 2)[1:])


def _read_plane(mask: Any) -> np.ndarray:
    """Where a picture or an array is nonzero. A colour picture counts where it is neither black nor transparent."""
    name = name_of(mask)
    if not path_of(mask):
        values = np.asarray(mask)
    elif not name.lower().endswith((*PICTURES, *TIFFS, ".npy")):
        raise VascdaskError(f"{name} is 2-D, and a 2-D mask must be a TIFF, PNG, BMP or .npy file")
    else:
        with explain_failure(f"cannot read {name}"), open_file(StorePath.of(mask)) as file:
            values = _decode(file, name.lower())
    plane = np.nan_to_num(values.reshape(values.shape[-2:]) if values.size == np.prod(values.shape[-2:]) else values)
    if plane.ndim != 2 or min(plane.shape) < 2:
        raise VascdaskError(f"{name} is neither a volume nor one y-x plane: it is {' × '.join(map(str, values.shape))}")
    return plane != 0


def _decode(file: Any, name: str) -> np.ndarray:
    if name.endswith(TIFFS):
        import tifffile

        return tifffile.imread(file)
    if not name.endswith(PICTURES):
        with NPY_HEADER_LOCK:
            return np.load(file)
    from imageio import v3 as imageio

    colours = imageio.imread(file, plugin="pillow", mode="RGBA")
    return colours[..., :3].any(-1) & (colours[..., 3] > 0)


def _fill_line(plane: np.ndarray) -> np.ndarray:
    is_line = not ndimage.minimum_filter(plane, WIDEST_LINE_PIXELS + 1, mode="constant").any()
    return ndimage.binary_fill_holes(plane) if is_line else plane
