"""Overlap the requests to an object store with each other and with computing, as each waits tens of milliseconds.

Within `overlapping`, `StorePath` starts the reads that are announced by `prefetch`, and finishes its writes in the
background. The thread that opened the block still sees its own writes, in order.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

PARALLEL_REQUESTS = 128  # of one task, which then fetches the 216 stored chunks of a typical window in two rounds
UNSENT_BYTES = 2**26  # that one task may hold; with more, it waits for the store


@dataclass
class Transfers:
    """The unfinished requests of one thread, by URL."""

    pool: ThreadPoolExecutor
    run: bytes | None  # names a time in which no array's metadata changes once it has been read
    guard: Callable[[], None] | None  # raises if what the thread has read so far must not be written
    permission: Future[None] | None = None  # a call of the guard since the last read, which later writes wait for
    reads: dict[str, Future[bytes]] = field(default_factory=dict)
    _writes: dict[str, tuple[Future[None], int]] = field(default_factory=dict)
    _unsent: int = 0

    def start_read(self, url: str, read: Callable[[], bytes]) -> None:
        if url not in self.reads:
            self._finish_write(url)
            self.reads[url] = self.pool.submit(read)

    def start_write(self, url: str, size: int, write: Callable[[], None]) -> None:
        def write_if_permitted(permission: Future[None] | None) -> None:
            if permission:
                permission.result()
            write()

        if self.guard and not self.permission:
            self.permission = self.pool.submit(self.guard)
        self.reads.pop(url, None)
        self._finish_write(url)
        while self._unsent > UNSENT_BYTES:
            self._finish_write(next(iter(self._writes)))
        self._writes[url] = self.pool.submit(write_if_permitted, self.permission), size
        self._unsent += size

    def finish_writes(self, prefix: str = "") -> None:
        """Wait for the writes to URLs that start so, and raise the first error."""
        for url in [url for url in self._writes if url.startswith(prefix)]:
            self._finish_write(url)

    def _finish_write(self, url: str) -> None:
        if url in self._writes:
            future, size = self._writes.pop(url)
            self._unsent -= size
            future.result()


_thread = threading.local()  # not a context variable, which Dask would hand on to the worker's next task


def current() -> Transfers | None:
    return getattr(_thread, "transfers", None)


def check_guard() -> None:
    """Called before a write that does not pass through `Transfers.start_write`."""
    if (transfers := current()) and transfers.guard:
        transfers.guard()


@contextmanager
def overlapping(run: bytes | None = None, guard: Callable[[], None] | None = None) -> Iterator[Transfers]:
    """When the block ends without an error, all its writes are in the store. Within another, it joins that one."""
    if outer := current():
        yield outer
        return
    transfers = _thread.transfers = Transfers(ThreadPoolExecutor(PARALLEL_REQUESTS), run, guard)
    try:
        yield transfers
        transfers.finish_writes()
    finally:
        _thread.transfers = None
        transfers.pool.shutdown(cancel_futures=True)
