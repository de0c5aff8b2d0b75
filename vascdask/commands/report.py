"""`report`: write the page of a finished result again."""

from typing import Any

import numpy as np

from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.reporting.overlay import draw_atlas_overlay
from vascdask.reporting.page import build_page
from vascdask.reporting.slabs import Backdrop
from vascdask.results.atlas import atlas_labels
from vascdask.results.measures import open_measures
from vascdask.results.result import MASK_NAME, REPORT_NAME, Result, locate_volumes, open_result
from vascdask.results.traced_input import open_traced
from vascdask.volumes import open_source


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
    try:
        backdrop = Backdrop.of_input(open_traced(result.summary, image).array, result.summary)
    except VascdaskError as error:
        if image is not None:
            raise
        note = f"The image cannot be shown: {error}. Give it to vascdask report with --image."
        backdrop = Backdrop(None, note=note)
        if (mask := locate_volumes(result.folder, result.summary) / MASK_NAME).names():
            backdrop = Backdrop(open_source(mask).array, True, note=f"{note} This is the mask.")
    html = build_page(result.folder, result.folder, result.summary, backdrop, _atlas(result, backdrop))
    (result.folder / REPORT_NAME).write(html)
    return result.folder / REPORT_NAME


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
        return {"planes": draw_atlas_overlay(image.array, shape, voxel_size, labels_at, names), "note": image.note}
    except VascdaskError as error:
        return {"planes": [], "note": f"The atlas cannot be shown: {error}."}
