"""What has become of each dataset: one small file each, written only by the pass that holds its claim."""

import hashlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from vascdask.core.lease import is_held, lease
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.results.guard import OutputFolder
from vascdask.results.layouts import ARCHIVE, ARCHIVE_RECORD_NAME

FORMAT_VERSION = 1
RESULTS_NAME = "results"
RUNNING, INTERRUPTED, RETRYING, FAILED, DONE = "running", "interrupted", "retrying", "failed", "done"
READERS = 16  # requests to an object store at once
SLUG_LETTERS = 60


@dataclass
class Record:
    """One version of a dataset. Times are in UTC."""

    dataset: str
    version: int
    files: str  # a digest of them
    settings: str  # likewise
    state: str = RUNNING
    attempts: int = 0
    cause: str = ""
    started: str = ""
    finished: str = ""
    overwrite: bool = False  # its folder may hold a result that was never recorded as done, and is out of date
    figures: dict[str, Any] = field(default_factory=dict)

    @property
    def result(self) -> str:
        """Its folder within the archive."""
        return f"{RESULTS_NAME}/{key_of(self.dataset)}/v{self.version}"


def key_of(dataset: str) -> str:
    """A name that is safe in any file system, URL or shell, and differs for each dataset."""
    slug = re.sub(r"[^A-Za-z0-9_.-]+", "_", dataset)[-SLUG_LETTERS:].lstrip(".-")
    return f"{slug}-{hashlib.blake2b(ascii(dataset).encode(), digest_size=5).hexdigest()}".lstrip("-")


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Ledger:
    def __init__(self, archive: StorePath) -> None:
        if not (archive / ARCHIVE_RECORD_NAME).is_file():
            raise VascdaskError(f"{archive} is not an archive: it has no {ARCHIVE_RECORD_NAME}")
        if (archive / ARCHIVE_RECORD_NAME).read_json()["format_version"] > FORMAT_VERSION:
            raise VascdaskError(f"{archive} is in a newer format; upgrade vascdask to open it")
        self.archive, self._folder = archive, archive / "ledger"
        self._versions: dict[str, str] = {}
        self.histories: dict[str, list[Record]] = {}  # by dataset, the oldest first
        self.refresh()

    @classmethod
    def start(cls, archive: StorePath) -> "Ledger":
        """Open an archive, or make one in a new or empty folder."""
        if not OutputFolder(archive, ARCHIVE).check():
            (archive / ARCHIVE_RECORD_NAME).write_json({"format_version": FORMAT_VERSION})
        return cls(archive)

    def refresh(self) -> bool:
        """Read the files that have changed. Were there any?"""
        versions = {e.name: e.version for e in self._folder.entries() if e.name.endswith(".json") and e.name[0] != "."}
        new = [self._folder / name for name, version in versions.items() if self._versions.get(name) != version]
        with ThreadPoolExecutor(READERS) as pool:
            for history in (map if self.archive.path else pool.map)(_read, new):
                self.histories[history[0].dataset] = history
        self._versions = versions
        return bool(new)

    def latest(self, dataset: str) -> Record | None:
        return self.histories[dataset][-1] if dataset in self.histories else None

    def first_version(self, dataset: str) -> int:
        """For a dataset with no record. Results whose record was lost are kept."""
        names = (self.archive / RESULTS_NAME / key_of(dataset)).names()
        return max((int(name[1:]) for name in names if re.fullmatch(r"v[0-9]+", name)), default=0) + 1

    def claim(self, dataset: str) -> AbstractContextManager[None]:
        return lease(self._claims(dataset), StorePath(dataset))

    def reread(self, dataset: str) -> None:
        with suppress(FileNotFoundError):
            self.histories[dataset] = _read(self._file(dataset))

    def write(self, record: Record) -> None:
        history = [*(old for old in self.histories.get(record.dataset, ()) if old.version < record.version), record]
        self._file(record.dataset).write_json([vars(version) for version in history])
        self.histories[record.dataset] = history

    def state_of(self, record: Record) -> str:
        """A killed pass leaves its records as running."""
        return INTERRUPTED if record.state == RUNNING and not is_held(self._claims(record.dataset)) else record.state

    def _file(self, dataset: str) -> StorePath:
        return self._folder / f"{key_of(dataset)}.json"

    def _claims(self, dataset: str) -> StorePath:
        return self.archive / "claims" / key_of(dataset)


def _read(file: StorePath) -> list[Record]:
    try:
        return [Record(**version) for version in json.loads(file.read())]
    except (ValueError, TypeError) as error:
        raise VascdaskError(f"the record {file} is damaged ({error}); delete it, and it is traced again") from None
