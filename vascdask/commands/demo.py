"""`demo`: make a small image, trace it, and score the graph against the truth."""

import tempfile

from vascdask.commands.run.command import run
from vascdask.commands.score import score
from vascdask.commands.synth import IMAGE, synth
from vascdask.core.storage import Location, StorePath
from vascdask.results.result import Result

SHAPE = (128, 192, 192)


def demo(output: Location | None = None, *, progress: bool = False) -> tuple[Result, dict[str, float]]:
    """Write `image.ome.zarr`, `truth` and `result` to a new or empty folder, by default a temporary one."""
    folder = StorePath.of(output or tempfile.mkdtemp(prefix="vascdask-demo-"))
    phantom = synth(folder, shape=SHAPE)
    result = run(folder / IMAGE, folder / "result", progress=progress)
    return result, score(result, phantom.truth)
