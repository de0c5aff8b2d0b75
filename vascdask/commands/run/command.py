"""`run`: an image or a mask in, a result folder out."""

from collections.abc import Sequence
from typing import Any

from vascdask.commands.run.settings_file import Options, merge_options, parse_settings_file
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
    chunk: int | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    dashboard: bool | str | None = None,
    register_to: GraphLike | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **settings: Any,
) -> Result:
    """Turn a 3-D image of vessels into a measured graph.

    `input` is a path, a URL, or a NumPy, Dask or xarray array in z, y, x order. `voxel_size` is in micrometres, and is
    needed if the input has none. `settings` are the fields of `vascdask.settings.Settings`, such as `segmented=True`.
    `roi` is (z0, z1, y0, y1, x0, x1) in voxels: only that box is traced, in the whole volume's coordinates.

    Tasks run on `scheduler` (an address or a Client), or on `workers` new processes, or on the caller's Client, or else
    on this machine's cores. Repeating an interrupted call resumes it, and repeating a finished one returns its result.
    `dashboard` serves Dask's dashboard: on loopback if it is True, or else at that "HOST:PORT".

    With `register_to`, the result is then registered to that graph, in its folder `registration`.
    `settings_file` is a TOML file of these options, which can also ask for measures, exports and SLURM workers.
    """
    named = {name: value for name, value in locals().items() if name not in ("input", "output", "settings")}
    with start_slurm(gather_options(**named, **settings)) as options:
        return run_workflow(input, output, options)


def read_settings(file: Location | StorePath) -> Options:
    """Read a settings file, whose keys are the options of `run`."""
    return parse_settings_file(StorePath.of(file), run)


def gather_options(settings_file: Location | StorePath | None, **given: Any) -> Options:
    """Combine a settings file with the options of a call, which win over it. An option that is None is not given."""
    given = {name: value for name, value in given.items() if value is not None}
    return merge_options(read_settings(settings_file) if settings_file else {}, given)
