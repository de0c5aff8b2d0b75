"""Files, local or in an object store, as the readers' libraries take them."""

import io
import posixpath
from importlib import import_module
from types import ModuleType
from typing import IO, Any

import obstore

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError

_READ_AHEAD_BYTES = 2**16  # enough for a header, or a TIFF directory entry and its tags, in one request


def open_file(place: StorePath, read_ahead: int = _READ_AHEAD_BYTES) -> IO[bytes]:
    return place.path.open("rb") if place.path else io.BufferedReader(_RemoteFile(place), read_ahead)


def find_companion(place: StorePath, name: str) -> StorePath:
    """The file or folder that a header names, which must exist if it is local."""
    if not place.path:
        return place.parent / posixpath.normpath(name)
    if not (path := place.path.parent / name).exists():
        raise VascdaskError(f"{place} needs {name}, which is missing")
    return StorePath.of(path)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a heavy library, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError:
        raise VascdaskError(f"this format needs {module}; install it with: pip install 'vascdask[{extra}]'") from None


class _RemoteFile(io.RawIOBase):
    """An object in a store as a file: each read is one range request."""

    def __init__(self, place: StorePath) -> None:
        self._store, self._key = place.located()
        self._size = obstore.head(self._store, self._key)["size"]
        self._position, self.name = 0, place.name

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = max(0, min(len(buffer), self._size - self._position))
        if count:
            buffer[:count] = memoryview(obstore.get_range(self._store, self._key, start=self._position, length=count))
        self._position += count
        return count
