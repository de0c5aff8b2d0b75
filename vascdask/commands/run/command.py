"""`run`: an image or a mask in, a result folder out."""

from collections.abc import Sequence
from typing import Any

from vascdask.commands.run.settings_file import gather_options
from vascdask.commands.run.workflow import run_workflow, start_slurm
from vascdask.core.storage import Location, StorePath
from vascdask.results.loading import GraphLike
from vascdask.results.result import Result


def run(
    input: Any,
    output: Location | StorePath,
    *,
    settings_file: Location | StorePath | None = None,
    voxel_size: Sequence[float] | None = None,
    channel: int | Sequence[int] | None = None,
    time: int | None = None,
    series: int | str | None = None,
    roi: Sequence[int] | None = None,
    mask: Any = None,
    mask_channel: int | None = None,
    model: Location | StorePath | None = None,
    chunk: int | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    dashboard: bool | str | None = None,
    edits: Location | StorePath | None = None,
    exclude: Any = None,
    register_to: GraphLike | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **settings: Any,
) -> Result:
    """Turn a 3-D image of vessels into a measured graph.

    Repeating an interrupted call resumes it, and repeating a finished one returns its result. With neither `workers`
    nor `scheduler`, tasks run on the caller's Dask client if one is open, and otherwise on this machine's cores.

    Parameters
    ----------
    input : path, URL or array
        A 3-D image or mask: a file or folder in any supported format, or a NumPy, Dask or xarray array in z, y, x
        order.
    output : path or URL
        The result's folder. It must be new, empty, or one that vascdask made.
    settings_file : path or URL, optional
        A TOML file of these options, which can also ask for filters, measures, exports and SLURM workers.
    voxel_size : three floats, optional
        The z, y, x size of a voxel in micrometres. It overrides the input's, and is needed if the input has none.
    channel : int or list of int, optional
        The channel, counted from 0, if there are several. A list combines them, each scaled to the same noise.
    time : int, optional
        The time point, counted from 0, if there are several.
    series : int or str, optional
        The image within the file, by its number from 0 or by its name, if there are several.
    roi : six ints, optional
        Trace only the box (z0, z1, y0, y1, x0, x1), in voxels. Positions keep the whole volume's coordinates.
    mask : path, URL or array, optional
        A mask or probability map on the voxels of the input, which says which of them are vessel. Radii, centrelines
        and the evidence for bridges still come from the input. `threshold` or `label` chooses among its values.
    mask_channel : int, optional
        The channel or class of `mask`, counted from 0, if it has several.
    model : path or URL, optional
        An ONNX network that makes the mask. It needs the settings `halo` and `normalise`; see docs/own-network.md.
    chunk : int, optional
        The edge of the blocks that are traced at once, in voxels. By default it is chosen to fit the memory.
    workers : int, optional
        Start this many worker processes on this machine.
    scheduler : str or distributed.Client, optional
        The Dask cluster to run on.
    dashboard : bool or str, optional
        Serve Dask's dashboard: to this machine only if True, or else at this "HOST:PORT".
    edits : path or URL, optional
        A CSV file of corrections to make in the graph, as for `edit`.
    exclude : path, URL or array, optional
        A 3-D or 2-D mask that is nonzero where vessels are to be removed and nothing is measured, as for `edit`.
    register_to : Graph, Result, path or URL, optional
        Also register the result to this graph, in the result's folder `registration`.
    overwrite : bool
        Replace a finished result.
    progress : bool
        Show the progress of each stage on standard error.
    **settings
        The options of the method, such as `segmented=True` or `dark_vessels=True`. They are the fields of
        `vascdask.settings.Settings`, and docs/running.md explains each. `segmenter` may also be a function from a
        z, y, x patch of the image to its mask or probabilities, with the voxels that it needs on each side as `halo`.

    Returns
    -------
    Result
        The finished folder, whose tables are read when they are first used.

    References
    ----------
    The method follows the theses of Almasi (2015) and Zhang (2019). docs/methods.md says where it departs from them.

    Examples
    --------
    >>> result = vascdask.run("stack.tif", "result", voxel_size=(2, 1, 1))
    >>> total_um = result.segments.length_um.sum()

    >>> vascdask.run("stack.tif", "by-network", model="unet.onnx", halo=16, normalise="z-score")
    >>> vascdask.run("stack.tif", "by-function", segmenter=lambda patch: patch > 900, halo=0)
    """
    named = {name: value for name, value in locals().items() if name not in ("input", "output", "settings")}
    with start_slurm(gather_options(**named, **settings)) as options:
        return run_workflow(input, output, options)
