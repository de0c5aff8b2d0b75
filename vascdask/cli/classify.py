"""`vascdask classify`."""

from typing import Annotated

from typer import Context, Option

import vascdask
from vascdask.cli.options import GraphArgument, Output, SettingsFile, Tolerance, Triple, given_options


def classify(
    context: Context,
    graph: GraphArgument,
    output: Output,
    settings_file: SettingsFile = None,
    seeds: Annotated[str | None, Option(metavar="FILE.csv", help="A place on each artery and vein.")] = None,
    artery_stain: Annotated[str | None, Option(metavar="IMAGE", help="An image in which arteries are bright.")] = None,
    stain_channel: Annotated[int | None, Option(help="Its channel, from 0; alone, one of the traced image.")] = None,
    stain_voxel_size: Annotated[Triple | None, Option(metavar="Z Y X", help="The stain's, in µm.")] = None,
    capillary_radius: Annotated[float | None, Option(metavar="UM", help="Their typical radius; else measured.")] = None,
    tolerance: Tolerance = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output of an earlier classify.")] = False,
) -> None:
    """Tell arteries, capillaries and veins apart, into a new folder."""
    by_class = vascdask.classify(**given_options(context)).segments.groupby("vessel_class").length_um
    for name, lengths in by_class:
        print(f"{name:<10}{len(lengths):>10,} segments{lengths.sum() / 1000:>14,.3f} mm")
    if "large" in by_class.groups:
        print("a large vessel is an artery or a vein that no seed or stain has named")
    print(f"result in {output}")
