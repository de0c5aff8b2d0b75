"""`vascdask orient`."""

from typing import Annotated

from typer import Argument, Option

import vascdask
from vascdask.cli.options import Output, Triple

LeastVesselness = Annotated[float, Option(help="For trees: the faintest that counts, up to 0.85.")]
Curvature = Annotated[str, Option(help="For trees: absolute, quadratic, unoriented or none.")]
Topology = Annotated[str, Option(help="For trees: spanning or arborescence.")]
Vessels = Annotated[str | None, Option(help="arteries or veins: turns `outward` into `flow`.")]
Root = Annotated[Triple | None, Option(metavar="Z Y X", help="Near where the tree starts, in µm; else it is found.")]


def orient(
    graph: Annotated[str, Argument(metavar="GRAPH", help="A result, a folder of tables, or a graph file.")],
    output: Output,
    vessels: Vessels = None,
    ends: Annotated[str | None, Option(metavar="FILE.csv", help="Inlets and outlets, to solve for flows.")] = None,
    root: Root = None,
) -> None:
    """Find which way each segment leads, and with known ends how much blood it carries."""
    segments = vascdask.orient(graph, output, vessels=vessels, ends=ends, root=root).segments
    outward, flow = ((segments[name] != 0).sum() for name in ("outward", "flow"))
    print(f"{len(segments):,} segments: {outward:,} with an outward direction, {flow:,} with a direction of flow")
    print(f"result in {output}")
