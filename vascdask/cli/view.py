"""`vascdask view`."""

from typing import Annotated

from typer import Argument, Option

import vascdask


def view(
    result: Annotated[str, Argument(metavar="RESULT", help="The output of a run.")],
    image: Annotated[str | None, Option(metavar="INPUT", help="The run's input, if it has moved.")] = None,
    edits: Annotated[str | None, Option(metavar="FILE.csv", help="For corrections; else RESULT-edits.csv.")] = None,
    seeds: Annotated[str | None, Option(metavar="FILE.csv", help="For seeds; else RESULT-seeds.csv.")] = None,
) -> None:
    """Show a result over its image in napari, and mark corrections and seeds."""
    vascdask.view(result, image=image, edits=edits, seeds=seeds)
