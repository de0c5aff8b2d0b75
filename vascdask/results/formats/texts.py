"""Columns spelt out as text, and joined into lines, by Arrow's kernels."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()


def spell_values(column: pd.Series, spell: Callable[[object], str]) -> pa.Array:
    """Each value as `spell` writes it, which is called once for each distinct one. Missing values stay missing."""
    if column.dtype == object:  # these may be of any type, such as lists, which cannot be compared
        codes, values = np.where(column.isna(), -1, np.arange(len(column))), column.to_numpy()
    else:
        codes, values = pd.factorize(column)
    return pa.array([spell(value) for value in values], TEXT).take(pa.array(codes, mask=codes < 0))


def spell_numbers(column: pd.Series) -> pa.Array:
    """Exactly, in the fewest digits. A real keeps its point, as readers take a column's type from its first rows."""
    text = pa.array(column, from_pandas=True).cast(TEXT)
    if column.dtype.kind != "f":
        return text
    is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
    return pc.if_else(is_whole, concatenate(text, ".0"), text) if pc.any(is_whole).as_py() else text


def concatenate(*pieces: pa.Array | str, separator: str = "") -> pa.Array:
    """Row by row. A row that has a missing piece is missing."""
    arguments = (pa.scalar(piece, TEXT) if isinstance(piece, str) else piece for piece in (*pieces, separator))
    return pc.binary_join_element_wise(*arguments)


def join_rows(rows: pa.Array, separator: str = "") -> bytes:
    """All the rows as one text, in UTF-8."""
    whole = pa.LargeListArray.from_arrays([0, len(rows)], pa.table({"rows": rows})["rows"].combine_chunks())
    return pc.binary_join(whole, pa.scalar(separator, TEXT))[0].as_buffer().to_pybytes()
