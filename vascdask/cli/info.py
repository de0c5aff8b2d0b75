"""`vascdask info`."""

import json
from math import prod
from typing import Annotated, Any

from typer import Option

import vascdask
from vascdask.cli.options import Input, Series, Time


def info(
    input: Input,
    channel: Annotated[int | None, Option(help="Describe this channel, counted from 0.")] = None,
    time: Time = None,
    series: Series = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show an input's size, voxel size, series, channels and times."""
    facts = vascdask.info(input, channel=channel, time=time, series=series)
    print(json.dumps(facts, indent=2) if as_json else "\n".join(f"{name:<11} {text}" for name, text in _rows(facts)))


def _rows(facts: dict[str, Any]) -> list[tuple[str, str]]:
    def by_axis(name: str) -> str:
        values = ("unknown" if value is None else f"{value:.10g}" for value in facts[name])
        return ", ".join(map("{} {}".format, "zyx", values))

    rows = [("input", facts["name"])]
    if "shape" in facts:
        rows += [("shape", f"{by_axis('shape')} ({prod(facts['shape']):,} voxels of {facts['dtype']})")]
        rows += [("voxel (µm)", by_axis("voxel_size_um")), ("origin (µm)", by_axis("origin_um"))]
    for name in ("series", "channels", "times"):
        labels = facts.get(name, [])
        if len(labels) > 1 and any(labels):
            rows += [("" if i else name, f"{i} {label}".strip()) for i, label in enumerate(labels)]
        elif len(labels) > 1:
            rows += [(name, f"0 to {len(labels) - 1}")]
    if "affine" in facts:
        rows += [("affine", f"from our z, y, x in µm to world x, y, z in {facts['affine_unit'] or 'no stated unit'}")]
        rows += [("", " ".join(f"{value + 0:12.6g}" for value in row)) for row in facts["affine"][:3]]
    return rows + [("problem", facts["problem"])] * bool(facts["problem"])
