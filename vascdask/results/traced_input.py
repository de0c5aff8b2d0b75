"""The voxels that a result was traced from."""

from dataclasses import replace
from typing import Any

from vascdask.errors import VascdaskError
from vascdask.volumes import Source, open_source

CHOICES = ("channel", "time", "series", "roi")  # the settings that say which voxels of a file were traced


def open_traced(summary: dict[str, Any], given: Any = None) -> Source:
    """The run's input, which must be unchanged; or the copy `given`, in the same frame whatever its own file says."""
    traced, settings = summary["input"], summary["settings"]
    if given is None and traced["name"] == "array":
        raise VascdaskError("the input was an array")
    name, choices = traced["name"] if given is None else given, {name: settings.get(name) for name in CHOICES}
    source = open_source(name, settings["voxel-size"], is_mask=settings["segmented"], **choices)
    if list(source.array.shape) != traced["shape"]:
        raise VascdaskError(f"{source.name} has the shape {source.array.shape}, not {tuple(traced['shape'])}")
    if given is None and source.identity()["fingerprint"] != traced["fingerprint"]:
        raise VascdaskError(f"{source.name} has changed since the run")
    return replace(source, origin=tuple(settings["origin"]))
