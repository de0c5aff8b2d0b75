"""A temporary file for what an export has read, but cannot write until it has read the rest."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.graph import polylines

GROUP_BYTES = 2**22  # are read back at once


class Spool:
    """Records of any size, numbered from 0 as they are added. All are added before the first is read."""

    def __init__(self, file: IO[bytes], folder: str) -> None:
        self._file, self._failure = file, f"cannot write a temporary file in {folder}"
        self._ends, self._count = [np.zeros(1, np.int64)], 0

    def add(self, data: bytes, sizes: np.ndarray | None = None) -> int:
        """Add records of these sizes in bytes, or else one record. Returns the number of the first."""
        ends = np.cumsum([len(data)] if sizes is None else sizes, dtype=np.int64)
        self._ends.append(self._file.tell() + ends)
        with explain_failure(self._failure):
            self._file.write(data)
            self._file.flush()
        self._count += len(ends)
        return self._count - len(ends)

    def sizes(self, numbers: np.ndarray) -> np.ndarray:
        return self._offsets[numbers + 1] - self._offsets[numbers]

    def read(self, numbers: np.ndarray) -> Iterator[bytes]:
        """These records in this order, a few megabytes of whole records at a time."""
        starts = polylines.offsets_of(self.sizes(numbers))[:-1]
        for group in np.split(numbers, np.flatnonzero(np.diff(starts // GROUP_BYTES)) + 1) if len(numbers) else ():
            is_first = np.append(True, np.diff(group) != 1)  # of a run of neighbours, which is read at once
            first, last = group[is_first], group[np.roll(is_first, -1)]
            yield b"".join(map(self._read_range, self._offsets[first].tolist(), self._offsets[last + 1].tolist()))

    @property
    def _offsets(self) -> np.ndarray:
        if len(self._ends) > 1:
            self._ends = [np.concatenate(self._ends)]
        return self._ends[0]

    def _read_range(self, start: int, stop: int) -> bytes:
        self._file.seek(start)
        return self._file.read(stop - start)


@contextmanager
def open_spool(output: StorePath) -> Iterator[Spool]:
    """It lies beside an output on a disk, as the system's temporary folder is often small, or in memory."""
    folder = output.parent.path
    name = str(folder or "the system's temporary folder")
    with explain_failure(f"cannot write {output}"):
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        file = TemporaryFile(dir=folder)  # noqa: SIM115
    with file:
        yield Spool(file, name)
