"""Process one dataset, and tell transient faults from lasting ones."""

import errno
import math
from typing import Any

from obstore.exceptions import BaseError, GenericError

from vascdask.commands.run.settings_file import Options
from vascdask.commands.run.tracing import VIEW_OPTIONS
from vascdask.commands.run.workflow import run_workflow
from vascdask.core.storage import StorePath
from vascdask.engine import cluster
from vascdask.errors import VascdaskError
from vascdask.results.measures import open_measures
from vascdask.volumes import open_source

SMALL_VOXELS = 2**26  # a few seconds of one core: less than is lost by sharing it out, stage by stage
LASTING_ERRNOS = {None, errno.ENOENT, errno.EISDIR, errno.ENOTDIR, errno.EINVAL, errno.ELOOP, errno.ENAMETOOLONG}


def is_small(place: StorePath, options: Options) -> bool:
    view = {name: options[name] for name in VIEW_OPTIONS if name in options}
    return math.prod(open_source(place, **view, is_mask=True).array.shape) <= SMALL_VOXELS  # a mask is not sampled


def process(place: StorePath, output: StorePath, options: Options, workers: cluster.Workers) -> dict[str, Any]:
    """Returns the dataset's figures in the cohort table."""
    result = run_workflow(place, output, options | {"scheduler": workers})
    measures = open_measures(result.folder)
    totals = (measures.summary["totals"] if measures else {}) | result.summary["totals"]
    return {"vascdask_version": result.summary["vascdask_version"]} | totals


def process_alone(place: StorePath, output: StorePath, options: Options) -> dict[str, Any]:
    """The task for a small dataset: all of it, on the worker's own thread."""
    return process(place, output, options, cluster.in_this_thread())


def is_transient(error: BaseException | None) -> bool:
    """Does the fault lie with the machines, the disks or the network, rather than with the data or the settings?"""
    while error is not None:
        if isinstance(error, cluster.ClusterFault | MemoryError | GenericError | ConnectionError | TimeoutError):
            return True
        if isinstance(error, OSError) and error.errno not in LASTING_ERRNOS:
            return True
        error = error.__cause__ or error.__context__
    return False


def cause_of(error: Exception) -> str:
    if isinstance(error, BaseError):  # its text quotes the server's reply, which can hold a key id
        return f"the object store answered {type(error).__name__}"
    return " ".join((str(error) if isinstance(error, VascdaskError | OSError) else repr(error)).split())
