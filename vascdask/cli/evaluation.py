"""`vascdask demo`, `synth` and `score`."""

from typing import Annotated

from typer import Argument, Option

import vascdask
from vascdask.cli.options import Output, VoxelSize
from vascdask.cli.run import print_totals


def demo(
    output: Annotated[str | None, Option("--output", "-o", metavar="FOLDER", help="A new or empty folder.")] = None,
) -> None:
    """Make a small image, trace it, and score the graph against the truth."""
    result, scores = vascdask.demo(output, progress=True)
    _print_scores(scores)
    print_totals(result)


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


def score(
    found: Annotated[str, Argument(metavar="FOUND", help="The graph to judge.")],
    truth: Annotated[str, Argument(metavar="TRUTH", help="The true graph.")],
    tolerance: Annotated[float | None, Option(help="Micrometres beyond the true radius that still match.")] = None,
) -> None:
    """Almasi's six error rates of one graph against another."""
    _print_scores(vascdask.score(found, truth, tolerance=tolerance))


def _print_scores(scores: dict[str, float]) -> None:
    for name, value in scores.items():
        print(f"{name:<16} {value:7.4f}")


COMMANDS = (demo, synth, score)
