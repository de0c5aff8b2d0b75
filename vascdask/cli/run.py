"""`vascdask run`."""

import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

import vascdask
from vascdask.cli.ingest import SettingsFile
from vascdask.cli.options import Channel, Input, Output, Quiet, Scheduler, Series, Time, Triple, VoxelSize, Workers
from vascdask.cli.orient import Curvature, LeastVesselness, Root, Topology, Vessels
from vascdask.cli.register import print_registration

if TYPE_CHECKING:
    from vascdask.results.result import Result

Roi = Annotated[
    tuple[int, int, int, int, int, int] | None,
    Option(metavar="Z0 Z1 Y0 Y1 X0 X1", help="Trace only this box, in voxels; each end is left out."),
]


def run(
    context: Context,
    input: Input,
    output: Output,
    settings_file: SettingsFile = None,
    voxel_size: VoxelSize = None,
    channel: Channel = None,
    time: Time = None,
    series: Series = None,
    roi: Roi = None,
    segmented: Annotated[bool, Option("--segmented", help="The input is a mask: nonzero is vessel.")] = False,
    threshold: Annotated[float | None, Option(help="With --segmented: only values above this are vessel.")] = None,
    dark_vessels: Annotated[bool, Option("--dark-vessels", help="Vessels are darker than the tissue.")] = False,
    method: Annotated[str, Option(help="network, or tree for thin trees.")] = "network",
    segmenter: Annotated[str, Option(help="crever or level-set.")] = "crever",
    points: Annotated[str, Option(help="How critical points are found: medial or convexity.")] = "medial",
    longest_bridge: Annotated[float | None, Option(help="The longest gap to close, in µm; 0 closes none.")] = None,
    least_vesselness: LeastVesselness = 0.3,
    curvature: Curvature = "absolute",
    topology: Topology = "spanning",
    orient: Annotated[bool, Option(help="Find which way each segment leads, from trunk to periphery.")] = True,
    vessels: Vessels = None,
    root: Root = None,
    background: Annotated[float | None, Option(help="The typical grey level of the tissue.")] = None,
    noise: Annotated[float | None, Option(help="The standard deviation of the smoothed tissue.")] = None,
    noise_growth: Annotated[float | None, Option(help="The variance added per grey level of background.")] = None,
    contrast: Annotated[float | None, Option(help="Grey levels by which a typical vessel stands out.")] = None,
    smoothing: Annotated[float | None, Option(help="The standard deviation of the smoothing, in µm.")] = None,
    blur: Annotated[Triple | None, Option(metavar="Z Y X", help="The same of the point spread, in µm.")] = None,
    smallest_radius: Annotated[float | None, Option(help="Of the thin vessels, in µm.")] = None,
    largest_radius: Annotated[float | None, Option(help="Of the widest vessel, in µm.")] = None,
    register_to: Annotated[str | None, Option(metavar="FIXED", help="Also register the result to this graph.")] = None,
    chunk: Annotated[int | None, Option(help="The edge of a task's cube, in voxels.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a finished result.")] = False,
    quiet: Quiet = False,
) -> None:
    """Turn an image or a mask into a measured graph. Figures that are not given are estimated."""
    from vascdask.engine.cluster import head_start

    with head_start() if workers else nullcontext():
        print_totals(result := vascdask.run(**typed_options(context), progress=not quiet))
    if register_to is not None:
        print_registration(result)


def typed_options(context: Context) -> dict[str, Any]:
    """The rest may be in a settings file."""
    typed = (name for name in context.params if getattr(context.get_parameter_source(name), "name", "") != "DEFAULT")
    return {name: context.params[name] for name in typed if name != "quiet"}


def print_totals(result: "Result") -> None:
    from vascdask.results.measures import open_measures

    totals = result.summary["totals"]
    print(f"{totals['segments']:,} segments, {totals['junctions']:,} junctions")
    print(f"{totals['length_um'] / 1000:,.3f} mm of vessel, {totals['bridged_um'] / 1000:,.3f} mm of it bridged")
    print(f"{result.summary['timings']['total']:.1f} s; result in {result.folder}")
    table = result.folder / "measures" / "regions.csv"
    print(f"measures: {table}" if table.is_file() else "`vascdask measure` gives its densities and shapes")
    print(f"report: {result.folder / 'report.html'}")
    for note in measures.summary.get("notes", ()) if (measures := open_measures(result.folder)) else ():
        print("warning:", note, file=sys.stderr)
