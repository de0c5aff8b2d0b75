"""Which points may be joined: those close together, and those across a gap from a loose end."""

import numpy as np

from vascdask.methods.trees.search import pairs_within
from vascdask.methods.trees.smoothing import sample_smoothed

NEAR = 2.0  # voxels; a little over the thesis's 26 neighbours, as points are not at voxel centres
GAP_VOXELS, GAP_BLURS = 4.5, 2.5  # a ridge fades this far short of the vessel that it joins
AHEAD = 0.3  # the least cosine between a loose end's direction and a link from it
SMOOTHING = 0.7  # voxels
SAMPLES = np.linspace(0, 1, 9)[:, None, None]
DEEPEST_DIP = 0.7


def longest_gap(total_blur: np.ndarray, voxel: float) -> np.ndarray:
    return GAP_VOXELS * voxel + GAP_BLURS * total_blur


def find_neighbours(points: np.ndarray, voxel: float, longest: float) -> np.ndarray:
    """Pairs of rows of `points`, the lower first, in order. No gap is longer than `longest`."""
    near = pairs_within(points["position"], np.arange(len(points)), np.full(len(points), NEAR * voxel))
    lean, open_sides = _lean(points, *near), np.ones((len(points), 2), bool)
    open_sides[near[0, lean > 0.5], 1] = open_sides[near[0, lean < -0.5], 0] = False
    reach = np.minimum(longest_gap(points["total_blur"], voxel), longest)
    far = pairs_within(points["position"], np.flatnonzero(open_sides.any(1)), reach)
    lean = _lean(points, *far)
    pairs = np.sort(np.hstack([near, far[:, (np.abs(lean) > AHEAD) & open_sides[far[0], (lean > 0) * 1]]]), axis=0)
    codes = np.sort(pairs[0] * len(points) + pairs[1])
    return np.column_stack(np.divmod(codes[np.diff(codes, prepend=-1) > 0], max(len(points), 1)))


def _lean(points: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The cosine between the first point's tangent and the way to the second."""
    return np.einsum(
        "ij,ij->i", chords(points["position"], first, second)[0], points["tangent"].copy().take(first, axis=0)
    )


def chords(position: np.ndarray, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The unit vector and the distance from each first point to its second."""
    position = position.copy()  # contiguous rows are quicker to gather
    step = position.take(second, axis=0) - position.take(first, axis=0)
    distance = np.maximum(np.sqrt(np.einsum("ij,ij->i", step, step)), 1e-9)
    return step / distance[:, None], distance


def dips(
    points: np.ndarray, pairs: np.ndarray, image: np.ndarray, corner: np.ndarray, spacing: np.ndarray
) -> np.ndarray:
    """How far the image sinks below the dimmer end of each gap, as a share of that end's height; 0 for near pairs.

    `corner` is the voxel at which `image` starts.
    """
    found, gaps = np.zeros(len(pairs)), chords(points["position"], *pairs.T)[1] > NEAR * spacing.max()
    start, end = points["position"][pairs[gaps].T] / spacing - corner
    samples = (start + SAMPLES * (end - start)).reshape(-1, 3)
    levels = sample_smoothed(image, SMOOTHING * spacing.min() / spacing, samples).reshape(len(SAMPLES), -1)
    found[gaps] = (np.minimum(levels[0], levels[-1]) - levels.min(0)) / points["height"][pairs[gaps]].min(1)
    return found
