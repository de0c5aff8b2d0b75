"""`compare`: many results and a sample sheet in; tables by animal, tests between groups, and figures out."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from vascdask.commands.compare.completing import complete_measures, list_gaps
from vascdask.commands.compare.curves import plot_depths, plot_diameters
from vascdask.commands.compare.plots import choose_regions, plot_groups
from vascdask.commands.compare.pooling import ANIMAL, WHOLE_ID, pool_depths, pool_diameters, pool_regions
from vascdask.commands.compare.significance import check_pairing, compare_groups
from vascdask.commands.measure.command import measure
from vascdask.commands.measure.regions import IDENTITY, PLACE
from vascdask.commands.run.settings_file import reads_own_table
from vascdask.core.sheets import read_sheet, write_sheet
from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.results.guard import OutputFolder
from vascdask.results.layouts import COMPARISON, COMPARISON_RECORD_NAME
from vascdask.results.measures import Measures, open_measures
from vascdask.results.records import write_record
from vascdask.results.result import open_result
from vascdask.settings import GROUP_TESTS

HARMLESS = ("origin", "roi", "chunk", "time")  # settings that differ between images without changing what is measured


@dataclass(frozen=True, eq=False)
class Comparison:
    """The tables that `compare` wrote into `folder`, and its warnings. `depths` is empty if no result has a surface."""

    folder: StorePath
    animals: pd.DataFrame
    groups: pd.DataFrame
    tests: pd.DataFrame
    diameters: pd.DataFrame
    depths: pd.DataFrame
    differences: pd.DataFrame
    notes: list[str]


@reads_own_table
def compare(
    samples: Location | StorePath,
    output: Location | StorePath,
    *,
    settings_file: Location | StorePath | None = None,
    control: str | None = None,
    test: str = GROUP_TESTS[0],
    paired: bool | None = None,
    regions: Sequence[str] = (),
    measures: Sequence[str] = (),
) -> Comparison:
    """Test and plot the groups of a sample sheet, with the animal as the unit.

    A result that has no measures is measured first, and a measure that only some results have is made for the rest.

    Parameters
    ----------
    samples : path or URL
        A CSV file with the columns `result` (a path from the sheet's folder), `animal` and `group`.
    output : path or URL
        The folder for the tables and the figures.
    settings_file : path or URL, optional
        A TOML file whose table [compare] has these options. Arguments override it.
    control : str, optional
        The group that the others are tested against. By default it is the first in the sheet.
    test : {"welch", "permutation"}
        What gives the p-values.
    paired : bool, optional
        Whether one name in two groups is one animal, so that those groups are compared in pairs. It must be given if
        the control shares a name with another group.
    regions : list of str, optional
        The atlas regions to plot, by name, acronym or id.
    measures : list of str, optional
        The columns of `regions.csv` to plot.

    Returns
    -------
    Comparison
        The tables `animals`, `groups`, `tests`, `diameters`, `depths` and `differences`, and the warnings in `notes`.
    """
    if test not in GROUP_TESTS:
        raise VascdaskError(f"--test must be {' or '.join(GROUP_TESTS)}, not {test}")
    folder, sheet = StorePath.of(output), _read_samples(StorePath.of(samples))
    groups = list(sheet.group.unique())
    if (control := groups[0] if control is None else control) not in groups:
        raise VascdaskError(f"--control {control} is not a group of {samples}; choose from {', '.join(groups)}")
    check_pairing(sheet, control, paired)
    destination = OutputFolder(folder, COMPARISON, [StorePath.of(samples)])
    destination.check()
    found = [open_measures(place) or measure(open_result(place)) for place in sheet.result]
    if (twice := pd.Index([_identify_graph(each) for each in found]).duplicated()).any():
        raise VascdaskError(f"{samples} lists {sheet.result[twice].iloc[0]} more than once, or a copy of it")

    with TemporaryDirectory() as scratch:
        found, lacking = complete_measures(found, any("distance" in name for name in measures), StorePath.of(scratch))
        animals, differences = pool_regions(sheet, found), _differences(sheet, found)
        shown = choose_regions(animals, regions)
        curves = shown if regions else shown.loc[[WHOLE_ID]]
        diameters, depths = pool_diameters(sheet, found, curves.index), pool_depths(sheet, found, curves.index)
    names = list(dict.fromkeys(name for each in found for name in each.regions.columns.drop(IDENTITY)))
    tests, untested = compare_groups(animals, names, control, test, bool(paired))
    notes = [*_notes(sheet, found, differences), *lacking, *list_gaps(sheet.result, found), *untested]
    tables = {"animals": animals, "groups": _by_group(animals, names), "tests": tests}
    tables |= {"diameters": diameters, "depths": depths, "differences": differences}
    figures = plot_groups(animals, shown, measures, mixed=not differences.empty)
    for table, plot in ((diameters, plot_diameters), (depths, plot_depths)):
        figures |= {} if table.empty else plot(table, curves, groups)

    with destination.replace() as staging:
        sheets = {f"{name}.csv": table for name, table in tables.items() if len(table.columns)}
        for name, table in sheets.items():
            write_sheet(table, staging / name)
        for name, data in figures.items():
            (staging / name).write(data)
        facts = {"samples": str(StorePath.of(samples)), "control": control, "test": test, "paired": bool(paired)}
        write_record(staging / COMPARISON_RECORD_NAME, **facts, notes=notes, files=[*sheets, *figures])
    return Comparison(folder, **tables, notes=notes)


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


def _by_group(animals: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    keys = ["group", *PLACE]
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
    settings = given | dict.fromkeys(run.get("estimated") or (), "estimated") | run.get("filters", {})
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
    return notes + [
        f"{path}: {note}" for path, each in zip(sheet.result, found, strict=True) for note in each.summary["notes"]
    ]
