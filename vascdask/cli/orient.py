"""`vascdask orient`."""

from typing import Annotated

from typer import Option

import vascdask
from vascdask.cli.options import GraphArgument, Output, Root, Vessels


def orient(
    graph: GraphArgument,
    output: Output,
    vessels: Vessels = None,
    ends: Annotated[str | None, Option(metavar="FILE.csv", help="Inlets and outlets, to solve for flows.")] = None,
    root: Root = None,
) -> None:
    """Find each segment's direction and, given inlets and outlets, its flow."""
    segments = vascdask.orient(graph, output, vessels=vessels, ends=ends, root=root).segments
    outward, flow = ((segments[name] != 0).sum() for name in ("outward", "flow"))
    print(f"{len(segments):,} segments: {outward:,} with an outward direction, {flow:,} with a direction of flow")
    print(f"result in {output}")
