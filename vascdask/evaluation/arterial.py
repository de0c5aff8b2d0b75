"""An arterial tree in a CT-like volume, after the synthetic test of Zhang's thesis (4.1)."""

import numpy as np
from scipy import ndimage

from vascdask.evaluation.rendering import render
from vascdask.graph.tables import Graph

VOXEL_UM, BRIGHTNESS = 46.0, 512.0  # the thesis's
LEAF_RADIUS = 0.4  # voxels, as are the lengths below
BLUR = 0.5
SHORTEST_SEGMENT = 4.0  # of a segment
CLEARANCE = 3.0  # between the axes of vessels that do not meet
LEAF_MARGIN = 5.0  # between a leaf and the faces
LEAVES_PER_VOXEL = 2e-4
TRIES = 20  # for each leaf, on average


def arterial_tree(shape: tuple[int, ...], seed: int = 0, leaves: int | None = None) -> Graph:
    """A binary tree from a root near the first plane, with Murray's radii. Blood runs from `source` to `target`.

    Each new leaf is fed from the nearest segment, which bends a little towards it at the new fork.
    """
    rng, extent = np.random.default_rng(seed), np.subtract(shape, 1.0)
    leaves = leaves or max(round(LEAVES_PER_VOXEL * np.prod(shape)), 2)
    positions, parents = np.array([[2, *extent[1:] / 2], extent * rng.uniform(0.5, 0.8, 3)]), np.array([-1, 0])
    for leaf in rng.uniform(LEAF_MARGIN, extent - LEAF_MARGIN, (TRIES * leaves, 3)):
        if len(positions) == 2 * leaves:
            break
        starts, ends = positions[parents[1:]], positions[1:]
        split = _distances(leaf[None], starts, ends)[0].argmin()
        corners = np.array([starts[split], ends[split], leaf])
        fork = rng.dirichlet((16, 12, 5)) @ corners
        probes = fork + np.linspace(0, 1, 12)[:, None, None] * (corners - fork) * np.array([[0.6], [0.6], [1]])
        apart = np.delete(_distances(probes.reshape(-1, 3), starts, ends), split, axis=1).min(initial=np.inf)
        if np.linalg.norm(corners - fork, axis=1).min() >= SHORTEST_SEGMENT and apart >= CLEARANCE:
            positions, parents = (
                np.vstack([positions, fork, leaf]),
                np.append(parents, [parents[split + 1], len(positions)]),
            )
            parents[split + 1] = len(positions) - 2
    fed, above = np.zeros(len(positions)), np.setdiff1d(np.arange(len(positions)), parents)
    while len(above):
        np.add.at(fed, above, 1)
        above = parents[above][parents[above] > 0]
    links = np.column_stack([parents, np.arange(len(positions))])[1:]
    points = np.column_stack([positions[links.ravel()], np.repeat(LEAF_RADIUS * np.cbrt(fed[1:]), 2)])
    tree = Graph.from_arrays(links, points * VOXEL_UM, 2 * np.arange(len(positions)))
    tree.segments["outward"] = tree.segments["flow"] = np.int8(1)
    return tree


def angiogram(tree: Graph, shape: tuple[int, ...], noise: float, seed: int = 0) -> np.ndarray:
    """Voxels of VOXEL_UM, which a vessel that fills them raises by BRIGHTNESS, with Gaussian noise."""
    clean = ndimage.gaussian_filter(render(tree, shape, (VOXEL_UM,) * 3), BLUR)
    return BRIGHTNESS * clean + noise * np.random.default_rng(seed).standard_normal(shape, np.float32)


def _distances(points: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """From each point to each straight segment."""
    away, along = points[:, None] - starts, ends - starts
    share = np.clip(np.einsum("psa,sa->ps", away, along) / np.einsum("sa,sa->s", along, along), 0, 1)
    return np.linalg.norm(away - share[..., None] * along, axis=2)
