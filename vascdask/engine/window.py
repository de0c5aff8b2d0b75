"""Keep a bounded number of tasks in flight, so that neither the client nor the scheduler holds a whole stage."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, Generic, Self, TypeVar

from vascdask.engine.cluster import Resources, Workers

Label = TypeVar("Label")

TASKS_PER_SLOT = 2  # one running, and one waiting
REFILL_SHARE = 1 / 8  # of the window; tasks cost the client and the scheduler less when many are submitted together
POLL_SECONDS = 1.0  # between checks that the cluster is still there


@dataclass
class TaskWindow(Generic[Label]):
    """The unfinished tasks of one stage, each under a label of the caller's. Leaving the `with` block cancels them."""

    workers: Workers
    stage: str
    least_size: int = 1
    resources: Resources | None = None  # that each task needs of its worker
    meanwhile: Callable[[], None] | None = None  # called once, when the client would first wait for other processes
    _running: dict[Future, Label] = field(default_factory=dict, init=False)
    _ended: SimpleQueue[Future] = field(default_factory=SimpleQueue, init=False)

    def __enter__(self) -> Self:
        if self.resources:
            self.workers.check_resources(self.stage, self.resources)
        return self

    def __exit__(self, *_: object) -> None:
        for future in self._running:
            future.cancel()

    def submit(self, label: Label, task: Callable[..., Any], *arguments: Any) -> None:
        """Start a task. Call `collect` first, to make room for it."""
        self._submit_all(task, [(label, arguments)])

    def collect(self, *, until_empty: bool = False, room: int = 1) -> Iterator[tuple[Label, Callable[[], Any]]]:
        """Wait until there is `room` for more tasks, or until none is left.

        For each task that ends, yields its label and a function that returns its result or raises its error.
        """
        while self._running:
            if self._room() >= room and not until_empty and self._ended.empty():
                return
            if self.meanwhile and self.workers.client:
                self.meanwhile()
                self.meanwhile = None
            future = None
            with suppress(Empty):
                future = self._ended.get(timeout=POLL_SECONDS)
            if future:
                yield self._running.pop(future), partial(self.workers.result, future, self.stage)

    def map(self, task: Callable[..., Any], calls: Iterable[tuple[Label, tuple]]) -> Iterator[tuple[Label, Any]]:
        """Run `task` for each label and its arguments, and yield the labels and results as the tasks end.

        `calls` is read only as there is room, and the first error is raised.
        """
        calls = iter(calls)
        while batch := list(islice(calls, max(self._room(), 1))):
            self._submit_all(task, batch)
            room = max(int(REFILL_SHARE * len(self._running)), 1)
            yield from ((ended, result()) for ended, result in self.collect(room=room))
        yield from ((ended, result()) for ended, result in self.collect(until_empty=True))

    def _room(self) -> int:
        """Raises if the cluster has failed."""
        return max(TASKS_PER_SLOT * self.workers.slots(), self.least_size) - len(self._running)

    def _submit_all(self, task: Callable[..., Any], calls: list[tuple[Label, tuple]]) -> None:
        futures = self.workers.submit_all(self.stage, task, [arguments for _, arguments in calls], self.resources)
        for future, (label, _) in zip(futures, calls, strict=True):
            self._running[future] = label
            future.add_done_callback(self._ended.put)


def run_tasks(
    workers: Workers,
    stage: str,
    task: Callable[..., Any],
    arguments: Iterable[tuple],
    resources: Resources | None = None,
) -> list[Any]:
    """Run `task` with each tuple of arguments, and return the results in order. Nothing is checkpointed."""
    with TaskWindow[int](workers, stage, resources=resources) as window:
        results = dict(window.map(task, enumerate(arguments)))
    return [results[number] for number in range(len(results))]
