"""A short string that changes whenever a file does, found without reading any."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import obstore

from vascdask.storage import Place

_DIGEST_BYTES = 16


def fingerprint(places: Iterable[Place], view: object) -> str:
    """Of every file at or under `places`, and of which `view` of them is taken.

    Digests are summed, so that a listing can be streamed in whatever order it comes.
    """
    total = _digest(view) + sum(_digest(stamp) for place in places for stamp in _stamps(place))
    return f"{total % 256**_DIGEST_BYTES:0{2 * _DIGEST_BYTES}x}"


def _digest(value: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(value).encode(), digest_size=_DIGEST_BYTES).digest())


def _stamps(place: Place) -> Iterator[tuple[object, ...]]:
    if place.path:
        yield from _local_stamps(place.path, "")
        return
    store, key = place.located()
    for batch in [[obstore.head(store, key)]] if place.is_file() else obstore.list(store, key, chunk_size=1000):
        for entry in batch:
            yield entry["path"].removeprefix(key), entry["size"], entry["e_tag"], entry["last_modified"].timestamp()


def _local_stamps(path: os.DirEntry[str] | Path, name: str) -> Iterator[tuple[object, ...]]:
    if path.is_dir():
        with os.scandir(path) as entries:
            for entry in entries:
                yield from _local_stamps(entry, f"{name}/{entry.name}")
    else:
        status = path.stat()
        yield name, status.st_size, status.st_mtime_ns
