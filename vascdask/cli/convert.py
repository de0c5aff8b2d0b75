"""`vascdask convert`."""

from typing import Annotated

from typer import Context, Option

import vascdask
from vascdask.cli.options import (
    Channel,
    Dashboard,
    DashboardAddress,
    Input,
    Output,
    Quiet,
    Scheduler,
    Series,
    Time,
    VoxelSize,
    Workers,
    given_options,
)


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
    dashboard: Dashboard = False,
    dashboard_address: DashboardAddress = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier conversion.")] = False,
    quiet: Quiet = False,
) -> None:
    """Save a volume as multiscale OME-Zarr, which `run`, napari and Fiji read quickly."""
    options = given_options(context, "quiet")
    print(f"image in {vascdask.convert(**options, progress=not quiet)}")
