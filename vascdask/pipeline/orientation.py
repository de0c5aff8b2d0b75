"""Orient the whole graph from a summary of each segment's geometry, and add the directions to the tables.

The client orients a graph that it can hold. The workers orient a larger one, in parts that are boxes of regions.
"""

import time
from collections import defaultdict
from itertools import count

import numpy as np

from vascdask.core.boxes import Box, Grid
from vascdask.core.storage import StorePath, prefetch
from vascdask.engine.checkpoints import Arrays, load, load_all, save
from vascdask.engine.runner import StageRunner
from vascdask.graph.tables import Graph, write_table
from vascdask.methods.orientation.geometry import inside_volume, nearest_node, summarise_segments
from vascdask.methods.orientation.junctions import CalibreScale
from vascdask.methods.orientation.outward import direction_columns, infer_directions
from vascdask.methods.orientation.parts import (
    Border,
    Context,
    JoinedBorders,
    SolvedPart,
    Surroundings,
    direct_part,
    solve_part,
)
from vascdask.pipeline.job import Job
from vascdask.results.table_parts import read_part
from vascdask.settings import GRAPH

WHOLE_SEGMENTS = 4_000_000  # the most that the client orients, which takes it 1 GB
PART_SEGMENTS = 500_000  # the most in a part, unless it is one region
PART_HALO = 256  # voxels; a segment that ends this near a part is solved with it
WORK_BY_PARTS = 4  # times that of a whole graph, for the halos and the rounds
SAMPLED_RADII = 2**20  # which give the median and the variance of all to a thousandth
REGIONS_PER_TASK = 8  # whose tables get their directions from the client, as each takes only milliseconds


def orientation_evidence(job: Job, region: int, graph: Graph, degrees: np.ndarray, segment_count: int) -> Arrays:
    """What the task that wrote a region's tables returns for `orient_segments`.

    `degrees` are those of the first nodes, which are voxels of the region. `segment_count` is the whole graph's.
    """
    if not job.settings.orient:
        return {}
    inside = inside_volume(job.grid.shape, job.calibration.voxel_size, job.origin)
    geometry, root = summarise_segments(graph, inside), nearest_node(graph.nodes, job.settings.root)
    if segment_count <= WHOLE_SEGMENTS:
        return {"geometry": geometry, "root": root}
    nodes, ends = graph.nodes.node_id.to_numpy()[: len(degrees)], geometry["ends"]
    save(_work(job, f"geometry/{region}.npz"), {"geometry": geometry, "nodes": nodes, "degrees": degrees.astype("i4")})
    return {
        "reached": np.unique(job.regions.owners(ends[ends < job.grid.whole.size])),
        "radii": geometry["radius"][graph.segments.segment_id % -(-segment_count // SAMPLED_RADII) == 0],
        "root": root,
    }


def orient_segments(job: Job, runner: StageRunner, results: dict[int, Arrays]) -> None:
    """Take the evidence out of the writing tasks' `results`, and have the workers add directions to the tables."""
    if not job.settings.orient:
        return
    start = time.perf_counter()
    roots = np.sort(np.concatenate([result["root"] for result in results.values()]), order="distance")["id"][:1]
    (_orient_whole if "geometry" in results[0] else _orient_by_parts)(job, runner, results, roots)
    runner.seconds["orient"] = time.perf_counter() - start


def _orient_whole(job: Job, runner: StageRunner, results: dict[int, Arrays], roots: np.ndarray) -> None:
    sizes = {region: len(result["geometry"]) for region, result in results.items()}
    found = infer_directions(np.concatenate([result.pop("geometry") for result in results.values()]), roots)
    regions, step = list(_split(found, sizes).items()), REGIONS_PER_TASK
    firsts = range(0, len(regions), step)
    runner.run("orient", _work(job, "written"), _add_directions, firsts, lambda n: (job, dict(regions[n : n + step])))


def _orient_by_parts(job: Job, runner: StageRunner, results: dict[int, Arrays], roots: np.ndarray) -> None:
    """Solve the signs, pass branch orders from part to part until none changes, and write the directions."""
    scale = CalibreScale.of(np.concatenate([result["radii"] for result in results.values()]))
    sizes, regions, linked = np.zeros(len(job.regions), int), job.regions, defaultdict[int, set[int]](set)
    for region, result in results.items():
        sizes[region] = result["segments"]
        for other in result["reached"].tolist():
            linked[region].add(other)
            linked[other].add(region)
    boxes = [box.refined(regions.chunk) for box in _halve(sizes.reshape(regions.counts), Box.of(regions.counts))]
    own = [{region: int(sizes[region]) for region in regions.touching(box) if region in results} for box in boxes]
    parts = [part for part, held in enumerate(own) if held]
    boxes, own = [boxes[part] for part in parts], [own[part] for part in parts]

    def surroundings(part: int) -> tuple[Job, int, Box, list[int], np.ndarray, CalibreScale]:
        near = set(regions.touching(boxes[part].grown(PART_HALO))).union(*(linked[region] for region in own[part]))
        return job, part, boxes[part], sorted(region for region in near if region in results), roots, scale

    parts = list(range(len(boxes)))
    borders = runner.run("orient", _work(job, "solved"), _solve_signs, parts, surroundings)
    joined, stale = JoinedBorders([Border(**borders.pop(part)) for part in parts]), parts
    for done in count():
        markers = _work(job, f"ordered/{done}")
        found = runner.run("orient", markers, _pass_orders, stale, lambda n: (job, n, joined.context(n)))
        if not (stale := joined.lower_orders({part: result["orders"] for part, result in found.items()})):
            break
    runner.run("orient", _work(job, "written"), _write_part, parts, lambda n: (job, n, joined.context(n), own[n]))


def _halve(sizes: np.ndarray, box: Box) -> list[Box]:
    """Cut a box of regions across its longest axis, and its halves again, until none has too many segments."""
    if box.size == 1 or sizes[box.slices].sum() <= PART_SEGMENTS:
        return [box]
    halves = Grid.of(box.shape, np.where(np.arange(3) == np.argmax(box.shape), -(-max(box.shape) // 2), box.shape))
    corners = (Box.of(half.shape, np.add(box.start, half.start)) for half in map(halves.box, halves))
    return [part for half in corners for part in _halve(sizes, half)]


def _solve_signs(job: Job, part: int, box: Box, regions: list[int], roots: np.ndarray, scale: CalibreScale) -> Arrays:
    solved, border = solve_part(_read_surroundings(job, box, regions), roots, scale)
    save(_work(job, f"signs/{part}.npz"), vars(solved))
    return vars(border)


def _read_surroundings(job: Job, box: Box, regions: list[int]) -> Surroundings:
    """A node whose id is no voxel's ends a single segment, and belongs where that does."""
    own, voxel_count = set(job.regions.touching(box)), job.grid.whole.size
    kept, nodes, degrees, own_nodes = [], [], [], []
    for region, saved in zip(regions, load_all([_work(job, f"geometry/{n}.npz") for n in regions]), strict=True):
        ends = saved["geometry"]["ends"].ravel()
        voxels = np.column_stack(np.unravel_index(np.minimum(ends, voxel_count - 1), job.grid.shape))
        is_near = (box.grown(PART_HALO).holds(voxels) & (ends < voxel_count)).reshape(-1, 2).any(1)
        kept.append(saved["geometry"][is_near | (region in own)])
        nodes.append(saved["nodes"])
        degrees.append(saved["degrees"])
        if region in own:
            own_nodes += [saved["nodes"], ends[ends >= voxel_count]]
    geometry, is_own = np.concatenate(kept), np.repeat([region in own for region in regions], list(map(len, kept)))
    ids, counts = np.unique(geometry["ends"], return_counts=True)
    _, here, there = np.intersect1d(ids, np.concatenate(nodes), assume_unique=True, return_indices=True)
    whole_nodes = np.append(ids[here[counts[here] == np.concatenate(degrees)[there]]], ids[ids >= voxel_count])
    return Surroundings(geometry, is_own, np.concatenate(own_nodes), whole_nodes)


def _pass_orders(job: Job, part: int, context: Context) -> Arrays:
    return {"orders": direct_part(SolvedPart(**load(_work(job, f"signs/{part}.npz"))), context)[1]}


def _write_part(job: Job, part: int, context: Context, sizes: dict[int, int]) -> Arrays:
    found, _ = direct_part(SolvedPart(**load(_work(job, f"signs/{part}.npz"))), context)
    return _add_directions(job, _split(found, sizes))


def _split(found: np.ndarray, sizes: dict[int, int]) -> dict[int, np.ndarray]:
    """DIRECTION records by region, for those that have a file of segments."""
    each = zip(sizes, np.split(found, np.cumsum(list(sizes.values()))[:-1]), strict=True)
    return {region: records for region, records in each if region == 0 or len(records)}


def _add_directions(job: Job, found: dict[int, np.ndarray]) -> Arrays:
    files = [job.table_part("segments", region) for region in found]
    prefetch(files)
    for file, records in zip(files, found.values(), strict=True):
        write_table(read_part(file).assign(**direction_columns(records, job.settings.vessels)), file)
    return {}


def _work(job: Job, name: str) -> StorePath:
    return job.workspace.of(GRAPH, f"oriented/{name}")
