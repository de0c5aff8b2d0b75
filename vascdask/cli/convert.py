"""`vascdask convert`."""

from typing import Annotated

from typer import Context, Option

import vascdask
from vascdask.cli.options import Channel, Input, Output, Quiet, Scheduler, Series, Time, VoxelSize, Workers


def convert(
    context: Context,
    input: Input,
    output: Output,
    voxel_size: VoxelSize = None,
    channel: Channel = None,
    time: Time = None,
    series: Series = None,
    segmented: Annotated[bool, Option("--segmented", help="A mask: coarse levels keep its thin vessels.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier conversion.")] = False,
    quiet: Quiet = False,
) -> None:
    """Save a volume as multiscale OME-Zarr, which `run`, napari and Fiji read quickly."""
    options = {name: value for name, value in context.params.items() if name != "quiet"}
    print(f"image in {vascdask.convert(**options, progress=not quiet)}")
