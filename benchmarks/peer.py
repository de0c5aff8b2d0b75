"""The usual script that vascdask is compared with: SciPy, a threshold, scikit-image's thinning, and skan.

It needs the `bench` extra. It holds the whole volume in memory and uses one core.
"""

import edt
import numpy as np
import skan
from scipy import ndimage
from skimage.filters import threshold_otsu
from skimage.morphology import skeletonize

from vascdask.commands.score import score
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.graph import polylines
from vascdask.graph.chains import chains
from vascdask.graph.tables import Graph

SMOOTHING_VOXELS = 1.0  # standard deviation, along the finest axis
BACKGROUND_UM = 40.0  # the window of the background, wider than any vessel of a phantom
SMALLEST_OBJECT_VOXELS = 64  # scikit-image's default
OTSU_SHARES = (0.3, 0.45, 0.6, 0.8, 1.0)  # the thresholds that the tuned form tries
SPUR_UM = (8.0, 16.0)  # and the lengths under which it prunes a dead end
PRUNING_ROUNDS = 2


def trace_quickly(image, voxel_size, is_mask):
    """A mean for the background, Otsu's threshold of a sample, and no pruning: the least work that gives a graph."""
    if is_mask:
        return as_graph(*skeleton(image > 0, voxel_size))
    flat = smooth(image, voxel_size)
    flat -= ndimage.uniform_filter(flat, background_window(voxel_size))
    return as_graph(*skeleton(remove_small_objects(flat > threshold_otsu(flat[::3, ::3, ::3])), voxel_size))


def trace_tuned(image, voxel_size, is_mask, truth):
    """With a top-hat, cavities filled, and the threshold and pruning that score best against the unknown truth."""
    if is_mask:
        masks = [image > 0]
    else:
        flat = ndimage.white_tophat(smooth(image, voxel_size), background_window(voxel_size))
        ground, otsu = np.median(flat), threshold_otsu(flat)
        masks = (remove_small_objects(flat > ground + share * (otsu - ground)) for share in OTSU_SHARES)
    skeletons = (skeleton(~remove_small_objects(~mask), voxel_size) for mask in masks)
    graphs = (as_graph(points, prune_spurs(points, links, spur)) for points, links in skeletons for spur in SPUR_UM)
    return min(graphs, key=lambda graph: score(graph, truth)["mean_error"])


def smooth(image, voxel_size):
    return ndimage.gaussian_filter(image, SMOOTHING_VOXELS * min(voxel_size) / np.array(voxel_size), output="f4")


def background_window(voxel_size):
    return [2 * round(BACKGROUND_UM / 2 / side) + 1 for side in voxel_size]


def remove_small_objects(mask):
    labels = ndimage.label(mask)[0]
    return mask & (np.bincount(labels.ravel()) >= SMALLEST_OBJECT_VOXELS)[labels]


def skeleton(mask, voxel_size):
    """The skeleton's voxels as rows of z, y, x and radius in µm, and skan's links between them."""
    adjacency, voxels = skan.csr.skeleton_to_csgraph(skeletonize(mask), spacing=voxel_size)
    radii = edt.edt(mask, anisotropy=voxel_size)[voxels]
    links = np.column_stack(adjacency.nonzero())
    return np.column_stack([np.transpose(voxels) * voxel_size, radii]), links[links[:, 0] < links[:, 1]]


def prune_spurs(points, links, shortest_um):
    """`shortest_um` is one length, or one for each point, of which the longer at a spur's two ends counts."""
    for _ in range(PRUNING_ROUNDS):
        paths, degree = chains(links, len(points)), np.bincount(links.ravel(), minlength=len(points))
        limit = np.broadcast_to(shortest_um, len(points))[paths.ends].max(1)
        short = polylines.lengths(points[paths.vertices], paths.offsets) < limit
        spur = short & (degree[paths.ends] == 1).any(axis=1)
        links = links[paths.links[~spur[paths.link_owners]]]
    return links


def as_graph(points, links):
    if not len(links):
        return graph_from_paths([])
    paths = chains(links, len(points))
    return Graph.from_arrays(paths.ends, points[paths.vertices], paths.offsets)
