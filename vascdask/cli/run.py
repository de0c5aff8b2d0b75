"""`vascdask run`."""

import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

import vascdask
from vascdask.cli.options import (
    Channel,
    Dashboard,
    DashboardAddress,
    Edits,
    Exclude,
    Input,
    Output,
    Quiet,
    Root,
    Scheduler,
    Series,
    SettingsFile,
    Time,
    Triple,
    Vessels,
    VoxelSize,
    Workers,
    choice_option,
    given_options,
)
from vascdask.cli.register import print_registration
from vascdask.cli.wording import format_count
from vascdask.pipeline.preload import preload, preload_for_masks
from vascdask.settings import MOST_VESSELNESS, Settings

if TYPE_CHECKING:
    from vascdask.results.result import Result

LeastVesselness = Annotated[float, Option(help=f"For trees: the faintest that counts, up to {MOST_VESSELNESS}.")]
Voxels = tuple[int, int, int] | None
Ends = tuple[float, float] | None
Roi = Annotated[
    tuple[int, int, int, int, int, int] | None,
    Option(metavar="Z0 Z1 Y0 Y1 X0 X1", help="Trace only this box, in voxels, without Z1, Y1 and X1."),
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
    threshold: Annotated[float | None, Option(help="Of a mask or model: values above this are vessel.")] = None,
    label: Annotated[list[int] | None, Option(help="Of a mask or model: this value is vessel; repeatable.")] = None,
    mask: Annotated[str | None, Option("--mask", metavar="MASK", help="Take the vessels from this mask.")] = None,
    mask_channel: Annotated[int | None, Option(help="Which channel or class of --mask, counted from 0.")] = None,
    model: Annotated[str | None, Option(metavar="FILE.onnx", help="Segment with this network.")] = None,
    halo: Annotated[Voxels, Option(metavar="Z Y X", help="For --model: the margin of a patch, in voxels.")] = None,
    patch: Annotated[Voxels, Option(metavar="Z Y X", help="For --model: the size of its input, in voxels.")] = None,
    normalise: Annotated[str | None, choice_option("normalise", "For --model: how to scale the image.")] = None,
    grey_range: Annotated[Ends, Option(metavar="LOW HIGH", help="For min-max: its ends, as grey levels.")] = None,
    percentiles: Annotated[Ends, Option(metavar="LOW HIGH", help="For min-max: its ends, as percentiles.")] = None,
    dark_vessels: Annotated[bool, Option("--dark-vessels", help="Vessels are darker than the tissue.")] = False,
    check_input: Annotated[bool, Option(help="Refuse an input that looks inverted or wrong.")] = Settings.check_input,
    method: Annotated[str, choice_option("method", "Looped networks, or thin trees.")] = Settings.method,
    segmenter: Annotated[str, choice_option("segmenter", "How an image becomes a mask.")] = Settings.segmenter,
    points: Annotated[str, choice_option("points", "How candidate junctions and tips are found.")] = Settings.points,
    longest_bridge: Annotated[float | None, Option(help="The longest gap to close, in µm; 0 closes none.")] = None,
    least_vesselness: LeastVesselness = Settings.least_vesselness,
    curvature: Annotated[str, choice_option("curvature", "For trees: how bends are penalised.")] = Settings.curvature,
    topology: Annotated[str, choice_option("topology", "For trees: how points are linked.")] = Settings.topology,
    orient: Annotated[bool, Option(help="Find each segment's direction, from trunk to periphery.")] = Settings.orient,
    vessels: Vessels = None,
    root: Root = None,
    background: Annotated[float | None, Option(help="The typical grey level of the tissue.")] = None,
    noise: Annotated[float | None, Option(help="The standard deviation of the smoothed tissue.")] = None,
    noise_growth: Annotated[float | None, Option(help="The variance added per grey level of background.")] = None,
    contrast: Annotated[float | None, Option(help="Grey levels by which a typical vessel stands out.")] = None,
    smoothing: Annotated[float | None, Option(help="The standard deviation of the smoothing, in µm.")] = None,
    blur: Annotated[Triple | None, Option(metavar="Z Y X", help="The standard deviation of the PSF, in µm.")] = None,
    smallest_radius: Annotated[float | None, Option(help="The radius of the thin vessels, in µm.")] = None,
    largest_radius: Annotated[float | None, Option(help="The radius of the widest vessel, in µm.")] = None,
    lumen_radius: Annotated[float | None, Option(help="Of capillaries stained in the wall only, in µm; or 0.")] = None,
    binning: Annotated[int | None, Option(help="Trace on voxels 1, 2, 4 or 8 times as wide as the finest.")] = None,
    tails: Annotated[
        tuple[float, float] | None,
        Option(metavar="SHARE UM", help="Remove tails below vessels; 0 0 for none."),
    ] = None,
    edits: Edits = None,
    exclude: Exclude = None,
    register_to: Annotated[str | None, Option(metavar="FIXED", help="Also register the result to this graph.")] = None,
    device: Annotated[str, choice_option("device", "Where to run --model, or to fit trees.")] = Settings.device,
    chunk: Annotated[int | None, Option(help="The edge of the blocks that are traced at once, in voxels.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    dashboard: Dashboard = False,
    dashboard_address: DashboardAddress = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a finished result.")] = False,
    quiet: Quiet = False,
) -> None:
    """Turn an image or a mask into a measured graph. Noise, blur and vessel sizes are estimated unless given."""
    from vascdask.engine.cluster import head_start

    with head_start(preload_for_masks if segmented else preload) if workers else nullcontext():
        print_totals(result := vascdask.run(**given_options(context, "quiet"), progress=not quiet))
    if register_to is not None:
        print_registration(result)


def print_totals(result: "Result") -> None:
    from vascdask.results.measures import open_measures

    totals = result.summary["totals"]
    print(f"{format_count(totals['segments'], 'segment')}, {format_count(totals['junctions'], 'junction')}")
    print(f"{totals['length_um'] / 1000:,.3f} mm of vessel, {totals['bridged_um'] / 1000:,.3f} mm of it bridged")
    print(f"{result.summary['timings']['total']:.1f} s; result in {result.folder}")
    table = result.folder / "measures" / "regions.csv"
    print(f"measures: {table}" if table.is_file() else "`vascdask measure` gives its densities and shapes")
    print(f"report: {result.folder / 'report.html'}")
    for note in measures.summary.get("notes", ()) if (measures := open_measures(result.folder)) else ():
        print("warning:", note, file=sys.stderr)
    if not totals["segments"]:
        print("warning: no vessels were found; the report shows the planes that were read", file=sys.stderr)
