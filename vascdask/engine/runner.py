"""Run a stage of numbered tasks. Each saves its result as a marker file, so that an interrupted stage can resume."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from vascdask.core import transfers
from vascdask.core.storage import StorePath
from vascdask.engine.checkpoints import Arrays, FencingToken, load, load_all, save
from vascdask.engine.cluster import Resources, Workers, make_way
from vascdask.engine.progress import stage_progress
from vascdask.engine.window import TaskWindow
from vascdask.errors import VascdaskError

FILES_PER_TASK = 256  # that are deleted
LEAST_IN_FLIGHT = 64  # so that a cluster that scales with its backlog sees one


@dataclass
class StageRunner:
    workers: Workers
    show_progress: bool
    token: FencingToken | None = None
    prepare: Callable[[], None] | None = None  # called by the worker before each task
    seconds: dict[str, float] = field(default_factory=dict)  # that each stage has taken
    steps: Counter[str] = field(default_factory=Counter)  # whose progress each stage has shown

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
        done = [number for number in numbers if f"{number}.npz" in marked]
        results = dict(zip(done, load_all([markers / f"{number}.npz" for number in done]), strict=True))
        on_dask = self.workers.client is not None
        self.steps[stage] += (shown := self.show_progress and bool(numbers))
        label = stage if self.steps[stage] < 2 else f"{stage} {self.steps[stage]}"
        calls = (
            (number, (task, arguments(number), markers / f"{number}.npz", self.token, self.prepare, on_dask))
            for number in numbers
            if number not in results
        )
        with (
            stage_progress(label, len(numbers), len(results), shown) as advance,
            TaskWindow[int](self.workers, stage, LEAST_IN_FLIGHT, resources, meanwhile) as window,
        ):
            for number, result in window.map(_run_and_mark, calls):
                results[number] = result
                advance()
        self.seconds[stage] = self.seconds.get(stage, 0) + time.perf_counter() - start
        return {number: results[number] for number in numbers}

    def delete(self, stage: str, markers: StorePath, files: list[StorePath]) -> None:
        """Have the workers delete files that no task needs any more."""
        firsts, step = range(0, len(files), FILES_PER_TASK), FILES_PER_TASK
        replace(self, show_progress=False).run(stage, markers, _delete, firsts, lambda n: (files[n : n + step],))


class _AlreadyFinished(VascdaskError):
    """Ends a second copy of a task."""


def _delete(files: list[StorePath]) -> Arrays:
    for file in files:
        file.delete_file()
    return {}


def _run_and_mark(
    task: Callable[..., Arrays],
    arguments: tuple[Any, ...],
    marker: StorePath,
    token: FencingToken | None,
    prepare: Callable[[], None] | None,
    on_dask: bool,
) -> Arrays:
    """Run a task, which writes only while its run holds the token and no other copy of it has finished.

    Dask starts a task again when its worker stops or falls silent, so the first copy can outlast the stage. Its inputs
    may be freed by then, and a deleted chunk of a Zarr array reads as zeros.
    """

    def guard() -> None:
        if token:
            token.check()
        if marker.is_file():
            raise _AlreadyFinished(f"another copy of the task has written {marker}")

    if prepare:
        prepare()
    try:
        if marker.path:  # in an object store, only the task's writes wait for the answer
            guard()
        with transfers.overlapping(token.token if token else None, guard) as pending:
            result = task(*arguments)
            pending.reads.clear()
            if on_dask and not marker.path:
                make_way()
        guard()
    except _AlreadyFinished:
        return load(marker)
    save(marker, result)
    return result
