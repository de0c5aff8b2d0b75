"""The little that orientation needs to know of a graph: 29 bytes a segment."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from vascdask.graph import polylines
from vascdask.graph.tables import POSITION, Graph

SEGMENT_GEOMETRY = np.dtype(
    [
        ("ends", np.int64, 2),
        ("leaving", np.int8, (2, 3)),
        ("at_face", bool, 2),
        ("radius", np.float32),
        ("is_short", bool),
    ]
)
NEAREST = np.dtype([("id", np.int64), ("distance", float)])
DIRECTION_LENGTH = 127  # the length of a direction in `leaving`
END_CHORD_RADII = 8.0  # an end's direction is that of a chord this long, which clears the junction's own bulge
BATCH_SEGMENTS = 50_000  # segments; bounds the temporary arrays
FACE_VOXELS = 3  # a vessel that ends this near a face, beyond its own radius, is taken to be cut by it
FACE_SHARE = 0.03  # of a graph's extent; the same, where there is no volume to go by


def inside_volume(shape: Sequence[int], voxel_size: Sequence[float], origin: Sequence[float]) -> np.ndarray:
    """The low and high corners of a box. A vessel whose end reaches out of it may be cut by a face."""
    return np.array([[FACE_VOXELS] * 3, np.subtract(shape, 1 + FACE_VOXELS)]) * voxel_size + origin


def inside_result(summary: dict) -> np.ndarray:
    """The same box, for the image that a result was traced from."""
    return inside_volume(summary["input"]["shape"], summary["settings"]["voxel-size"], summary["settings"]["origin"])


def inside_graph(nodes: pd.DataFrame) -> np.ndarray:
    """The same box as `inside_volume`, from the nodes alone. A flat network has no faces on its flat axis."""
    low, high = nodes[POSITION].min().to_numpy(), nodes[POSITION].max().to_numpy()
    margin = np.where(high > low, FACE_SHARE * (high - low), -np.inf)
    return np.array([low + margin, high - margin])


def summarise_segments(graph: Graph, inside: np.ndarray) -> np.ndarray:
    """A SEGMENT_GEOMETRY record for each segment."""
    found, axes = np.empty(len(graph.segments), SEGMENT_GEOMETRY), [graph.points[name].to_numpy() for name in POSITION]
    found["ends"], found["radius"] = graph.segments[["source", "target"]], graph.segments.mean_radius_um
    for first in range(0, len(found), BATCH_SEGMENTS):
        offsets = graph.offsets[first : first + BATCH_SEGMENTS + 1]
        points = np.column_stack([axis[offsets[0] : offsets[-1]] for axis in axes])
        add_shapes(found[first : first + BATCH_SEGMENTS], points, offsets - offsets[0], inside)
    return found


def add_shapes(geometry: np.ndarray, points: np.ndarray, offsets: np.ndarray, inside: np.ndarray) -> None:
    """Complete SEGMENT_GEOMETRY records that have their radii, from the z, y and x of their segments' points."""
    arc = polylines.steps(points, offsets).cumsum()
    tips, chords = _end_chords(points, offsets, arc, END_CHORD_RADII * geometry["radius"])
    geometry["leaving"] = np.rint(
        DIRECTION_LENGTH * chords / np.maximum(np.linalg.norm(chords, axis=2, keepdims=True), 1e-12)
    )
    geometry["is_short"] = arc[offsets[1:] - 1] - arc[offsets[:-1]] < 2 * geometry["radius"]  # than it is wide
    margin = geometry["radius"][:, None, None]
    geometry["at_face"] = ((tips - margin < inside[0]) | (tips + margin > inside[1])).any(2)


def nearest_node(nodes: pd.DataFrame, position: Sequence[float] | None) -> np.ndarray:
    """A NEAREST record for the node nearest a position, if there are both."""
    if position is None or nodes.empty:
        return np.empty(0, NEAREST)
    distances = np.linalg.norm(nodes[POSITION].to_numpy() - position, axis=1)
    return np.array([(nodes.node_id.iloc[distances.argmin()], distances.min())], NEAREST)


def _end_chords(
    points: np.ndarray, offsets: np.ndarray, arc: np.ndarray, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Both ends of each line, and the step from there to `reach` along it; to its other end if `reach` is 0."""
    rows = polylines.end_rows(offsets)
    there = arc[rows] + np.minimum(np.where(reach > 0, reach, np.inf)[:, None], np.diff(arc[rows])) * (1, -1)
    after = np.searchsorted(arc, there).clip(rows[:, :1] + 1, rows[:, 1:])
    back = (arc[after] - there) / np.maximum(arc[after] - arc[after - 1], 1e-12)
    return points[rows], points[after] + back[..., None] * (points[after - 1] - points[after]) - points[rows]
