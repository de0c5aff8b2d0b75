"""`vascdask edit`."""

from typing import Annotated

from typer import Context, Option

import vascdask
from vascdask.cli.options import (
    Edits,
    Exclude,
    GraphArgument,
    MaskVoxelSize,
    Output,
    SettingsFile,
    Tolerance,
    given_options,
)
from vascdask.cli.wording import format_count


def edit(
    context: Context,
    graph: GraphArgument,
    output: Output,
    settings_file: SettingsFile = None,
    edits: Edits = None,
    exclude: Exclude = None,
    mask_voxel_size: MaskVoxelSize = None,
    largest_piece: Annotated[bool, Option("--largest-piece", help="Keep only the longest connected piece.")] = False,
    shortest_spur: Annotated[float | None, Option(metavar="UM", help="Remove shorter dead-end branches.")] = None,
    shortest_piece: Annotated[float | None, Option(metavar="UM", help="Remove shorter connected pieces.")] = None,
    least_confidence: Annotated[float | None, Option(metavar="P", help="Remove less certain segments.")] = None,
    tolerance: Tolerance = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output of an earlier edit.")] = False,
) -> None:
    """Correct a graph at marked places, and filter it, into a new folder."""
    segments = vascdask.edit(**given_options(context)).segments
    print(f"{format_count(len(segments), 'segment')}, {segments.length_um.sum() / 1000:,.3f} mm of vessel")
    print(f"result in {output}")
