"""The steps of a classification, in order."""

import numpy as np
import pandas as pd

from vascdask.commands.classify.options import ClassifyOptions
from vascdask.commands.measure.intensity import intensities
from vascdask.errors import VascdaskError
from vascdask.graph.tables import POSITION
from vascdask.methods.classification.circulation import capillary_orders, flow_between_classes
from vascdask.methods.classification.evidence import gather_evidence
from vascdask.methods.classification.growth import (
    ARTERY,
    CAPILLARY,
    CLASS_NAMES,
    VEIN,
    choose_classes,
    class_chances,
)
from vascdask.methods.classification.stain import add_marked_seeds, seeds_from_stain
from vascdask.methods.editing.places import Places, default_tolerance
from vascdask.methods.measures.steps import Steps
from vascdask.methods.orientation.geometry import SEGMENT_GEOMETRY, add_shapes, inside_graph, inside_result
from vascdask.results.measured_space import longest_step
from vascdask.results.records import Record
from vascdask.results.streaming import StreamedGraph
from vascdask.volumes.rasters import Frame, Raster

CORE_SHARES = np.linspace(0.25, 0.75, 5)  # of the way along a segment; its ends are widened by the vessels they meet


def classify_graph(graph: StreamedGraph, options: ClassifyOptions, summary: Record) -> tuple[pd.DataFrame, Record]:
    """The segments with their classes, and a record of what was done. A graph that is no result has no `summary`."""
    frame, ends, length = Frame.of(summary), graph.ends, graph.segments.length_um.to_numpy()
    stain, places = options.open_stain(frame), mark_places(options, frame)
    inside = inside_result(summary) if summary else inside_graph(graph.nodes)
    geometry, radius, brightness = _survey_segments(graph, inside, stain, places)
    if len(radius) and not radius.any():
        raise VascdaskError("vessels are told apart by their radii, and this graph has none")
    positions = graph.nodes[POSITION].to_numpy(float)
    evidence = gather_evidence(ends, positions, geometry["leaving"], radius, length, options.capillary_radius)

    def grow(seeds: np.ndarray) -> np.ndarray:
        return choose_classes(*class_chances(evidence, seeds))

    seeds = place_seeds(options, places, len(ends))
    if stain:
        try:
            stained = seeds_from_stain(ends, brightness, np.exp(evidence.width), length, grow(seeds) != CAPILLARY)
        except VascdaskError as error:
            raise VascdaskError(f"the stain shows no arteries: {error}") from None
        seeds = add_marked_seeds(ends, stained, seeds)
    classes = grow(seeds)
    columns = {
        "vessel_class": pd.Series(CLASS_NAMES).take(classes).array,
        "order_from_artery": capillary_orders(ends, classes, ARTERY),
        "order_from_vein": capillary_orders(ends, classes, VEIN),
    }
    # Flows from the user's own list of ends are better founded, and stay.
    has_flow = "flow_nl_per_min" not in graph.segments and bool(seeds.any() or "order_from_vein" in graph.segments)
    if has_flow:
        usable = np.where(radius > 0, radius, evidence.radius)
        signs, shares = flow_between_classes(ends, geometry["at_face"], usable, length, classes)
        by_shape = np.asarray(graph.segments.get("outward", 0)) * ((classes == ARTERY) * 1 - (classes == VEIN))
        columns |= {"flow": np.where(np.isnan(shares), by_shape, signs).astype(np.int8), "relative_flow": shares}
    record = options.record | {
        "capillary_radius_um": evidence.radius,
        "length_um": dict(zip(CLASS_NAMES, np.bincount(classes, length, len(CLASS_NAMES)).tolist(), strict=True)),
    }
    revised = summary | {"classification": record}
    if has_flow:
        revised["settings"] = summary.get("settings", {}) | {"vessels": None, "flow-from-classes": bool(seeds.any())}
    return graph.segments.assign(**columns), revised


def mark_places(options: ClassifyOptions, frame: Frame | None) -> Places | None:
    if not options.marks:
        return None
    tolerance = default_tolerance(options.tolerance, frame.voxel_size if frame else None)
    return Places(np.array([mark["place"] for mark in options.marks]), tolerance)


def _survey_segments(
    graph: StreamedGraph, inside: np.ndarray, stain: Raster | None, places: Places | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One pass over the points. Returns each segment's geometry, the radius of its middle, and its stain."""
    geometry, (radius, brightness) = np.zeros(len(graph.segments), SEGMENT_GEOMETRY), np.zeros((2, len(graph.segments)))
    geometry["radius"] = graph.segments.mean_radius_um
    for rows, steps in graph.batches():
        add_shapes(geometry[rows], steps.points[:3].T, steps.offsets, inside)
        radius[rows] = _middle_radii(steps)
        if stain:
            means = intensities(steps.subdivide(longest_step([stain.voxel_size])), stain)
            brightness[rows] = np.fmax(means["mean_intensity"], means["wall_intensity"])
        if places:
            places.gather(np.arange(rows.start, rows.stop), steps)
    return geometry, radius, brightness


def _middle_radii(steps: Steps) -> np.ndarray:
    segments = np.arange(len(steps.offsets) - 1).repeat(len(CORE_SHARES))
    radii = steps.radii_at(segments, np.resize(CORE_SHARES, len(segments)))
    return np.median(radii.reshape(-1, len(CORE_SHARES)), axis=1)


def place_seeds(options: ClassifyOptions, places: Places | None, count: int) -> np.ndarray:
    """ARTERY, VEIN or 0 for each segment. A seed is on the vessel that it lies deepest in, or whose wall is nearest."""
    seeds, rows = np.zeros(count, np.int8), dict[int, int]()
    for place, mark in enumerate(options.marks):
        assert places
        if not (hits := places.hits(place)):
            raise VascdaskError(f"{options.seeds}: row {mark['row']}: {places.describe_miss(place)}")
        line, kind = min(hits, key=lambda hit: hit.distance - hit.radius).line, CLASS_NAMES.index(mark["kind"])
        if seeds[line] not in (0, kind):
            raise VascdaskError(f"{options.seeds}: rows {rows[line]} and {mark['row']} give one segment both kinds")
        seeds[line], rows[line] = kind, mark["row"]
    return seeds
