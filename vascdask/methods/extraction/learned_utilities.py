"""The utility of each candidate edge (Almasi, 4.2) on the learned filter's cores: the log-odds that it is a vessel.

Two small networks give those odds from measurements around each candidate. `vascdask.training` fits them.
"""

from functools import cache
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from vascdask.methods.extraction.bridge_features import bridge_features
from vascdask.methods.extraction.bridges import Bridges
from vascdask.methods.extraction.chain_features import chain_features
from vascdask.methods.extraction.routes import route_lengths
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.extraction.tips import Tips
from vascdask.methods.extraction.utilities import SHORTCUT, Evidence, shortcuts

MODELS_FILE = Path(__file__).with_name("learned_utilities.npz")
CHAINS, BRIDGES = "chains", "bridges"  # the names of the models
TIP_COST = 1.5  # so that a doubtful stub stays only if a bridge carries it on
FACE_COST = 0.8  # in place of that, where a vessel leaves the volume
CLOSING_GAIN = 0.6  # what a bridge keeps of the cost of each tip that it closes
JUNCTION_COST = 0.2

Model = list[np.ndarray]  # a matrix for each layer, which ends in a row of biases


@cache
def load_model(name: str) -> Model:
    with np.load(MODELS_FILE) as stored:
        return [stored[key] for key in takewhile(stored.__contains__, (f"{name}{k}" for k in count()))]


def activations(layers: Model, features: np.ndarray) -> list[np.ndarray]:
    """The inputs of each layer, and then the log-odds."""
    values = [features]
    for number, layer in enumerate(layers, 1):
        values.append(np.maximum(values[-1] @ layer[:-1] + layer[-1], 0 if number < len(layers) else -np.inf))
    return values


def log_odds(model: Model, features: np.ndarray) -> np.ndarray:
    return activations(model, features)[-1][:, 0]


def learned_evidence(skeleton: SkeletonGraph, tips: Tips, bridges: Bridges, context: BlockContext) -> Evidence:
    of_chains = log_odds(load_model(CHAINS), chain_features(skeleton, tips, context))
    of_bridges = log_odds(load_model(BRIDGES), bridge_features(skeleton, tips, bridges, context))
    return evidence_of_odds(of_chains, of_bridges, skeleton, tips, bridges, context)


def evidence_of_odds(
    of_chains: np.ndarray,
    of_bridges: np.ndarray,
    skeleton: SkeletonGraph,
    tips: Tips,
    bridges: Bridges,
    context: BlockContext,
) -> Evidence:
    """Rule out shortcuts, keep the bridges of an earlier solve, and charge what the program's nodes do not."""
    chains, to_tip = skeleton.chains, bridges.facing >= 0
    has_bridge = np.logical_or.reduceat(skeleton.bridged[chains.vertices], chains.offsets[:-1])
    of_chains = np.where(has_bridge, SHORTCUT / 2, of_chains) - SHORTCUT * shortcuts(skeleton, context)
    of_chains -= FACE_COST * np.bincount(tips.chain, tips.on_face, len(chains))
    of_bridges = of_bridges - SHORTCUT * bypassed_bridges(skeleton, tips, bridges)
    of_bridges -= (1 + to_tip) * (TIP_COST - CLOSING_GAIN) + ~to_tip * (
        JUNCTION_COST + skeleton.fork_cost[bridges.target]
    )
    return Evidence(np.concatenate([of_chains, of_bridges]), TIP_COST, JUNCTION_COST)


def bypassed_bridges(skeleton: SkeletonGraph, tips: Tips, bridges: Bridges) -> np.ndarray:
    """The bridges whose ends are joined already, by a route that is not much longer."""
    ends = np.column_stack([tips.vertex[bridges.tip], bridges.target])
    widths = tips.wall_distance[bridges.tip] + skeleton.wall_distance[bridges.target]
    return np.isfinite(route_lengths(skeleton, ends, 2 * np.linalg.norm(bridges.chords, axis=1) + 6 * widths))
