"""`report`: write the page of a finished result again."""

from typing import Any

import numpy as np

from vascdask.errors import VascdaskError
from vascdask.measures.atlas import atlas_labels
from vascdask.measures.folder import open_measures
from vascdask.reporting.overlay import overlay
from vascdask.reporting.page import REPORT_NAME, page
from vascdask.reporting.slabs import Backdrop
from vascdask.result import MASK_NAME, Result, open_result
from vascdask.storage import Location, Place
from vascdask.volumes import open_source

CHOICES = ("channel", "time", "series", "roi")  # the settings that say which voxels of a file were traced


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
        if (mask := Place.of(result.summary.get("mask") or result.folder / MASK_NAME)).names():
            backdrop = Backdrop(open_source(mask).array, True, note=f"{note} This is the mask.")
    html = page(result.folder, result.folder, result.summary, backdrop, _atlas(result, backdrop))
    (result.folder / REPORT_NAME).write(html)
    return result.folder / REPORT_NAME


def _input(summary: dict[str, Any], given: Any) -> Any:
    """The voxels that were traced. A file that is not given must be unchanged."""
    traced, settings = summary["input"], summary["settings"]
    if given is None and traced["name"] == "array":
        raise VascdaskError("the input was an array")
    choices = {name: settings[name] for name in CHOICES if settings.get(name) is not None}
    name = traced["name"] if given is None else given
    source = open_source(name, settings["voxel-size"], is_mask=settings["segmented"], **choices)
    if list(source.array.shape) != traced["shape"]:
        raise VascdaskError(f"{source.name} has the shape {source.array.shape}, not {tuple(traced['shape'])}")
    if given is None and source.identity()["fingerprint"] != traced["fingerprint"]:
        raise VascdaskError(f"{source.name} has changed since the run")
    return source.array


def _atlas(result: Result, image: Backdrop) -> dict[str, Any] | None:
    """The overlay of the atlas that the result was last measured with."""
    measures, settings = open_measures(result.folder), result.summary["settings"]
    if not measures or not (measures.summary["atlas"] or {}).get("path"):
        return None
    regions = measures.regions.dropna(subset="region_id")
    names = dict(zip(regions.region_id, regions.acronym.where(regions.acronym != "", regions.region), strict=True))

    def labels_at(positions: np.ndarray) -> Any:
        return atlas_labels(result.folder, positions + settings["origin"])

    shape, voxel_size = result.summary["input"]["shape"], np.array(settings["voxel-size"])
    try:
        return {"planes": overlay(image.array, shape, voxel_size, labels_at, names), "note": image.note}
    except VascdaskError as error:
        return {"planes": [], "note": f"The atlas cannot be shown: {error}."}
