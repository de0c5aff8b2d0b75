"""`demo`: make a small image, trace it, and score the graph against the truth."""

import tempfile

from vascdask.evaluation.scoring import score
from vascdask.evaluation.synthesis import IMAGE, synth
from vascdask.result import Result
from vascdask.running import run
from vascdask.storage import Location, Place

SHAPE = (128, 192, 192)


def demo(output: Location | None = None, *, progress: bool = False) -> tuple[Result, dict[str, float]]:
    """Write `image.ome.zarr`, `truth` and `result` to a new or empty folder, by default a temporary one."""
    folder = Place.of(output or tempfile.mkdtemp(prefix="vascdask-demo-"))
    phantom = synth(folder, shape=SHAPE)
    result = run(folder / IMAGE, folder / "result", progress=progress)
    return result, score(result, phantom.truth)
