"""Pool the results of each animal as if they were one volume."""

from collections.abc import Sequence

import pandas as pd

from vascdask.commands.measure.regions import IDENTITY, PLACE
from vascdask.results.measures import Measures

ANIMAL, REGION_KEYS, BIN = ["animal", "group"], ["region_id", "hemisphere", "vessel_class"], ["from_um", "to_um"]
WHOLE_ID = -1  # stands for the whole volume's `region_id`, which is empty
TOTALS = (
    "tissue_volume_mm3",
    "length_mm",
    "segments",
    "junctions",
    "loops",
    "dead_ends",
    "penetrating_vessels",
    "penetrated_area_mm2",
)


def pool_regions(sheet: pd.DataFrame, found: Sequence[Measures]) -> pd.DataFrame:
    """A row for each animal, region and class, with the sheet's columns that describe animals."""
    pooled = _pool(_stack(sheet, [each.regions for each in found]), IDENTITY)
    by_animal = sheet.drop(columns=["result", *pooled.columns.drop(ANIMAL)], errors="ignore").groupby(ANIMAL)
    traits = by_animal.first().loc[:, by_animal.nunique().max() <= 1]
    return pooled.join(traits, on=ANIMAL)[[*ANIMAL, *traits, *pooled.columns.drop(ANIMAL)]]


def pool_diameters(sheet: pd.DataFrame, found: Sequence[Measures], region_ids: Sequence[int]) -> pd.DataFrame:
    """Each animal's distribution of diameters in these regions."""
    tables = [_select(each.diameters, region_ids).merge(each.regions[[*REGION_KEYS, "length_mm"]]) for each in found]
    rows = _stack(sheet, tables)
    rows["length_mm"] *= rows.pop("length_share")
    pooled = _pool(rows, PLACE + BIN).drop(columns="results")
    totals = pooled.groupby(ANIMAL + REGION_KEYS, dropna=False).length_mm.transform("sum")
    return pooled.assign(length_share=pooled.length_mm / totals)


def pool_depths(sheet: pd.DataFrame, found: Sequence[Measures], region_ids: Sequence[int]) -> pd.DataFrame:
    """Each animal's depth profile in these regions. It is empty if no result has a surface."""
    has_depths = [bool(each.summary.get("surface")) for each in found]
    tables = [_select(each.depths, region_ids) for each, has in zip(found, has_depths, strict=True) if has]
    return _pool(_stack(sheet[has_depths], tables), PLACE + BIN) if tables else pd.DataFrame()


def _select(table: pd.DataFrame, region_ids: Sequence[int]) -> pd.DataFrame:
    return table[table.region_id.fillna(WHOLE_ID).isin(region_ids) & (table.hemisphere == "both")]


def _stack(sheet: pd.DataFrame, tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    rows = sheet[ANIMAL].to_dict("records")
    return pd.concat([table.assign(**row) for table, row in zip(tables, rows, strict=True)], ignore_index=True)


def _pool(rows: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    """All columns but the `labels` are measures."""
    keys = rows.groupby(ANIMAL + [name for name in labels if name in REGION_KEYS + BIN], sort=False, dropna=False)
    keys = keys.ngroup()

    def mean(values: pd.Series, weights: pd.Series) -> pd.Series:
        return (values * weights).groupby(keys).sum(min_count=1) / weights.where(values.notna()).groupby(keys).sum()

    pooled = rows[ANIMAL + labels].groupby(keys).first().assign(results=keys.value_counts())
    for name in rows.columns.drop(ANIMAL + labels):
        if name in TOTALS:
            pooled[name] = rows[name].groupby(keys).sum(min_count=1)
        elif name == "mean_tortuosity":  # all lengths over all chords
            pooled[name] = 1 / mean(1 / rows[name], rows.length_mm)
        else:
            pooled[name] = mean(rows[name], rows[_weight(name) if _weight(name) in rows else "tissue_volume_mm3"])
    return pooled.reset_index(drop=True)


def _weight(measure: str) -> str:
    """The column that a measure is a mean over."""
    if "density" in measure or "distance" in measure or measure == "volume_fraction":
        return "tissue_volume_mm3"
    others = {"mean_segment_length_um": "segments", "penetrating_vessels_per_mm2": "penetrated_area_mm2"}
    return others.get(measure, "length_mm")
