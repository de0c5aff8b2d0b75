"""Test each group against the control, with the animal as the unit."""

from collections.abc import Sequence

import pandas as pd

from vascdask.commands.compare.pooling import REGION_KEYS, WHOLE_ID
from vascdask.commands.measure.regions import PLACE
from vascdask.errors import VascdaskError
from vascdask.methods.false_discoveries import q_values
from vascdask.methods.measures.group_differences import COLUMNS, FEWEST_ANIMALS, weigh_differences

FAMILY = ["measure", "vessel_class"]  # the false discovery rate is across the regions of each of these
HEADER = ["group", "control", *PLACE, "measure", "test", *COLUMNS, "q_value"]


def check_pairing(sheet: pd.DataFrame, control: str, paired: bool | None) -> None:
    """A sheet cannot say whether animal 1 of one group is animal 1 of another, and the two tests differ widely."""
    is_control = sheet.group == control
    shared = sheet[~is_control & sheet.animal.isin(sheet.animal[is_control])]
    if paired is None and len(shared):
        raise VascdaskError(
            f"the groups {control} and {shared.group.iloc[0]} both have an animal named {shared.animal.iloc[0]}; add "
            "--paired if that is one animal, imaged in both, or --no-paired if each group numbers its own animals"
        )
    if paired and shared.empty:
        raise VascdaskError(f"--paired needs animals of the same names in {control} and in another group")


def compare_groups(
    animals: pd.DataFrame, measures: Sequence[str], control: str, test: str, paired: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each group but the control, region, class and measure; and warnings."""
    animals = animals.fillna({"region_id": WHOLE_ID})
    place = animals.groupby(REGION_KEYS, sort=False).ngroup()
    values = animals.assign(place=place).melt(["place", "group", "animal"], list(measures), "measure").dropna()
    row = values.groupby(["measure", "place"], sort=False).ngroup()
    labels = values[["place", "measure"]].groupby(row).first().join(animals[PLACE].groupby(place).first(), on="place")
    labels["region_id"] = labels.region_id.mask(labels.region_id == WHOLE_ID)
    wide = values.assign(row=row).pivot(index="row", columns=["group", "animal"], values="value").astype(float)
    tables, notes = [], []
    for group in animals.group[animals.group != control].unique():
        pair = [wide[group], wide[control]]
        shared = pair[0].columns.intersection(pair[1].columns)
        if is_paired := paired and len(shared) > 0:
            if left_out := sum(len(table.columns) - len(shared) for table in pair):
                notes.append(f"{group} and {control} are compared in pairs; the {left_out} with no pair are left out")
            pair = [table[shared] for table in pair]
        elif paired:
            notes.append(f"{group} and {control} have no animal in common, so they are not compared in pairs")
        if min(len(table.columns) for table in pair) < FEWEST_ANIMALS:
            notes.append(f"{group} is not tested against {control}: each needs {FEWEST_ANIMALS} animals or more")
        table = labels.join(weigh_differences(pair[0].values, pair[1].values, is_paired, test == "permutation"))
        table["q_value"] = table.groupby(FAMILY).p_value.transform(lambda family: q_values(family.to_numpy()))
        name = {"welch": "paired t", "permutation": "paired permutation"}[test] if is_paired else test
        tables.append(table.assign(group=group, control=control, test=name)[HEADER])
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=HEADER), notes
