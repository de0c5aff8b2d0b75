"""A graph as the writers take it: with all its columns, a batch of rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vascdask.graph.tables import Graph

Frames = Iterator[pd.DataFrame]


@dataclass(frozen=True)
class Batch:
    """Successive segments. Segment i has the rows `offsets[i]:offsets[i + 1]` of `points`."""

    segments: pd.DataFrame
    points: pd.DataFrame
    offsets: np.ndarray


@dataclass(frozen=True)
class BatchedGraph:
    """Each function starts a pass over the graph. It yields at least once, so even an empty graph has its columns."""

    nodes: Callable[[], Frames]
    batches: Callable[[], Iterator[Batch]]

    def load(self) -> Graph:
        """The whole graph, for the formats that need it."""
        segments, points = zip(*((batch.segments, batch.points) for batch in self.batches()), strict=True)
        return Graph(*(pd.concat(frames, ignore_index=True) for frames in (self.nodes(), segments, points)))
