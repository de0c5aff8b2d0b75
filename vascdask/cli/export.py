"""`vascdask export`."""

from typing import Annotated

from typer import Argument, Option

import vascdask


def export(
    graph: Annotated[str, Argument(metavar="GRAPH", help="A result, a folder of tables, or a file such as a.swc:mm.")],
    file: Annotated[str, Argument(metavar="FILE", help="A .csv, .graphml, .swc, .vtp, .geff or .precomputed.")],
    world: Annotated[bool, Option(help="Apply the image's affine, if it had one.")] = True,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace FILE.")] = False,
) -> None:
    """Write a graph for another tool, in the format of the extension."""
    written = vascdask.export(graph, file, world=world, overwrite=overwrite)
    print(*(f"wrote {place}" for place in written.files), *written.notes, sep="\n")
