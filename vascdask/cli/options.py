"""Arguments and options that several commands share."""

from typing import Annotated, Any

from typer import Argument, Context, Option

from vascdask.settings import choices_of

Triple = tuple[float, float, float]

Input = Annotated[str, Argument(metavar="INPUT", help="A 3-D image or mask: a path or a URL.")]
GraphArgument = Annotated[str, Argument(metavar="GRAPH", help="A result, a folder of tables, or a graph file.")]
Output = Annotated[str, Option("--output", "-o", metavar="FOLDER", help="Where to write.")]
VoxelSize = Annotated[Triple | None, Option(metavar="Z Y X", help="The size of a voxel in µm; overrides the file's.")]
Channel = Annotated[list[int] | None, Option(help="Which channel, counted from 0; repeat it to combine several.")]
Series = Annotated[str | None, Option(help="Which image of the file: its number from 0, or its name.")]
Time = Annotated[int | None, Option(help="Which time point, counted from 0.")]
Workers = Annotated[int | None, Option(help="Worker processes to start on this machine.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="A dask.distributed scheduler to run on.")]
Dashboard = Annotated[bool, Option("--dashboard", help="Serve Dask's dashboard to this machine, and print its link.")]
DashboardAddress = Annotated[str | None, Option(metavar="HOST:PORT", help="Serve the dashboard at this address.")]
SettingsFile = Annotated[str | None, Option("--settings", metavar="FILE.toml", help="Options, kept in a file.")]
Edits = Annotated[str | None, Option(metavar="FILE.csv", help="Places at which to delete, join, cut or uncross.")]
Exclude = Annotated[str | None, Option(metavar="MASK", help="Remove the vessels where this, 3-D or 2-D, is nonzero.")]
Tolerance = Annotated[float | None, Option(metavar="UM", help="How far outside a vessel a marked point may lie.")]
Quiet = Annotated[bool, Option("--quiet", help="Show no progress.")]
MaskVoxelSize = Annotated[Triple | None, Option(metavar="Z Y X", help="A mask's, in µm; overrides its file's.")]
FalseDiscoveryRate = Annotated[float, Option(help="The share of the calls that may be due to measurement error.")]


def choice_option(setting: str, help: str) -> Any:
    """An option that lists the values of a setting. The setting itself checks them, for Python callers too."""
    return Option(metavar="|".join(choices_of(setting)), help=help)


Vessels = Annotated[str | None, choice_option("vessels", "What the tree is, which gives the direction of flow.")]
Root = Annotated[Triple | None, Option(metavar="Z Y X", help="Near where the tree starts, in µm; else it is found.")]


def given_options(context: Context, *without: str) -> dict[str, Any]:
    """The keyword arguments for a command's function. Options that the user left out are left to its own defaults."""
    options = {
        name: value
        for name, value in context.params.items()
        if name not in without and getattr(context.get_parameter_source(name), "name", "") != "DEFAULT"
    }
    if address := options.pop("dashboard_address", None):
        options["dashboard"] = address
    return options
