"""A short string that changes whenever an input does, found without reading its voxels.

Results and archives store these fingerprints, so the text that is hashed is part of their format. It is written from
explicit data, and no name in the code takes part in it.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from numbers import Integral, Real

import numpy as np

from vascdask.core.storage import StorePath

_DIGEST_BYTES = 16
LITTER = re.compile(r"(^|/)(\.DS_Store|\._[^/]*|Thumbs\.db|desktop\.ini)$")  # what looking at a folder leaves in it
CONVERSION_WORK_NAME = "vascdask-converting"  # a folder in an image that is being replaced, and no part of that image


class Description:
    """Which voxels of its files an array reads. The tag, the keys and their order are stored, and must not change."""

    def __init__(self, tag: str, facts: dict[str, object]) -> None:
        self.text = f"{tag}({', '.join(f'{key}={_format(value)}' for key, value in facts.items())})"


def fingerprint(places: Iterable[StorePath], description: Description) -> str:
    """The fingerprint of every file at or under `places`, and of which voxels are taken from them.

    Digests are summed, so that a listing can be streamed in whatever order it comes.
    """
    total = _digest(description) + sum(_digest(stamp) for place in places for stamp in _list_stamps(place))
    return f"{total % 256**_DIGEST_BYTES:0{2 * _DIGEST_BYTES}x}"


def _digest(value: object) -> int:
    return int.from_bytes(hashlib.blake2b(_format(value).encode(), digest_size=_DIGEST_BYTES).digest())


def _format(value: object) -> str:
    match value:
        case Description():
            return value.text
        case StorePath():
            return Description("Place", {"url": value.url}).text
        case tuple():
            return f"({', '.join(map(_format, value))}{',' * (len(value) == 1)})"
        case np.dtype():
            return f"dtype('{value.str if value.byteorder in '<>' else value.name}')"
        case None | bool() | str():
            return repr(value)
        case Integral():
            return str(int(value))
        case Real():
            return str(float(value))
    raise TypeError(f"a fingerprint cannot hold a {type(value).__name__}")


def _list_stamps(place: StorePath) -> Iterator[tuple[object, ...]]:
    """The name, size and time of change of each file."""
    is_local = bool(place.path)
    for file in place.files():
        if not LITTER.search(file.name) and not file.name.startswith(f"{CONVERSION_WORK_NAME}/"):
            times = (int(file.version),) if is_local else (file.version, file.changed)
            yield file.name and f"/{file.name}", file.size, *times
