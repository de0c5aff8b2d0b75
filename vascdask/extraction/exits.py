"""Branches that leave the volume before they are clear of their parent.

Too little of one is inside for thinning to see. It shows as a spot on the face, brighter than its parent's flank.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import ndtr

from vascdask.boxes import voxel_keys
from vascdask.extraction.profiles import far_from_ends
from vascdask.extraction.sketch import Scene, Sketch
from vascdask.field import CONTRAST, VESSEL

SPOT_VOXELS = 7  # the window in which a spot is the brightest
FURTHEST = 3.0  # depths between a spot and its parent's axis, and at most...
SLANT = 1.5  # times the axis's distance from the face
LONGEST_SPOT = 6.0  # depths; a longer patch is the side of a vessel
LEAST_SHARE = 0.5  # of the parent's contrast
EXCESS = 0.1  # of the same, above what the parent's flank explains...
WIDER = 1.1  # ...were it this many times as wide
BLURRIEST = 1.7  # times the least blur; across a face with more, the tail of the blur passes for a branch
CLEAR = 0.8  # lengths of its patch between a spot and any tip, junction or better spot


def with_exits(sketch: Sketch, scene: Scene) -> Sketch:
    for axis in np.flatnonzero(scene.optics.spread < BLURRIEST * scene.optics.spread.min()).tolist():
        for plane in sorted({scene.faces.start[axis], scene.faces.stop[axis] - 1}):
            if scene.box.start[axis] <= plane < scene.box.stop[axis] and len(sketch.links):
                sketch = _with_exits_through(sketch, scene, axis, plane)
    return sketch


def _spots(scene: Scene, axis: int, plane: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The voxels where a face is brightest, its contrast there, and the length of the patch of mask around each."""
    face = scene.field.take(plane - scene.box.start[axis], axis)
    contrast, patches = ndimage.gaussian_filter(CONTRAST[face], 1), ndimage.label(face >= VESSEL)[0]
    found = (contrast == ndimage.maximum_filter(contrast, SPOT_VOXELS)) & (patches > 0)
    sizes = np.reshape([[part.stop - part.start for part in parts] for parts in ndimage.find_objects(patches)], (-1, 2))
    lengths = np.linalg.norm(sizes * np.delete(scene.optics.spacing, axis), axis=1)
    voxel = np.insert(np.argwhere(found), axis, plane - scene.box.start[axis], 1) + scene.box.start
    return voxel, contrast[found], lengths[patches[found] - 1]


def _with_exits_through(sketch: Sketch, scene: Scene, axis: int, plane: int) -> Sketch:
    spacing, spread = scene.optics.spacing, scene.optics.spread[axis]
    height = np.abs(sketch.position[:, axis] - plane * spacing[axis])
    near = np.flatnonzero((sketch.degree > 0) & (height <= FURTHEST * sketch.depth))
    if not len(near):
        return sketch
    voxel, contrast, length = _spots(scene, axis, plane)
    apart, row = KDTree(sketch.position[near]).query(voxel * spacing)
    parent = near[row]
    share = contrast / np.maximum(sketch.contrast[parent], 1)
    edge = np.maximum(WIDER * sketch.radius[parent], sketch.depth[parent] - spread)
    excess = share - ndtr((edge - height[parent]) / spread) / ndtr(edge / spread)
    plain = sketch.scattered(far_from_ends(sketch), np.zeros(len(sketch.key), bool)) & ~sketch.bridged
    found = plain[parent] & (share > LEAST_SHARE) & (excess > EXCESS) & (apart < SLANT * height[parent])
    found &= length < LONGEST_SPOT * sketch.depth[parent]
    found &= ~np.isin(voxel_keys(voxel, scene.shape), sketch.key[sketch.degree > 0])  # a voxel names one vertex
    taken, kept = sketch.position[near[sketch.degree[near] != 2]], []
    for spot in np.flatnonzero(found)[np.argsort(-excess[found], kind="stable")]:
        if (np.linalg.norm(taken - voxel[spot] * spacing, axis=1) > CLEAR * length[spot]).all():
            taken = np.vstack([taken, voxel[spot] * spacing])
            kept.append(spot)
    return sketch.with_tips(parent[kept], voxel[kept], scene) if kept else sketch
