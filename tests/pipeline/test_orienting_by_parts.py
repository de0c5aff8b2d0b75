"""A graph that is oriented by parts gets the directions and orders that it would get whole."""

from dataclasses import replace

import numpy as np
import pytest

from vascdask.core.boxes import Grid
from vascdask.core.storage import StorePath
from vascdask.engine import cluster
from vascdask.engine.runner import StageRunner
from vascdask.evaluation.arterial import VOXEL_UM, arterial_tree
from vascdask.graph.tables import POINT, POSITION, Graph, read_table, write_table
from vascdask.methods.image_model import Calibration
from vascdask.pipeline import job as jobs
from vascdask.pipeline import orientation
from vascdask.pipeline.workspace import Workspace
from vascdask.settings import Settings

SHAPE = (128, 128, 128)
TREE = arterial_tree((120, 120, 120))


def with_links(count, is_bed=False):
    """The tree with further segments between near forks, and with a closed loop. A bed's thin vessels are all alike."""
    points, rng = TREE.points[POINT].to_numpy().reshape(-1, 2, 4).copy(), np.random.default_rng(0)
    if is_bed:
        widths = points[..., 3] / points[..., 3].min()
        points[..., 3] = np.where(widths < 2, 2, 2 * widths)
    twigs = np.flatnonzero(~np.isin(TREE.ends[:, 1], TREE.ends[:, 0]))
    firsts = rng.choice(twigs, count, replace=False)
    apart = np.linalg.norm(points[firsts, None, 0, :3] - points[twigs, 0, :3], axis=2)
    pairs = np.vstack([np.column_stack([firsts, twigs[apart.argsort(1)[:, 2]]]), [twigs[0], twigs[0]]])
    points = np.vstack([points, points[pairs, 0]])
    points[..., 3] *= rng.uniform(0.97, 1.03, (len(points), 1))
    return Graph.from_arrays(np.vstack([TREE.ends, TREE.ends[pairs, 0]]), points, 2 * np.arange(len(points) + 1))


def oriented(graph, folder, **settings):
    """The table of segments, after the stage has been given the regions of a graph as a run would give them."""
    grid, workspace = Grid.of(SHAPE, 64), Workspace(StorePath.of(folder))
    job = jobs.Job(None, grid, (0, 0, 0), Calibration((VOXEL_UM,) * 3), Settings(**settings), workspace, grid.whole)
    keys = np.ravel_multi_index((graph.nodes[POSITION].to_numpy() / VOXEL_UM).astype(int).T, SHAPE, mode="clip")
    while (repeated := np.delete(np.arange(len(keys)), np.unique(keys, return_index=True)[1])).size:
        keys[repeated] += 1
    ends, points = keys[graph.ends], graph.points[POINT].to_numpy().reshape(-1, 2, 4)
    nodes, degrees, results = graph.nodes.assign(node_id=keys), np.bincount(graph.ends.ravel()), {}
    for region in job.regions:
        rows, own = np.flatnonzero(job.regions.owners(ends.min(1)) == region), job.regions.owners(keys) == region
        part = Graph.from_arrays(ends[rows], points[rows], 2 * np.arange(len(rows) + 1), rows)
        write_table(part.segments, job.table_part("segments", region))
        evidence = orientation.orientation_evidence(
            job, region, replace(part, nodes=nodes[own]), degrees[own], len(ends)
        )
        results[region] = evidence | {"segments": np.array(len(rows))}
    orientation.orient_segments(job, StageRunner(cluster.in_this_thread(), False), results)
    return read_table(workspace.tables, "segments").set_index("segment_id").sort_index()


@pytest.fixture
def by_parts(monkeypatch):
    monkeypatch.setattr(jobs, "REGION_VOXELS", 48)

    def switch(halo):
        monkeypatch.setattr(orientation, "WHOLE_SEGMENTS", 0)
        monkeypatch.setattr(orientation, "PART_SEGMENTS", len(TREE.segments) // 6)
        monkeypatch.setattr(orientation, "PART_HALO", halo)

    return switch


@pytest.mark.parametrize(
    ("links", "is_bed", "settings"),
    [(0, False, {}), (0, False, {"root": (60 * VOXEL_UM,) * 3}), (20, False, {}), (30, True, {})],
)
def test_parts_that_see_the_whole_graph_agree_with_it(by_parts, tmp_path, links, is_bed, settings):
    whole = oriented(graph := with_links(links, is_bed), tmp_path / "whole", **settings)
    assert ((whole.outward_confidence == 0.5).mean() > 0.5) == is_bed
    by_parts(halo=128)
    parts = oriented(graph, tmp_path / "parts", **settings)
    assert whole.branch_order.max() > 2 and len(list(tmp_path.glob("parts/**/ordered/*"))) > 1
    assert parts[["outward", "branch_order"]].equals(whole[["outward", "branch_order"]])
    np.testing.assert_allclose(parts.outward_confidence, whole.outward_confidence, atol=1e-3)


def test_a_narrow_halo_orients_a_tree(by_parts, tmp_path):
    whole = oriented(graph := with_links(0), tmp_path / "whole")
    by_parts(halo=16)
    parts = oriented(graph, tmp_path / "parts")
    assert whole.outward[:-1].all()
    assert parts[["outward", "branch_order"]].equals(whole[["outward", "branch_order"]])


def test_a_run_by_parts_gives_the_same_tables(by_parts, phantom, trace, same_tables, monkeypatch):
    whole = trace(phantom.image, phantom.voxel_size, chunk=64)
    by_parts(halo=128)
    monkeypatch.setattr(orientation, "PART_SEGMENTS", 10)
    same_tables(trace(phantom.image, phantom.voxel_size, chunk=64), whole, atol=0.02)
