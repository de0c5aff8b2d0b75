"""Show how far each stage has come, and how long it has left."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

LOG_SECONDS = 30  # between lines, where there is no terminal to redraw


@contextmanager
def stage_progress(name: str, total: int, done: int, shown: bool) -> Iterator[Callable[[], None]]:
    """Yields a function to call as each task ends."""
    console = Console(stderr=True, force_jupyter=False)  # in a notebook, a bar would need ipywidgets
    live = shown and sys.stderr.isatty()
    columns = (
        TextColumn("{task.description:<10}"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    start = logged = time.monotonic()
    count = done
    with Progress(*columns, console=console, disable=not live, speed_estimate_period=600) as bar:
        task = bar.add_task(name, total=total, completed=done)

        def advance() -> None:
            nonlocal count, logged
            count += 1
            bar.advance(task)
            if shown and not live and count < total and time.monotonic() - logged > LOG_SECONDS:
                logged = time.monotonic()
                left = timedelta(seconds=round((logged - start) / (count - done) * (total - count)))
                print(f"{name:<10} {count}/{total}, {left} left", file=sys.stderr, flush=True)

        yield advance
    if shown and not live:
        reused = f", {done} reused" if done else ""
        print(f"{name:<10} {total}/{total} in {time.monotonic() - start:.1f} s{reused}", file=sys.stderr, flush=True)
