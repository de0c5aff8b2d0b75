"""Zhang's system as the thesis prints it (4.1): its filter, suppression, weights and tree, with our solvers."""

from itertools import combinations_with_replacement
from unittest.mock import patch

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from vascdask.evaluation.arterial import VOXEL_UM
from vascdask.graph.chains import chains
from vascdask.graph.tables import Graph
from vascdask.methods.trees import energy, topology
from vascdask.methods.trees.frangi import SHAPE
from vascdask.methods.trees.ridges import RIDGE

SIGMAS, CONTRAST = np.geomspace(0.5, 2.5, 5), 30  # voxels, and grey levels
WEIGHTS = {"CURVATURE": 3.8, "DIVERGENCE": 18.06, "TILT": 0.0, "ROUNDS": 10, "STEPS": 4}
NEIGHBOURS = 1.8  # voxels: the 26 around a voxel
FARTHEST = 12.0  # voxels; stands in for the complete graph
DIMMEST = 20  # grey levels, once smoothed; darker voxels are not filtered


def suppressed(image):
    """RIDGE records, in voxels, at the centres of those whose vesselness is greatest across their tangent.

    `rank` is the vesselness.
    """
    voxels = np.argwhere(ndimage.gaussian_filter(image, 0.7) > DIMMEST)
    best, frames, hessian = np.zeros(len(voxels)), np.zeros((len(voxels), 3, 3)), np.empty((len(voxels), 3, 3))
    for sigma in SIGMAS:
        smooth = ndimage.gaussian_filter(image, sigma)
        slopes = np.gradient(smooth)
        for a, b in combinations_with_replacement(range(3), 2):
            bend = ndimage.correlate1d(smooth, [1, -2, 1], a) if a == b else np.gradient(slopes[a], axis=b)
            hessian[:, a, b] = hessian[:, b, a] = sigma**2 * bend[*voxels.T]
        values, vectors = np.linalg.eigh(hessian)
        strong, weak, along = values.T
        tube = np.exp(-0.5 * along**2 / np.abs(weak * strong) / SHAPE**2) * -np.expm1(
            -0.5 * (weak / strong / SHAPE) ** 2
        )
        tube *= -np.expm1(-0.5 * np.square(values).sum(1) / CONTRAST**2) * (weak < -np.abs(along))
        frames[tube > best], best = vectors[tube > best], np.maximum(tube, best)
    vesselness = np.zeros(image.shape)
    vesselness[*voxels.T] = best
    beside = [voxels + side * frames[..., axis] for axis in (0, 1) for side in (-1, 1)]
    kept = best > np.max([ndimage.map_coordinates(vesselness, places.T, order=1) for places in beside], axis=0)
    points = np.zeros(kept.sum(), RIDGE)
    points["position"], points["tangent"], points["rank"] = voxels[kept], frames[kept, :, 2], best[kept]
    points["total_blur"] = 1
    return points


def spanned(points, form):
    """The spanning tree of the fitted points, neither pruned nor smoothed."""
    with patch.multiple(energy, **WEIGHTS):
        pairs = KDTree(points["position"]).query_pairs(NEIGHBOURS, output_type="ndarray")
        fitted = energy.fit_tangents(points.copy(), pairs, 1.0, form)
    position, tangent = fitted["position"], fitted["tangent"]
    position += tangent * np.einsum("na,na->n", points["position"] - position, tangent)[:, None]
    pairs = KDTree(position).query_pairs(FARTHEST, output_type="ndarray")
    kept = topology.spanning_forest(pairs, topology.arc_lengths(fitted, pairs), np.zeros(len(points), bool))[0]
    found, rows = chains(pairs[kept], len(points)), np.pad(position * VOXEL_UM, [(0, 0), (0, 1)])
    return Graph.from_arrays(found.ends, rows[found.vertices], found.offsets)
