"""A folder of files, on a disk or in an object store."""

import json
import os
import shutil
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import LocalStore, ObjectStore, from_url

from vascdask.errors import VascdaskError

Location = str | os.PathLike[str]


@dataclass(frozen=True)
class Place:
    """A file or folder, named by an absolute path or a URL.

    Only the name travels to workers, which take credentials from their own environment. Writes are atomic.
    """

    url: str

    @classmethod
    def of(cls, location: "Location | Place") -> "Place":
        if isinstance(location, Place):
            return location
        text = os.fspath(location).removeprefix("file://")
        if "://" not in text:
            return cls(os.path.abspath(os.path.expanduser(text)))
        if "@" in urlsplit(text).netloc or urlsplit(text).query:
            raise VascdaskError("a URL must hold no password or token; put credentials in the environment")
        return cls(text.rstrip("/"))

    def __truediv__(self, name: str) -> "Place":
        return Place(f"{self.url}/{name}")

    def __str__(self) -> str:
        return self.url

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def path(self) -> Path | None:
        """The path on this machine, or None for a URL."""
        return None if "://" in self.url else Path(self.url)

    def located(self) -> tuple[ObjectStore, str]:
        """The store that holds this place, and its key there."""
        if self.path:
            return _store(""), self.url.lstrip("/")
        parts = urlsplit(self.url)
        return _store(f"{parts.scheme}://{parts.netloc}"), parts.path.lstrip("/")

    def read(self) -> bytes:
        """Raises FileNotFoundError if there is no such file."""
        return self.path.read_bytes() if self.path else bytes(obstore.get(*self.located()).bytes())

    def read_json(self) -> Any:
        return json.loads(self.read())

    def write(self, data: bytes) -> None:
        self._put(data, "overwrite")

    def create(self, data: bytes) -> None:
        """Write a file that must not exist yet, or raise FileExistsError. Of two rivals, only one succeeds."""
        self._put(data, "create")

    def _put(self, data: bytes, mode: Literal["create", "overwrite"]) -> None:
        try:
            obstore.put(*self.located(), data, mode=mode, use_multipart=False)
        except AlreadyExistsError:
            raise FileExistsError(self.url) from None
        except (BaseError, OSError) as error:
            raise VascdaskError(f"cannot write {self}: {str(error).splitlines()[0]}") from error

    def move_into(self, target: "Place") -> None:
        """Move the files of this folder into another in the same store."""
        for name in self.names():
            store, key = (self / name).located()
            obstore.rename(store, key, (target / name).located()[1])

    def is_within(self, other: "Place") -> bool:
        """Is this `other`, or inside it? Links are followed."""
        inner, outer = (str(place.path.resolve()) if place.path else place.url for place in (self, other))
        return f"{inner}/".startswith(f"{outer}/")

    def write_json(self, value: Any) -> None:
        self.write(json.dumps(value, indent=2).encode() + b"\n")

    def is_file(self) -> bool:
        if self.path:
            return self.path.is_file()
        try:
            obstore.head(*self.located())
        except FileNotFoundError:
            return False
        return True

    def names(self) -> list[str]:
        """What this folder holds, sorted; nothing if it does not exist."""
        if self.path:
            return sorted(os.listdir(self.path)) if self.path.is_dir() else []
        found = obstore.list_with_delimiter(*self.located())
        keys = [*found["common_prefixes"], *(entry["path"] for entry in found["objects"])]
        return sorted(key.rpartition("/")[2] for key in keys)

    def delete(self) -> None:
        """Remove this file or folder, if it exists."""
        if not self.path:
            store, key = self.located()
            for batch in obstore.list(store, key, chunk_size=1000):
                obstore.delete(store, [entry["path"] for entry in batch])
            if self.is_file():
                obstore.delete(store, key)
        elif self.path.is_dir() and not self.path.is_symlink():
            shutil.rmtree(self.path)
        else:
            self.path.unlink(missing_ok=True)


@lru_cache
def _store(root: str) -> ObjectStore:
    return from_url(root) if root else LocalStore()
