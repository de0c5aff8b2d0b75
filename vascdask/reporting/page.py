"""Put the page together."""

import json
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from vascdask.core.storage import StorePath
from vascdask.methods.measures.overlaps import overlap_warning, overlapping_volume
from vascdask.methods.measures.steps import Steps
from vascdask.reporting import methods
from vascdask.reporting.parts import Centrelines
from vascdask.reporting.segment_sums import FAINT_CONTRAST_TO_NOISE, sum_segments
from vascdask.reporting.slabs import Backdrop, draw_slabs
from vascdask.reporting.view_3d import encode_view_3d
from vascdask.results.measured_space import space_of_result
from vascdask.results.result import REPORT_NAME

SCRIPTS = ("drawing", "charts", "slabs", "view_3d")


def report_task(tables: StorePath, summary: dict[str, Any], image: Any, folder: StorePath) -> dict[str, np.ndarray]:
    """The last task of a run. It writes the page itself, so nothing of the image or the tables reaches the client."""
    (folder / REPORT_NAME).write(build_page(tables, folder, summary, Backdrop.of_input(image, summary)))
    return {}


def build_page(
    tables: StorePath, folder: StorePath, summary: dict[str, Any], image: Backdrop, atlas: dict[str, Any] | None = None
) -> bytes:
    """The report on the tables of the result in `folder`. `atlas` has the `planes` to draw, and a `note`."""
    settings, shape = summary["settings"], summary["input"]["shape"]
    origin, voxel_size = np.array(settings["origin"], float), np.array(settings["voxel-size"], float)
    extent, lines = shape * voxel_size, Centrelines(tables, origin)
    specimen = space_of_result(folder, summary)
    sums = sum_segments(tables, specimen, summary["totals"]["segments"])
    data = sums | {
        "extent": extent.tolist(),
        "atlas": atlas,
        "view_3d": encode_view_3d(lines),
        "slabs": [] if image.array is None else draw_slabs(image, voxel_size, lines, sums["mean_diameter_um"]),
    }
    paragraph = methods.write_paragraph(summary)
    sampled = f"Histograms, maps and means are from a random sample of {sums['segments']:,} segments."
    counts, sides = methods.format_setting(shape, 9), methods.format_setting(settings["voxel-size"], 6)
    texts = {
        "name": summary["input"]["name"].rpartition("/")[2],
        "source": summary["input"]["name"],
        "size": f"{counts} voxels of {sides} µm (z, y, x)",
        "note": image.note,
        "overlap": _overlap_notice(lines),
        "sampled": "" if sums["complete"] else sampled,
        "faint": f"{FAINT_CONTRAST_TO_NOISE:g}",
        "methods": paragraph,
    }
    used = {name: methods.format_setting(value, 6) for name, value in settings.items() if value is not None}
    markup = {
        "totals": _definition_list(_format_totals(summary["totals"], sums, extent.prod() / 1e9)),
        "settings": _definition_list(used),
        "references": "".join(f"<li>{escape(entry)}</li>" for entry in methods.cited_references(paragraph)),
        "data": json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c"),
        "style": _asset("page.css"),
        "script": "\n".join(_asset(f"{name}.js") for name in SCRIPTS),
    }
    html = Template(_asset("page.html")).substitute(markup | {name: escape(text) for name, text in texts.items()})
    return html.encode(errors="replace")


def _overlap_notice(lines: Centrelines) -> str:
    if not len(lines.counts):
        return ""
    middle = lines.part(lines.from_middle()[0])
    twice, volume = overlapping_volume(Steps(middle.points.T.astype(float, order="C"), middle.offsets))
    where = "Warning" if len(lines.counts) == 1 else "Warning, from the middle of the volume"
    return (warning := overlap_warning(twice / (volume or 1))) and f"{where}: {warning}."


def _format_totals(totals: dict[str, Any], sums: dict[str, Any], box_mm3: float) -> dict[str, str]:
    """Measured figures have three digits, which is as many as they deserve."""

    def brief(value: float, unit: str) -> str:
        return f"{float(f'{value:.3g}'):,.15g} {unit}"

    def length(um: float) -> str:
        return brief(um, "µm") if um < 1000 else brief(um / 1000, "mm")

    figures = {
        "vessel length": (totals["length_um"], length),
        "segments": (totals["segments"], "{:,}".format),
        "junctions": (totals["junctions"], "{:,}".format),
        "mean diameter, by length": (sums["mean_diameter_um"], length),
        "volume imaged": (box_mm3, lambda mm3: brief(mm3, "mm³")),
        "dead ends inside": (sums["dead_ends"], "{:,}".format),
        "of the length is faint or bridged": (sums["doubtful_share"], "{:.1%}".format),
    }
    return {label: format_value(value) for label, (value, format_value) in figures.items() if value is not None}  # type: ignore[operator]


def _definition_list(values: dict[str, str]) -> str:
    return "".join(f"<div><dt>{escape(name)}</dt><dd>{escape(value)}</dd></div>" for name, value in values.items())


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")
