"""How likely each point of a finished centreline is to lie in a real vessel, by a model fitted to random phantoms."""

import numpy as np
from scipy.special import expit

from vascdask.methods.extraction import lines, probes
from vascdask.methods.extraction.learned_utilities import load_model, log_odds
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph

POINTS = "points"  # the name of the model
NEARBY_ROWS = (3, 12)  # on each side of a centreline point, over which the evidence for it is pooled


def point_features(skeleton: SkeletonGraph, path: np.ndarray, context: BlockContext) -> np.ndarray:
    """A row for each point of the finished centrelines, which are `path`, from the stretch around it alone."""
    chains, everywhere = skeleton.chains, np.ones(len(path), bool)
    rows = np.arange(len(path))[:, None] - chains.end_rows[chains.owners]
    at_tip = (skeleton.degree[chains.ends] == 1)[chains.owners]
    to_ends = np.log1p(np.minimum(np.abs(rows), NEARBY_ROWS[-1]))
    to_tip, to_junction = (np.where(ends, to_ends, np.log1p(NEARBY_ROWS[-1])) for ends in (at_tip, ~at_tip))
    contrast = np.log1p(probes.contrasts_at(context.sampler, np.ascontiguousarray(path[:, :3])))
    return np.column_stack(
        [
            contrast,
            *(lines.running_midmean(contrast, everywhere, chains.offsets, reach) for reach in NEARBY_ROWS),
            np.full(len(path), np.log1p(context.calibration.contrast / context.calibration.noise_floor)),
            lines.running_midmean(skeleton.shapeless[chains.vertices], everywhere, chains.offsets, NEARBY_ROWS[-1]),
            np.log(skeleton.wall_distance[chains.vertices] / context.unit),
            skeleton.bridged[chains.vertices],
            to_tip.min(1),
            to_tip.max(1),
            to_junction.min(1),
            np.full(len(path), np.log(context.calibration.spacing.max() / context.unit)),
        ]
    )


def point_confidence(skeleton: SkeletonGraph, path: np.ndarray, context: BlockContext) -> np.ndarray:
    """The probability that each centreline point lies in a real vessel. A given mask has no evidence either way."""
    if context.calibration.is_mask:
        return np.full(len(path), np.nan)
    model = load_model(POINTS)
    return expit(log_odds(model, point_features(skeleton, path, context)))
