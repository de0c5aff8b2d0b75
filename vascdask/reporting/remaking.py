"""`report`: write the page of a finished result again."""

from typing import Any

from vascdask.errors import VascdaskError
from vascdask.reporting.page import REPORT_NAME, page
from vascdask.reporting.slabs import Backdrop
from vascdask.result import MASK_NAME, Result, open_result
from vascdask.storage import Location, Place
from vascdask.volumes import open_source

CHOICES = ("channel", "time", "series")  # the settings that say which volume of a file was traced


def report(result: Result | Location | Place, *, image: Any = None) -> Place:
    """Write `report.html` in a result's folder again, and return its place.

    `image` is the run's input, if that has moved or was an array. Without it, such a result is drawn over its mask.
    """
    result = result if isinstance(result, Result) else open_result(result)
    try:
        backdrop = Backdrop.of_input(_input(result.summary, image), result.summary)
    except VascdaskError as error:
        if image is not None:
            raise
        note = f"The image cannot be shown: {error}. Give it to vascdask report with --image."
        backdrop = Backdrop(None, note=note)
        if (result.folder / MASK_NAME).names():
            backdrop = Backdrop(open_source(result.folder / MASK_NAME).array, True, note=f"{note} This is the mask.")
    (result.folder / REPORT_NAME).write(page(result.folder, result.summary, backdrop))
    return result.folder / REPORT_NAME


def _input(summary: dict[str, Any], given: Any) -> Any:
    """The voxels that were traced. A file that is not given must be unchanged."""
    traced, settings = summary["input"], summary["settings"]
    if given is None and traced["name"] == "array":
        raise VascdaskError("the input was an array")
    choices = {name: settings[name] for name in CHOICES if settings.get(name) is not None}
    source = open_source(traced["name"] if given is None else given, settings["voxel-size"], **choices)
    if list(source.array.shape) != traced["shape"]:
        raise VascdaskError(f"{source.name} has the shape {source.array.shape}, not {tuple(traced['shape'])}")
    if given is None and source.identity()["fingerprint"] != traced["fingerprint"]:
        raise VascdaskError(f"{source.name} has changed since the run")
    return source.array
