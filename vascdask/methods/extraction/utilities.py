"""The utility of each candidate edge (Almasi, 4.2): localisation, alignment and shortcutting, less a cost.

All are in one unit, roughly the log of the odds that the edge is a vessel. Lengths count in half-widths of the vessel.
In an image, networks judge whether each is a vessel.
The other weights were fitted to phantoms and labelled stacks together; docs/accuracy.md says how.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vascdask.graph import polylines
from vascdask.methods.extraction import probes
from vascdask.methods.extraction.bridge_features import BRIDGES, bridge_features
from vascdask.methods.extraction.bridges import Bridges, winding_behind_tips
from vascdask.methods.extraction.discs import blur_along, directions_across
from vascdask.methods.extraction.evidence import EVEN_ODDS
from vascdask.methods.extraction.given_masks import with_mask_contrast
from vascdask.methods.extraction.networks import load_model, log_odds
from vascdask.methods.extraction.protrusion import protruding_lengths
from vascdask.methods.extraction.routes import are_bypassed, route_lengths
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.extraction.tips import Tips, wall_distances_near_ends
from vascdask.methods.extraction.wide_vessels import WIDE

TIP_COST = 3.6
JUNCTION_COST = 0.7
FACE_COST = 0.3  # of a boundary point on a branch, as vessels do leave the volume; on a lone chain, half a tip's
SHORTCUT = 50.0  # more than any evidence
ANISOTROPIC_PINHOLE = 2.0  # times a voxel's longest side less its shortest: the extra way round a one-voxel hole

LENGTH_UTILITY = 2.4  # per half-width of a clear vessel
CLEAR_ODDS = 1.5  # this much more evidence than EVEN_ODDS gives length its full utility...
MOST_DOUBT = 3.0  # ...and less takes away up to this many times as much
PARENT_SHARE = 0.5  # of its parent's wall distance: the least that counts as the half-width of a spur
SPUR_ALLOWANCE = 1.0  # half-widths of a spur that count although they lie in its parent's section
UNSURE_PLANES = 2.0  # deep planes of a chain's length in a mask do not count, as neighbouring outlines disagree
LINK_UTILITY = 3.0  # of joining two junctions, which no accident of thinning does
DIM_LINK_COST = 2.0  # per octave by which a link is dimmer than the vessels that it joins

GAP_COST = 0.5  # per half-width of a bridge outside the mask
SIDE_GAP_COST = 0.8  # the same, in a mask, towards the side of a vessel, which does not point back
GLOW_UTILITY = 0.7  # per noise unit of contrast along a bridge...
GLOW_NEUTRAL = 2.1  # ...above this
RIDGE_UTILITY = 0.5  # per noise unit by which a bridge is brighter than its flanks...
RIDGE_NEUTRAL = 0.5  # ...above this
MOST_EVIDENCE = 1.3  # noise units; bounds both
OFFSET_ANGLE = 0.42  # radians: the usual error of a tip's direction
BEND_ANGLE = 0.6  # radians: the usual turn of a vessel over a gap
USUAL_WINDING = 0.05  # of a vessel behind its tip; all these angles shrink in step between two straighter ones...
STRAIGHTEST = 0.15  # ...down to this share
IMPLAUSIBLE = 4.5  # squared angles, in those units, beyond which the cost grows faster still
CORNER_COST = 2.5  # of a corner at one end of a gap...
CORNER_ANGLE = 0.4  # ...and the usual error of the tip that points at it, in radians
BLOB_COST = 2.0  # of leaving a blob, which points at everything...
BLOB_ASPECT = 0.8  # ...once its half-width is this share of its length
BRIDGE_COST = 0.5
SIDE_COST = 1.5  # in place of that, for the junction that a bridge makes
OVERLAP_COST = 1.0  # per half-width of a bridge inside the mask...
OWN_ENDS = 2.0  # ...beyond this many wall distances of the two vessels that it joins
BRIDGE_ODDS = -2.3  # the log-odds that a bridge needs; low, as only the shortest across a gap counted as true
BRIDGE_SHORTFALL = 2.0  # the utility lost for each unit that is lacking
MISMATCH_COST = 1.0  # per squared logarithm of the ratio of the widths that a bridge joins


@dataclass(frozen=True)
class Utilities:
    localisation: np.ndarray
    alignment: np.ndarray
    shortcutting: np.ndarray
    cost: np.ndarray

    @property
    def total(self) -> np.ndarray:
        return self.localisation + self.alignment + self.shortcutting - self.cost


def weigh_candidates(skeleton: SkeletonGraph, tips: Tips, bridges: Bridges, context: BlockContext) -> np.ndarray:
    """Of the chains, and then of the bridges."""
    shapes = with_mask_contrast(skeleton, context)
    parts = chain_utilities(shapes, tips, context.for_shapes), bridge_utilities(skeleton, tips, bridges, context)
    return np.concatenate([part.total for part in parts])


def junction_wall_distances(skeleton: SkeletonGraph) -> np.ndarray:
    """At each end of each chain, the wall distance of the junction there, or 0."""
    ends = skeleton.chains.ends
    return np.where(skeleton.degree[ends] > 2, skeleton.wall_distance[ends], 0)


def mean_outside_junctions(skeleton: SkeletonGraph) -> Callable[[np.ndarray], np.ndarray]:
    """A function that averages values given per chain entry, over the part of each chain outside its junctions."""
    chains, parents = skeleton.chains, junction_wall_distances(skeleton)
    arc = np.cumsum(polylines.steps(skeleton.path, chains.offsets))
    first, last = np.repeat(arc[chains.end_rows].T, np.diff(chains.offsets), axis=1)
    near, far = np.repeat(parents.T, np.diff(chains.offsets), axis=1)
    weight = ((arc - first >= near) & (last - arc >= far)) + 1e-6

    def protruding_mean(values: np.ndarray) -> np.ndarray:
        return polylines.sums(values * weight, chains.offsets) / polylines.sums(weight, chains.offsets)

    return protruding_mean


def shortcuts(skeleton: SkeletonGraph, context: BlockContext) -> np.ndarray:
    """The chains that are the weakest side of a loop too tight to pass around any tissue."""
    chains, thinnest = skeleton.chains, skeleton.thinnest
    widest = skeleton.wall_distance[chains.ends].max(1)
    pinhole = max(context.unit, context.calibration.total_blur.max()) + ANISOTROPIC_PINHOLE * np.ptp(
        context.calibration.spacing
    )
    tight = 2 * np.pi * (thinnest + pinhole) + 4 * (widest - thinnest)
    short = np.flatnonzero((skeleton.degree[chains.ends] > 1).all(1) & (skeleton.lengths < tight))
    rank = np.empty(len(chains), np.int64)
    # Lengths rank only the short chains, as a long chain may run out of sight.
    rank[np.lexsort((-skeleton.lengths, thinnest, skeleton.lengths >= tight))] = np.arange(len(chains))
    out = np.zeros(len(chains), bool)
    limits = (tight - skeleton.lengths)[short]
    out[short] = are_bypassed(skeleton, short, limits, rank)
    return out


def chain_utilities(skeleton: SkeletonGraph, tips: Tips, context: BlockContext) -> Utilities:
    """Localisation is the length that protrudes from its neighbours; alignment, whether the image shows a vessel."""
    chains, parents = skeleton.chains, junction_wall_distances(skeleton)
    chords = np.diff(skeleton.position[chains.ends], axis=1)[:, 0]
    chords /= np.maximum(np.linalg.norm(chords, axis=1, keepdims=True), 1e-9)
    blurred = np.hypot(context.calibration.smallest_radius, blur_along(chords, context.calibration.total_blur))
    own = wall_distances_near_ends(skeleton, np.array(8)).max(1)
    half_width = np.maximum.reduce(
        [
            own,
            PARENT_SHARE * parents.max(1),
            np.sqrt(own * parents.max(1)),
            blurred,
            np.full(len(own), context.unit),
        ]
    )
    # A chain that is wide throughout is a trunk, which its junctions do not hide.
    thinnest = skeleton.thinnest[:, None]
    length = np.minimum(
        skeleton.lengths - (parents - thinnest * (thinnest >= WIDE * context.unit)).clip(0).sum(1),
        protruding_lengths(skeleton, context, loops=False) + SPUR_ALLOWANCE * half_width,
    )
    np.add.at(length, tips.chain, np.einsum("ij,ij->i", tips.end - skeleton.position[tips.vertex], tips.outward))
    is_link = (parents > 0).all(1)
    length -= UNSURE_PLANES * np.ptp(context.calibration.spacing) * context.calibration.is_mask
    length = np.where(is_link, np.maximum(length, 0), length) / half_width

    protruding_mean = mean_outside_junctions(skeleton)
    contrast = np.maximum(skeleton.contrast[chains.vertices], 1)
    localisation = LENGTH_UTILITY * length + LINK_UTILITY * is_link
    belief = protruding_mean(np.clip((skeleton.evidence[chains.vertices] - EVEN_ODDS) / CLEAR_ODDS, -MOST_DOUBT, 1))
    alignment = LENGTH_UTILITY * (np.maximum(length, belief < 0) * belief - np.maximum(length, 0))
    alignment *= not context.calibration.is_mask
    faces = np.bincount(tips.chain, tips.on_face, len(chains)) * np.where(parents.any(1), FACE_COST, TIP_COST / 2)
    dip = np.log2(contrast[chains.end_rows].min(1) / np.minimum.reduceat(contrast, chains.offsets[:-1]))
    cost = DIM_LINK_COST * dip * (is_link & (length < 2)) + faces
    return Utilities(localisation, alignment, -SHORTCUT * shortcuts(skeleton, context), cost)


def bridge_utilities(skeleton: SkeletonGraph, tips: Tips, bridges: Bridges, context: BlockContext) -> Utilities:
    """Localisation is the glow along the gap; alignment, how the tips point and whether that glow is a ridge."""
    to_tip = bridges.facing >= 0
    length = np.maximum(np.linalg.norm(bridges.chords, axis=1), 1e-9)
    chords = bridges.chords / length[:, None]
    least = max(context.unit, np.hypot(context.calibration.smallest_radius, context.calibration.total_blur.min()))
    near, far, half_width = bridges.half_widths(skeleton, tips, least)
    outside, glow, ridge = probes.sample_paths(
        context.sampler, bridges.paths, directions_across(chords), 1.2 * half_width
    ).T
    gap = outside * length / half_width

    first, second = bridges.turns(tips, chords)
    aspect = half_width / np.minimum(skeleton.lengths[tips.chain], 4 * tips.wall_distance + context.unit)[bridges.tip]
    aspect = np.where(
        to_tip, np.maximum(aspect, half_width / skeleton.lengths[tips.chain[bridges.facing]].clip(1e-9)), aspect
    )
    variance = (0.5 * half_width / length) ** 2 + (0.5 * aspect) ** 2
    # A vessel that has run straight up to a gap does not swerve inside it.
    winding = winding_behind_tips(skeleton, tips, context.for_shapes)
    winding = np.maximum(winding[bridges.tip], winding[np.where(to_tip, bridges.facing, bridges.tip)])
    first, second = np.stack([first, second]) / np.clip(winding / USUAL_WINDING, STRAIGHTEST, 1)[:, None]
    offset, bend = (((first + way * second) ** 2).sum(1) / 4 for way in (1, -1))
    misalignment = offset / (OFFSET_ANGLE**2 + variance) + bend / (BEND_ANGLE**2 + variance)
    # Or the vessel turns a corner at one tip, and the other points at it.
    cornered = CORNER_COST + np.minimum((first**2).sum(1), (second**2).sum(1)) / (CORNER_ANGLE**2 + variance)
    misalignment = np.minimum(
        np.maximum(misalignment, misalignment**2 / IMPLAUSIBLE), np.where(to_tip, cornered, np.inf)
    )
    alignment = -misalignment - BLOB_COST * np.log1p((aspect / BLOB_ASPECT) ** 2)
    if context.calibration.is_mask:
        localisation = -np.where(to_tip, GAP_COST, SIDE_GAP_COST) * gap
    else:
        glow, ridge = np.clip([glow - GLOW_NEUTRAL, ridge - RIDGE_NEUTRAL], -MOST_EVIDENCE, MOST_EVIDENCE) * np.sqrt(
            gap
        )
        localisation, alignment = GLOW_UTILITY * glow - GAP_COST * gap, alignment + RIDGE_UTILITY * ridge
        odds = log_odds(load_model(BRIDGES), bridge_features(skeleton, tips, bridges, context))
        localisation -= BRIDGE_SHORTFALL * np.maximum(BRIDGE_ODDS - odds, 0)
    ends = np.column_stack([tips.vertex[bridges.tip], bridges.target])
    detour = route_lengths(skeleton, ends, 2 * length + 4 * (near + far))
    cost = np.where(
        to_tip, BRIDGE_COST + MISMATCH_COST * np.log(near / far) ** 2, SIDE_COST + skeleton.fork_cost[bridges.target]
    )
    cost += OVERLAP_COST * np.maximum((1 - outside) * length - OWN_ENDS * (near + far), 0) / half_width
    return Utilities(localisation, alignment, -SHORTCUT * np.isfinite(detour), cost)
