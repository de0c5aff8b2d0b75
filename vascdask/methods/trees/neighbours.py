"""Which points may be joined: those close together, and those across a gap from a loose end."""

import numpy as np
from scipy import ndimage

from vascdask.methods.trees.ridges import pairs_within
from vascdask.methods.trees.smoothing import smooth_image

NEAR = 2.0  # voxels; a little over the thesis's 26 neighbours, as points are not at voxel centres
GAP_VOXELS, GAP_SPREADS = 4.5, 2.5  # a crest fades this far short of the vessel that it joins
AHEAD = 0.3  # the least cosine between a loose end's direction and a link from it
SMOOTHING = 0.7  # voxels
SAMPLES = np.linspace(0, 1, 9)[:, None, None]
DEEPEST_DIP = 0.7


def longest_gap(spread: np.ndarray, voxel: float) -> np.ndarray:
    return GAP_VOXELS * voxel + GAP_SPREADS * spread


def neighbours(points: np.ndarray, voxel: float, longest: float) -> np.ndarray:
    """Pairs of rows of `points`, the lower first, in order. No gap is longer than `longest`."""
    near = np.stack(pairs_within(points, np.arange(len(points)), np.full(len(points), NEAR * voxel)))
    lean, open_sides = _lean(points, *near), np.ones((len(points), 2), bool)
    open_sides[near[0, lean > 0.5], 1] = open_sides[near[0, lean < -0.5], 0] = False
    reach = np.minimum(longest_gap(points["spread"], voxel), longest)
    far = np.stack(pairs_within(points, np.flatnonzero(open_sides.any(1)), reach))
    lean = _lean(points, *far)
    pairs = np.sort(np.hstack([near, far[:, (np.abs(lean) > AHEAD) & open_sides[far[0], (lean > 0) * 1]]]), axis=0)
    codes = np.sort(pairs[0] * len(points) + pairs[1])
    return np.column_stack(np.divmod(codes[np.diff(codes, prepend=-1) > 0], max(len(points), 1)))


def _lean(points: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The cosine between the first point's tangent and the way to the second."""
    return np.einsum("ij,ij->i", chords(points["position"], first, second)[0], points["tangent"][first])


def chords(position: np.ndarray, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The unit vector and the distance from each first point to its second."""
    step = position[second] - position[first]
    distance = np.maximum(np.sqrt(np.einsum("ij,ij->i", step, step)), 1e-9)
    return step / distance[:, None], distance


def dips(
    points: np.ndarray, pairs: np.ndarray, image: np.ndarray, corner: np.ndarray, spacing: np.ndarray
) -> np.ndarray:
    """How far the image sinks below the dimmer end of each gap, as a share of that end's height; 0 for near pairs.

    `corner` is the voxel at which `image` starts.
    """
    found, gaps = np.zeros(len(pairs)), chords(points["position"], *pairs.T)[1] > NEAR * spacing.max()
    image = np.ascontiguousarray(image, np.float32)
    smooth = smooth_image(image, SMOOTHING * spacing.min() / spacing, np.empty_like(image))
    start, end = points["position"][pairs[gaps].T] / spacing - corner
    levels = ndimage.map_coordinates(
        smooth, np.moveaxis(start + SAMPLES * (end - start), 2, 0), order=1, mode="nearest"
    )
    found[gaps] = (np.minimum(levels[0], levels[-1]) - levels.min(0)) / points["height"][pairs[gaps]].min(1)
    return found
