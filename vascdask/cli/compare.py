"""`vascdask compare`."""

from typing import Annotated

from typer import Argument, Option

import vascdask
from vascdask.cli.measure import print_warnings
from vascdask.cli.options import Output


def compare(
    samples: Annotated[str, Argument(metavar="SHEET", help="A CSV file with the columns result, animal and group.")],
    output: Output,
    region: Annotated[list[str] | None, Option(help="A name, acronym or id to plot; may be repeated.")] = None,
    measure: Annotated[list[str] | None, Option(help="A column to plot; may be repeated.")] = None,
) -> None:
    """Join many results into one table with a row per animal and region, and plot the groups."""
    comparison = vascdask.compare(samples, output, regions=region or (), measures=measure or ())
    counts = comparison.animals.groupby("group", sort=False).animal.nunique()
    print("; ".join(f"{group}: n = {count}" for group, count in counts.items()))
    print(f"tables and figure in {comparison.folder}")
    print_warnings(comparison.notes)
