"""Branches that leave the volume before they are clear of their parent.

Too little of one is inside for thinning to see. It shows as a spot on the face, brighter than its parent's flank.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import ndtr

from vascdask.core.boxes import Box, voxel_keys
from vascdask.methods.contrast_map import CONTRAST, VESSEL
from vascdask.methods.extraction.profiles import WIDEST_PROFILE, far_from_ends
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph

SPOT_VOXELS = 7  # the window in which a spot is the brightest
FURTHEST_SPOT = 3.0  # wall distances between a spot and its parent's axis, and at most...
MOST_SLANT = 1.5  # times the axis's distance from the face
LONGEST_SPOT = 6.0  # wall distances; a longer patch is the side of a vessel
LEAST_SHARE = 0.5  # of the parent's contrast
LEAST_EXCESS = 0.1  # of the same, above what the parent's flank explains...
FLANK_WIDENING = 1.1  # ...were it this many times as wide
MOST_BLUR_RATIO = 1.7  # times the least blur; across a face with more, the tail of the blur passes for a branch
SPOT_CLEARANCE = 0.8  # lengths of its patch between a spot and any tip, junction or better spot


def add_exits(skeleton: SkeletonGraph, context: BlockContext) -> SkeletonGraph:
    for axis in np.flatnonzero(
        context.calibration.total_blur < MOST_BLUR_RATIO * context.calibration.total_blur.min()
    ).tolist():
        for plane in sorted({context.faces.start[axis], context.faces.stop[axis] - 1}):
            if context.box.start[axis] <= plane < context.box.stop[axis] and len(skeleton.links):
                skeleton = _add_exits_through(skeleton, context, axis, plane)
    return skeleton


def _find_spots(context: BlockContext, axis: int, plane: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The voxels where a face is brightest, its contrast there, and the length of the patch of mask around each."""
    on_axis = np.arange(3) == axis
    box = Box.of(np.where(on_axis, 1, context.box.shape), np.where(on_axis, plane, context.box.start))
    face = context.codes_in(box).squeeze(axis)
    contrast, patches = ndimage.gaussian_filter(CONTRAST[face], 1), ndimage.label(face >= VESSEL)[0]
    found = (contrast == ndimage.maximum_filter(contrast, SPOT_VOXELS)) & (patches > 0)
    sizes = np.reshape([[part.stop - part.start for part in parts] for parts in ndimage.find_objects(patches)], (-1, 2))
    lengths = np.linalg.norm(sizes * np.delete(context.calibration.spacing, axis), axis=1)
    voxel = np.insert(np.argwhere(found), axis, 0, 1) + box.start
    return voxel, contrast[found], lengths[patches[found] - 1]


def _add_exits_through(skeleton: SkeletonGraph, context: BlockContext, axis: int, plane: int) -> SkeletonGraph:
    spacing, blur = context.calibration.spacing, context.calibration.total_blur[axis]
    height = np.abs(skeleton.position[:, axis] - plane * spacing[axis])
    near = np.flatnonzero((skeleton.degree > 0) & (height <= FURTHEST_SPOT * skeleton.wall_distance))
    if not len(near):
        return skeleton
    voxel, contrast, length = _find_spots(context, axis, plane)
    apart, row = KDTree(skeleton.position[near]).query(voxel * spacing)
    parent = near[row]
    share = contrast / np.maximum(skeleton.contrast[parent], 1)
    edge = np.maximum(FLANK_WIDENING * skeleton.radius[parent], skeleton.wall_distance[parent] - blur)
    excess = share - ndtr((edge - height[parent]) / blur) / ndtr(edge / blur)
    eligible = skeleton.scatter(far_from_ends(skeleton), np.zeros(len(skeleton.key), bool)) & ~skeleton.bridged
    found = eligible[parent] & (share > LEAST_SHARE) & (excess > LEAST_EXCESS) & (apart < MOST_SLANT * height[parent])
    found &= skeleton.wall_distance[parent] < WIDEST_PROFILE * context.unit  # a wider one's own section has spots
    found &= length < LONGEST_SPOT * skeleton.wall_distance[parent]
    on_face = (skeleton.voxel[:, axis] == plane) & (skeleton.degree > 0)
    found &= ~np.isin(voxel_keys(voxel, context.shape), skeleton.key[on_face])  # a voxel names one vertex
    taken, kept = skeleton.position[near[skeleton.degree[near] != 2]], []
    for spot in np.flatnonzero(found)[np.argsort(-excess[found], kind="stable")]:
        if (np.linalg.norm(taken - voxel[spot] * spacing, axis=1) > SPOT_CLEARANCE * length[spot]).all():
            taken = np.vstack([taken, voxel[spot] * spacing])
            kept.append(spot)
    return skeleton.add_tips(parent[kept], voxel[kept], context) if kept else skeleton
