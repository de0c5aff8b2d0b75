"""The files by which finished tasks are recognised, and the token that keeps a superseded run from writing them."""

import json
import socket
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import SEEK_CUR, BytesIO
from typing import Any

import numpy as np
from numcodecs import Blosc

from vascdask.core.lease import Busy
from vascdask.core.npy_lock import NPY_HEADER_LOCK
from vascdask.core.storage import StorePath, read_all
from vascdask.errors import VascdaskError

Arrays = dict[str, np.ndarray]

RECORD_COMPRESSOR = Blosc("zstd", 1, Blosc.SHUFFLE, 2**18)


@dataclass(frozen=True)
class FencingToken:
    """Says which run may write to a folder. On a shared cluster, a killed run's tasks can outlive it."""

    place: StorePath
    token: bytes

    def check(self) -> None:
        try:
            if self.place.read() != self.token:
                raise Busy(f"another run has taken over {self.place.parent.parent}")
        except FileNotFoundError:
            raise VascdaskError(
                f"a worker on {socket.gethostname()} cannot see {self.place.parent.parent}; "
                "the output must be on a disk that all workers share, or in an object store"
            ) from None


def as_json(value: Any) -> Any:
    """The value as it would be read back."""
    return json.loads(json.dumps(value))


def save(place: StorePath, arrays: Arrays) -> None:
    buffer = BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    place.write(buffer.getvalue())


def load(place: StorePath) -> Arrays:
    return next(load_all([place]))


def load_all(places: Sequence[StorePath]) -> Iterator[Arrays]:
    for content in read_all(places):
        with NPY_HEADER_LOCK:
            arrays = dict(np.load(BytesIO(content)))
        yield arrays


def save_records(place: StorePath, records: np.ndarray, other: np.ndarray) -> None:
    """Two arrays, compressed with the like bytes of the first one's records side by side."""
    buffer = BytesIO()
    for array in (records, other):
        np.save(buffer, array, allow_pickle=False)
    buffer.write(bytes(-buffer.tell() % records.itemsize))
    place.write(RECORD_COMPRESSOR.encode(np.frombuffer(buffer.getbuffer(), f"V{records.itemsize}")))


def load_records(places: Sequence[StorePath]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for content in read_all(places):
        buffer = BytesIO(decoded := RECORD_COMPRESSOR.decode(content))
        np.lib.format.read_magic(buffer)
        with NPY_HEADER_LOCK:
            (count,), _, dtype = np.lib.format.read_array_header_1_0(buffer)
            records = np.frombuffer(decoded, dtype, count, buffer.tell())  # np.load would copy them, and slowly
            buffer.seek(records.nbytes, SEEK_CUR)
            other = np.load(buffer)
        yield records, other
