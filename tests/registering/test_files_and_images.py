import numpy as np
import pandas as pd
import pytest
import tifffile
from imagecodecs import png_decode

import vascdask
from vascdask.cli import main
from vascdask.evaluation.distortion import distorted, random_network, subgraph
from vascdask.evaluation.phantoms import make_phantom
from vascdask.evaluation.rendering import render
from vascdask.graph.tables import POSITION
from vascdask.storage import Place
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


@pytest.mark.parametrize("gains", [(400, 100), (-300, -300)], ids=["bleached", "dark"])
def test_the_other_image_tells_a_lost_vessel_from_a_missed_one(bed, gains, tmp_path):
    graph, (closed, missed) = bed
    paths, after = (tmp_path / "a.ome.zarr", tmp_path / "b.ome.zarr"), without(graph, closed, missed)
    for path, shown, gain in zip(paths, (graph, without(graph, closed)), gains, strict=True):
        write_ome_zarr(Place.of(path), photograph(shown, gain), VOXEL)
    changes = vascdask.register(graph, after, fixed_image=paths[0], moving_image=paths[1]).changes
    assert dict(zip(changes.fixed_id, changes.change, strict=True)) == {closed: "lost", missed: "untraced"}
    changes = vascdask.register(after, graph, fixed_image=paths[1], moving_image=paths[0]).changes
    assert dict(zip(changes.moving_id, changes.change, strict=True)) == {closed: "gained", missed: "untraced"}
    assert vascdask.register(graph, after).changes.change.tolist() == ["uncertain"] * 2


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
    with pytest.raises(vascdask.VascdaskError, match="is not the shape"):
        vascdask.register(a, b, moving_image=f"{b}.tif")


def test_the_folder_holds_all_of_it_and_is_guarded(tmp_path, capsys):
    rng = np.random.default_rng(0)
    fixed = random_network(150, rng)
    moving = distorted(without(fixed, 40, 80), rng, 1, warp=0.03, scale=1.2).graph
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
