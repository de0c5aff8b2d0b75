"""Orient the whole graph from a summary of each segment's geometry, and add the directions to the tables."""

import time

import numpy as np

from vascdask.core.storage import StorePath
from vascdask.engine.checkpoints import Arrays
from vascdask.engine.runner import StageRunner
from vascdask.graph.tables import Graph, write_table
from vascdask.methods.orientation.geometry import inside_volume, nearest_node, summarise_segments
from vascdask.methods.orientation.outward import direction_columns, infer_directions
from vascdask.pipeline.job import Job
from vascdask.results.table_parts import read_part
from vascdask.settings import GRAPH


def orientation_evidence(job: Job, graph: Graph) -> Arrays:
    """What the task that wrote a part of the tables returns for `orient_segments`."""
    if not job.settings.orient:
        return {}
    inside = inside_volume(job.grid.shape, job.calibration.voxel_size, job.origin)
    return {"geometry": summarise_segments(graph, inside), "root": nearest_node(graph.nodes, job.settings.root)}


def orient_segments(job: Job, runner: StageRunner, results: dict[int, Arrays]) -> None:
    """Take the evidence out of the writing tasks' `results`, and have the workers add directions to their parts."""
    if not job.settings.orient:
        return
    start, sizes = time.perf_counter(), [len(result["geometry"]) for result in results.values()]
    geometry, roots = (
        np.concatenate([result.pop(name) for result in results.values()]) for name in ("geometry", "root")
    )
    found = infer_directions(geometry, np.sort(roots, order="distance")["id"][:1])
    parts = dict(zip(results, np.split(found, np.cumsum(sizes)[:-1]), strict=True))
    runner.seconds["orient"] = time.perf_counter() - start

    def arguments(number: int) -> tuple[StorePath, np.ndarray, str | None]:
        return job.table_part("segments", number), parts[number], job.settings.vessels

    numbers = [number for number, part in parts.items() if number == 0 or len(part)]
    runner.run("orient", job.workspace.of(GRAPH, "oriented"), _add_directions, numbers, arguments)


def _add_directions(part: StorePath, found: np.ndarray, vessels: str | None) -> Arrays:
    write_table(read_part(part).assign(**direction_columns(found, vessels)), part)
    return {}
