"""The steps of an edit, in order."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from vascdask.commands.edit.options import EditOptions
from vascdask.errors import VascdaskError
from vascdask.graph.tables import POINT
from vascdask.methods.editing import filters
from vascdask.methods.editing.corrections import Corrector
from vascdask.methods.editing.draft import Draft
from vascdask.methods.editing.places import Places, default_tolerance
from vascdask.results.measured_space import MeasuredSpace, longest_step
from vascdask.results.records import Record
from vascdask.results.streaming import StreamedGraph
from vascdask.volumes.rasters import Frame, Raster


def edit_graph(
    graph: StreamedGraph, options: EditOptions, frame: Frame | None, mask: Raster | None, space: MeasuredSpace | None
) -> tuple[Draft, Record]:
    """The edited graph, and a record of what was done. `space` tells dead ends from vessels that leave the image."""
    confidence = None if options.least_confidence is None else _read_confidence(graph)
    draft = Draft(graph.nodes[POINT].to_numpy(float), graph.ends, graph.segments.length_um.to_numpy(), graph.batches)
    tolerance = default_tolerance(options.tolerance, frame.voxel_size if frame else None)

    def are_dead_ends(tips: np.ndarray) -> np.ndarray:
        return space.are_dead_ends(tips) if space else np.ones(tips.shape[1], bool)

    def steps() -> Iterator[str]:
        """Take each step that is asked for, and then name it. Corrections are of the graph that the user saw."""
        if options.corrections:
            _correct(draft, options, tolerance)
            yield "edits"
        if mask:
            filters.remove_excluded(draft, lambda points: mask.holds(points[:3]), longest_step([mask.voxel_size]))
            yield "exclude"
        if confidence is not None:
            edges = draft.edges
            draft.remove((confidence[edges["origin"]] < options.least_confidence) & ~edges["is_joined"])
            yield "least-confidence"
        if options.shortest_spur:
            filters.prune_spurs(draft, options.shortest_spur, are_dead_ends)
            yield "shortest-spur"
        if options.shortest_piece:
            filters.remove_short_pieces(draft, options.shortest_piece)
            yield "shortest-piece"
        if options.largest_piece:
            filters.keep_largest_piece(draft)
            yield "largest-piece"

    lengths = {"source": draft.length} | {step: draft.length for step in steps()}
    return draft, options.record | {"tolerance": tolerance, "length_um": lengths}


def _correct(draft: Draft, options: EditOptions, tolerance: float) -> None:
    positions = np.vstack([correction["places"] for correction in options.corrections])
    corrector, numbers = Corrector(draft, Places(positions, tolerance)), count()
    for correction in options.corrections:
        try:
            getattr(corrector, correction["action"])(*[next(numbers) for _ in correction["places"]])
        except VascdaskError as error:
            raise VascdaskError(f"{options.edits}: row {correction['row']} ({correction['action']}): {error}") from None


def _read_confidence(graph: StreamedGraph) -> np.ndarray:
    column = graph.segments.select_dtypes("number").get("confidence")
    if column is None or (len(column) and column.isna().all()):
        raise VascdaskError(
            "--least-confidence needs each segment's confidence, and this graph has none: it was traced from a mask, "
            "by an earlier version or by another tool. Trace the image again, or filter by length"
        )
    return column.to_numpy(float, na_value=np.nan)
