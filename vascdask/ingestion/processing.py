"""Process one dataset, and tell passing faults from lasting ones."""

import errno
import math
from typing import Any

from obstore.exceptions import GenericError

from vascdask.engine import cluster
from vascdask.errors import VascdaskError
from vascdask.following import follow
from vascdask.measures.folder import open_measures
from vascdask.settings_file import Options
from vascdask.storage import Place
from vascdask.volumes import open_source

SMALL_VOXELS = 2**26  # a few seconds of one core: less than is lost by sharing it out, stage by stage
LASTING_ERRNOS = {None, errno.ENOENT, errno.EISDIR, errno.ENOTDIR, errno.EINVAL, errno.ELOOP, errno.ENAMETOOLONG}


def is_small(place: Place, options: Options) -> bool:
    view = {name: options[name] for name in ("voxel_size", "channel", "time", "series") if name in options}
    return math.prod(open_source(place, **view).array.shape) <= SMALL_VOXELS


def process(place: Place, output: Place, options: Options, workers: cluster.Workers) -> dict[str, Any]:
    """Returns the dataset's figures in the cohort table."""
    result = follow(place, output, options | {"scheduler": workers})
    measures = open_measures(result.folder)
    return (measures.summary["totals"] if measures else {}) | result.summary["totals"]


def process_alone(place: Place, output: Place, options: Options) -> dict[str, Any]:
    """The task for a small dataset: all of it, on the worker's own core."""
    with cluster.in_this_process(1) as workers:
        return process(place, output, options, workers)


def is_passing(error: BaseException | None) -> bool:
    """Does the fault lie with the machines, the disks or the network, rather than with the data or the settings?"""
    while error is not None:
        if isinstance(error, cluster.ClusterFault | MemoryError | GenericError | ConnectionError | TimeoutError):
            return True
        if isinstance(error, OSError) and error.errno not in LASTING_ERRNOS:
            return True
        error = error.__cause__ or error.__context__
    return False


def cause_of(error: Exception) -> str:
    return " ".join((str(error) if isinstance(error, VascdaskError | OSError) else repr(error)).split())
