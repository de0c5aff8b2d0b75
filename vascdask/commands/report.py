"""`report`: write the page of a finished result again."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.reporting.overlay import draw_atlas_overlay
from vascdask.reporting.page import Additions, build_page, read_pictures
from vascdask.reporting.slabs import Backdrop
from vascdask.results.atlas import atlas_labels
from vascdask.results.layouts import REGISTRATION, REGISTRATION_NAME
from vascdask.results.measures import MEASURES_NAME, open_measures
from vascdask.results.records import Record
from vascdask.results.result import MASK_NAME, REPORT_NAME, Result, is_result, locate_volumes, open_result
from vascdask.results.traced_input import open_traced
from vascdask.settings import NO_SHRINKAGE
from vascdask.volumes import open_source

log = logging.getLogger("vascdask")


def report(result: Result | Location | StorePath, *, image: Any = None) -> StorePath:
    """Write `report.html` in a result's folder again.

    Parameters
    ----------
    result : Result, path or URL
        The output of `run`.
    image : path, URL or array, optional
        The run's input, if that has moved or was an array. Without it, such a result is drawn over its mask.

    Returns
    -------
    StorePath
        The page; `str` gives its path or URL.
    """
    result = result if isinstance(result, Result) else open_result(result)
    return _write_page(result, _open_backdrop(result, image), None)


@contextmanager
def keep_report_current(output: StorePath) -> Iterator[None]:
    """Around the writing of measures or a registration. If they lie in a result, its report then shows them.

    The report keeps its pictures of the image, which may no longer be at hand.
    """
    read_shown = {MEASURES_NAME: _read_corrected_measures, REGISTRATION_NAME: REGISTRATION.read_record}.get(output.name)
    was_shown = read_shown and read_shown(output)
    yield
    if read_shown and (was_shown or read_shown(output)) and is_result(output.parent):
        result = open_result(output.parent)
        try:
            _write_page(result, _open_backdrop(result, None), read_pictures(result.folder / REPORT_NAME))
        except VascdaskError as error:
            log.warning("the report does not show what is now in %s: %s", output, error)


def _write_page(result: Result, image: Backdrop, pictures: str | None) -> StorePath:
    measures = _read_corrected_measures(result.folder / MEASURES_NAME)
    registration = REGISTRATION.read_record(result.folder / REGISTRATION_NAME)
    added = Additions(measures, registration, _draw_atlas(result, image))
    (result.folder / REPORT_NAME).write(build_page(result.folder, result.summary, image, added, pictures))
    return result.folder / REPORT_NAME


def _open_backdrop(result: Result, image: Any) -> Backdrop:
    try:
        return Backdrop.of_input(open_traced(result.summary, image).array, result.summary)
    except VascdaskError as error:
        if image is not None:
            raise
        note = f"The image cannot be shown: {error}. Give it to vascdask report with --image."
    if (mask := locate_volumes(result.folder, result.summary) / MASK_NAME).names():
        return Backdrop(open_source(mask).array, True, note=f"{note} This is the mask.")
    return Backdrop(None, note=note)


def _read_corrected_measures(folder: StorePath) -> Record:
    """The record of measures that were corrected for shrinkage, or confined by a mask or an atlas. Else it is empty."""
    if not (measures := open_measures(folder)):
        return {}
    options = measures.summary["options"]
    is_confined = options["tissue"] or options["exclude"] or measures.summary["atlas"]
    return measures.summary if is_confined or options["shrinkage"] != NO_SHRINKAGE else {}


def _draw_atlas(result: Result, image: Backdrop) -> dict[str, Any] | None:
    """The overlay of the atlas that the result was last measured with."""
    measures, settings = open_measures(result.folder), result.summary["settings"]
    if not measures or not (measures.summary["atlas"] or {}).get("path"):
        return None
    regions = measures.regions.dropna(subset="region_id")
    names = dict(zip(regions.region_id, zip(regions.acronym, regions.region, strict=True), strict=True))

    def labels_at(positions: np.ndarray) -> Any:
        return atlas_labels(result.folder, positions + settings["origin"])

    shape, voxel_size = result.summary["input"]["shape"], np.array(settings["voxel-size"])
    try:
        return {"planes": draw_atlas_overlay(image.array, shape, voxel_size, labels_at, names), "note": image.note}
    except VascdaskError as error:
        return {"planes": [], "note": f"The atlas cannot be shown: {error}."}
