"""Pose the program for a sketch, and apply its answer."""

from collections.abc import Callable

import numpy as np

from vascdask.extraction import utilities
from vascdask.extraction.bridges import Bridges, find_bridges
from vascdask.extraction.exposure import exposed_lengths
from vascdask.extraction.program import NOWHERE, Program, solve
from vascdask.extraction.sketch import Scene, Sketch
from vascdask.extraction.tips import Tips, find_tips

TIDY_ROUNDS = 4  # spurs on spurs; bounds the reach
HIDDEN = 0.5  # voxels; a spur that stands out less is only a bump
STRAND_ROUNDS = 3
SPUR_EXPOSED = 0.4  # voxels outside its parent's section, which is less than one vertex has
LOOP_EXPOSED = 0.2  # of its length; a loop with less holds no tissue
LONGEST_DOUBT = 30  # voxels; a longer chain is certain, so that no decision reaches past the halo
TIE_BREAK = 1e-3  # far below any difference in evidence


def tidied(sketch: Sketch, scene: Scene) -> Sketch:
    """Drop the chains that no answer could want: tight loops, spurs that never leave their vessel, and strands."""
    return without_strands(_pruned(sketch, scene, _bumps_and_pinholes, TIDY_ROUNDS), scene)


def without_strands(sketch: Sketch, scene: Scene) -> Sketch:
    """Drop the spurs and loops that lie within the cross-section of another chain."""
    return _pruned(sketch, scene, _strands, STRAND_ROUNDS)


def _pruned(sketch: Sketch, scene: Scene, find: Callable[[Sketch, Scene], np.ndarray], rounds: int) -> Sketch:
    for _ in range(rounds):
        if not len(sketch.links) or not (useless := find(sketch, scene)).any():
            break
        sketch = sketch.with_chains(~useless)
    return sketch


def _bumps_and_pinholes(sketch: Sketch, scene: Scene) -> np.ndarray:
    ends = sketch.chains.ends
    degree = sketch.degree[ends]
    spur = (degree.min(1) == 1) & (degree.max(1) > 2) & ~scene.cuts(sketch.voxel[ends]).any(1)
    bump = spur & (sketch.lengths - utilities.parent_depths(sketch).sum(1) < HIDDEN * scene.unit)
    return bump | utilities.shortcuts(sketch, scene)


def _strands(sketch: Sketch, scene: Scene) -> np.ndarray:
    spur = (sketch.degree[sketch.chains.ends] == 1).any(1)
    return exposed_lengths(sketch, scene) < np.where(spur, SPUR_EXPOSED * scene.unit, LOOP_EXPOSED * sketch.lengths)


def selected(sketch: Sketch, scene: Scene, longest_bridge: float) -> Sketch:
    """The sketch with the chains and bridges that the program picks."""
    if not len(sketch.links):
        return sketch
    tips = find_tips(sketch, scene)
    bridges = find_bridges(sketch, tips, scene, longest_bridge)
    chosen = solve(posed(sketch, tips, bridges, scene))
    kept, built = np.split(chosen, [len(sketch.chains)])
    ends = np.column_stack([tips.vertex[bridges.tip], bridges.target])
    return sketch.with_chains(kept).with_bridges(ends[built], scene.unit)


def posed(sketch: Sketch, tips: Tips, bridges: Bridges, scene: Scene) -> Program:
    """The critical points are the chains' ends, and the edges are the chains followed by the bridges."""
    chains, to_tip = sketch.chains, bridges.facing >= 0
    vertices = np.vstack([chains.ends, np.column_stack([tips.vertex[bridges.tip], bridges.target])])
    nodes = np.unique(chains.ends)
    ends = np.searchsorted(nodes, vertices)
    ends[len(chains) :, 1][~to_tip] = NOWHERE
    worth = np.concatenate(
        [
            utilities.chain_utilities(sketch, tips, scene).total,
            utilities.bridge_utilities(sketch, tips, bridges, scene).total,
        ]
    )
    worth += TIE_BREAK * (sketch.key[vertices] % 1009 @ (31, 37) % 1013) / 1013
    certain = np.zeros(len(ends), bool)
    certain[: len(chains)] = scene.cuts(sketch.voxel[chains.ends]).any(1)
    certain[: len(chains)] |= (sketch.lengths > LONGEST_DOUBT * scene.unit) & (
        sketch.lengths > 4 * sketch.depth[chains.ends].max(1)
    )
    costs = np.tile([0, utilities.TIP_COST, 0, utilities.JUNCTION_COST], (len(nodes), 1))
    costs[:, 3] += sketch.fork_cost[nodes]
    costs[np.searchsorted(nodes, tips.vertex[tips.on_face | tips.unseen]), 1] = 0

    edge = len(chains) + np.arange(len(bridges.tip))
    joined = np.column_stack([tips.chain[bridges.tip], sketch.chain_of[bridges.target]])
    needs = np.column_stack([np.repeat(edge, 2), joined.ravel()])
    return Program(ends, worth, certain, costs, needs, _exclusive(bridges, joined, edge, len(tips.vertex)))


def _exclusive(bridges: Bridges, joined: np.ndarray, edge: np.ndarray, tip_count: int) -> np.ndarray:
    """A tip takes one bridge, and one bridge joins two chains at one place."""
    to_tip = bridges.facing >= 0
    pair = np.unique(np.sort(joined, axis=1), axis=0, return_inverse=True)[1].ravel()
    groups = np.concatenate([bridges.tip, bridges.facing[to_tip], tip_count + pair])
    return np.column_stack([groups, np.concatenate([edge, edge[to_tip], edge])])
