"""From the medial axis around a chunk to the pieces of graph that the chunk owns."""

import numpy as np

from vascdask.boxes import Box, Index, reach_in_voxels
from vascdask.extraction import geometry, junctions, probes, profiles, selection
from vascdask.extraction.exits import with_exits
from vascdask.extraction.sketch import Scene, Sketch
from vascdask.graph.pieces import Pieces

HALO = 48  # voxels of the finest axis: the longest bridge, and what its ends depend on
HALO_DEPTHS = 6  # a junction on a wide vessel depends on the axis this many depths away


def field_halo(voxel_size: tuple[float, ...], factor: int = 1) -> Index:
    return reach_in_voxels(factor * HALO, voxel_size, least=factor * HALO // 3)


def axis_halo(voxel_size: tuple[float, ...], deepest: float, factor: int = 1) -> Index:
    """The axis is sparse, so its halo can follow the widest vessel nearby."""
    wide = reach_in_voxels(factor * HALO_DEPTHS * deepest / min(voxel_size), voxel_size)
    return tuple(map(max, wide, field_halo(voxel_size, factor)))


def extract(axis: np.ndarray, scene: Scene, core: Box, longest_bridge: float, points: str = "medial") -> Pieces:
    """Critical points, candidate edges, their utilities, the program, and then the centrelines of what it chose."""
    sketch = selection.tidied(Sketch.of_axis(axis, scene), scene)
    sketch = profiles.measured(sketch, scene)
    if points == "convexity":
        from vascdask.extraction.convexity import with_convexity_points

        sketch = with_convexity_points(sketch, scene)
    sketch = selection.selected(sketch, scene, longest_bridge)
    sketch = selection.without_strands(sketch, scene)
    sketch = selection.selected(sketch, scene, 0)  # bridges can leave stubs beside them
    if not len(sketch.links):
        return Pieces.empty()
    sketch = junctions.with_junctions_merged(with_exits(sketch, scene), scene)
    lines = geometry.centrelines(sketch, scene)
    support, bridged = sketch.contrast[sketch.chains.vertices], sketch.bridged[sketch.chains.vertices]
    support[bridged] = probes.contrasts_at(scene.view, lines[bridged])
    rows = np.column_stack([lines, support, bridged])
    return Pieces.of_chains(sketch.chains, sketch.key, core.holds(sketch.voxel), rows)
