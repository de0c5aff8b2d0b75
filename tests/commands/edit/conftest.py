import numpy as np
import pytest


@pytest.fixture
def sheet(tmp_path):
    """A file of edits, from rows such as ("delete", z, y, x)."""

    def write(*rows, path=tmp_path / "edits.csv"):
        lines = ["action,z_um,y_um,x_um,to_z_um,to_y_um,to_x_um", *(",".join(map(str, row)) for row in rows)]
        path.write_text("\n".join(lines) + "\n")
        return path

    return write


@pytest.fixture(scope="session")
def check_whole():
    """The tables agree with one another, and no node has degree two unless it closes a ring."""

    def check(graph):
        nodes, segments, points = graph.nodes.set_index("node_id"), graph.segments, graph.points
        assert nodes.index.is_unique and segments.segment_id.is_unique
        ids, degrees = np.unique(segments[["source", "target"]], return_counts=True)
        assert sorted(nodes.index) == ids.tolist()
        assert set(ids[degrees == 2]) <= set(segments.source[segments.source == segments.target])
        paths = points.groupby("segment_id", sort=False)[["z_um", "y_um", "x_um"]]
        assert paths.first().index.tolist() == segments.segment_id.tolist()
        for ends, end in ((paths.first(), segments.source), (paths.last(), segments.target)):
            np.testing.assert_allclose(ends, nodes.loc[end, ["z_um", "y_um", "x_um"]], atol=1e-3)
        lengths = np.sqrt((paths.diff() ** 2).sum(axis=1)).groupby(points.segment_id, sort=False).sum()
        np.testing.assert_allclose(lengths, segments.length_um, atol=1e-3)
        return graph

    return check
