"""Depth below the tissue's surface, as a signed distance on a lattice."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from vascdask.errors import VascdaskError
from vascdask.results.measured_space import MeasuredSpace
from vascdask.volumes.rasters import Raster

MOST_CELLS = 2**22  # of the lattice, which then has a spacing of 3 µm in a two-photon stack and 60 µm in a mouse brain
SMOOTHING_CELLS = 0.7  # takes the corners off the staircase of an oblique edge, which would make depths too shallow
LEAST_NODE_SHARE = 0.2  # of those in the fullest part; a part that a surface cuts off with fewer lies above it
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
    nodes = nodes[:: len(nodes) // PROBES + 1].clip(space.bounds[0] + 1e-3, space.bounds[1] - 1e-3).T
    if z is not None:
        ends = (space.bounds[:, 0] - z) * (1 if 2 * (nodes[0] >= z).sum() >= nodes.shape[1] else -1)
        return Depths(ends.reshape(2, 1, 1), space.bounds[0], np.ptp(space.bounds, axis=0), f"z = {z:g} µm")
    if surface:
        is_tissue = 2 * surface.holds(nodes).sum() > nodes.shape[1]
        marked = MeasuredSpace(space.bounds, space.margin, tissue=surface)
        description = "the edge of the surface mask" if is_tissue else "what the surface mask marks"
        if depths := _measure_from_edge(marked, surface, None if is_tissue else nodes, description):
            return depths
        raise VascdaskError("the mask of --surface has no edge within the volume; give another, or --surface-z")
    if not (raster := space.tissue or space.percent):
        return None
    box = space.bounds if space.faces is None else space.faces
    box = box + (box != space.bounds) * raster.voxel_size * [[1], [-1]]  # clear of the cells that padding cuts
    tissue = MeasuredSpace(box, space.margin, percent=space.percent, tissue=space.tissue)
    return _measure_from_edge(tissue, raster, None, "the edge of the tissue") if (box[0] < box[1]).all() else None


def _measure_from_edge(
    marked: MeasuredSpace, raster: Raster, nodes: np.ndarray | None, description: str
) -> Depths | None:
    """What is `marked` is the tissue. With `nodes`, it is the surface instead, and they show which side is below."""
    shares, first, spacing = _pool(marked, raster)
    if nodes is None:
        is_hole = ndimage.binary_fill_holes(shares > 0.5) & (shares <= 0.5)
        fullness = ndimage.gaussian_filter(np.where(is_hole, 1, shares), SMOOTHING_CELLS, mode="nearest")
    else:
        parts, count = ndimage.label(shares == 0)
        holders = ndimage.map_coordinates(parts, ((nodes.T - first) / spacing).T, order=0, mode="nearest")
        counts = np.bincount(holders[holders > 0], minlength=count + 1)
        fullness = (counts > LEAST_NODE_SHARE * counts.max())[parts].astype(float)
    if not fullness.min() <= 0.5 < fullness.max():
        return None
    return Depths(_signed_distances(fullness, spacing), first, spacing, description)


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


def _signed_distances(fullness: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """From the centre of each cell to where the fullness crosses a half, which is found between the cells."""
    inside, is_edge = fullness > 0.5, np.zeros(fullness.shape, bool)
    crossings = np.zeros((3, *fullness.shape), np.float32)  # from the centre of each edge cell, in cells
    for axis, step in enumerate(np.eye(3, dtype=int)):
        before = np.argwhere(np.diff(inside, axis=axis))
        here, beyond = fullness[*before.T], fullness[*(before + step).T]
        crossings[:, *before.T], is_edge[*before.T] = np.outer(step, (0.5 - here) / (beyond - here)), True
    nearest = ndimage.distance_transform_edt(~is_edge, spacing, return_distances=False, return_indices=True)
    squares, own = np.zeros(inside.shape, np.float32), np.indices(inside.shape, sparse=True)
    for axis in range(3):
        squares += ((nearest[axis] + crossings[axis][*nearest] - own[axis]) * spacing[axis]) ** 2
    return np.where(inside, 1, -1).astype(np.float32) * np.sqrt(squares)
