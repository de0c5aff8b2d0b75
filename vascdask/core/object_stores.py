"""Clients of object stores and web servers, with their time limits and retries."""

import math
from datetime import timedelta
from functools import lru_cache
from typing import Any

from obstore.exceptions import BaseError
from obstore.store import HTTPStore, ObjectStore, from_url

from vascdask.errors import VascdaskError

WEB_SCHEMES = ("http://", "https://")
RETRY_SECONDS = 30  # for how long a request is repeated while a store is busy, broken or out of reach
STALL_SECONDS = 20  # of silence, after which a request is given up and repeated
SLOWEST_BYTES_PER_SECOND = 10_000  # of one upload, which may share a slow link with a hundred others


def slowest_upload_seconds(size: int) -> int:
    """What the slowest upload takes, rounded up to a power of four so that few stores are opened."""
    return 4 ** math.ceil(math.log(size / SLOWEST_BYTES_PER_SECOND, 4)) if size > SLOWEST_BYTES_PER_SECOND else 0


@lru_cache
def open_store(root: str, upload_seconds: int = 0) -> ObjectStore:
    """The HTTP client counts the time in which it sends a request as silence, so an upload needs longer limits."""
    seconds = timedelta(seconds=1)
    options: dict[str, Any] = {
        # Plain HTTP is used only where the user's own URL or endpoint names it.
        "client_options": {
            "allow_http": True,
            "read_timeout": (STALL_SECONDS + upload_seconds) * seconds,
            "timeout": timedelta(hours=1) + upload_seconds * seconds,
        },
        "retry_config": {
            "max_retries": 15 if upload_seconds else 100,  # fifteen pauses take about RETRY_SECONDS
            "retry_timeout": (RETRY_SECONDS + upload_seconds) * seconds,
            "backoff": {"init_backoff": seconds / 10, "max_backoff": 5 * seconds, "base": 3},
        },
    }
    try:
        return HTTPStore(root, **options) if root.startswith(WEB_SCHEMES) else from_url(root, **options)
    except (BaseError, ValueError):
        raise VascdaskError(f"cannot open {root}: check the URL (s3://, gs://, https://) and the credentials") from None
