import shutil

import numpy as np
import pandas as pd
import pytest

import vascdask
from vascdask.graph.tables import TABLES
from vascdask.pipeline import job


@pytest.fixture
def result(tubes, trace, monkeypatch):
    """Two vessels, which start in different regions of the tables."""
    monkeypatch.setattr(job, "REGION_VOXELS", 32)
    return trace(tubes((16, 64, 64), (3, (8, 12, 0), (8, 12, 63)), (2, (8, 50, 0), (8, 50, 63))), chunk=32)


def test_lazy_tables_equal_the_whole_ones_on_a_disk_and_in_a_store(result, tmp_path):
    vascdask.orient(result, store := f"memory:///lazy/{tmp_path.name}")
    for stored in (result, vascdask.open_result(store)):
        for name in TABLES:
            found = stored.to_dask(name).compute().reset_index(drop=True)
            pd.testing.assert_frame_equal(found, getattr(stored, name))


def test_a_partition_holds_whole_segments_and_is_read_only_when_computed(result):
    points = result.to_dask("points")
    counts = points.map_partitions(lambda part: part.groupby("segment_id").size()).compute()
    assert points.npartitions > 1
    assert counts.to_dict() == result.points.groupby("segment_id").size().to_dict()
    shutil.rmtree(result.folder.path / "points.parquet")
    with pytest.raises(vascdask.VascdaskError, match=r"cannot read .*points\.parquet/part"):
        points.radius_um.max().compute()


def test_an_empty_graph_has_empty_lazy_tables(trace):
    assert trace(np.zeros((8, 8, 8), bool)).to_dask("segments").length_um.sum().compute() == 0


def test_an_unknown_table_is_refused(phantom_result):
    with pytest.raises(vascdask.VascdaskError, match="nodes or segments or points, not 'edges'"):
        phantom_result.to_dask("edges")
