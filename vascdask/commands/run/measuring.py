"""Measure a new result: as the one that it replaces was measured, or else quickly if it is small."""

import logging
from typing import Any

from vascdask.commands.measure.command import measure
from vascdask.core.lease import Busy
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.results.guard import OutputRefused
from vascdask.results.measures import VOLUME_OPTIONS, open_measures, recorded_options
from vascdask.results.records import Record
from vascdask.results.result import Result, read_summary
from vascdask.settings import NO_SHRINKAGE

FEW_POINTS = 200_000  # a run measures a graph of up to this size itself, in about a tenth of a second
EARLIER_MEASURES = "earlier_measures"  # in the summary, so that a run that is killed before it measures forgets nothing
FRAME_SETTINGS = ("voxel-size", "origin", "roi", "time", "series")  # with another, those volumes may no longer fit

log = logging.getLogger("vascdask")


def inherit_measures(folder: StorePath, new_summary: Record) -> Record:
    """The summary of a result that replaces or copies the one in a folder, with how that one was last measured."""
    own = {name: value for name, value in new_summary.items() if name != EARLIER_MEASURES}
    return own | ({EARLIER_MEASURES: earlier} if (earlier := _recall_measures(folder, own)) else {})


def _recall_measures(folder: StorePath, new_summary: Record) -> Record:
    """The `options` that the result in a folder was measured with, and any reason why they are `unusable` now.

    Empty unless one of them changes the figures.
    """
    summary, measures = read_summary(folder), open_measures(folder)
    earlier = recorded_options(measures.summary) if measures else summary.get(EARLIER_MEASURES)
    if not summary or not earlier or not _list_decisive(earlier["options"]):
        return {}
    old, new = ([each["input"], *map(each["settings"].get, FRAME_SETTINGS)] for each in (summary, new_summary))
    return earlier if old == new else earlier | {"unusable": "the image is not the same"}


def measure_new_result(result: Result, asked: dict[str, Any] | None) -> None:
    """The last step of tracing. `asked` is any table [measure] of a settings file, which is then carried out."""
    if open_measures(result.folder):
        return
    if earlier := result.summary.get(EARLIER_MEASURES):
        reason = earlier["unusable"] if asked is None else "the settings file leaves that out"
        try:
            if not reason:
                measure(result, **earlier["options"])
                return
        except VascdaskError as error:
            reason = str(error)
        if dropped := [name for name in _list_decisive(earlier["options"]) if name not in (asked or {})]:
            options = " ".join(f"--{name.replace('_', '-')} {earlier['options'][name]}" for name in dropped)
            message = "the result that was in %s had been measured with %s, which was dropped: %s"
            log.warning(message, result.folder, options, reason)
    if asked is None and result.summary["totals"]["points"] <= FEW_POINTS:
        try:
            measure(result, maps=False)
        except (OutputRefused, Busy) as error:
            log.warning("the result was not measured: %s", error)


def _list_decisive(options: dict[str, Any]) -> list[str]:
    """The names of the given options that change the figures."""
    defaults = dict.fromkeys((*VOLUME_OPTIONS, "surface_z")) | {"shrinkage": NO_SHRINKAGE}
    return [name for name, default in defaults.items() if options.get(name) not in (None, default)]
