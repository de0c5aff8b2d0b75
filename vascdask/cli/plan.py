"""`vascdask plan`."""

import inspect
import time
from datetime import timedelta
from typing import Annotated, Any

from typer import Context, Option

import vascdask
from vascdask.cli.options import given_options
from vascdask.cli.run import run

Output = Annotated[str | None, Option("--output", "-o", metavar="FOLDER", help="Ignored: nothing is written.")]
WHERE = {"threads": "as threads of one process", "processes": "on this machine", "cluster": "on the cluster"}


def plan(context: Context, quiet: bool, **_: Any) -> None:
    """Forecast the time, memory and disk of a run with these options, from a short trial."""
    start = time.perf_counter()
    from vascdask.pipeline.memory import format_bytes

    forecast, importing = vascdask.plan, time.perf_counter() - start
    found = forecast(**given_options(context, "output", "quiet"), progress=not quiet)
    seconds = found.seconds + importing
    rows = {
        "chunk": f"{found.chunk} voxels",
        "workers": f"{found.workers}, {WHERE[found.where]}",
        "time": f"{seconds:.1f} s" if seconds < 100 else f"{timedelta(seconds=round(seconds))} (h:mm:ss)",
        "memory": f"{format_bytes(found.worker_bytes)} a worker, {format_bytes(found.total_bytes)} in all",
        "disk": f"{format_bytes(found.disk_bytes)} at most, {format_bytes(found.result_bytes)} when finished",
        "segments": f"about {float(f'{found.segments:.2g}'):,.0f}",
    }
    for name, text in rows.items():
        print(f"{name:<9} {text}")


# Its options are those of `run`, so that either command can take the other's place on a line.
_options = dict(inspect.signature(run).parameters)
_options["output"] = _options["output"].replace(annotation=Output, default=None)
plan.__signature__ = inspect.Signature([*_options.values()])  # type: ignore[attr-defined]
plan.__annotations__ = {name: option.annotation for name, option in _options.items()}
