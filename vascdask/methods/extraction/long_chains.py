"""Which chains the program may drop. A longer one is certain, so that no decision reaches past the halo."""

import numpy as np

from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph

LONGEST_OPTIONAL = 30  # voxels, or else...
OPTIONAL_WALL_DISTANCES = 4  # ...wall distances


def capped_lengths(skeleton: SkeletonGraph, context: BlockContext) -> np.ndarray:
    """As seen from each end of each chain."""
    most = OPTIONAL_WALL_DISTANCES * skeleton.wall_distance[skeleton.chains.ends]
    return np.minimum(skeleton.lengths[:, None], np.maximum(LONGEST_OPTIONAL * context.unit, most))


def are_long(skeleton: SkeletonGraph, context: BlockContext) -> np.ndarray:
    """Which chains cannot be judged from within the halo."""
    is_cut = context.is_on_window_edge(skeleton.voxel[skeleton.chains.ends]).any(1)
    return is_cut | (skeleton.lengths > capped_lengths(skeleton, context).max(1))
