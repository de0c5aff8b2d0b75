"""A short string that changes whenever a file does, found without reading any."""

import hashlib
import re
from collections.abc import Iterable, Iterator

from vascdask.storage import Place

_DIGEST_BYTES = 16
LITTER = re.compile(r"(^|/)(\.DS_Store|\._[^/]*|Thumbs\.db|desktop\.ini)$")  # what looking at a folder leaves in it


def fingerprint(places: Iterable[Place], view: object) -> str:
    """Of every file at or under `places`, and of which `view` of them is taken.

    Digests are summed, so that a listing can be streamed in whatever order it comes.
    """
    total = _digest(view) + sum(_digest(stamp) for place in places for stamp in _stamps(place))
    return f"{total % 256**_DIGEST_BYTES:0{2 * _DIGEST_BYTES}x}"


def _digest(value: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(value).encode(), digest_size=_DIGEST_BYTES).digest())


def _stamps(place: Place) -> Iterator[tuple[object, ...]]:
    """Results hold digests of these, so their form must stay."""
    is_local = bool(place.path)
    for file in place.files():
        if not LITTER.search(file.name):
            times = (int(file.version),) if is_local else (file.version, file.changed)
            yield file.name and f"/{file.name}", file.size, *times
