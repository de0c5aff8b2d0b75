"""Refuse `--device cuda` before a run starts, if its tasks would find no GPU."""

from typing import Any

from vascdask.core.devices import dask_resources, open_device
from vascdask.engine.cluster import format_resources, on_scheduler
from vascdask.engine.options import ClusterOptions
from vascdask.engine.window import run_tasks
from vascdask.errors import VascdaskError
from vascdask.pipeline.user_segmenters.onnx_model import check_provider


def check_device(name: str, scheduler: Any, for_model: bool = False) -> None:
    """Open the device where the tasks will run: on this machine or, with a `scheduler`, on one of its workers."""
    if not (needed := dask_resources(name)):
        return
    if not scheduler:
        return _open(name, for_model)
    with on_scheduler(scheduler) as workers:
        present = workers.describe()  # a cluster that has no workers yet may be starting them
        if present and not any(needed.keys() <= worker["resources"].keys() for worker in present):
            raise VascdaskError(
                f"--device {name} needs a GPU, and no worker of the cluster offers one; "
                f"start those that have one with --resources {format_resources(needed)}"
            )
        run_tasks(workers, "device", _open, [(name, for_model)], needed)


def workers_for_device(name: str, for_model: bool, workers: Any, scheduler: Any) -> Any:
    """By default one worker runs a network on this machine's GPU, as the memory that it takes there is not known."""
    is_open = for_model and dask_resources(name) and workers is None
    return 1 if is_open and not ClusterOptions.of(None, scheduler).scheduler else workers


def _open(name: str, for_model: bool) -> None:
    """A device cannot be sent back to the client."""
    (check_provider if for_model else open_device)(name)
