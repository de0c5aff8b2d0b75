"""`compare`: many results and a sample sheet in, one tidy table and a figure out."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from vascdask.commands.compare.plots import plot_groups
from vascdask.commands.measure.command import measure
from vascdask.commands.measure.regions import IDENTITY
from vascdask.core.sheets import read_sheet, write_sheet
from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.results.guard import OutputFolder
from vascdask.results.layouts import COMPARISON, COMPARISON_RECORD_NAME
from vascdask.results.measures import Measures, open_measures
from vascdask.results.records import write_record
from vascdask.results.result import open_result

ANIMAL, PLACE = ["animal", "group"], ["region_id", "hemisphere"]
TOTALS = ("tissue_volume_mm3", "length_mm", "segments", "junctions", "loops", "dead_ends")
HARMLESS = ("origin", "roi", "chunk", "time")  # settings that differ between images without changing what is measured


@dataclass(frozen=True, eq=False)
class Comparison:
    """The tables that `compare` wrote into `folder`, and its warnings."""

    folder: StorePath
    animals: pd.DataFrame
    groups: pd.DataFrame
    differences: pd.DataFrame
    notes: list[str]


def compare(
    samples: Location | StorePath,
    output: Location | StorePath,
    *,
    regions: Sequence[str] = (),
    measures: Sequence[str] = (),
) -> Comparison:
    """Join the results that a sample sheet lists, with the animal as the unit, and plot the groups.

    A result that has no measures is measured first.

    Parameters
    ----------
    samples : path or URL
        A CSV file with the columns `result` (a path from the sheet's folder), `animal` and `group`.
    output : path or URL
        The folder for the tables and the figure.
    regions : list of str, optional
        The atlas regions to plot, by name, acronym or id.
    measures : list of str, optional
        The columns of `regions.csv` to plot.

    Returns
    -------
    Comparison
        The tables `animals`, `groups` and `differences`, and the warnings in `notes`.
    """
    folder, sheet = StorePath.of(output), _read_samples(StorePath.of(samples))
    destination = OutputFolder(folder, COMPARISON, [StorePath.of(samples)])
    destination.check()
    found = [open_measures(place) or measure(open_result(place)) for place in sheet.result]
    if (twice := pd.Index([_identify_graph(each) for each in found]).duplicated()).any():
        raise VascdaskError(f"{samples} lists {sheet.result[twice].iloc[0]} more than once, or a copy of it")
    animals, differences = _by_animal(sheet, found), _differences(sheet, found)
    groups, notes = _by_group(animals, list(found[0].regions.columns.drop(IDENTITY))), _notes(sheet, found, differences)
    figures = plot_groups(animals, regions, measures, mixed=not differences.empty)

    with destination.replace() as staging:
        for name, table in {"animals": animals, "groups": groups, "differences": differences}.items():
            write_sheet(table, staging / f"{name}.csv")
        for extension, data in figures.items():
            (staging / f"groups.{extension}").write(data)
        write_record(staging / COMPARISON_RECORD_NAME, samples=str(StorePath.of(samples)), notes=notes)
    return Comparison(folder, animals, groups, differences, notes)


def _identify_graph(measures: Measures) -> str:
    """A result is known by its run. Any other graph is known by its figures together with the name that it had."""
    record = measures.summary
    return record.get("run_id") or json.dumps([record["graph"] or measures.folder.url, record["totals"]])


def _read_samples(file: StorePath) -> pd.DataFrame:
    sheet = read_sheet(file, dict.fromkeys(["result", *ANIMAL], str))
    if sheet.empty:
        raise VascdaskError(f"{file} lists no results")
    for column in ANIMAL:
        spellings = sheet[column].drop_duplicates()
        plain = spellings.str.normalize("NFKC").str.casefold().str.replace(r"\s|[.,;]$", "", regex=True)
        if (alike := spellings[plain.duplicated(keep=False)]).size:
            raise VascdaskError(f"{file} has the {column}s {' and '.join(alike)}; spell them alike, or less alike")
    return sheet.assign(result=[str(file.parent.locate(path)) for path in sheet.result])


def _by_animal(sheet: pd.DataFrame, found: list[Measures]) -> pd.DataFrame:
    """Pool each animal's results as if they were one volume, and keep the sheet's columns that describe animals."""
    tables = [each.regions.assign(**row) for each, row in zip(found, sheet[ANIMAL].to_dict("records"), strict=True)]
    rows = pd.concat(tables, ignore_index=True)
    keys = rows.groupby(ANIMAL + PLACE, sort=False, dropna=False).ngroup()
    pooled = rows[ANIMAL + IDENTITY].groupby(keys).first().assign(results=keys.value_counts())
    for name in rows.columns.drop(ANIMAL + IDENTITY):
        if name in TOTALS:
            pooled[name] = rows[name].groupby(keys).sum()
        else:
            weight = rows[_weight(name)].where(rows[name].notna())
            pooled[name] = (rows[name] * weight).groupby(keys).sum(min_count=1) / weight.groupby(keys).sum()
    by_animal = sheet.drop(columns=["result", *pooled.columns.drop(ANIMAL)], errors="ignore").groupby(ANIMAL)
    traits = by_animal.first().loc[:, by_animal.nunique().max() <= 1]
    return pooled.join(traits, on=ANIMAL)[[*ANIMAL, *traits, *pooled.columns.drop(ANIMAL)]].reset_index(drop=True)


def _weight(measure: str) -> str:
    """The column that a measure is a mean over."""
    if "density" in measure or "distance" in measure or measure == "volume_fraction":
        return "tissue_volume_mm3"
    return "segments" if measure == "mean_segment_length_um" else "length_mm"


def _by_group(animals: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    keys = ["group", "region_id", "region", "hemisphere"]
    values = animals.melt(keys, measures, var_name="measure").groupby([*keys, "measure"], sort=False, dropna=False)
    return values.value.agg(animals="count", mean="mean", sd="std", sem="sem").reset_index()


def _differences(sheet: pd.DataFrame, found: list[Measures]) -> pd.DataFrame:
    """Each setting that is not the same for every result, with its value for each."""
    settings = pd.DataFrame([_settings(each.summary) for each in found], dtype=object).fillna("none")
    differing = settings.loc[:, settings.nunique() > 1]
    return sheet[["result", *ANIMAL]].join(differing).melt(["result", *ANIMAL], var_name="setting")


def _settings(summary: dict[str, Any]) -> dict[str, str]:
    """Figures that a run estimated are expected to differ, so they all count as the one value "estimated"."""
    run = summary["run"] or {}
    given = {name: value for name, value in (run.get("settings") or {}).items() if name not in HARMLESS}
    settings = given | dict.fromkeys(run.get("estimated") or (), "estimated")
    settings |= {
        "traced with version": run.get("vascdask_version"),
        "measured with version": summary["vascdask_version"],
        "tissue": re.split(r",| \(", summary["tissue"])[0],
        "atlas": "given" if summary["atlas"] else None,
        "shrinkage": float(summary["options"]["shrinkage"]),
    }
    return {name: v if isinstance(v, str) else json.dumps(v) for name, v in settings.items() if v is not None}


def _notes(sheet: pd.DataFrame, found: list[Measures], differences: pd.DataFrame) -> list[str]:
    notes = []
    for setting, rows in differences.groupby("setting", sort=False):
        values = (f"{value} ({', '.join(each.group.unique())})" for value, each in rows.groupby("value", sort=False))
        notes.append(f"results differ in {setting}: {' and '.join(values)}"[:300])
    named = pd.concat([each.regions[["region_id", "region"]] for each in found]).dropna().drop_duplicates()
    if (clashing := named.region_id[named.region_id.duplicated()]).size:
        notes.append(f"region {clashing.iloc[0]} has different names in different results; is the atlas the same?")
    varied = sheet.drop(columns="result").groupby(ANIMAL).nunique().max()
    if (pooled := varied.index[varied > 1]).size:
        fault = f"an animal's results were pooled although they differ in {', '.join(pooled)}"
        notes.append(f"{fault}; to keep them apart, give them different groups")
    groups = sheet.groupby("animal").group.nunique()
    if (shared := groups.index[groups > 1]).size:
        notes.append(f"some animals, such as {shared[0]}, are in several groups, so the groups are not independent")
    return notes + [
        f"{path}: {note}" for path, each in zip(sheet.result, found, strict=True) for note in each.summary["notes"]
    ]
