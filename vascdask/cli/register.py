"""`vascdask register`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

import vascdask
from vascdask.cli.options import (
    Dashboard,
    DashboardAddress,
    FalseDiscoveryRate,
    MaskVoxelSize,
    Output,
    Scheduler,
    SettingsFile,
    Workers,
    given_options,
)
from vascdask.settings import FALSE_DISCOVERY_RATE

if TYPE_CHECKING:
    from vascdask.results.result import Result

Image = Annotated[str | None, Option(metavar="INPUT", help="That graph's image, if it is not where it was traced.")]


def register(
    context: Context,
    fixed: Annotated[str, Argument(metavar="FIXED", help="The graph whose frame is kept.")],
    moving: Annotated[str, Argument(metavar="MOVING", help="The graph to lay on it.")],
    output: Output,
    settings_file: SettingsFile = None,
    landmarks: Annotated[str | None, Option(metavar="FILE.csv", help="Points in both frames, for a start.")] = None,
    mirrored: Annotated[bool, Option("--mirrored", help="One graph is the other's mirror image.")] = False,
    max_distance: Annotated[float | None, Option(help="The most µm between matched nodes, once aligned.")] = None,
    fixed_image: Image = None,
    moving_image: Image = None,
    exclude: Annotated[str | None, Option(metavar="MASK", help="Nonzero where changes are ignored.")] = None,
    moving_exclude: Annotated[str | None, Option(metavar="MASK", help="The same, over the moving graph.")] = None,
    mask_voxel_size: MaskVoxelSize = None,
    false_discovery_rate: FalseDiscoveryRate = FALSE_DISCOVERY_RATE,
    resample: Annotated[bool, Option("--resample", help="Also write the moving image in the fixed frame.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    dashboard: Dashboard = False,
    dashboard_address: DashboardAddress = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier registration.")] = False,
) -> None:
    """Match two graphs vessel by vessel, and list what changed."""
    _print_summary(vascdask.register(**given_options(context)).summary, output)


def print_registration(result: "Result") -> None:
    """What `run --register-to` found."""
    from vascdask.results.layouts import REGISTRATION_NAME, REGISTRATION_RECORD_NAME

    folder = result.folder / REGISTRATION_NAME
    _print_summary((folder / REGISTRATION_RECORD_NAME).read_json(), str(folder))


def _print_summary(summary: dict[str, Any], folder: str) -> None:
    alignment = summary["alignment"]
    print(f"{alignment['agreement']:.0%} of the vessels agree, against {alignment['chance']:.0%} by chance")
    print("{node_matches:,} node and {segment_matches:,} segment matches; scale {scale:.3f}".format(**summary))
    counts = ", ".join(f"{count:,} {kind}" for kind, count in summary["changes"].items())
    print(f"{counts}; at a false discovery rate of {100 * summary['settings']['false-discovery-rate']:g}%")
    if not summary["images_checked"]:
        print("without both images, no vessel is called lost or gained; give --fixed-image and --moving-image")
    if not alignment["confirmed"]:
        print("warning: the vessels do not confirm the landmarks; check overlay.png", file=sys.stderr)
    print(f"registration in {folder}")
