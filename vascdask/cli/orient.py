"""`vascdask orient`."""

from typing import Annotated

from typer import Option

import vascdask
from vascdask.cli.options import GraphArgument, Output, Root, Vessels
from vascdask.cli.wording import format_count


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
    counted = format_count(len(segments), "segment")
    print(f"{counted}: {outward:,} with an outward direction, {flow:,} with a direction of flow")
    if not vessels and not ends:
        print("for directions of flow, give --vessels or --ends; in a bed of arteries and veins, use vascdask classify")
    print(f"result in {output}")
