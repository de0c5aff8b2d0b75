"""CSV files, as people type them and as spreadsheets save and open them."""

import csv
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from io import BytesIO, StringIO
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from vascdask.core.headers import normalise_name
from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError

Columns = Mapping[str, type | None] | Iterable[str]

NO_BREAK = "\xa0"  # pasted text brings this space, and it would make two names of one
SEPARATORS = ",;\t"
ROWS_ABOVE_HEADER = 50  # room for a title and an instrument's export details
HEADER_CHARACTERS = 2**18  # room for those rows
FORMULA = re.compile(r"[=+\-@\t\r]")  # a spreadsheet runs a cell that starts so
NO_NUMBER = ["", "na", "n/a", "nan"]
NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
THOUSANDS = r"[+-]?[1-9]\d{0,2},\d{3}"


def read_sheet(
    path: Location | StorePath, required: Columns, optional: Columns = (), numbered: bool = False
) -> pd.DataFrame:
    """The table in a CSV file, whose header is the first row that has all the `required` columns.

    Columns are given as names, or as a mapping from names to `int`, `float` or `str`. They are matched whatever their
    case and spacing, and come back under the names given. An optional column that the file lacks is left out. Other
    columns are kept under their own names. A column with no type is numeric if all its cells are, and else text.

    A required cell cannot be empty. Other empty cells are NaN, or "" in text, or NA in an `int` column.
    With `numbered`, the index is the row number that a spreadsheet shows.
    """
    place, needed = StorePath.of(path), _column_types(required)
    kinds = needed | _column_types(optional)
    try:
        cells = _read_cells(place, list(needed), list(kinds))
        for name in needed:
            _refuse_cells(cells[name], cells[name] == "", "is empty")
        columns = {name: _convert_column(cells[name], kinds.get(name), name in needed) for name in cells}
    except (ValueError, csv.Error) as error:
        raise VascdaskError(f"{place}: {error}") from error
    return pd.DataFrame(columns) if numbered else pd.DataFrame(columns).reset_index(drop=True)


def write_sheet(table: pd.DataFrame, path: Location | StorePath) -> None:
    """Write a table without its index, replacing `path`.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_sheet` takes off again.
    """
    StorePath.of(path).write(format_sheet(table))


def format_sheet(table: pd.DataFrame) -> bytes:
    """The contents of the file that `write_sheet` writes."""
    safe = table.rename(columns=escape_formula)
    for name in (words := safe.select_dtypes(exclude="number").columns):
        safe[name] = safe[name].map(escape_formula)
    text = (safe if len(words) else safe.head(0)).to_csv(index=False, lineterminator="\r\n" if len(words) else "\n")
    data = text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel needs the mark for UTF-8
    return data if len(words) else data + format_numeric_rows(table, ",")


def format_numeric_rows(table: pd.DataFrame, separator: str) -> bytes:
    """A table's rows as lines of text, ten times as quickly as pandas writes them."""
    options, text = arrow_csv.WriteOptions(include_header=False, delimiter=separator), BytesIO()
    arrow_csv.write_csv(pa.Table.from_pandas(table, preserve_index=False, nthreads=1), text, options)
    return text.getvalue()


def escape_formula(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def _column_types(columns: Columns) -> dict[str, type | None]:
    return dict(columns) if isinstance(columns, Mapping) else dict.fromkeys(columns)


def _read_cells(place: StorePath, required: list[str], known: list[str]) -> pd.DataFrame:
    """The text under the header, indexed by the row numbers that a spreadsheet shows."""
    try:
        data = place.read()
        text = data.decode(json.detect_encoding(data))
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        raise ValueError("there is no such file") from None
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text; save it as 'CSV UTF-8'") from None
    text = unicodedata.normalize("NFC", text.replace(NO_BREAK, " ").replace("\r\n", "\n").replace("\r", "\n"))
    separator, above = _find_header(text[:HEADER_CHARACTERS], required, known)
    width = 1 + max(line.count(separator) for line in text.split("\n"))
    options: dict[str, Any] = {"dtype": str, "na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
    rows = pd.read_csv(BytesIO(text.encode()), sep=separator, names=range(width), **options)[above:]
    rows.index += 1
    rows = rows.apply(lambda column: column.str.strip())
    if "'" in text:
        rows = rows.replace(f"^'({FORMULA.pattern})", r"\1", regex=True)
    spelling = {normalise_name(name): name for name in known}
    names, rows = pd.Index([spelling.get(normalise_name(name), name) for name in rows.iloc[0]]), rows.iloc[1:]
    beyond = (rows.iloc[:, np.flatnonzero(names != "")[-1] + 1 :] != "").any(axis=1)
    if beyond.any():
        raise ValueError(f"row {beyond.idxmax()} has more cells than the header; quote text that holds {separator!r}")
    rows = rows.set_axis(names, axis=1).loc[(rows != "").any(axis=1), names != ""]
    if rows.columns.has_duplicates:
        raise ValueError(f"two columns are named {rows.columns[rows.columns.duplicated()][0]}")
    return rows


def _find_header(text: str, required: list[str], known: list[str]) -> tuple[str, int]:
    """The separator, and the number of rows above the header."""

    def score_header(candidate: tuple[str, int, list[str]]) -> tuple[int, int, int]:
        keys = set(map(normalise_name, candidate[2]))
        found = [sum(normalise_name(name) in keys for name in names) for names in (required, known)]
        return found[0], found[1], 0 if found[1] else len(keys)

    candidates = [
        (separator, above, row)
        for separator in SEPARATORS
        for above, row in enumerate(
            islice(csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True), ROWS_ABOVE_HEADER + 1)
        )
        if "".join(row).strip()
    ]
    if not candidates:
        raise ValueError("it is empty")
    separator, above, row = max(candidates, key=score_header)
    if missing := [name for name in required if normalise_name(name) not in map(normalise_name, row)]:
        raise ValueError(
            f"it has no column named {' or '.join(missing)}; its header seems to be {', '.join(row)[:200]!r}"
        )
    return separator, above


def _convert_column(cells: pd.Series, kind: type | None, required: bool) -> pd.Series:
    if kind is str:
        return cells
    if kind is None:
        for guess in (int, float):
            with suppress(ValueError):
                return _convert_column(cells, guess, required or guess is int)
        return cells
    if kind is int and cells.str.fullmatch(r"[+-]?[0-9]{1,19}(\.0*)?").all():  # never through a float: ids stay exact
        with suppress(OverflowError):
            return cells.str.removeprefix("+").str.replace(r"\.0*$", "", regex=True).astype("int64")
    numbers = _parse_numbers(cells, required)
    if kind is int:
        _refuse_cells(
            cells, (numbers % 1 > 0) | (numbers.abs() > 2**53), "is not a whole number that can be held exactly"
        )
        return numbers.astype("int64" if numbers.notna().all() else "Int64")
    return numbers


def _parse_numbers(cells: pd.Series, required: bool) -> pd.Series:
    """A comma is a decimal mark, unless the column could as well be using it, or points, between thousands."""
    commas = cells.str.contains(",", regex=False)
    if cells.str.contains(".", regex=False).any() or cells[commas].str.fullmatch(THOUSANDS).all():
        _refuse_cells(cells, commas, "is ambiguous; write numbers with a decimal point and no marks between thousands")
    plain = cells.str.replace(",", ".", regex=False).str.replace("−", "-", regex=False)
    plain = plain.mask(cells.str.lower().isin(NO_NUMBER) & (not required))
    _refuse_cells(cells, plain.notna() & ~plain.str.fullmatch(NUMBER, na=False), "is not a number")
    numbers = pd.Series(pa.array(plain, pa.string(), from_pandas=True).cast(pa.float64()).to_numpy(False), cells.index)
    _refuse_cells(cells, np.isinf(numbers), "is not a number")
    return numbers


def _refuse_cells(cells: pd.Series, wrong: pd.Series, fault: str) -> None:
    if wrong.any():
        row = wrong.idxmax()
        value = f" {cells[row][:40]!r}" if cells[row] else ""
        raise ValueError(f"in row {row}, {cells.name}{value} {fault}")
