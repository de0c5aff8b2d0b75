"""Read a stored table a part at a time, for graphs that do not fit in memory."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np
import obstore
import pandas as pd
from pyarrow import parquet

from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.graph.tables import parts_of
from vascdask.volumes.files import open_file

if TYPE_CHECKING:
    import dask.dataframe


def read_columns(part: StorePath, names: list[str]) -> dict[str, np.ndarray]:
    """Read those of the named columns that a part has."""
    with _open_part(part) as file:
        table = file.read(names, use_threads=False)
    return {name: table[name].to_numpy() for name in table.column_names}


def read_part(part: StorePath, columns: list[str] | None = None) -> pd.DataFrame:
    with _open_part(part) as file:
        return file.read(columns, use_threads=False).to_pandas()


def read_batches(folder: StorePath, table: str, names: list[str], rows: int) -> Iterator[list[np.ndarray]]:
    """Yield the named columns of a table, at most `rows` rows at a time."""
    for part in parts_of(folder, table).values():
        with _open_part(part) as file:
            for batch in file.iter_batches(rows, columns=names, use_threads=False):
                yield [batch[name].to_numpy(zero_copy_only=False) for name in names]


def read_frames(folder: StorePath, table: str, rows: int, without: list[str]) -> Iterator[pd.DataFrame]:
    """Yield all but the named columns of a table, at most `rows` rows at a time. An empty part gives an empty frame."""
    for part in parts_of(folder, table).values():
        with _open_part(part) as file:
            names = [name for name in file.schema_arrow.names if name not in without]
            if not file.metadata.num_rows:
                yield file.read(names, use_threads=False).to_pandas()
            for batch in file.iter_batches(rows, columns=names, use_threads=False):
                yield batch.to_pandas(use_threads=False)


def read_ranges(part: StorePath, names: list[str]) -> tuple[int, np.ndarray]:
    """From a part's footer alone: its number of rows, and the least and greatest value of each named column."""
    footer = _read_footer(part)
    if not footer.num_rows:
        return 0, np.empty(0)
    columns = [footer.schema.names.index(name) for name in names]
    groups = [[footer.row_group(g).column(c).statistics for c in columns] for g in range(footer.num_row_groups)]
    spans = np.array([[(column.min, column.max) for column in group] for group in groups])
    return footer.num_rows, np.array([spans[..., 0].min(0), spans[..., 1].max(0)])


def count_rows(folder: StorePath, table: str) -> int:
    return sum(_read_footer(part).num_rows for part in parts_of(folder, table).values())


def read_lazily(folder: StorePath, table: str) -> "dask.dataframe.DataFrame":
    """A Dask data frame with one partition for each part. Only one footer is read now."""
    import dask.dataframe

    parts = list(parts_of(folder, table).values())
    empty = _read_footer(parts[0]).schema.to_arrow_schema().empty_table().to_pandas()
    return dask.dataframe.from_map(read_part, parts, meta=empty, label=f"read-{table}")


def copy_table(source: StorePath, table: str, target: StorePath) -> None:
    """Copy a table from one folder to another, without decoding it."""
    for name, part in parts_of(source, table).items():
        copy = target / f"{table}.parquet/{name}".rstrip("/")
        with explain_failure(f"cannot copy {part}"):
            if not copy.path:
                obstore.put(*copy.located(sum(file.size for file in part.files())), part.path or part.read())
            elif part.path:
                copy.path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(part.path, copy.path)
            else:
                copy.write(part.read())


@contextmanager
def _open_part(part: StorePath) -> Iterator[parquet.ParquetFile]:
    """A part in an object store is fetched whole, in one request."""
    with (
        explain_failure(f"cannot read {part}"),
        parquet.ParquetFile(part.path or BytesIO(part.read()), pre_buffer=False) as file,
    ):
        yield file


def _read_footer(part: StorePath) -> parquet.FileMetaData:
    with explain_failure(f"cannot read {part}"), open_file(part) as file:
        return parquet.read_metadata(file)
