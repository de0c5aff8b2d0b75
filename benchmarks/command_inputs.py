"""The seeded inputs of commands.py. Each function fills a folder."""

import numpy as np
import pandas as pd
import tifffile

from vascdask.core.boxes import Grid
from vascdask.core.sheets import write_sheet
from vascdask.evaluation.bed import grow_bed
from vascdask.evaluation.distortion import distort
from vascdask.evaluation.imaging import simulate_image
from vascdask.evaluation.recipes import Recipe
from vascdask.evaluation.rendering import render
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.graph.tables import POINT, TABLES, Graph, part_file, read_graph, write_table
from vascdask.volumes.ome import write_ome_zarr

SEED, RECIPE = 11, Recipe()  # a light-sheet image
SHAPES = {
    "small": (64, 128, 128),
    "large": (192, 448, 448),
    "dense": (128, 256, 256),
    "slab": (12, 832, 832),
    "huge": (128, 256, 256),
    "empty": (192, 448, 448),
}
DENSE_WIDENING = 2.29  # of the radii, which makes the vessels fill 15% of the volume
HUGE_RADIUS_UM = 75.0  # 58 voxels

PITCH_UM = 50.0
POINTS_PER_SEGMENT = 25  # as in results traced at 2 µm
PART_NODES = 20  # along each edge of a part of the tables: 512 voxels of 2 µm
ATLAS_UM, REGIONS_PER_AXIS = 25.0, 11  # 1,331 regions, about as many as the Allen atlas has in two hemispheres
MOST_MOVED = 10**6  # segments; the moved copy of a graph is made in memory


def make_volume(folder, name):
    """An image as an OME-TIFF in `inbox`, its mask as OME-Zarr, its true graph, and a sample sheet."""
    shape, random = SHAPES[name], np.random.default_rng(SEED)
    extent = (np.array(SHAPES["small"] if name == "empty" else shape) - 1) * RECIPE.voxel_size
    if name == "huge":
        z, y, x = extent / 2
        whole = truth = graph_from_paths([(HUGE_RADIUS_UM, (z - 20, y - 40, 0), (z + 20, y + 40, 2 * x))])
    else:
        bed = grow_bed(extent, random, RECIPE.wide_vessels)
        whole, truth = (bed.clip(extent) if name == "empty" else bed).graph(), bed.clip(extent).graph()
    if name == "dense":
        for table in (whole.points, truth.points, truth.nodes):
            table["radius_um"] *= DENSE_WIDENING
    dye = render(whole, shape, RECIPE.voxel_size)
    sizes = {f"PhysicalSize{axis}": size for axis, size in zip("ZYX", RECIPE.voxel_size, strict=True)}
    (folder / "inbox").path.mkdir(parents=True, exist_ok=True)
    image = simulate_image(dye, RECIPE, None, random)
    tifffile.imwrite((folder / "inbox/image.ome.tif").path, image, metadata={"axes": "ZYX", **sizes})
    write_ome_zarr(folder / "mask.ome.zarr", (dye >= 0.5).astype(np.uint8), RECIPE.voxel_size)
    write_sheet(pd.DataFrame({"result": ["run", "run-mask"], "animal": [1, 2], "group": [1, 2]}), folder / "sheet.csv")
    truth.write(folder / "truth")
    _write_moved_copy(folder)
    print(f"{name}: vessels fill {(dye >= 0.5).mean():.1%}, in {len(truth.segments):,} segments")


def make_graph(folder, segments):
    """A graph of about so many segments, an atlas with names, and an exclusion mask."""
    edge = lattice_edge(segments)
    write_lattice(folder / "truth", edge)
    _write_atlas(folder, edge)
    if segments <= MOST_MOVED:
        _write_moved_copy(folder)


def _write_moved_copy(folder):
    distort(read_graph(folder / "truth"), np.random.default_rng(SEED), 1, scale=1).graph.write(folder / "moved")


def lattice_edge(segments):
    return int(np.ceil((segments / 1.5) ** (1 / 3) + 1 / 3))


def write_lattice(folder, edge, points_per_segment=POINTS_PER_SEGMENT):
    """A jittered lattice with half of its links, so that nodes have three as in a capillary bed."""
    random, grid = np.random.default_rng(0), Grid.of((edge,) * 3, PART_NODES)
    index = np.indices(grid.shape).reshape(3, -1).T
    nodes = np.column_stack([(index + random.uniform(0.3, 0.7, index.shape)) * PITCH_UM, np.full(len(index), 2.5)])
    along, first = np.linspace(0, 1, points_per_segment)[:, None], 0
    for number in grid:
        own = np.arange(edge**3).reshape(grid.shape)[grid.box(number).slices].ravel()
        linked = (index[own] + 1 < edge) & ((index[own].sum(1, keepdims=True) + np.array([0, 0, 1])) % 2 == 0)
        rows, axes = np.nonzero(linked)
        ends = np.column_stack([own[rows], own[rows] + edge ** (2 - axes)])
        bends = random.normal(0, (4, 4, 4, 0.4), (len(ends), 1, 4)).clip(-2 * np.array([5, 5, 5, 1]), 10)
        points = nodes[ends[:, :1]] * (1 - along) + nodes[ends[:, 1:]] * along + bends * np.sin(np.pi * along)
        ids = first + np.arange(len(ends))
        part = Graph.from_arrays(ends, points, np.arange(len(ends) + 1) * points_per_segment, ids)
        segments = part.segments.assign(contrast_to_noise=20.0, bridged_um=0.0)
        tables = pd.DataFrame(nodes[own], columns=POINT).assign(node_id=own), segments, part.points
        for name, table in zip(TABLES, tables, strict=True):
            write_table(table, part_file(folder, name, number))
        first += len(ends)


def _write_atlas(folder, edge):
    count = round(edge * PITCH_UM / ATLAS_UM)
    z, y, x = np.ix_(*[np.arange(count, dtype=np.uint32) * REGIONS_PER_AXIS // count] * 3)
    labels = 600_000_000 + 10_000 * z + 100 * y + x
    for name, array in {"atlas": labels, "tears": ((z == 3) & (y == 4) & (x < 5)).astype(np.uint8)}.items():
        write_ome_zarr(folder / f"{name}.ome.zarr", array, [ATLAS_UM] * 3, [ATLAS_UM / 2] * 3)
    leaves, slabs = np.unique(labels).astype(int), np.arange(REGIONS_PER_AXIS) + 1
    parents = [*(leaves % 1_000_000 // 10_000 + 1), *[None] * len(slabs)]
    names = pd.DataFrame({"id": [*leaves, *slabs], "parent_id": pd.array(parents, "Int64")})
    write_sheet(names.assign(name="region " + names.id.astype(str)), folder / "names.csv")
