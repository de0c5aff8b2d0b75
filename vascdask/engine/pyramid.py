"""Build the coarser levels of an OME-Zarr image, a block at a time."""

from vascdask.core.storage import StorePath
from vascdask.engine.checkpoints import Arrays
from vascdask.engine.runner import StageRunner
from vascdask.volumes.levels import LEVELS_PER_PASS, Pyramid


def build_pyramid(pyramid: Pyramid, markers: StorePath, runner: StageRunner, *, first_pass_done: bool = False) -> None:
    """`first_pass_done` if the tasks that wrote level 0 also gave their blocks to `pyramid.write_below`."""
    for start in range(LEVELS_PER_PASS * first_pass_done, len(pyramid.factors) - 1, LEVELS_PER_PASS):

        def arguments(number: int, start: int = start) -> tuple[Pyramid, int, int]:
            return pyramid, start, number

        runner.run("pyramid", markers / str(start), _coarsen, pyramid.blocks(start), arguments)


def _coarsen(pyramid: Pyramid, start: int, number: int) -> Arrays:
    box = pyramid.blocks(start).box(number)
    pyramid.write_below(start, box, pyramid.level(start)[box.slices])
    return {}
