"""The figure of a comparison: a dot per animal, and each group's mean and standard deviation."""

from collections.abc import Sequence
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd

from vascdask.commands.compare.pooling import WHOLE_ID
from vascdask.commands.measure.regions import IDENTITY
from vascdask.errors import VascdaskError
from vascdask.reporting.figures import COLOURS, draw_figure
from vascdask.results.measures import ALL_VESSELS

LABELS = {
    "length_density_mm_per_mm3": "Length density (mm/mm³)",
    "volume_fraction": "Volume fraction",
    "junction_density_per_mm3": "Junction density (1/mm³)",
    "mean_diameter_um": "Mean diameter (µm)",
    "mean_tortuosity": "Mean tortuosity",
    "contrast_to_noise": "Contrast to noise",
}
DEFAULT_REGIONS = 12
MOST_REGIONS_BY_CLASS = 3  # with more, the figure shows only all the vessels together
MARKERS = "osD^v"


def plot_groups(animals: pd.DataFrame, shown: pd.Series, measures: Sequence[str], mixed: bool) -> dict[str, bytes]:
    """`shown` has a label for each region id. `mixed` says that the results were made with different settings."""
    numeric = animals.columns.drop(IDENTITY).intersection(animals.select_dtypes("number").columns)
    if unknown := [name for name in measures if name not in numeric]:
        raise VascdaskError(f"there is no measure named {unknown[0]}; choose from {', '.join(numeric)}")
    measures = measures or [name for name in LABELS if animals[name].notna().any()]
    animals = animals[animals.hemisphere == "both"].fillna({"region_id": WHOLE_ID})
    classes = animals.vessel_class.unique() if len(shown) <= MOST_REGIONS_BY_CLASS else [ALL_VESSELS]
    places, groups = pd.MultiIndex.from_product([shown.index, classes]), animals.groupby("group", sort=False)
    ticks = [shown[region] + f": {kind}" * (kind != ALL_VESSELS) for region, kind in places]
    width, columns = max(0.3 * len(groups) * len(places) + 1, 2.8), min(len(measures), 3 if len(places) < 5 else 2)
    rows, files = -(-len(measures) // columns), dict[str, bytes]()
    with draw_figure(
        files, "groups", (max(columns * width, 5), (2.7 + 0.8 * (len(places) > 1)) * rows + 1.2)
    ) as figure:
        for number, measure in enumerate(measures, 1):
            axes, handles = figure.add_subplot(rows, columns, number, ylabel=LABELS.get(measure, measure)), []
            for k, (_, group) in enumerate(groups):
                table = group.pivot(index="animal", columns=["region_id", "vessel_class"], values=measure)
                table, slot = table.reindex(columns=places), 0.8 / len(groups)
                centres = np.arange(len(places)) + slot * (k + 0.5) - 0.4
                spread = slot * np.linspace(-0.35, 0.35, len(table) + 2)[1:-1, None]
                style: Any = {"color": COLOURS[k % len(COLOURS)], "marker": MARKERS[k % len(MARKERS)], "alpha": 0.8}
                handles += axes.plot((centres + spread).ravel(), table.to_numpy().ravel(), ls="", ms=4, **style)
                axes.errorbar(centres, table.mean(), table.std(), fmt="_", color="0.2", ms=12, lw=0.8, capsize=2)
            slant: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if len(places) > 1 else {}
            axes.set_xticks(range(len(places)), ticks, **slant)
            axes.set_xlim(-0.5, len(places) - 0.5)
        labels = [f"{name} (n = {group.animal.nunique()})" for name, group in groups]
        figure.legend(handles, labels, loc="outside upper center", ncols=min(len(labels), 4), frameon=False)
        warning = "\nThe results were made with different settings: see differences.csv." * mixed
        figure.supxlabel(f"A dot is an animal. Bars are the mean and standard deviation.{warning}", fontsize="small")
    return files


def choose_regions(animals: pd.DataFrame, wanted: Sequence[str]) -> pd.Series:
    """Labels by region id. By default the whole volume, and the largest regions where the hierarchy first divides."""
    regions = animals[animals.hemisphere == "both"].fillna({"region_id": WHOLE_ID})
    regions = regions.sort_values("tissue_volume_mm3", ascending=False, kind="stable").drop_duplicates("region_id")
    regions = regions.set_index("region_id")
    ids = []
    for name in map(str, wanted):
        names = (regions.acronym, regions.region, regions.index.to_series().astype(str))
        exact, loose = ([column == name for column in names], [c.str.casefold() == name.casefold() for c in names])
        if not (matches := [match for match in exact + loose if match.any()]):
            raise VascdaskError(f"no result has a region whose name, acronym or id is {name}")
        ids.append(matches[0].idxmax())
    if not wanted:
        labelled = regions[regions.index > 0]
        counts = labelled.depth.value_counts().sort_index()
        depth = (counts > 1).idxmax() if len(counts) else 0
        ids = [WHOLE_ID, *labelled.index[labelled.depth == depth][:DEFAULT_REGIONS]]
    labels = regions.region.where((regions.region.str.len() <= 20) | (regions.acronym == ""), regions.acronym)
    return labels.loc[list(dict.fromkeys(ids))].map(lambda label: shorten(label, 40, placeholder="…"))
