"""What a run stores, and whether a local disk has room for it."""

import shutil
from math import prod

from vascdask.core.boxes import Index
from vascdask.core.storage import StorePath
from vascdask.engine.cluster import Workers
from vascdask.errors import VascdaskError
from vascdask.pipeline.forecast.scaling import stored
from vascdask.pipeline.forecast.trial import Trial, conversion, stored_bytes, trials
from vascdask.pipeline.memory import format_bytes
from vascdask.pipeline.sizing import SMALL_VOLUME
from vascdask.pipeline.trace import Request
from vascdask.results.result import WORK_NAME, is_result
from vascdask.volumes.cropping import is_blockwise

AMPLE_BYTES = 1.0  # a voxel, besides any copy of the input: several times what dense vessels take
CERTAIN_SHARE = 0.5  # of the forecast; a run is not refused for what may be the trial's error


def disk_bytes(found: list[Trial], shape: Index, copy_bytes: float) -> tuple[int, int]:
    """At the peak, and in the finished result."""
    kept = stored(found, shape, lambda crop: crop.kept_bytes) + found[0].crop.report_bytes
    return int(kept + stored(found, shape, lambda crop: crop.temporary_bytes) + copy_bytes), int(kept)


def check_room(request: Request, folder: StorePath, pool: Workers) -> None:
    """Only a large run on a tight disk waits for a trial. Earlier work is reused or freed, but a result stays."""
    array = request.source.array
    voxels, copy = prod(array.shape), 0 if is_blockwise(array) else array.dtype.itemsize
    if not folder.path or voxels <= SMALL_VOLUME:
        return
    if (free := shutil.disk_usage(folder.path).free) < voxels * (AMPLE_BYTES + copy):
        peak, _ = disk_bytes(trials(request, pool), array.shape, conversion(array, pool.client is None)[1])
        reusable = folder / WORK_NAME if is_result(folder) else folder
        if CERTAIN_SHARE * peak > free and CERTAIN_SHARE * peak > (room := free + stored_bytes(reusable)):
            raise VascdaskError(
                f"the run needs about {format_bytes(peak)} of disk, and {folder} has room for {format_bytes(room)}; "
                "choose another output"
            )
