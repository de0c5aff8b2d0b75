"""`vascdask report`."""

from typing import Annotated

from typer import Argument, Option

import vascdask


def report(
    result: Annotated[str, Argument(metavar="RESULT", help="The output of a run.")],
    image: Annotated[str | None, Option(metavar="INPUT", help="The run's input, if it has moved.")] = None,
) -> None:
    """Write a result's report.html again."""
    print(f"report: {vascdask.report(result, image=image)}")
