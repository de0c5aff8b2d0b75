"""What each candidate edge is worth (Almasi, 4.2): localisation, alignment and shortcutting, less a cost.

All are in one unit, roughly the log of the odds that the edge is a vessel.
"""

from dataclasses import dataclass

import numpy as np

from vascdask.extraction import probes
from vascdask.extraction.bridges import Bridges
from vascdask.extraction.discs import directions_across
from vascdask.extraction.routes import route_lengths
from vascdask.extraction.sketch import Scene, Sketch
from vascdask.extraction.tips import Tips

TIP_COST = 2.0
JUNCTION_COST = 1.0
SHORTCUT = 50.0
LONGEST_DOUBT = 32


@dataclass(frozen=True)
class Utilities:
    localisation: np.ndarray
    alignment: np.ndarray
    shortcutting: np.ndarray
    cost: np.ndarray

    @property
    def total(self) -> np.ndarray:
        return self.localisation + self.alignment + self.shortcutting - self.cost


def exposed_lengths(sketch: Sketch) -> np.ndarray:
    """The length of each chain that lies outside the vessels that it branches from."""
    ends = sketch.chains.ends
    return sketch.lengths - np.where(sketch.degree[ends] > 2, sketch.depth[ends], 0).sum(1)


def shortcuts(sketch: Sketch, scene: Scene) -> np.ndarray:
    """The chains that are the weakest side of a loop too tight to pass around any tissue."""
    chains = sketch.chains
    thinnest = np.minimum.reduceat(sketch.depth[chains.vertices], chains.offsets[:-1])
    widest = sketch.depth[chains.ends].max(1)
    tight = 2 * np.pi * (thinnest + scene.unit) + 4 * (widest - thinnest)
    doubtful = np.flatnonzero((sketch.degree[chains.ends] > 1).all(1) & (sketch.lengths < tight))
    rank = np.empty(len(chains), np.int64)
    # Lengths rank only where they are doubtful, as a long chain may run out of sight.
    rank[np.lexsort((-sketch.lengths, thinnest, sketch.lengths >= tight))] = np.arange(len(chains))
    link_rank = np.empty(len(sketch.links), np.int64)
    link_rank[chains.links] = rank[chains.link_owners]
    out = np.zeros(len(chains), bool)
    limits = (tight - sketch.lengths)[doubtful]
    out[doubtful] = np.isfinite(route_lengths(sketch, chains.ends[doubtful], limits, link_rank, rank[doubtful]))
    return out


def chain_utilities(sketch: Sketch, tips: Tips, scene: Scene) -> Utilities:
    chains = sketch.chains
    free_ends = (sketch.degree[chains.ends] == 1).sum(1)
    own = np.maximum(np.minimum(sketch.mean_along(sketch.depth), sketch.depth[chains.ends].max(1)), scene.unit)
    length = exposed_lengths(sketch)
    np.add.at(length, tips.chain, np.einsum("ij,ij->i", tips.end - sketch.position[tips.vertex], tips.outward))
    parent = np.where(sketch.degree[chains.ends] > 2, sketch.depth[chains.ends], 0).max(1)
    weight = (
        np.ones(len(chains))
        if scene.optics.is_mask
        else np.log2(np.clip(sketch.mean_along(sketch.contrast) / 3, 1.15, 2))
    )
    localisation = 1.5 * weight * length / np.maximum(own, parent / 2)
    localisation = np.where(free_ends == 0, np.maximum(localisation, 0) + 2 * JUNCTION_COST + 1, localisation)
    cost = np.zeros(len(chains))
    np.add.at(cost, tips.chain, np.where(tips.on_face, TIP_COST / 2, 0))
    return Utilities(localisation, np.zeros(len(chains)), -SHORTCUT * shortcuts(sketch, scene), cost)


def bridge_utilities(sketch: Sketch, tips: Tips, bridges: Bridges, scene: Scene) -> Utilities:
    to_tip = bridges.facing >= 0
    length = np.maximum(np.linalg.norm(bridges.chords, axis=1), 1e-9)
    depth = np.maximum(tips.depth[bridges.tip], scene.unit)
    far_depth = np.maximum(np.where(to_tip, tips.depth[bridges.facing], sketch.depth[bridges.target]), scene.unit)
    thin = np.where(to_tip, (depth + far_depth) / 2, depth)
    chords = bridges.chords / length[:, None]
    outside, contrast, ridge = probes.along_paths(scene.view, bridges.paths, directions_across(chords), 1.2 * thin).T
    gap = outside * length / thin

    first = np.einsum("ij,ij->i", chords, tips.outward[bridges.tip])
    second = np.where(to_tip, -np.einsum("ij,ij->i", chords, tips.outward[bridges.facing]), first)
    angles = np.arccos(np.clip([first, second], -1, 1))
    alignment = -((angles / (0.45 + 0.5 * thin / length)) ** 2).sum(0) / 2
    if scene.optics.is_mask:
        localisation = -np.where(to_tip, 0.25, 1.0) * gap
    else:
        localisation = np.clip(contrast - 1.5, -1.5, 1.5) * np.sqrt(gap) - 0.25 * gap
        alignment += np.clip(ridge - 0.5, -1.5, 1.0) * np.sqrt(gap) * 0.5
    ends = np.column_stack([tips.vertex[bridges.tip], bridges.target])
    detour = route_lengths(sketch, ends, 2 * length + 4 * (depth + far_depth))
    mismatch = np.where(to_tip, np.log(depth / far_depth) ** 2, 0)
    return Utilities(
        localisation, alignment, -SHORTCUT * np.isfinite(detour), mismatch + np.where(to_tip, 0.5, JUNCTION_COST)
    )
