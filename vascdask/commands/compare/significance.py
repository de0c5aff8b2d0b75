"""Test each group against the control, with the animal as the unit."""

from collections.abc import Sequence

import pandas as pd

from vascdask.commands.compare.pooling import REGION_KEYS, WHOLE_ID
from vascdask.commands.measure.regions import PLACE
from vascdask.methods.false_discoveries import q_values
from vascdask.methods.measures.group_differences import COLUMNS, FEWEST_ANIMALS, weigh_differences

FAMILY = ["measure", "vessel_class"]  # the false discovery rate is across the regions of each of these
HEADER = ["group", "control", *PLACE, "measure", "test", *COLUMNS, "q_value"]


def compare_groups(
    animals: pd.DataFrame, measures: Sequence[str], control: str, test: str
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
        if is_paired := len(shared := pair[0].columns.intersection(pair[1].columns)) > 0:
            left_out = sum(len(table.columns) - len(shared) for table in pair)
            fact = f"{group} and {control} have animals in common, such as {shared[0]}, so they are compared in pairs"
            notes.append(fact + f"; the {left_out} that are in only one of them are left out" * bool(left_out))
            pair = [table[shared] for table in pair]
        if min(len(table.columns) for table in pair) < FEWEST_ANIMALS:
            notes.append(f"{group} is not tested against {control}: each needs {FEWEST_ANIMALS} animals or more")
        table = labels.join(weigh_differences(pair[0].values, pair[1].values, is_paired, test == "permutation"))
        table["q_value"] = table.groupby(FAMILY).p_value.transform(lambda family: q_values(family.to_numpy()))
        name = {"welch": "paired t", "permutation": "paired permutation"}[test] if is_paired else test
        tables.append(table.assign(group=group, control=control, test=name)[HEADER])
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=HEADER), notes
