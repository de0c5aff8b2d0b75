"""`vascdask synth`."""

from typing import Annotated

from typer import Option

import vascdask
from vascdask.cli.options import Output, VoxelSize


def synth(
    output: Output,
    kind: Annotated[str, Option(help="lightsheet, twophoton, hollow, noisy, empty, mask or broken.")] = "lightsheet",
    shape: Annotated[tuple[int, int, int], Option(metavar="Z Y X", help="Voxels.")] = (128, 128, 128),
    voxel_size: VoxelSize = None,
    seed: int = 0,
    snr_db: Annotated[float | None, Option(help="Peak signal to noise ratio, in decibels.")] = None,
    artefact: Annotated[list[str] | None, Option(help="A flaw to add; may be repeated.")] = None,
) -> None:
    """Write a phantom and its true graph."""
    options = {"kind": kind, "shape": shape, "voxel_size": voxel_size, "seed": seed, "snr_db": snr_db}
    phantom = vascdask.synth(output, **options, artefacts=artefact or ())
    print(f"{len(phantom.truth.segments):,} segments; image and truth in {output}")
