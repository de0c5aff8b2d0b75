"""Put the page together."""

import json
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from vascdask.core.storage import StorePath
from vascdask.reporting import methods, totals
from vascdask.reporting.parts import Centrelines
from vascdask.reporting.pictures import draw_pictures
from vascdask.reporting.registration import draw_registration
from vascdask.reporting.segment_sums import FAINT_CONTRAST_TO_NOISE, sum_measured_segments, sum_segments
from vascdask.reporting.slabs import Backdrop
from vascdask.results.layouts import REGISTRATION_NAME
from vascdask.results.measured_space import space_of_result
from vascdask.results.measures import MEASURES_NAME
from vascdask.results.result import REPORT_NAME
from vascdask.settings import NO_SHRINKAGE
from vascdask.volumes.rasters import Frame

# In this order they make one script: first what the sections share, then one file for each section.
SCRIPTS = (
    *("drawing", "saving", "controls", "lines", "flat_view"),
    *("view_3d", "slabs", "planes", "changes", "atlas", "histograms", "maps"),
)
PICTURES_TAG = '<script type="application/json" id="pictures">'


@dataclass(frozen=True)
class Additions:
    """What later commands have added to a result."""

    measures: dict[str, Any] | None = None  # the record of measures that differ from the run's own
    registration: dict[str, Any] | None = None  # its record
    atlas: dict[str, Any] | None = None  # the `planes` to draw, and a `note`


def report_task(tables: StorePath, summary: dict[str, Any], image: Any, folder: StorePath) -> dict[str, np.ndarray]:
    """The last task of a run. It writes the page itself, so nothing of the image or the tables reaches the client."""
    (folder / REPORT_NAME).write(build_page(tables, summary, Backdrop.of_input(image, summary), Additions()))
    return {}


def build_page(
    folder: StorePath, summary: dict[str, Any], image: Backdrop, added: Additions, pictures: str | None = None
) -> bytes:
    """The report on the result in a folder. `pictures`, from `read_pictures`, are used instead of drawing `image`."""
    frame, settings = Frame.of(summary), summary["settings"]
    assert frame
    space = space_of_result(folder, summary)
    lines, sums = Centrelines(folder, frame.origin), sum_segments(folder, space, summary["totals"]["segments"])
    paragraph = methods.write_paragraph(summary, added.measures, added.registration)
    sampled = f"Histograms, maps and means are from a random sample of {sums['segments']:,} segments."
    counts, sides = methods.format_setting(frame.shape, 9), methods.format_setting(settings["voxel-size"], 6)
    texts = {
        "name": frame.name.rpartition("/")[2],
        "source": frame.name,
        "size": f"{counts} voxels of {sides} µm (z, y, x)",
        "about_totals": totals.explain_totals(summary["totals"], added.measures),
        "overlap": totals.warn_of_overlap(lines),
        "sampled": "" if sums["complete"] else sampled,
        "faint": f"{FAINT_CONTRAST_TO_NOISE:g}",
        "methods": paragraph,
    }
    figures = totals.format_traced_totals(summary["totals"], sums, np.ptp(frame.bounds, axis=0).prod() / 1e9)
    if added.measures:
        figures = totals.format_measured_totals(added.measures["totals"])
    markup = {
        "totals": _definition_list(figures),
        "settings": _definition_list(methods.list_settings(settings)),
        "references": "".join(f"<li>{escape(entry)}</li>" for entry in methods.cited_references(paragraph)),
        "data": _as_json(sums | _describe_frame(frame) | _draw_additions(folder, frame, added)),
        "pictures": pictures or _as_json(draw_pictures(image, lines, settings, sums["mean_diameter_um"])),
        "style": _asset("page.css"),
        "script": _script(),
    }
    html = Template(_asset("page.html")).substitute(markup | {name: escape(text) for name, text in texts.items()})
    return html.encode(errors="replace")


def read_pictures(page: StorePath) -> str | None:
    """The pictures of the image and the centrelines in an earlier page, if that has the script that reads them."""
    html = page.read().decode(errors="replace") if page.is_file() else ""
    return html.partition(PICTURES_TAG)[2].partition("</script>")[0] if _script() in html else None


def _describe_frame(frame: Frame) -> dict[str, Any]:
    """What the page needs to give positions and voxels in the whole volume's coordinates, as the tables do."""
    first_voxel = list(frame.roi[::2]) if frame.roi else [0, 0, 0]
    return {
        "shape": frame.shape,
        "voxel_size": frame.voxel_size.tolist(),
        "origin": frame.origin.tolist(),
        "first_voxel": first_voxel,
    }


def _draw_additions(folder: StorePath, frame: Frame, added: Additions) -> dict[str, Any]:
    data = {"atlas": added.atlas, "registration": None, "shrinkage": NO_SHRINKAGE}
    if added.registration:
        data["registration"] = draw_registration(folder / REGISTRATION_NAME, added.registration, frame.origin)
    if added.measures:
        data["shrinkage"] = added.measures["options"]["shrinkage"]
        data["histograms"] = sum_measured_segments(folder / MEASURES_NAME)
    return data


def _as_json(data: dict[str, Any]) -> str:
    """With nothing that could end the element that holds it."""
    return json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")


def _definition_list(values: dict[str, str]) -> str:
    return "".join(f"<div><dt>{escape(name)}</dt><dd>{escape(value)}</dd></div>" for name, value in values.items())


def _script() -> str:
    return "\n".join(_asset(f"{name}.js") for name in SCRIPTS)


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")
