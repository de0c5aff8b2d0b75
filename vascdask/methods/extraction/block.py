"""From the medial axis around a chunk to the pieces of graph that the chunk owns."""

import numpy as np

from vascdask.core.boxes import Box, Index, reach_in_voxels
from vascdask.graph.pieces import Pieces
from vascdask.methods.extraction import geometry, junctions, probes, profiles, selection
from vascdask.methods.extraction.confidence import point_confidence
from vascdask.methods.extraction.evidence import cut_false_stretches, measure_evidence
from vascdask.methods.extraction.exits import add_exits
from vascdask.methods.extraction.given_masks import with_mask_contrast
from vascdask.methods.extraction.hooks import trim_hooks
from vascdask.methods.extraction.passing import part_vessels
from vascdask.methods.extraction.sight import EXTRACTION_HALO, HALO_WALL_DISTANCES
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.settings import Settings

PROFILE_WALL_DISTANCES = 7  # a point near a junction on a wide vessel depends on the contrast map this many away
WIDEST_MAP_HALO = 80  # voxels of the finest axis; no more than thinning reads, so that it takes no more memory


def contrast_map_halo(voxel_size: tuple[float, ...], wall_distance: float = 0, factor: int = 1) -> Index:
    wide = min(PROFILE_WALL_DISTANCES * wall_distance / min(voxel_size), WIDEST_MAP_HALO)
    return reach_in_voxels(max(factor * EXTRACTION_HALO, wide), voxel_size, least=factor * EXTRACTION_HALO // 3)


def axis_halo(voxel_size: tuple[float, ...], wall_distance: float, factor: int = 1) -> Index:
    """The axis is sparse, so its halo has no limit. `wall_distance` is the greatest one nearby."""
    wide = reach_in_voxels(factor * HALO_WALL_DISTANCES * wall_distance / min(voxel_size), voxel_size)
    return tuple(map(max, wide, contrast_map_halo(voxel_size, wall_distance, factor)))


def extract(
    axis: np.ndarray, context: BlockContext, core: Box, longest_bridge: float, points: str = Settings.points
) -> Pieces:
    """Find critical points and candidate edges, solve the binary program, and refine the centrelines that it chose."""
    skeleton = measure_evidence(measure_axis(axis, context), context)
    skeleton = choose_vessels(skeleton, context, longest_bridge, points)
    if not len(skeleton.links):
        return Pieces.empty()
    skeleton = junctions.merge_junctions(part_vessels(skeleton, context.for_shapes), context)
    if context.calibration.mask_is_given:  # the mask has chosen the vessels, and the image now places and sizes them
        skeleton = profiles.measure_profiles(skeleton, context)
    lines = geometry.refine_centrelines(skeleton, context)
    support, bridged = skeleton.contrast[skeleton.chains.vertices], skeleton.bridged[skeleton.chains.vertices]
    support[bridged] = probes.contrasts_at(context.sampler, lines[bridged, :3])
    rows = np.column_stack([lines, support, bridged, point_confidence(skeleton, context)])
    return Pieces.of_chains(skeleton.chains, skeleton.key, core.holds(skeleton.voxel), rows)


def measure_axis(axis: np.ndarray, context: BlockContext) -> SkeletonGraph:
    """The medial axis without what no solution would keep, and with its centres, radii and contrasts."""
    shapes = context.for_shapes
    skeleton = trim_hooks(selection.prune_skeleton(SkeletonGraph.of_axis(axis, shapes), shapes), shapes)
    skeleton = profiles.measure_profiles(skeleton, shapes)
    if context.calibration.mask_is_given:  # bridges are judged by the contrast that the image has at their ends
        skeleton = skeleton.replace_values(contrast=profiles.measure_profiles(skeleton, context).contrast)
    return skeleton


def choose_vessels(
    skeleton: SkeletonGraph, context: BlockContext, longest_bridge: float = np.inf, points: str = Settings.points
) -> SkeletonGraph:
    """The chains and bridges that the program keeps."""
    if points == "convexity":
        from vascdask.methods.extraction.convexity import add_convexity_points

        skeleton = add_convexity_points(skeleton, context)
    skeleton = selection.select_edges(cut_false_stretches(skeleton, context), context, longest_bridge)
    skeleton = selection.drop_redundant_branches(skeleton, context)
    skeleton = selection.select_edges(skeleton, context, 0)  # bridges can leave stubs beside them
    return add_exits(with_mask_contrast(trim_hooks(skeleton, context), context), context.for_shapes)
