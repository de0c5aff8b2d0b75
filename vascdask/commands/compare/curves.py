"""The figures of distributions and profiles: each group's mean over its animals, and the standard error of that."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from vascdask.commands.compare.plots import LABELS
from vascdask.commands.compare.pooling import BIN, WHOLE_ID
from vascdask.reporting.figures import COLOURS, draw_figure

SHOWN_SHARE = 0.995  # of the length: the axis of diameters ends where each animal has reached it
LEAST_TISSUE_SHARE = 0.1  # of an animal's fullest bin of depth; a sliver of tissue gives a wild density
DENSITY = "length_density_mm_per_mm3"


def plot_diameters(table: pd.DataFrame, regions: pd.Series, groups: list[str]) -> dict[str, bytes]:
    """`regions` has a label for each region id."""
    table = table.sort_values("from_um").assign(value=100 * table.length_share / (table.to_um - table.from_um))
    curves = table.groupby(["animal", "group", "region_id", "vessel_class"], dropna=False)
    table["is_shown"] = curves.length_share.cumsum() - table.length_share < SHOWN_SHARE
    return _plot_curves("diameters", table, regions, groups, ("Diameter (µm)", "Share of the length (% per µm)"), 0)


def plot_depths(table: pd.DataFrame, regions: pd.Series, groups: list[str]) -> dict[str, bytes]:
    fullest = table.groupby(["animal", "group", "region_id"], dropna=False).tissue_volume_mm3.transform("max")
    table = table[table.tissue_volume_mm3 >= LEAST_TISSUE_SHARE * fullest]
    table = table.assign(value=table[DENSITY], is_shown=True)
    return _plot_curves("depths", table, regions, groups, ("Depth (µm)", LABELS[DENSITY]), np.nan)


def _plot_curves(
    name: str, table: pd.DataFrame, regions: pd.Series, groups: list[str], labels: tuple[str, str], unlisted: float
) -> dict[str, bytes]:
    """A panel for each region and class. `unlisted` is the value of a bin that an animal has no row for."""
    table, classes = table.fillna({"region_id": WHOLE_ID}), sorted(table.vessel_class.unique())
    files, handles = dict[str, bytes](), dict[str, Any]()
    with draw_figure(files, name, (max(3.2 * len(classes), 5.5), 2.8 * len(regions) + 1)) as figure:
        for number, (region, kind) in enumerate(product(regions.index, classes), 1):
            title = regions[region] + f": {kind}" * (len(classes) > 1)
            axes = figure.add_subplot(len(regions), len(classes), number, xlabel=labels[0], title=title)
            axes.set_ylabel(labels[1])
            panel = table[(table.region_id == region) & (table.vessel_class == kind)]
            edges = np.unique(panel[BIN][panel.is_shown])
            for group, rows in panel.groupby("group"):
                values = rows.pivot(index="from_um", columns="animal", values="value").reindex(edges[:-1])
                values, colour = values.fillna(unlisted), COLOURS[groups.index(group) % len(COLOURS)]
                mean, error = values.mean(axis=1), values.sem(axis=1).fillna(0)
                low, high = (np.append(side, side.iloc[-1]) for side in (mean - error, mean + error))
                axes.fill_between(edges, low, high, step="post", color=colour, alpha=0.25, linewidth=0)
                handles[group] = axes.stairs(mean, edges, baseline=None, color=colour, linewidth=1.5)
            axes.set_ylim(bottom=0)
        drawn, counts = [group for group in groups if group in handles], table.groupby("group").animal.nunique()
        legend = [handles[group] for group in drawn], [f"{group} (n = {counts[group]})" for group in drawn]
        figure.legend(*legend, loc="outside upper center", ncols=min(len(drawn), 4), frameon=False)
        figure.supxlabel("Lines are means over animals, and bands their standard errors.", fontsize="small")
    return files
