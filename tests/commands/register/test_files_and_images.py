import numpy as np
import pandas as pd
import pytest
import tifffile
import xarray
from dask.utils import key_split
from distributed import LocalCluster
from imagecodecs import png_decode

import vascdask
from tests.services import LOOPBACK, bucket  # noqa: F401
from vascdask.cli import main
from vascdask.core.storage import StorePath
from vascdask.evaluation.distortion import distort, random_network, subgraph
from vascdask.evaluation.phantoms import make_phantom
from vascdask.evaluation.rendering import render
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.graph.tables import POINT, POSITION
from vascdask.volumes.ome import write_ome_zarr

SHAPE, VOXEL = (64, 100, 100), (2.0, 2.0, 2.0)


@pytest.fixture(scope="module")
def bed():
    """A graph, and the ids of its two most central long segments."""
    graph = make_phantom("mask", SHAPE, VOXEL, wide_vessels=False).truth
    offset = (graph.points.groupby("segment_id")[POSITION].mean() - np.array(SHAPE)).pow(2).sum(axis=1)
    return graph, offset[graph.segments.set_index("segment_id").length_um > 35].nsmallest(2).index.tolist()


def without(graph, *ids):
    return subgraph(graph, ~graph.segments.segment_id.isin(ids))


def photograph(graph, gain=400):
    return np.random.default_rng(0).normal(500 + gain * render(graph, SHAPE, VOXEL), 8).astype(np.uint16)


def volume(graph, origin=0):
    coordinates = {axis: origin + step * np.arange(size) for axis, size, step in zip("zyx", SHAPE, VOXEL, strict=True)}
    return xarray.DataArray(photograph(graph), coordinates)


@pytest.mark.parametrize("gains", [(400, 100), (-300, -300)], ids=["bleached", "dark"])
def test_the_other_image_tells_a_lost_vessel_from_a_missed_one(bed, gains, tmp_path):
    graph, (closed, missed) = bed
    paths, after = (tmp_path / "a.ome.zarr", tmp_path / "b.ome.zarr"), without(graph, closed, missed)
    for path, shown, gain in zip(paths, (graph, without(graph, closed)), gains, strict=True):
        write_ome_zarr(StorePath.of(path), photograph(shown, gain), VOXEL)
    changes = vascdask.register(graph, after, fixed_image=paths[0], moving_image=paths[1]).changes
    assert dict(zip(changes.fixed_id, changes.change, strict=True)) == {closed: "lost", missed: "untraced"}
    changes = vascdask.register(after, graph, fixed_image=paths[1], moving_image=paths[0]).changes
    assert dict(zip(changes.moving_id, changes.change, strict=True)) == {closed: "gained", missed: "untraced"}
    assert vascdask.register(graph, after).changes.change.tolist() == ["uncertain"] * 2


def test_a_vessel_that_closes_is_lost_even_if_it_leaves_a_stump(bed):
    graph, (closed, _) = bed
    paths = dict(zip(graph.segments.segment_id, np.split(graph.points[POINT].values, graph.offsets[1:-1]), strict=True))
    paths[closed] = paths[closed][: len(paths[closed]) // 4]
    after = graph_from_paths([(path[:, 3].mean(), *path[:, :3]) for path in paths.values()])
    found = vascdask.register(graph, after, fixed_image=volume(graph), moving_image=volume(after))
    (change,) = found.changes.query("change == 'lost'").itertuples()
    assert change.fixed_id == closed in found.segment_matches.fixed_id.values
    assert 0.5 < change.length_um / graph.segments.length_um[closed] < 0.8


def test_padding_loses_no_vessel(bed):
    graph, padded = bed[0], volume(bed[0])
    padded[..., 70:] = 0
    after = subgraph(graph, graph.points.groupby("segment_id").x_um.max() < 140)
    changes = vascdask.register(graph, after, fixed_image=volume(graph), moving_image=padded).changes
    assert len(changes) > 10 and set(changes.change) == {"untraced", "uncertain"}


def test_an_image_must_be_in_its_graphs_frame(bed, tmp_path):
    graph, (closed, _) = bed
    far = [volume(shown, origin=1000) for shown in (graph, without(graph, closed))]
    with pytest.raises(vascdask.VascdaskError, match="mostly outside"):
        vascdask.register(graph, graph, fixed_image=far[0])
    results = [vascdask.run(image, tmp_path / str(i)) for i, image in enumerate(far)]
    changes = vascdask.register(*results, fixed_image=far[0].values, moving_image=far[1].values).changes
    assert (changes.change == "lost").sum() == 1  # the bare arrays take the origin of what was traced


def test_object_stores_and_a_scheduler(bed, bucket):  # noqa: F811
    graph, (closed, _) = bed
    a, b, out = (StorePath.of(bucket.url) / name for name in ("a", "b", "out"))
    for place, shown in ((a, graph), (b, without(graph, closed))):
        shown.write(place)
        write_ome_zarr(place.parent / f"{place.name}.zarr", photograph(shown), VOXEL)
    private = {"host": LOOPBACK, "dashboard_address": f"{LOOPBACK}:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=1, processes=False, protocol="tcp://", **private) as cluster:
        images = ["--fixed-image", f"{a}.zarr", "--moving-image", f"{b}.zarr", "--resample"]
        command = ["register", str(a), str(b), "-o", str(out), *images, "--scheduler", cluster.scheduler_address]
        assert [main(command), main(command)] == [0, 1]
        assert {"match", "resample"} <= {key_split(move.key) for move in cluster.scheduler.transition_log}
    assert vascdask.open_registration(out).changes.set_index("fixed_id").change.to_dict() == {closed: "lost"}
    moved = vascdask.open_volume(out / "moved.ome.zarr").values
    assert np.corrcoef(moved.ravel(), photograph(without(graph, closed)).ravel())[0, 1] > 0.99


def test_run_registers_and_the_transform_carries_the_image(bed, tmp_path, capsys):
    first = photograph(bed[0])
    for name, image in (("a", first), ("b", np.rot90(first, axes=(1, 2))[:, 6:])):
        tifffile.imwrite(tmp_path / f"{name}.tif", image)
    a, b, out = (str(tmp_path / name) for name in ("a", "b", "out"))
    vascdask.run(f"{a}.tif", a, voxel_size=VOXEL)
    assert main(["run", f"{b}.tif", "-o", b, "--voxel-size", "2", "2", "2", "--register-to", a, "--quiet"]) == 0
    assert "segment matches" in capsys.readouterr().out
    assert vascdask.open_registration(f"{b}/registration").summary["images_checked"]

    assert main(["register", a, b, "-o", out, "--resample"]) == 0
    moved = vascdask.open_volume(f"{out}/moved.ome.zarr").values
    inner = np.s_[2:-2, 2:-2, 2:-8]
    assert np.corrcoef(moved[inner].ravel(), first[inner].ravel())[0, 1] > 0.97 and not moved[..., -4:].any()

    tifffile.imwrite(f"{b}.tif", first)  # no longer what was traced
    assert not vascdask.register(a, b).summary["images_checked"]
    with pytest.raises(vascdask.VascdaskError, match="has the shape"):
        vascdask.register(a, b, moving_image=f"{b}.tif")


def test_the_folder_holds_all_of_it_and_is_guarded(tmp_path, capsys):
    rng = np.random.default_rng(0)
    fixed = random_network(150, rng)
    moving = distort(without(fixed, 40, 80), rng, 1, warp=0.03, scale=1.2).graph
    a, b, out = (str(tmp_path / name) for name in ("a", "b", "out"))
    fixed.write(a)
    moving.write(b)
    made, read = vascdask.register(a, b, out), vascdask.open_registration(out)
    for name in ("node_matches", "segment_matches", "changes"):
        pd.testing.assert_frame_equal(getattr(made, name), getattr(read, name), check_dtype=False)
    np.testing.assert_allclose(
        read.transform(moving.nodes[POSITION]), vascdask.load_graph(f"{out}/moved").nodes[POSITION]
    )
    colours = np.unique(png_decode((tmp_path / "out/overlay.png").read_bytes()).reshape(-1, 3)[::7], axis=0)
    assert colours.tolist() == [[0, 0, 0], [0, 255, 0], [255, 0, 255], [255, 255, 255]]

    for arguments, message in (
        ([a, b, "-o", out], "--overwrite replaces it"),
        ([a, b, "-o", a, "--overwrite"], "already holds other files"),
        ([a, f"{out}/moved", "-o", out, "--overwrite"], "overlap"),
        ([a, b, "-o", f"{out}2", "--resample"], "both images"),
        ([a, b, "-o", f"{out}2", "--max-distance", "0"], "above 0"),
    ):
        assert main(["register", *arguments]) == 1
        assert message in capsys.readouterr().err
    assert main(["register", a, b, "-o", out, "--overwrite"]) == 0
