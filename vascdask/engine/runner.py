"""Run a stage of numbered tasks. Each saves its result as a marker file, so that an interrupted stage can resume."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from vascdask.core.storage import StorePath
from vascdask.engine.checkpoints import Arrays, FencingToken, load, save
from vascdask.engine.cluster import Resources, Workers
from vascdask.engine.progress import stage_progress
from vascdask.engine.window import TaskWindow

LEAST_IN_FLIGHT = 64  # so that a cluster that scales with its backlog sees one


@dataclass
class StageRunner:
    workers: Workers
    show_progress: bool
    token: FencingToken | None = None
    prepare: Callable[[], None] | None = None  # called by the worker before each task
    seconds: dict[str, float] = field(default_factory=dict)  # that each stage has taken

    def run(
        self,
        stage: str,
        markers: StorePath,
        task: Callable[..., Arrays],
        numbers: Iterable[int],
        arguments: Callable[[int], tuple[Any, ...]],
        meanwhile: Callable[[], None] | None = None,
        *,
        resources: Resources | None = None,
    ) -> dict[int, Arrays]:
        """Return the result of `task(*arguments(number))` for each number, in order. Finished tasks are not run again.

        A task writes its bulky output itself, and returns only what the client needs. The client calls `meanwhile`
        once, while other processes are busy with the first tasks. On a Dask cluster, each task runs on a worker that
        has the given `resources` free, such as {"GPU": 1}.
        """
        start, numbers, marked = time.perf_counter(), list(numbers), set(markers.names())
        results = {number: load(markers / f"{number}.npz") for number in numbers if f"{number}.npz" in marked}
        calls = (
            (number, (task, arguments(number), markers / f"{number}.npz", self.token, self.prepare))
            for number in numbers
            if number not in results
        )
        with (
            stage_progress(stage, len(numbers), len(results), self.show_progress and bool(numbers)) as advance,
            TaskWindow[int](self.workers, stage, LEAST_IN_FLIGHT, resources, meanwhile) as window,
        ):
            for number, result in window.map(_run_and_mark, calls):
                results[number] = result
                advance()
        self.seconds[stage] = self.seconds.get(stage, 0) + time.perf_counter() - start
        return {number: results[number] for number in numbers}


def _run_and_mark(
    task: Callable[..., Arrays],
    arguments: tuple[Any, ...],
    marker: StorePath,
    token: FencingToken | None,
    prepare: Callable[[], None] | None,
) -> Arrays:
    if prepare:
        prepare()
    check = token.check if token else lambda: None
    check()
    result = task(*arguments)
    check()
    save(marker, result)
    return result
