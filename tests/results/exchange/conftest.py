import numpy as np
import pytest

from tests.services import bucket  # noqa: F401
from vascdask import Graph

BIG = 2**60 + 1  # no float holds it


@pytest.fixture
def network():
    """All that a format can stumble on: parallel segments, a loop at a junction, a lone ring, and a large id."""
    node = {5: (0, 0, 0, 4), 7: (1, 2, 10, 3), BIG: (2, 3, 30, 3), 9: (3, 1, 40, 2), 11: (20, 20, 20, 1)}
    vessels = [
        (7, 5, []),
        (7, BIG, [(1, 8, 20, 3)]),
        (BIG, 7, [(1, -8, 21, 1), (1, -7, 15, 1)]),
        (BIG, 9, [(3, 2, 35, 2.5)]),
        (9, 9, [(3, 6, 45, 1), (3, -4, 45, 1)]),
        (11, 11, [(25, 20, 20, 1), (25, 25, 20, 1)]),
    ]
    paths = [[node[source], *between, node[target]] for source, target, between in vessels]
    offsets = np.cumsum([0, *map(len, paths)])
    graph = Graph.from_arrays([vessel[:2] for vessel in vessels], np.vstack(paths), offsets, np.arange(60, 0, -10))
    graph.segments["flow"] = graph.segments["outward"] = np.int8([-1, 1, -1, 1, 0, 0])
    graph.segments["label"] = ["=1+1", "<a & b>", "µ", "d", "e", "f"]
    graph.segments["stain"] = [np.nan, 1, 2, 3, 4, 5]
    return graph
