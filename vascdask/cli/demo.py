"""`vascdask demo`."""

from typing import Annotated

from typer import Option

import vascdask
from vascdask.cli.run import print_totals
from vascdask.cli.score import print_scores


def demo(
    output: Annotated[str | None, Option("--output", "-o", metavar="FOLDER", help="A new or empty folder.")] = None,
) -> None:
    """Make a small image, trace it, and score the graph against the truth."""
    result, scores = vascdask.demo(output, progress=True)
    print_scores(scores)
    print_totals(result)
