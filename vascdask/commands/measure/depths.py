"""Depth below the tissue's surface, as a signed distance on a lattice."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from vascdask.errors import VascdaskError
from vascdask.results.measured_space import MeasuredSpace
from vascdask.volumes.rasters import Raster

MOST_CELLS = 2**22  # of the lattice, which then has a spacing of 3 µm in a two-photon stack and 60 µm in a mouse brain
PARTLY_FULL = (0.25, 0.75)  # the surface is midway between those of the cells that are at least so full
PROBES = 10_000  # nodes that tell which side of a surface the vessels are on


@dataclass(frozen=True, eq=False)
class Depths:
    """Micrometres of the image, positive below the surface. `first` is the centre of the first cell."""

    values: np.ndarray
    first: np.ndarray
    spacing: np.ndarray
    description: str

    def at(self, positions: np.ndarray) -> np.ndarray:
        """The depth at positions of shape (3, n)."""
        index = (positions - self.first[:, None]) / self.spacing[:, None]
        return ndimage.map_coordinates(self.values, index, float, order=1, mode="nearest")


def find_depths(space: MeasuredSpace, surface: Raster | None, z: float | None, nodes: np.ndarray) -> Depths | None:
    """Below a mask, or the plane at `z`, or else the edge of the tissue. None if that has no edge within the volume.

    A face of the volume, padding and what is excluded are no surface. Below is the side that has most of the `nodes`.
    """
    nodes, box = nodes[:: len(nodes) // PROBES + 1].T, space.bounds if space.faces is None else space.faces
    if z is not None:
        ends = (space.bounds[:, 0] - z) * (1 if 2 * (nodes[0] >= z).sum() >= nodes.shape[1] else -1)
        return Depths(ends.reshape(2, 1, 1), space.bounds[0], np.ptp(space.bounds, axis=0), f"z = {z:g} µm")
    if surface:
        is_tissue = 2 * np.count_nonzero(np.nan_to_num(surface.at(nodes))) > nodes.shape[1]
        marked = MeasuredSpace(space.bounds, space.margin, tissue=surface)
        description = "the edge of the surface mask" if is_tissue else "what the surface mask marks"
        if depths := _measure_from_edge(marked, surface, is_tissue, description):
            return depths
        raise VascdaskError("the mask of --surface has no edge within the volume; give another, or --surface-z")
    if not (raster := space.tissue or space.percent):
        return None
    box = box + (box != space.bounds) * raster.voxel_size * [[1], [-1]]  # clear of the cells that padding cuts
    tissue = MeasuredSpace(box, space.margin, percent=space.percent, tissue=space.tissue)
    return _measure_from_edge(tissue, raster, True, "the edge of the tissue") if (box[0] < box[1]).all() else None


def _measure_from_edge(marked: MeasuredSpace, raster: Raster, is_tissue: bool, description: str) -> Depths | None:
    """What is `marked` is either the tissue, or else its surface and perhaps all that lies above."""
    shares, first, spacing = _pool(marked, raster)
    if is_tissue:
        sides = [ndimage.binary_fill_holes(shares > least) for least in PARTLY_FULL]
        sides = sides[:1] if np.array_equal(*sides) else sides
    else:
        sides = [shares == 0]
    if not all(inside.any() and not inside.all() for inside in sides):
        return None
    values = np.mean([_distance_out(inside, spacing) - _distance_out(~inside, spacing) for inside in sides], axis=0)
    return Depths(values, first, spacing, description)


def _pool(marked: MeasuredSpace, raster: Raster) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The marked share of each cell, the centre of the first, and their spacing. Cells are whole voxels of `raster`."""
    (low, high), spacing = marked.bounds, raster.voxel_size
    if ((high - low) / spacing).prod() > MOST_CELLS:
        spacing = spacing * np.ceil(np.cbrt((high - low).prod() / MOST_CELLS) / spacing)
    corner = raster.bounds[0] + np.floor((low - raster.bounds[0]) / spacing + 1e-6) * spacing
    shape = tuple(np.ceil((high - corner) / spacing - 1e-6).astype(int))
    sums, counts = np.zeros((2, np.prod(shape)))
    for centres, _ in marked.boxes([np.empty(0)] * 3):
        cells = np.ravel_multi_index(tuple(((centres.T - corner) / spacing).T.astype(int)), shape, mode="clip")
        np.add.at(sums, cells, marked.shares(centres))
        np.add.at(counts, cells, 1.0)
    # A sliver at the far faces may hold no sample, and is then like the cell before it.
    is_empty = (counts == 0).reshape(shape)
    nearest = ndimage.distance_transform_edt(is_empty, return_distances=False, return_indices=True)
    return (sums / np.maximum(counts, 1)).reshape(shape)[tuple(nearest)], corner + spacing / 2, spacing


def _distance_out(inside: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """From the centre of each cell to the near side of the nearest cell that is not inside."""
    nearest = ndimage.distance_transform_edt(inside, spacing, return_distances=False, return_indices=True)
    squares = np.zeros(inside.shape, np.float32)
    for found, own, side in zip(nearest, np.indices(inside.shape, sparse=True), spacing, strict=True):
        squares += (np.maximum(np.abs(found - own) - 0.5, 0) * side) ** 2
    return np.sqrt(squares)
