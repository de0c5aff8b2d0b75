"""The last part of the reduction: orient the whole graph from outlines of its segments, and add that to the tables."""

import time
from io import BytesIO

import numpy as np
import pandas as pd

from vascdask.engine.job import Job
from vascdask.engine.stages import Stages
from vascdask.engine.workspace import Arrays
from vascdask.graph.tables import Graph, write_table
from vascdask.orientation.outline import inside_volume, nearest_node, outlines
from vascdask.orientation.outward import columns, directions
from vascdask.settings import GRAPH
from vascdask.storage import Place


def evidence(job: Job, graph: Graph) -> Arrays:
    """What the task that wrote a part of the tables returns for `oriented`."""
    if not job.settings.orient:
        return {}
    inside = inside_volume(job.grid.shape, job.optics.voxel_size, job.origin)
    return {"outline": outlines(graph, inside), "root": nearest_node(graph, job.settings.root)}


def oriented(job: Job, stages: Stages, written: dict[int, Arrays]) -> None:
    """Take the evidence out of `written`, and have the workers add the directions to their parts."""
    if not job.settings.orient:
        return
    start, sizes = time.perf_counter(), [len(result["outline"]) for result in written.values()]
    outline, roots = (np.concatenate([result.pop(name) for result in written.values()]) for name in ("outline", "root"))
    found = directions(outline, np.sort(roots, order="distance")["id"][:1])
    parts = dict(zip(written, np.split(found, np.cumsum(sizes)[:-1]), strict=True))
    stages.seconds["orient"] = time.perf_counter() - start

    def arguments(number: int) -> tuple[Place, np.ndarray, str | None]:
        return job.table_part("segments", number), parts[number], job.settings.vessels

    numbers = [number for number, part in parts.items() if number == 0 or len(part)]
    stages.run("orient", job.workspace.of(GRAPH, "oriented"), _add_directions, numbers, arguments)


def _add_directions(part: Place, found: np.ndarray, vessels: str | None) -> Arrays:
    write_table(pd.read_parquet(BytesIO(part.read())).assign(**columns(found, vessels)), part)
    return {}
