"""A claim on a folder that only one process can hold, on a disk or in an object store, and that outlives no holder."""

import json
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from uuid import uuid4

import psutil

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError

RENEW_SECONDS = 15
EXPIRY_SECONDS = 120  # a holder on another machine that is silent for this long is taken for dead

_held: set[str] = set()  # by this process, which may have failed to delete the claims of others that it once held


class Busy(VascdaskError):
    """Someone else holds the lease."""


@contextmanager
def lease(folder: StorePath, what: StorePath) -> Iterator[None]:
    """Hold the lease on `what`, kept in `folder`. Claims are numbered, and only one process can create the next."""
    dead, token, released = _find_dead_claims(folder, what), uuid4().hex, threading.Event()
    claim = folder / str(max(map(int, dead), default=0) + 1)
    _held.add(token)
    try:
        claim.create(_encode_claim(token))
    except FileExistsError:
        _held.remove(token)
        raise Busy(f"{what} is in use by another run") from None

    def renew() -> None:
        while not released.wait(RENEW_SECONDS):
            with suppress(OSError, VascdaskError):
                claim.write(_encode_claim(token))

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        # Since the first look, the lease may have been taken, freed and taken again under a lower number.
        for name in _find_dead_claims(folder, what, but=claim.name):
            (folder / name).delete()
        yield
    finally:
        released.set()
        renewer.join()
        _held.remove(token)
        with suppress(OSError, VascdaskError):  # a claim that stays behind expires
            if claim.read_json()["token"] == token:
                claim.delete()


def is_held(folder: StorePath) -> bool:
    try:
        _find_dead_claims(folder, folder)
    except Busy:
        return True
    return False


def _find_dead_claims(folder: StorePath, what: StorePath, but: str = "") -> list[str]:
    """Raises Busy if any claim is alive."""
    names = [name for name in folder.names() if name.isdigit() and name != but]
    for name in names:
        with suppress(FileNotFoundError):
            if holder := _live_holder(folder / name):
                raise Busy(f"{what} is in use by {holder}")
    return names


def _live_holder(claim: StorePath) -> str | None:
    """Who holds the claim, if they are alive."""
    if not (text := claim.read()):  # it is being created, or its machine lost power
        return "another run" if claim.path and time.time() - claim.path.stat().st_mtime < EXPIRY_SECONDS else None
    holder = json.loads(text)
    if holder.get("machine") != _machine_id():
        alive = time.time() - holder["renewed"] < EXPIRY_SECONDS
    elif holder["pid"] == os.getpid():
        alive = holder["token"] in _held
    else:
        try:
            process = psutil.Process(holder["pid"])
            alive = abs(_start_time(process) - holder["born"]) < 2 and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            alive = False
    return f"process {holder['pid']} on {holder['host']}" if alive else None


def _encode_claim(token: str) -> bytes:
    me = {
        "host": socket.gethostname(),
        "machine": _machine_id(),
        "pid": os.getpid(),
        "born": _start_time(psutil.Process()),
    }
    return json.dumps(me | {"token": token, "renewed": time.time()}).encode()


def _start_time(process: psutil.Process) -> float:
    """Seconds after boot, which setting the clock does not change."""
    return process.create_time() - psutil.boot_time()


@cache
def _machine_id() -> str:
    """The same only for processes that can see each other's ids. Containers and cloned machines can share a name."""
    if not psutil.LINUX:
        return socket.gethostname()
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip() + os.readlink("/proc/self/ns/pid")
