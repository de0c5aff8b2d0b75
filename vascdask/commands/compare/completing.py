"""Give every result of a comparison the same measures."""

from collections.abc import Sequence
from math import isclose

import pandas as pd

from vascdask.commands.measure.command import measure
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.results.measures import ALL_VESSELS, DEFINITIONS, REDEFINED, Measures, recorded_options
from vascdask.results.result import is_result

OF_THE_SAME_GRAPH = ("length_mm", "tissue_volume_mm3")  # totals that measuring again must give again


def complete_measures(
    found: Sequence[Measures], wants_distances: bool, scratch: StorePath
) -> tuple[list[Measures], list[str]]:
    """Measure again, into `scratch`, what lacks the distances or has earlier definitions. Also gives warnings."""
    wants_distances |= any(each.summary["options"]["map-cell"] for each in found)
    completed, notes = list(found), []
    for number, each in enumerate(found):
        if not _is_current(each) or (wants_distances and not each.summary["options"]["map-cell"]):
            try:
                completed[number] = _measure_again(each, wants_distances, scratch / str(number))
            except VascdaskError as error:
                notes.append(f"{each.folder} lacks some of the measures, which cannot be made: {error}")
    for each in completed:
        for version, names in REDEFINED.items():
            if each.summary.get("definitions", 1) < version:
                each.regions[names] = float("nan")
    return completed, notes


def list_gaps(names: pd.Series, found: Sequence[Measures]) -> list[str]:
    """Warnings of what some results still lack, such as the depths of one that has no surface."""
    totals = pd.DataFrame([each.regions.iloc[0] for each in found], names).drop(columns=["region_id", "parent_id"])
    has = totals.notna().assign(
        vessel_class=[(each.regions.vessel_class != ALL_VESSELS).any() for each in found],
        depth_um=[bool(each.summary.get("surface")) for each in found],
    )
    has = has.loc[:, has.any() & ~has.all()]
    gaps = pd.Series(has.columns).groupby(pd.Series([", ".join(has.index[~has[name]]) for name in has]), sort=False)
    return [f"{', '.join(measures)} cannot be compared for {results}"[:500] for results, measures in gaps]


def _is_current(measures: Measures) -> bool:
    return measures.summary.get("definitions") == DEFINITIONS


def _measure_again(earlier: Measures, maps: bool, folder: StorePath) -> Measures:
    """With the options that the earlier measures record. Those are left as they are."""
    recorded, home = recorded_options(earlier.summary), earlier.folder.parent
    graph = home if is_result(home) else earlier.summary["graph"]
    if graph is None or recorded["unusable"]:
        raise VascdaskError(recorded["unusable"] or "the graph was not stored")
    unneeded = dict.fromkeys(["cells", "intensity", "intensity_channel"]) | {"csv": False, "maps": maps}
    again = measure(graph, folder, **recorded["options"] | unneeded)
    for name in OF_THE_SAME_GRAPH:
        if not isclose(again.summary["totals"][name], earlier.summary["totals"][name], rel_tol=0.02):
            raise VascdaskError(f"{graph} or its masks have changed since they were measured")
    return again
