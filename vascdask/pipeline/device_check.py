"""Refuse `--device cuda` before a run starts, if its tasks would find no GPU."""

from typing import Any

from vascdask.core.devices import dask_resources, open_device
from vascdask.engine.cluster import format_resources, on_scheduler
from vascdask.engine.window import run_tasks
from vascdask.errors import VascdaskError


def check_device(name: str, scheduler: Any) -> None:
    """Open the device where the tasks will run: on this machine or, with a `scheduler`, on one of its workers."""
    if not (needed := dask_resources(name)):
        return
    if not scheduler:
        return _open(name)
    with on_scheduler(scheduler) as workers:
        present = workers.describe()  # a cluster that has no workers yet may be starting them
        if present and not any(needed.keys() <= worker["resources"].keys() for worker in present):
            raise VascdaskError(
                f"--device {name} needs a GPU, and no worker of the cluster offers one; "
                f"start those that have one with --resources {format_resources(needed)}"
            )
        run_tasks(workers, "device", _open, [(name,)], needed)


def _open(name: str) -> None:
    """A device cannot be sent back to the client."""
    open_device(name)
