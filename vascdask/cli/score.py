"""`vascdask score`."""

from typing import Annotated

from typer import Argument, Option

import vascdask


def score(
    found: Annotated[str, Argument(metavar="FOUND", help="The graph to judge.")],
    truth: Annotated[str, Argument(metavar="TRUTH", help="The true graph.")],
    tolerance: Annotated[float | None, Option(help="Micrometres beyond the true radius that still match.")] = None,
) -> None:
    """Compare a traced graph with the true one, by six error rates."""
    print_scores(vascdask.score(found, truth, tolerance=tolerance))


def print_scores(scores: dict[str, float]) -> None:
    for name, value in scores.items():
        print(f"{name:<16} {value:7.4f}")
