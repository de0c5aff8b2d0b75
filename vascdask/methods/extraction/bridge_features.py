"""What the learned model is told of each candidate bridge: what lies along the gap, and how its two ends point."""

import numpy as np

from vascdask.methods.extraction import probes
from vascdask.methods.extraction.bridges import Bridges, winding_behind_tips
from vascdask.methods.extraction.discs import directions_across
from vascdask.methods.extraction.long_chains import capped_lengths
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.extraction.tips import Tips, values_near_ends

BRIDGES = "bridges"  # the name of the model
ARM_ROWS = np.array(6)  # from a tip, where the contrast and the evidence are taken as its vessel's
FLANK_WALL_DISTANCES = 1.5  # to each side of a bridge, where the contrast is compared with that on it


def bridge_features(skeleton: SkeletonGraph, tips: Tips, bridges: Bridges, context: BlockContext) -> np.ndarray:
    """A row for each bridge. One between two tips is the same from either of them."""
    to_tip, unit, spacing = bridges.facing >= 0, context.unit, context.calibration.spacing
    length = np.maximum(np.linalg.norm(bridges.chords, axis=1), 1e-3 * unit)
    chords = bridges.chords / length[:, None]
    near, far, half_width = bridges.half_widths(skeleton, tips, unit)
    flanks = FLANK_WALL_DISTANCES * half_width
    outside, glow, ridge = probes.sample_paths(context.sampler, bridges.paths, directions_across(chords), flanks).T
    along = np.log1p(probes.contrasts_at(context.sampler, bridges.paths.reshape(-1, 3))).reshape(
        bridges.paths.shape[:2]
    )
    first, second = bridges.turns(tips, chords)
    offset, bend = (np.linalg.norm(first + way * second, axis=1) for way in (1, -1))
    own = [
        to_tip,
        np.log(length / unit + 0.5),
        np.log(length / half_width + 0.2),
        outside,
        np.arcsinh(outside * length / half_width),
        np.arcsinh(outside * length / far),
        np.arcsinh((1 - outside) * length / (near + far)),
        np.log1p(glow),
        np.arcsinh(ridge),
        along.mean(1),
        along.min(1),
        offset,
        bend,
        offset * np.log1p(length / half_width),
        np.log(np.linalg.norm(chords * spacing, axis=1) / unit + 1e-9).clip(0),
        np.full(len(length), np.log(spacing.max() / unit)),
        np.log(far / near) * ~to_tip,
        np.log(skeleton.radius[bridges.target].clip(0.1 * unit) / far) * ~to_tip,
        np.log1p(skeleton.contrast[bridges.target]) * ~to_tip,
        skeleton.evidence[bridges.target] * ~to_tip,
        tips.chain[bridges.tip] == skeleton.chain_of[bridges.target],
    ]
    at_tips = np.column_stack(
        [
            np.log(tips.wall_distance / unit),
            np.log(capped_lengths(skeleton, context)[tips.chain, tips.side] / tips.wall_distance + 0.1),
            np.log1p(values_near_ends(skeleton, skeleton.contrast, ARM_ROWS)[tips.chain, tips.side]),
            np.log1p(skeleton.contrast[tips.vertex]),
            values_near_ends(skeleton, skeleton.evidence, ARM_ROWS)[tips.chain, tips.side],
            skeleton.evidence[tips.vertex],
            np.log(np.clip(winding_behind_tips(skeleton, tips, context), 0.005, 0.3) / 0.05),
            _is_short_and_alone(skeleton, context)[tips.chain, tips.side],
        ]
    )
    other = np.where(to_tip, bridges.facing, bridges.tip)
    turns = [np.linalg.norm(turn, axis=1) for turn in (first, second)]
    ends = np.stack(
        [np.column_stack([at_tips[rows], turn]) for rows, turn in zip((bridges.tip, other), turns, strict=True)]
    )
    return np.column_stack([*own, ends.min(0), ends.max(0)])


def _is_short_and_alone(skeleton: SkeletonGraph, context: BlockContext) -> np.ndarray:
    is_alone = (skeleton.degree[skeleton.chains.ends] == 1).all(1)
    return is_alone[:, None] & (capped_lengths(skeleton, context) == skeleton.lengths[:, None])
