"""`demo`: make a small image, trace it, and score the graph against the truth."""

import tempfile

from vascdask.commands.run.command import run
from vascdask.commands.score import score
from vascdask.commands.synth import synth
from vascdask.core.storage import Location, StorePath
from vascdask.results.layouts import PHANTOM_IMAGE_NAME
from vascdask.results.result import Result

SHAPE = (128, 192, 192)


def demo(output: Location | None = None, *, progress: bool = False) -> tuple[Result, dict[str, float]]:
    """Make a small image, trace it, and score the graph against the truth.

    Parameters
    ----------
    output : path, optional
        A new or empty folder for `image.ome.zarr`, `truth` and `result`. By default it is a temporary one.
    progress : bool
        Show the progress of each stage on standard error.

    Returns
    -------
    result : Result
        The traced graph.
    scores : dict
        Its errors, as `score` gives them.
    """
    folder = StorePath.of(output or tempfile.mkdtemp(prefix="vascdask-demo-"))
    phantom = synth(folder, shape=SHAPE)
    result = run(folder / PHANTOM_IMAGE_NAME, folder / "result", progress=progress)
    return result, score(result, phantom.truth)
