"""`vascdask compare`."""

from typing import Annotated

from typer import Argument, Context, Option

import vascdask
from vascdask.cli.measure import print_warnings
from vascdask.cli.options import Output, SettingsFile, given_options
from vascdask.settings import GROUP_TESTS

HEADLINES = ("length_density_mm_per_mm3", "volume_fraction", "junction_density_per_mm3", "mean_diameter_um")
LINE = "  {measure:<28}{difference:+.3g} (95% interval {ci_low:.3g} to {ci_high:.3g}), p = {p_value:.2g}"


def compare(
    context: Context,
    samples: Annotated[str, Argument(metavar="SHEET", help="A CSV file with the columns result, animal and group.")],
    output: Output,
    settings_file: SettingsFile = None,
    control: Annotated[str | None, Option(metavar="GROUP", help="By default, the first in the sheet.")] = None,
    test: Annotated[str, Option(metavar="|".join(GROUP_TESTS), help="What gives the p-values.")] = GROUP_TESTS[0],
    paired: Annotated[bool | None, Option(help="Whether one name in two groups is one animal.")] = None,
    regions: Annotated[
        list[str] | None, Option("--region", help="A name, acronym or id to plot; may be repeated.")
    ] = None,
    measures: Annotated[list[str] | None, Option("--measure", help="A column to plot; may be repeated.")] = None,
) -> None:
    """Test and plot the groups of a study, with the animal as the unit."""
    comparison = vascdask.compare(**given_options(context))
    counts, tests = comparison.animals.groupby("group", sort=False).animal.nunique(), comparison.tests
    print("; ".join(f"{group}: n = {count}" for group, count in counts.items()))
    is_shown = tests.region_id.isna() & (tests.hemisphere == "both") & (tests.vessel_class == "all")
    shown = tests[is_shown & tests.measure.isin(measures or HEADLINES) & tests.p_value.notna()]
    for (group, control, test), rows in shown.groupby(["group", "control", "test"], sort=False):
        print(f"{group} less {control}, in the whole volume ({test} test):")
        print(*(LINE.format(**row) for row in rows.to_dict("records")), sep="\n")
    print(f"tables and figures in {comparison.folder}")
    print_warnings(comparison.notes)
