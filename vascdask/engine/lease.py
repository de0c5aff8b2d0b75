"""A claim on a folder that only one process can hold, on a disk or in an object store, and that outlives no holder."""

import json
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import obstore.exceptions
import psutil

from vascdask.errors import VascdaskError
from vascdask.storage import Place

RENEW_SECONDS = 15
EXPIRY_SECONDS = 120  # a holder on another machine that is silent for this long is taken for dead


class Busy(VascdaskError):
    """Someone else holds the lease."""


@contextmanager
def lease(folder: Place, what: Place) -> Iterator[None]:
    """Hold the lease on `what`, kept in `folder`. Claims are numbered, and only one process can create the next."""
    numbers = [int(name) for name in folder.names() if name.isdigit()]
    claim = folder / str(max(numbers, default=0) + 1)
    try:
        if numbers and _alive(holder := (folder / str(max(numbers))).read_json()):
            raise Busy(f"{what} is in use by process {holder['pid']} on {holder['host']}")
        claim.create(_record())
    except FileExistsError:
        raise Busy(f"{what} is in use by another run") from None
    except FileNotFoundError:
        raise Busy(f"{what} has just changed hands; try again") from None
    released = threading.Event()

    def renew() -> None:
        while not released.wait(RENEW_SECONDS):
            with suppress(OSError, VascdaskError, obstore.exceptions.BaseError):
                claim.write(_record())

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        # Older claims go first, so that the newest that anyone can see is never a dead one's.
        for number in [*numbers, claim.name]:
            (folder / str(number)).delete()


def _record() -> bytes:
    me = {"host": socket.gethostname(), "pid": os.getpid(), "born": psutil.Process().create_time()}
    return json.dumps(me | {"renewed": time.time()}).encode()


def _alive(holder: dict) -> bool:
    if holder["host"] != socket.gethostname():
        return time.time() - holder["renewed"] < EXPIRY_SECONDS
    try:
        process = psutil.Process(holder["pid"])
        return abs(process.create_time() - holder["born"]) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
