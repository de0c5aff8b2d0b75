"""Paint the mask of an edited result, so that it agrees with the edited graph."""

from dataclasses import dataclass

from vascdask.core.boxes import Box, Grid
from vascdask.core.storage import StorePath
from vascdask.engine.runner import StageRunner
from vascdask.methods.image_model import Calibration
from vascdask.pipeline.job import Job
from vascdask.pipeline.painting import write_mask
from vascdask.pipeline.workspace import Workspace
from vascdask.results.records import Record
from vascdask.results.result import MASK_NAME
from vascdask.settings import Settings
from vascdask.volumes.levels import CHUNK_VOXELS
from vascdask.volumes.rasters import Frame


@dataclass(frozen=True)
class _Unfinished(Workspace):
    """A result that is being put together in `folder` itself."""

    @property
    def staging(self) -> StorePath:
        return self.folder

    @property
    def work(self) -> StorePath:
        return self.folder / "painting"


def repaint_mask(folder: StorePath, summary: Record, runner: StageRunner) -> None:
    """Replace any mask in a folder with that of its tables. A result that was traced from a mask has none."""
    if summary["settings"]["segmented"] or not (frame := Frame.of(summary)):
        return
    grid, workspace = Grid.of(frame.shape, CHUNK_VOXELS), _Unfinished(folder)
    faces = Box(*map(tuple, frame.unpadded)) if frame.unpadded else grid.whole
    calibration = Calibration(tuple(frame.voxel_size.tolist()))
    job = Job(None, grid, tuple(frame.origin.tolist()), calibration, Settings(), workspace, faces)
    for earlier in (workspace.work, folder / MASK_NAME):
        earlier.delete()
    write_mask(job, runner)
    workspace.work.delete()
