"""`vascdask track`."""

from typing import Annotated

from typer import Argument, Context, Option

import vascdask
from vascdask.cli.options import FalseDiscoveryRate, MaskVoxelSize, Output, SettingsFile, given_options
from vascdask.settings import FALSE_DISCOVERY_RATE


def track(
    context: Context,
    graphs: Annotated[list[str], Argument(metavar="GRAPH GRAPH...", help="Of one field, in order of time.")],
    output: Output,
    settings_file: SettingsFile = None,
    images: Annotated[
        list[str] | None, Option("--image", metavar="INPUT", help="Each graph's image in turn, if they have moved.")
    ] = None,
    exclude: Annotated[str | None, Option(metavar="MASK", help="Over the first graph: where not to look.")] = None,
    mask_voxel_size: MaskVoxelSize = None,
    false_discovery_rate: FalseDiscoveryRate = FALSE_DISCOVERY_RATE,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace earlier tracks.")] = False,
) -> None:
    """Follow each vessel of one field through any number of time points."""
    summary = vascdask.track(**given_options(context)).summary
    for time, scan in enumerate(summary["times"]):
        print(f"time {time}:", ", ".join(f"{count:,} {state}" for state, count in scan["states"].items()))
    if not all(scan["image_checked"] for scan in summary["times"]):
        print("no vessel is called absent at a time that has no image; give --image for each graph")
    print(f"{summary['vessels']:,} vessels; table and figure in {output}")
