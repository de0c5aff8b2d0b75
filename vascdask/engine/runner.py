"""Run a stage: one task per number, a bounded window of them in flight, each leaving a marker when it is done."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from vascdask.core.storage import StorePath
from vascdask.engine.checkpoints import Arrays, FencingToken, load, save
from vascdask.engine.cluster import Workers
from vascdask.engine.progress import stage_progress

TASKS_PER_SLOT = 2  # in flight: one running, one waiting
LEAST_IN_FLIGHT = 64  # so that a cluster that scales with its backlog sees one
POLL_SECONDS = 1.0


@dataclass
class StageRunner:
    workers: Workers
    shown: bool
    turn: FencingToken | None = None
    prepare: Callable[[], None] | None = None  # called by the worker before each task
    seconds: dict[str, float] = field(default_factory=dict)

    def run(
        self,
        name: str,
        markers: StorePath,
        task: Callable[..., Arrays],
        numbers: Iterable[int],
        arguments: Callable[[int], tuple[Any, ...]],
        meanwhile: Callable[[], None] | None = None,
    ) -> dict[int, Arrays]:
        """What `task(*arguments(number))` returns for each number, in order. Finished tasks are not run again.

        A task writes its bulky output itself, and returns only what the client needs. The client calls `meanwhile`
        once, while other processes are busy with the first tasks.
        """
        start, numbers, marked = time.perf_counter(), list(numbers), set(markers.names())
        results = {number: load(markers / f"{number}.npz") for number in numbers if f"{number}.npz" in marked}
        waiting, running = (number for number in numbers if number not in results), dict[Future, int]()
        with stage_progress(name, len(numbers), len(results), self.shown and bool(numbers)) as advance:
            try:
                while len(results) < len(numbers):
                    window = max(TASKS_PER_SLOT * self.workers.slots(), LEAST_IN_FLIGHT)
                    for number in islice(waiting, max(window - len(running), 0)):
                        marker = markers / f"{number}.npz"
                        call = (task, arguments(number), marker, self.turn, self.prepare)
                        running[self.workers.submit(_marked, *call)] = number
                    if meanwhile and self.workers.client:
                        meanwhile()
                        meanwhile = None
                    for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                        results[running.pop(future)] = self.workers.result(future, name)
                        advance()
            finally:
                for future in running:
                    future.cancel()
        self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - start
        return {number: results[number] for number in numbers}


def _marked(
    task: Callable[..., Arrays],
    arguments: tuple[Any, ...],
    marker: StorePath,
    turn: FencingToken | None,
    prepare: Callable[[], None] | None,
) -> Arrays:
    if prepare:
        prepare()
    check = turn.check if turn else lambda: None
    check()
    result = task(*arguments)
    check()
    save(marker, result)
    return result
