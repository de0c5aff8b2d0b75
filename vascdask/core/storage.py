"""A folder of files, on a disk or in an object store."""

import json
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO, Any, Literal, NamedTuple
from urllib.parse import quote, unquote, urlsplit
from uuid import uuid4

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError, PermissionDeniedError
from obstore.store import ObjectStore

from vascdask.core import paths, transfers
from vascdask.core.object_stores import WEB_SCHEMES, open_store, slowest_upload_seconds
from vascdask.errors import VascdaskError

Location = str | os.PathLike[str]

UPLOAD_PARTS, LEAST_PART_BYTES = 9000, 2**23  # S3 takes a file in up to 10,000 parts of at least 5 MiB
MOST_COPY_BYTES = 2**30  # S3 copies at most 5 GB in one request, and takes minutes over that
_PARTIAL = ".partial-"  # starts the name of a file that is being written; table readers skip names with a dot first
_PAGE_ATTRIBUTES = {"Content-Type": "text/html; charset=utf-8"}  # without which a browser downloads a page unseen


class Entry(NamedTuple):
    """A file or folder in a listing."""

    name: str
    is_folder: bool
    size: int = 0
    version: str = ""  # differs whenever the content may
    changed: float = 0  # when it was last written here, which a copy that keeps the original's time cannot hide


@dataclass(frozen=True)
class StorePath:
    """A file or folder, named by a URL or by an absolute path, which has "/" between its parts on Windows too.

    Only the name travels to workers, which take credentials from their own environment. Writes are atomic.
    """

    url: str

    @classmethod
    def of(cls, location: "Location | StorePath") -> "StorePath":
        if isinstance(location, StorePath):
            return location
        text = os.fspath(location)
        if not paths.is_url(text.removeprefix("file://")):
            return cls(paths.absolute(text))
        if "@" in urlsplit(text).netloc or urlsplit(text).query:
            raise VascdaskError("a URL must hold no password or token; put credentials in the environment")
        return cls(text.rstrip("/"))

    def __truediv__(self, name: str) -> "StorePath":
        folder = self.url if paths.is_url(self.url) else self.url.removesuffix("/")  # only a root ends so
        return StorePath(f"{folder}/{name}")

    def locate(self, typed: str) -> "StorePath":
        """A path or URL that someone typed in a file in this folder, from which a relative path starts."""
        if not paths.is_relative(typed):
            return StorePath.of(typed)
        place = self
        for part in paths.to_slashes(typed).split("/"):
            place = place.parent if part == ".." else place if part in ("", ".") else place / part
        return place

    def __str__(self) -> str:
        return self.url

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def parent(self) -> "StorePath":
        return StorePath(self.url.rpartition("/")[0] if paths.is_url(self.url) else paths.parent_of(self.url))

    @property
    def path(self) -> Path | None:
        """The path on this machine, or None for a URL."""
        return None if paths.is_url(self.url) else Path(self.url)

    @property
    def is_web(self) -> bool:
        """A web server can only be read, and lists no folders."""
        return self.url.startswith(WEB_SCHEMES)

    def located(self, upload_bytes: int = 0) -> tuple[ObjectStore, str]:
        """The store that holds this URL, and its key there. The store waits long enough to be sent `upload_bytes`."""
        scheme, _, rest = self.url.partition("://")
        host, _, key = rest.partition("/")
        # A second store would not share the memory of the first.
        seconds = 0 if scheme == "memory" else slowest_upload_seconds(upload_bytes)
        return open_store(f"{scheme}://{host}", seconds), unquote(key) if self.is_web else key

    def as_store(self) -> tuple[ObjectStore, str]:
        """As `located`, but rooted here: Zarr writes metadata into every folder from the root down to an array."""
        scheme, _, rest = self.url.partition("://")
        if scheme == "memory":  # each root would be a separate store
            return self.located()
        return open_store(self.url if self.is_web else f"{scheme}://{quote(rest)}"), ""

    def read(self) -> bytes:
        """Raises FileNotFoundError if there is no such file."""
        if pending := transfers.current():
            pending.permission = None
        if path := self.path:
            return path.read_bytes()
        if pending and self.url in pending.reads:
            return pending.reads.pop(self.url).result()
        with self._asking("read"):
            return bytes(obstore.get(*self.located()).bytes())

    def read_json(self) -> Any:
        return json.loads(self.read())

    def write(self, data: bytes) -> None:
        self._change(len(data), partial(self._put, data, "overwrite"))

    def _change(self, size: int, request: Callable[[], None]) -> None:
        if not self.path and (pending := transfers.current()):
            pending.start_write(self.url, size, request)
        else:
            request()

    def finish_writes(self) -> None:
        """Wait for what this thread is writing here in the background. Only a reader that bypasses this class must."""
        if pending := transfers.current():
            pending.finish_writes(self.url)

    def write_json(self, value: Any) -> None:
        self.write(json.dumps(value, indent=2).encode() + b"\n")

    def create(self, data: bytes) -> None:
        """Write a file that must not exist yet, or raise FileExistsError. Of two rivals, only one succeeds.

        On a disk the file is empty for an instant first.
        """
        self._put(data, "create")

    def _put(self, data: bytes, mode: Literal["create", "overwrite"]) -> None:
        if self.is_web:
            raise VascdaskError(f"cannot write {self}: a web address is read-only; use a path, s3:// or gs://")
        if not (path := self.path):
            with self._asking("write"):
                attributes = _PAGE_ATTRIBUTES if self.url.endswith(".html") else None
                obstore.put(*self.located(len(data)), data, attributes=attributes, mode=mode, use_multipart=False)
            return
        with self._replacing(path, mode) as file:
            file.write(data)

    @contextmanager
    def open_to_write(self) -> Iterator[IO[bytes]]:
        """For what does not fit in memory. One for a store is gathered in a temporary file, and then sent in parts."""
        if path := self.path:
            with self._replacing(path, "overwrite") as file:
                yield file
            return
        with self._explaining_disk(), TemporaryFile() as file:
            yield file
            transfers.check_guard()
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            part_bytes = max(size // UPLOAD_PARTS, LEAST_PART_BYTES)
            with self._asking("write"):
                obstore.put(*self.located(min(size, part_bytes)), file, chunk_size=part_bytes)

    @contextmanager
    def _replacing(self, path: Path, mode: Literal["create", "overwrite"]) -> Iterator[IO[bytes]]:
        unfinished = path.with_name(_PARTIAL + uuid4().hex)
        with self._explaining_disk():
            if not path.parent.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with unfinished.open("w+b") as file:
                    yield file
                transfers.check_guard()
                if mode == "create":
                    path.touch(exist_ok=False)  # not a hard link, which exFAT and many shares lack
                unfinished.replace(path)
            finally:
                unfinished.unlink(missing_ok=True)

    @contextmanager
    def _explaining_disk(self) -> Iterator[None]:
        try:
            yield
        except FileExistsError:
            raise
        except OSError as error:
            raise VascdaskError(f"cannot write {self}: {error.strerror or error}") from error

    def move_to(self, target: "StorePath", size: int = 0) -> None:
        """Rename this file within its store, replacing any file there. On a disk it may be a folder.

        An object store renames by copying. A file whose `size` is too large for that passes through this machine.
        """
        if self.path and target.path:
            target.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.replace(target.path)
        elif size > MOST_COPY_BYTES:
            with target.open_to_write() as file, self._asking("read"):
                file.writelines(obstore.get(*self.located()).stream())
            self.delete_file()
        else:
            self.finish_writes()
            with target._asking("write"):
                obstore.rename(*self.located(), target.located()[1])

    def comparable(self, follow_links: bool = True) -> PurePosixPath:
        """Equal for all the names of one place. It is only for comparing, as it may be in another letter case."""
        return PurePosixPath(self.url if paths.is_url(self.url) else paths.comparable(self.url, follow_links))

    def is_within(self, other: "StorePath") -> bool:
        """Is this `other`, or inside it? Links are followed."""
        return self.comparable().is_relative_to(other.comparable())

    def is_file(self) -> bool:
        if path := self.path:
            return path.is_file()
        store, key = self.located()
        try:
            # A web server in front of a bucket answers 403 for a file that is not there.
            with self._asking("read"), suppress(*[PermissionDeniedError] * self.is_web):
                return bool(key and obstore.head(store, key))
            return False
        except FileNotFoundError:
            return False

    def names(self) -> list[str]:
        """What this folder holds, sorted; nothing if it does not exist."""
        if path := self.path:
            return sorted(name for name in os.listdir(path) if not name.startswith(_PARTIAL)) if path.is_dir() else []
        return sorted({entry.name for entry in self.entries()})

    def entries(self) -> Iterator[Entry]:
        """What this folder holds, in any order. Links are followed."""
        if self.path:
            for name in self.names():
                with suppress(FileNotFoundError):
                    yield _on_disk((self / name).url, name)
        elif not self.is_web:
            store, key = self.located()
            with self._asking("list"):
                found = obstore.list_with_delimiter(store, key or None)
            yield from (Entry(inner.rpartition("/")[2], True) for inner in found["common_prefixes"])
            # Consoles make a folder as an empty object of its name.
            yield from (_in_store(meta, key) for meta in found["objects"] if meta["path"] != key)

    def files(self) -> Iterator[Entry]:
        """This file, named "", or every file under this folder, named by its path from here; in any order."""
        if not paths.is_url(self.url):
            yield from _files_on_disk(self.url, "")
            return
        store, key = self.located()
        with self._asking("list"):
            for batch in [[obstore.head(store, key)]] if self.is_file() else obstore.list(store, key, chunk_size=1000):
                yield from (_in_store(meta, key) for meta in batch)

    def delete(self) -> None:
        """Remove this file or folder, if it exists."""
        if not (path := self.path):
            store, key = self.located()
            with self._asking("delete"):
                for batch in obstore.list(store, key, chunk_size=1000):
                    obstore.delete(store, [entry["path"] for entry in batch])
            if self.is_file():
                self.delete_file()
        elif path.is_dir() and not paths.is_link(self.url):
            shutil.rmtree(path)
        else:
            self.delete_file()

    def delete_file(self) -> None:
        """The same for what cannot be a folder, in one request."""
        if path := self.path:
            transfers.check_guard()
            path.unlink(missing_ok=True)
        else:
            self._change(0, self._delete_object)

    def _delete_object(self) -> None:
        with self._asking("delete"), suppress(FileNotFoundError):
            obstore.delete(*self.located())

    @contextmanager
    def _asking(self, verb: str) -> Iterator[None]:
        """Put a store's failure in one line. Its own text quotes the server's reply, which can hold a key id."""
        self.finish_writes()
        try:
            yield
        except AlreadyExistsError:
            raise FileExistsError(self.url) from None
        except FileNotFoundError:
            if verb == "read":
                raise FileNotFoundError(f"{self} does not exist") from None
            raise VascdaskError(f"cannot {verb} {self}: there is no such bucket or file") from None
        except (BaseError, ValueError) as error:
            status = re.search(r"status code: (\d{3}[ A-Za-z]*)", str(error))
            answer = f"the store answered {status[1].strip()}" if status else f"no answer ({type(error).__name__})"
            raise VascdaskError(f"cannot {verb} {self}: {answer}; check the URL and the credentials") from None


def prefetch(files: Iterable[StorePath]) -> None:
    """Within `transfers.overlapping`, start to fetch files that are about to be read. Each is held until it is."""
    if pending := transfers.current():
        for file in files:
            if file.path:
                return
            pending.start_read(file.url, file.read)


def read_all(files: Sequence[StorePath]) -> Iterator[bytes]:
    """The content of each file in turn. An object store is asked for many at once."""
    if not files or files[0].path:
        yield from (file.read() for file in files)
        return
    for first in range(0, len(files), transfers.PARALLEL_REQUESTS):
        with transfers.overlapping():
            prefetch(batch := files[first : first + transfers.PARALLEL_REQUESTS])
            contents = [file.read() for file in batch]
        yield from contents


def _on_disk(path: str, name: str) -> Entry:
    facts = os.stat(path)
    return Entry(name, stat.S_ISDIR(facts.st_mode), facts.st_size, str(facts.st_mtime_ns), paths.changed_at(facts))


def _files_on_disk(path: str, name: str) -> Iterator[Entry]:
    if (entry := _on_disk(path, name)).is_folder:
        for inner in os.listdir(path):
            yield from _files_on_disk(f"{path}/{inner}", f"{name}/{inner}".lstrip("/"))
    else:
        yield entry


def _in_store(meta: Any, folder: str) -> Entry:
    name, changed = meta["path"].removeprefix(folder).lstrip("/"), meta["last_modified"].timestamp()
    return Entry(name, False, meta["size"], meta["e_tag"] or str(changed), changed)
