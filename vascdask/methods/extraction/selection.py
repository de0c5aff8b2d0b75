"""Prune a skeleton graph, build its binary program, and apply the solution."""

from collections.abc import Callable

import numpy as np

from vascdask.methods.extraction import utilities
from vascdask.methods.extraction.bridges import Bridges, find_bridges
from vascdask.methods.extraction.long_chains import are_long
from vascdask.methods.extraction.program import NOWHERE, BinaryProgram, solve
from vascdask.methods.extraction.protrusion import protruding_lengths
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.extraction.tips import Tips, find_tips
from vascdask.methods.extraction.wide_vessels import WIDE

PRUNING_ROUNDS = 4  # spurs on spurs; bounds the reach
SHORTEST_SPUR = 0.5  # voxels; a spur that stands out less is only a bump
ROUGH_WALL = 1.3  # half-widths of a wide vessel, within which a spur and its own width are a bump
REDUNDANCY_ROUNDS = 3
SPUR_PROTRUSION = 0.4  # voxels outside its parent's section, which is less than one vertex has
LOOP_PROTRUSION = 0.2  # of its length; a loop with less holds no tissue
TIE_BREAK = 1e-3  # far below any difference in evidence


def prune_skeleton(skeleton: SkeletonGraph, context: BlockContext) -> SkeletonGraph:
    """Drop what no solution would keep: tight loops, spurs that never leave their vessel, and redundant branches."""
    return drop_redundant_branches(_prune_repeatedly(skeleton, context, _bumps_and_pinholes, PRUNING_ROUNDS), context)


def drop_redundant_branches(skeleton: SkeletonGraph, context: BlockContext) -> SkeletonGraph:
    """Drop the spurs and loops that lie within the cross-section of another chain."""
    return _prune_repeatedly(skeleton, context, _redundant_branches, REDUNDANCY_ROUNDS)


def _prune_repeatedly(
    skeleton: SkeletonGraph,
    context: BlockContext,
    find: Callable[[SkeletonGraph, BlockContext], np.ndarray],
    rounds: int,
) -> SkeletonGraph:
    for _ in range(rounds):
        if not len(skeleton.links) or not (useless := find(skeleton, context.for_shapes)).any():
            break
        skeleton = skeleton.keep_chains(~useless)
    return skeleton


def _bumps_and_pinholes(skeleton: SkeletonGraph, context: BlockContext) -> np.ndarray:
    ends = skeleton.chains.ends
    degree = skeleton.degree[ends]
    spur = (degree.min(1) == 1) & (degree.max(1) > 2) & ~context.is_on_window_edge(skeleton.voxel[ends]).any(1)
    bump = spur & (skeleton.lengths - utilities.junction_wall_distances(skeleton).sum(1) < SHORTEST_SPUR * context.unit)
    # The end of a wide vessel at a face is short too, but unlike a bump it is as wide as the vessel.
    tip, parent = np.sort(skeleton.wall_distance[ends], axis=1).T
    is_inside = np.linalg.norm(np.diff(skeleton.position[ends], axis=1)[:, 0], axis=1) + tip < ROUGH_WALL * parent
    bump = np.where(parent < WIDE * context.unit, bump, spur & is_inside)
    return bump | utilities.shortcuts(skeleton, context)


def _redundant_branches(skeleton: SkeletonGraph, context: BlockContext) -> np.ndarray:
    spur = (skeleton.degree[skeleton.chains.ends] == 1).any(1)
    least = np.where(spur, SPUR_PROTRUSION * context.unit, LOOP_PROTRUSION * skeleton.lengths)
    return protruding_lengths(skeleton, context, enough=least) < least


def select_edges(skeleton: SkeletonGraph, context: BlockContext, longest_bridge: float) -> SkeletonGraph:
    """Keep the chains, and add the bridges, that the binary program picks."""
    if not len(skeleton.links):
        return skeleton
    tips = find_tips(skeleton, context.for_shapes)
    bridges = find_bridges(skeleton, tips, context, longest_bridge)
    utility = utilities.weigh_candidates(skeleton, tips, bridges, context)
    chosen = solve(build_program(skeleton, tips, bridges, utility, context))
    kept, built = np.split(chosen, [len(skeleton.chains)])
    ends = np.column_stack([tips.vertex[bridges.tip], bridges.target])
    return skeleton.keep_chains(kept).add_bridges(ends[built], context.unit)


def build_program(
    skeleton: SkeletonGraph, tips: Tips, bridges: Bridges, utility: np.ndarray, context: BlockContext
) -> BinaryProgram:
    """The critical points are the chains' ends, and the edges are the chains followed by the bridges."""
    chains, to_tip = skeleton.chains, bridges.facing >= 0
    vertices = np.vstack([chains.ends, np.column_stack([tips.vertex[bridges.tip], bridges.target])])
    nodes = np.unique(chains.ends)
    ends = np.searchsorted(nodes, vertices)
    ends[len(chains) :, 1][~to_tip] = NOWHERE
    utility = utility + TIE_BREAK * (skeleton.key[vertices] % 1009 @ (31, 37) % 1013) / 1013
    certain = np.append(are_long(skeleton, context), np.zeros(len(bridges.tip), bool))
    costs = np.tile([0, utilities.TIP_COST, 0, utilities.JUNCTION_COST], (len(nodes), 1))
    costs[:, 3] += skeleton.fork_cost[nodes]
    costs[np.searchsorted(nodes, tips.vertex[tips.on_face | tips.on_window_edge]), 1] = 0

    edge = len(chains) + np.arange(len(bridges.tip))
    joined = np.column_stack([tips.chain[bridges.tip], skeleton.chain_of[bridges.target]])
    needs = np.column_stack([np.repeat(edge, 2), joined.ravel()])
    return BinaryProgram(ends, utility, certain, costs, needs, _exclusive(bridges, joined, edge, len(tips.vertex)))


def _exclusive(bridges: Bridges, joined: np.ndarray, edge: np.ndarray, tip_count: int) -> np.ndarray:
    """A tip takes one bridge, and one bridge joins two chains at one place."""
    to_tip = bridges.facing >= 0
    pair = np.unique(np.sort(joined, axis=1), axis=0, return_inverse=True)[1].ravel()
    groups = np.concatenate([bridges.tip, bridges.facing[to_tip], tip_count + pair])
    return np.column_stack([groups, np.concatenate([edge, edge[to_tip], edge])])
