"""Learned evidence against the candidate edges of an image: cells, specks, and bridges that no vessel follows.

Two small networks give the log-odds that each chain and each bridge is a vessel, from measurements around it. Where
those fall short of what its kind needs, the shortfall is taken from its utility. `vascdask.training` fits the networks.
"""

import hashlib
from functools import cache
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from vascdask.methods.extraction.bridge_features import bridge_features
from vascdask.methods.extraction.bridges import Bridges
from vascdask.methods.extraction.chain_features import chain_features
from vascdask.methods.extraction.given_masks import with_mask_contrast
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.extraction.tips import Tips
from vascdask.methods.extraction.utilities import chain_utilities, measured_utilities

MODELS_FILE = Path(__file__).with_name("learned_utilities.npz")
CHAINS, BRIDGES = "chains", "bridges"  # the names of the models
# The log-odds that a chain needs, by its number of tips. A link needs none, as each of several redundant branches
# along one vessel is doubtful alone, and dropping them all would cut it.
CHAIN_ODDS = (-np.inf, -0.9, 0.7)
BRIDGE_ODDS = -2.3  # lower, as a gap often has several candidates and only the shortest counted as true
CHAIN_SHORTFALL, BRIDGE_SHORTFALL = 4.0, 2.0  # the utility lost for each unit of log-odds that is lacking

Model = list[np.ndarray]  # a matrix for each layer, which ends in a row of biases


@cache
def load_model(name: str, file: Path = MODELS_FILE) -> Model:
    with np.load(file) as stored:
        return [stored[key] for key in takewhile(stored.__contains__, (f"{name}{k}" for k in count()))]


def models_digest() -> str:
    """Names the weights in a result's summary."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(MODELS_FILE.parent.glob("*.npz"))))).hexdigest()[:12]


def activations(layers: Model, features: np.ndarray) -> list[np.ndarray]:
    """The inputs of each layer, and then the log-odds."""
    values = [features]
    for number, layer in enumerate(layers, 1):
        values.append(np.maximum(values[-1] @ layer[:-1] + layer[-1], 0 if number < len(layers) else -np.inf))
    return values


def log_odds(model: Model, features: np.ndarray) -> np.ndarray:
    return activations(model, features)[-1][:, 0]


def weigh_candidates(skeleton: SkeletonGraph, tips: Tips, bridges: Bridges, context: BlockContext) -> np.ndarray:
    """The utilities of the chains, and then of the bridges. A given mask has no image to learn anything from."""
    measured, chains = measured_utilities(skeleton, tips, bridges, context), skeleton.chains
    if context.calibration.is_mask:
        return measured
    needed = np.take(CHAIN_ODDS, np.bincount(tips.chain, minlength=len(chains)))
    of_chains = needed - log_odds(load_model(CHAINS), chain_features(skeleton, tips, context))
    of_chains[np.logical_or.reduceat(skeleton.bridged[chains.vertices], chains.offsets[:-1])] = 0  # judged already
    if context.calibration.mask_is_given:
        by_mask = chain_utilities(with_mask_contrast(skeleton, context), tips, context.for_shapes)
        measured[: len(chains)], of_chains[:] = by_mask.total, 0
    of_bridges = BRIDGE_ODDS - log_odds(load_model(BRIDGES), bridge_features(skeleton, tips, bridges, context))
    return measured - np.concatenate([CHAIN_SHORTFALL * of_chains, BRIDGE_SHORTFALL * of_bridges]).clip(0)
