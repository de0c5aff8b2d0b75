"""What `edit` will make of a file of corrections, found by running it on the segments around them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vascdask.commands.classify.classifying import mark_places, place_seeds
from vascdask.commands.classify.options import ClassifyOptions
from vascdask.commands.edit.editing import edit_graph
from vascdask.commands.edit.options import EditOptions
from vascdask.commands.view.nearby import Segments
from vascdask.graph import polylines
from vascdask.graph.tables import Graph
from vascdask.methods.editing.draft import Draft
from vascdask.results.streaming import StreamedGraph
from vascdask.volumes.rasters import Frame


@dataclass(frozen=True, eq=False)
class Preview:
    """The ids of the segments that corrections have removed or changed, and what takes their place.

    An added segment has the row of the one that it is a part of. A join has only its ends. New nodes have negative ids.
    """

    removed: np.ndarray
    added: Segments

    def apply(self, segments: Segments, box: np.ndarray) -> Segments:
        kept = segments.where(~np.isin(segments.table.segment_id, self.removed))
        return Segments.together([kept, self.added.touching(box)])


def preview_marks(around: Segments, edits: EditOptions, seeds: ClassifyOptions, frame: Frame) -> Preview:
    """Raises the error that `edit`, or `classify` after it, would raise for a row."""
    graph = Graph.from_arrays(around.ends, around.points, around.offsets, around.table.segment_id.to_numpy())
    draft = edit_graph(StreamedGraph.of(graph, None), edits, frame, None, None)[0]
    if places := mark_places(seeds, frame):
        for edges, steps in draft.batches():
            places.gather(edges, steps)
        place_seeds(seeds, places, len(draft.edges))
    removed = around.table.segment_id.to_numpy()[~draft.edges["is_kept"][: draft.source_count]]
    return Preview(removed, _list_added(draft, around.table, graph.nodes.node_id.to_numpy()))


def _list_added(draft: Draft, source: pd.DataFrame, node_ids: np.ndarray) -> Segments:
    new = draft.kept[draft.kept >= draft.source_count]
    edges, paths = draft.edges[new], [draft.paths[edge] for edge in new]
    ends = np.append(node_ids, -1 - np.arange(len(draft.new_nodes)))[edges["ends"]]
    table = source.reindex(np.where(edges["is_joined"], -1, edges["origin"])).reset_index(drop=True)
    offsets = polylines.offsets_of(np.array([len(path) for path in paths], np.int64))
    return Segments(table.assign(source=ends[:, 0], target=ends[:, 1]), np.vstack([np.empty((0, 4)), *paths]), offsets)
