"""Random graphs are exported and read again, in each format that can be read."""

import tempfile

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import vascdask
from vascdask.graph.tables import POINT, TABLES, Graph
from vascdask.results.formats.registry import FILES

IDS = st.integers(0, 20) | st.integers(0, 2**63 - 1)


@st.composite
def graphs(draw):
    """Trees, parallel segments and closed loops, with ids of any size and in any order, at any scale."""
    node_ids = draw(st.lists(IDS, min_size=1, max_size=8, unique=True))
    segment_ids = draw(st.lists(IDS, min_size=1, max_size=12, unique=True))
    rng, scale = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.sampled_from([1.0, 0.01, 1e4]))

    def random_points(count):
        return scale * rng.uniform((-100, -100, -100, 1), 100, (count, 4))

    nodes = dict(zip(node_ids, random_points(len(node_ids)), strict=True))
    ends = [[draw(st.sampled_from(node_ids)) for _ in range(2)] for _ in segment_ids]
    paths = [
        np.vstack([nodes[source], random_points(draw(st.integers(2 * (source == target), 3))), nodes[target]])
        for source, target in ends
    ]
    graph = Graph.from_arrays(ends, np.vstack(paths), np.cumsum([0, *map(len, paths)]), np.array(segment_ids))
    for name in ("outward", "flow"):
        graph.segments[name] = rng.integers(-1, 2, len(ends), np.int8)
    graph.segments["stain"] = np.where(rng.random(len(ends)) < 0.3, np.nan, rng.normal(size=len(ends)))
    return graph


def round_trip(graph, extension):
    with tempfile.TemporaryDirectory() as folder:
        vascdask.export(graph, f"{folder}/graph{extension}")
        return vascdask.load_graph(f"{folder}/graph{extension}")


@pytest.mark.parametrize("extension", sorted(FILES.keys() - {".swc"}))
@given(graph=graphs())
@example(graph=Graph.from_arrays([0, 2**63 - 1], [[0, 0, 0, 1], [0, 0, 5, 1]], np.array([0, 2])))
def test_the_tables_come_back(extension, graph):
    found = round_trip(graph, extension)
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(found, name), getattr(graph, name), check_like=True, rtol=1e-12, atol=0)


def point_graph(graph):
    """A node for each point, named by its position and radius to the six decimals that SWC is written with."""
    points = graph.points[POINT].round(6).itertuples(index=False)
    steps = nx.utils.pairwise(zip(graph.points.segment_id, points, strict=True))
    return nx.MultiGraph([(start, end) for (one, start), (other, end) in steps if one == other])


@given(graphs())
def test_swc_gives_back_every_step_and_closes_the_loops_that_it_cut(graph):
    found, expected = round_trip(graph, ".swc"), point_graph(graph)
    assert nx.utils.graphs_equal(point_graph(found), expected)
    # SWC keeps no ids, so the nodes are compared by their degrees. One of degree two may come or go.
    degrees = [sorted(degree for _, degree in one.degree if degree != 2) for one in (found.to_networkx(), expected)]
    assert degrees[0] == degrees[1]
