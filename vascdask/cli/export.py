"""`vascdask export`."""

from typing import Annotated

from typer import Argument, Context, Option

import vascdask
from vascdask.cli.options import Triple, given_options


def export(
    context: Context,
    graph: Annotated[str, Argument(metavar="GRAPH", help="A result, a folder of tables, or a file such as a.swc:mm.")],
    file: Annotated[
        str, Argument(metavar="FILE", help="A .csv, .graphml, .swc, .vtp, .geff, .precomputed, or .zarr for labels.")
    ],
    world: Annotated[bool | None, Option(help="--no-world leaves out the image's affine, if it had one.")] = None,
    voxel_size: Annotated[Triple | None, Option(metavar="Z Y X", help="Micrometres, for a label volume.")] = None,
    image: Annotated[str | None, Option(metavar="OME.ZARR", help="For Neuroglancer, if the input was not one.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace FILE.")] = False,
) -> None:
    """Write a graph for another tool, in the format of the extension."""
    written = vascdask.export(**given_options(context))
    print(*(f"wrote {place}" for place in written.files), *written.notes, sep="\n")
