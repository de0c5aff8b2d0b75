"""Add rows to a sheet that a person may also type in, and take them back."""

import hashlib
from dataclasses import dataclass
from typing import Any

import pandas as pd

from vascdask.core.sheets import format_sheet, read_sheet
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError


@dataclass(frozen=True)
class Addition:
    """The contents of a file before and after a row was added. A file that did not exist had None."""

    file: StorePath
    before: bytes | None
    after: bytes

    def undo(self) -> None:
        if _read_bytes(self.file) != self.after:
            raise VascdaskError(f"{self.file} has been changed by another program; remove the row there")
        if self.before is None:
            self.file.delete_file()
        else:
            self.file.write(self.before)


@dataclass(frozen=True)
class MarkSheet:
    """A CSV file with these columns, which is made when it gets its first row."""

    file: StorePath
    required: dict[str, type]
    optional: dict[str, type]

    def read(self) -> pd.DataFrame:
        if not self.file.is_file():
            return pd.DataFrame(columns=[*self.required, *self.optional])
        return read_sheet(self.file, self.required, self.optional)

    def add(self, row: dict[str, Any]) -> Addition:
        """The file is written in plain form. If it had another, such as a title, a copy of it is kept."""
        before, table = _read_bytes(self.file), self.read()
        if before is not None and before != format_sheet(table):
            digest = hashlib.blake2b(before, digest_size=4).hexdigest()
            (self.file.parent / f"{self.file.name}.{digest}.bak").write(before)
        rows = pd.DataFrame([*table.to_dict("records"), row], columns=list(dict.fromkeys([*table, *row])))
        self.file.write(after := format_sheet(rows))
        return Addition(self.file, before, after)


def _read_bytes(file: StorePath) -> bytes | None:
    return file.read() if file.is_file() else None
