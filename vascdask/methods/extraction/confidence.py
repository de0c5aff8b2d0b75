"""How likely each point of a finished centreline is to lie in a real vessel, now that the program has chosen it."""

import numpy as np
from scipy.special import expit

from vascdask.methods.extraction.evidence import pool_evidence
from vascdask.methods.extraction.networks import load_model, log_odds
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph

POINTS = "points"  # the name of the model
NEARBY_ROWS = 12  # a tip or a junction that is further away tells nothing of a point


def point_features(skeleton: SkeletonGraph) -> np.ndarray:
    """A row for each entry of the chains, from the stretch around it alone."""
    chains = skeleton.chains
    rows = np.arange(len(chains.vertices))[:, None] - chains.end_rows[chains.owners]
    at_tip = (skeleton.degree[chains.ends] == 1)[chains.owners]
    to_ends = np.log1p(np.minimum(np.abs(rows), NEARBY_ROWS))
    to_tip, to_junction = (np.where(ends, to_ends, np.log1p(NEARBY_ROWS)).T for ends in (at_tip, ~at_tip))
    return np.column_stack(
        [
            skeleton.evidence[chains.vertices],
            pool_evidence(skeleton),
            skeleton.bridged[chains.vertices],
            np.minimum(*to_tip),
            np.maximum(*to_tip),
            np.minimum(*to_junction),
        ]
    )


def point_confidence(skeleton: SkeletonGraph, context: BlockContext) -> np.ndarray:
    """The probability that each centreline point lies in a real vessel. A given mask has no evidence either way."""
    if context.calibration.is_mask:
        return np.full(len(skeleton.chains.vertices), np.nan)
    return expit(log_odds(load_model(POINTS), point_features(skeleton)))
