"""The figures at the top of the page."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vascdask.methods.measures.junction_cores import hidden_volume
from vascdask.methods.measures.overlaps import overlap_warning, overlapping_volume
from vascdask.methods.measures.steps import Steps
from vascdask.reporting.methods import describe_measuring
from vascdask.reporting.parts import Centrelines

Figures = dict[str, tuple[float | None, Callable[[float], str]]]  # by label, a value and how to write it


def format_traced_totals(totals: dict[str, Any], sums: dict[str, Any], box_mm3: float) -> dict[str, str]:
    """Of the whole graph, as the run found it."""
    return _format_figures(
        {
            "vessel length": (totals["length_um"], _format_length),
            "segments": (totals["segments"], _format_count),
            "junctions": (totals["junctions"], _format_count),
            "mean diameter, by length": (sums["mean_diameter_um"], _format_length),
            "volume imaged": (box_mm3, _format_volume),
            "dead ends inside": (sums["dead_ends"], _format_count),
            "of the length is faint or bridged": (sums["doubtful_share"], "{:.1%}".format),
        }
    )


def format_measured_totals(totals: dict[str, Any]) -> dict[str, str]:
    """From the record of `measure`."""
    return _format_figures(
        {
            "vessel length": (1000 * totals["length_mm"], _format_length),
            "segments": (totals["segments"], _format_count),
            "junctions": (totals["junctions"], _format_count),
            "mean diameter, by length": (totals["mean_diameter_um"], _format_length),
            "tissue measured": (totals["tissue_volume_mm3"], _format_volume),
            "dead ends inside": (totals["dead_ends"], _format_count),
            "of the length is bridged": (totals["bridged_fraction"], "{:.1%}".format),
        }
    )


def explain_totals(traced: dict[str, Any], measures: dict[str, Any] | None) -> str:
    if not measures:
        return (
            "These are of the whole graph. Densities, and totals within the tissue, are in measures/regions.csv; for a "
            "large graph, vascdask measure writes it."
        )
    return (
        f"These and the distributions are as in measures/regions.csv. {'. '.join(describe_measuring(measures))}. "
        f"The other pictures show the whole graph as imaged, which is {_format_length(traced['length_um'])} long."
    )


def warn_of_overlap(lines: Centrelines) -> str:
    if not len(lines.counts):
        return ""
    middle = lines.part(lines.from_middle()[0])
    steps = Steps(middle.points.T.astype(np.float64, order="C"), middle.offsets)
    twice, volume = overlapping_volume(steps) - hidden_volume(steps)
    where = "Warning" if len(lines.counts) == 1 else "Warning, from the middle of the volume"
    return (warning := overlap_warning(twice / (volume or 1))) and f"{where}: {warning}."


def _format_figures(figures: Figures) -> dict[str, str]:
    return {label: format_value(value) for label, (value, format_value) in figures.items() if value is not None}


def _format_measure(value: float, unit: str) -> str:
    """With three digits, which is as many as a measured figure deserves."""
    return f"{float(f'{value:.3g}'):,.15g} {unit}"


def _format_length(um: float) -> str:
    return _format_measure(um, "µm") if um < 1000 else _format_measure(um / 1000, "mm")


def _format_volume(mm3: float) -> str:
    return _format_measure(mm3, "mm³")


def _format_count(count: float) -> str:
    return f"{count:,.0f}"
