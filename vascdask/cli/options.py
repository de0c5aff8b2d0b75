"""Arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, Option

Triple = tuple[float, float, float]

Input = Annotated[str, Argument(metavar="INPUT", help="A 3-D image or mask: a path or a URL.")]
Output = Annotated[str, Option("--output", "-o", metavar="FOLDER", help="Where to write.")]
VoxelSize = Annotated[Triple | None, Option(metavar="Z Y X", help="Micrometres; overrides the file.")]
Channel = Annotated[list[int] | None, Option(help="Which channel, counted from 0; repeat it to combine several.")]
Series = Annotated[str | None, Option(help="Which image of the file: its number from 0, or its name.")]
Time = Annotated[int | None, Option(help="Which time point, counted from 0.")]
Workers = Annotated[int | None, Option(help="Worker processes to start on this machine.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="A dask.distributed scheduler to run on.")]
Quiet = Annotated[bool, Option("--quiet", help="Show no progress.")]
