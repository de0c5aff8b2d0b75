import pandas as pd
import pyarrow as pa

from vascdask.core.storage import StorePath
from vascdask.graph.tables import read_table, write_table


def test_arrow_reads_a_table_from_its_own_memory(tmp_path, monkeypatch):
    """An Arrow thread that releases a Python object while Python exits aborts the process, after a finished command."""
    folder, table = StorePath.of(tmp_path), pd.DataFrame({"node_id": range(1000)})
    write_table(table, folder / "nodes.parquet")
    stored, sources, read_parquet = (folder / "nodes.parquet").read(), [], pd.read_parquet

    def record_source(source, **options):
        sources.append(source)
        return read_parquet(source, **options)

    monkeypatch.setattr(StorePath, "read", lambda self: stored)
    monkeypatch.setattr(pd, "read_parquet", record_source)
    pd.testing.assert_frame_equal(read_table(folder, "nodes"), table)
    [source] = sources
    assert isinstance(source, pa.BufferReader)
    source.seek(0)
    assert source.read_buffer().address != pa.py_buffer(stored).address
