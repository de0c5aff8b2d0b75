"""The segments of a result, in the order in which they should be checked."""

import numpy as np
import pandas as pd

from vascdask.graph.tables import POINT, POSITION
from vascdask.methods.editing.doubts import LANDMARKS, REASONS, Evidence, find_landmarks, rank_doubts
from vascdask.results.measured_space import space_of_result
from vascdask.results.result import Result
from vascdask.results.streaming import StreamedGraph


def list_doubts(result: Result) -> pd.DataFrame:
    """Each segment's `segment_id`, `reason`, and place to look at, from one pass over the points."""
    graph = StreamedGraph.read(result.folder)
    segments, nodes = graph.segments, graph.nodes[POINT].to_numpy(float)
    is_dead_end = np.bincount(graph.ends.ravel(), minlength=len(nodes)) == 1
    is_dead_end[is_dead_end] = space_of_result(result.folder, result.summary).are_dead_ends(nodes[is_dead_end].T)
    landmarks, radii = np.empty(len(segments), LANDMARKS), segments.mean_radius_um.to_numpy()
    for rows, steps in graph.batches():
        landmarks[rows] = find_landmarks(steps, radii[rows])
    confidence, bridged = segments.reindex(columns=["confidence", "bridged_um"]).to_numpy(float).T
    evidence = Evidence(nodes[graph.ends], landmarks, is_dead_end[graph.ends], confidence, bridged)
    order, reasons, places = rank_doubts(evidence)
    return pd.DataFrame(places, columns=POSITION).assign(
        segment_id=segments.segment_id.to_numpy()[order], reason=pd.Categorical.from_codes(reasons, REASONS)
    )
