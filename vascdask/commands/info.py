"""`info`: what an input holds, found from its headers."""

from typing import Any

from vascdask.errors import VascdaskError
from vascdask.volumes.axes import NoVolume
from vascdask.volumes.choices import Choice
from vascdask.volumes.source import check_size, name_of, read_contents, stated_voxel_size
from vascdask.volumes.units import is_size


def info(
    input: Any, *, channel: int | None = None, time: int | None = None, series: int | str | None = None
) -> dict[str, Any]:
    """Describe an input without reading its voxels.

    Parameters
    ----------
    input : path, URL or array
        A 3-D image or mask: a file or folder in any supported format, or a NumPy, Dask or xarray array in z, y, x
        order.
    channel, time : int, optional
        The channel and the time point to describe, counted from 0. By default they are the first.
    series : int or str, optional
        The image within the file, by its number or its name. By default it is the first.

    Returns
    -------
    dict
        `series`, `channels` and `times` have a label, which may be empty, for each that there is. `shape`,
        `voxel_size_um` and `origin_um` are z, y, x, with None for a size that the input does not state. `dtype` is the
        voxels' type. `affine` and `affine_unit` are as in a result's summary. `problem` says what would stop `run`, if
        anything; a 2-D image has only that, its `name` and its `series`.
    """
    choice, facts = Choice(channel, time, series, or_first=True), dict[str, Any](name=name_of(input))
    try:
        contents = read_contents(input, choice)
    except NoVolume as error:
        return facts | {"series": choice.offered.get("series", [""]), "problem": str(error)}
    origin = [position or 0.0 for position in contents.origin]
    facts |= {"series": choice.offered["series"], "channels": choice.offered["channel"]}
    facts |= {"times": choice.offered["time"], "shape": [*contents.array.shape], "dtype": str(contents.array.dtype)}
    facts |= {"voxel_size_um": [size if is_size(size) else None for size in contents.voxel_size], "origin_um": origin}
    try:
        check_size(facts["name"], contents.array.shape)
        size = stated_voxel_size(facts["name"], contents)
    except VascdaskError as error:
        return facts | {"problem": str(error)}
    if contents.world:
        facts |= {"affine": contents.world.affine(size, origin), "affine_unit": contents.world.unit}
    return facts | {"problem": None}
