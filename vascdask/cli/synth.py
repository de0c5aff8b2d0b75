"""`vascdask synth`."""

from typing import Annotated

from typer import Context, Option

import vascdask
from vascdask.cli.options import Output, Triple, given_options
from vascdask.cli.wording import format_count
from vascdask.settings import PHANTOM_KIND, PHANTOM_SEED, PHANTOM_SHAPE


def synth(
    context: Context,
    output: Output,
    kind: Annotated[str, Option(help="lightsheet, twophoton, hollow, noisy, empty, mask or broken.")] = PHANTOM_KIND,
    shape: Annotated[tuple[int, int, int], Option(metavar="Z Y X", help="Voxels.")] = PHANTOM_SHAPE,
    voxel_size: Annotated[Triple | None, Option(metavar="Z Y X", help="In µm; by default the kind's own.")] = None,
    seed: Annotated[int, Option(help="The same seed gives the same phantom.")] = PHANTOM_SEED,
    snr_db: Annotated[float | None, Option(help="Peak signal to noise ratio, in decibels.")] = None,
    artefacts: Annotated[list[str] | None, Option("--artefact", help="A flaw to add; may be repeated.")] = None,
) -> None:
    """Write a phantom and its true graph."""
    phantom = vascdask.synth(**given_options(context))
    print(f"{format_count(len(phantom.truth.segments), 'segment')}; image and truth in {output}")
