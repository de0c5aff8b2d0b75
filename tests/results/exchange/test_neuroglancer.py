"""The annotations are read by Neuroglancer's Python package, and the view is opened in Neuroglancer itself."""

import json
import shutil
from itertools import product
from urllib.error import HTTPError
from urllib.request import urlopen

import neuroglancer
import numpy as np
import pytest
from imagecodecs import png_decode
from neuroglancer.read_precomputed_annotations import AnnotationReader

import vascdask
from tests.reporting import browsers
from tests.services import until
from vascdask import Graph, VascdaskError
from vascdask.core.storage import StorePath
from vascdask.results.formats.grids import fill_levels
from vascdask.volumes.ome import write_ome_zarr

SIZE, ORIGIN = (2, 1, 1), (100, -50, 30)
SOFTWARE_WEBGL = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]


def scattered(count, ids):
    rng = np.random.default_rng(0)
    offsets = np.cumsum([0, *rng.integers(2, 6, count)])
    centres = rng.uniform((-50, 0, 0, 1), (50, 400, 800, 9), (count, 4)).repeat(np.diff(offsets), axis=0)
    return Graph.from_arrays(np.arange(2 * count), centres + rng.random(centres.shape) * [9, 9, 9, 0], offsets, ids)


def read_annotations(graph, folder):
    vascdask.export(graph, folder / "a.precomputed")
    return AnnotationReader((folder / "a.precomputed/vessels").as_uri())


@pytest.mark.parametrize("ids", [np.arange(300), np.random.default_rng(0).integers(2**63, size=300)])
def test_each_segment_is_found_by_its_id(tmp_path, monkeypatch, ids):
    for name, bits in {"PRESHIFT_BITS": 1, "MINISHARD_BITS": 2}.items():
        monkeypatch.setattr(f"vascdask.results.formats.neuroglancer.shards.{name}", bits)
    reader = read_annotations(graph := scattered(len(ids), ids), tmp_path)
    assert len(list((tmp_path / "a.precomputed/vessels/by_id").iterdir())) > 16
    lines = np.split(graph.points[["x_um", "y_um", "z_um"]].to_numpy(), graph.offsets[1:-1])
    for segment, line in zip(graph.segments.itertuples(), lines, strict=True):
        found = reader.by_id[segment.segment_id]
        np.testing.assert_allclose(list(found.points), line, rtol=1e-6)
        np.testing.assert_allclose(list(found.props), [segment.mean_radius_um, segment.length_um], rtol=1e-6)
    assert 301 not in reader.by_id


def test_the_index_has_each_segment_once_wherever_it_runs_and_the_widest_first(tmp_path, monkeypatch):
    monkeypatch.setattr("vascdask.results.formats.neuroglancer.annotations.CELL_SEGMENTS", 20)
    monkeypatch.setattr("vascdask.results.formats.grids.BLOCK_SEGMENTS", 50)
    reader, levels = read_annotations(scattered(400, np.arange(400)), tmp_path), []
    for index, level in zip(reader.spatial, reader.metadata["spatial"], strict=True):
        cells = {cell: index[cell] for cell in product(*map(range, level["grid_shape"])) if cell in index}
        assert max(map(len, cells.values())) == level["limit"] <= 20
        ids = {cell: {line.id for line in lines} for cell, lines in cells.items()}
        lines = {line.id: line for lines in cells.values() for line in lines}
        for line in lines.values():
            reached = (np.array(list(line.points)) - reader.lower_bound) // level["chunk_size"]
            assert all(line.id in ids[tuple(cell)] for cell in reached.astype(int).tolist())
        levels.append({int(number): line.props[0] for number, line in lines.items()})
    assert len(levels) > 2 and sorted(number for level in levels for number in level) == list(range(400))
    assert all(min(levels[n].values()) >= max(levels[n + 1].values()) for n in range(len(levels) - 1))


@pytest.mark.parametrize("box", [[[0, 0, 0], [99, 99, 99]], [[5, 5, 5], [5, 5, 5]]], ids=["everywhere", "one point"])
def test_segments_that_no_grid_can_part_end_the_index(box):
    levels = list(fill_levels(np.tile(box, (100, 1, 1)), np.array([[0] * 3, [100] * 3]), np.arange(100), 2))
    assert len(levels) < 10 and sum(len(level.cells) for level in levels) <= 800
    assert {segment for level in levels for segment in level.segments} == set(range(100))


@pytest.fixture(scope="module")
def traced(tubes, tmp_path_factory):
    """One oblique vessel, in an image with long voxels and an origin of its own, whose name needs escapes in a URL."""
    folder = tmp_path_factory.mktemp("traced")
    mask = tubes((12, 60, 80), (3, (6, 10, -5), (6, 40, 85))).astype(np.uint8)
    write_ome_zarr(image := StorePath.of(folder / "50% µ#1.ome.zarr"), mask, SIZE, ORIGIN)
    return mask, vascdask.run(image, folder / "result", segmented=True)


def layers_of(export):
    return {layer["name"]: layer["source"] for layer in json.loads((export / "view.json").read_text())["layers"]}


def test_only_an_image_that_lies_under_the_graph_is_shown(traced, tmp_path):
    mask, file = traced[0], tmp_path / "a.precomputed"
    result = vascdask.run(mask, tmp_path / "result", segmented=True, voxel_size=SIZE, roi=(0, 12, 0, 60, 20, 80))
    assert "--image" in " ".join(vascdask.export(result, file).notes) and list(layers_of(file)) == ["vessels"]
    for name, size, origin in [
        ("moved", SIZE, ORIGIN),
        ("stretched", (2, 1, 1.1), (0, 0, 0)),
        ("good", SIZE, (0,) * 3),
    ]:
        write_ome_zarr(StorePath.of(tmp_path / name), mask, size, origin)
    for name in ("moved", "stretched", "absent"):
        with pytest.raises(VascdaskError, match="voxel size and origin of the traced one"):
            vascdask.export(result, file, image=tmp_path / name, overwrite=True)
    vascdask.export(result, file, image=tmp_path / "good", overwrite=True)
    assert layers_of(file)["image"] == f"{(tmp_path / 'good').as_uri()}/|zarr:"
    with pytest.raises(VascdaskError, match="overlap"):
        vascdask.export(result, tmp_path / "good/a.precomputed", image=tmp_path / "good")
    with pytest.raises(VascdaskError, match="--image is for Neuroglancer"):
        vascdask.export(result, tmp_path / "a.csv", image=tmp_path / "good")


def test_the_view_of_an_image_has_its_mask(phantom_result, tmp_path):
    vascdask.export(phantom_result, tmp_path / "a.precomputed")
    assert list(layers_of(tmp_path / "a.precomputed")) == ["image", "mask", "vessels"]


def test_an_export_is_served_without_an_image_that_has_gone(traced, tmp_path, monkeypatch):
    write_ome_zarr(StorePath.of(tmp_path / "copy"), traced[0], SIZE, ORIGIN)
    vascdask.export(traced[1], tmp_path / "a.precomputed", image=tmp_path / "copy")
    shutil.rmtree(tmp_path / "copy")
    viewers, start = [], neuroglancer.Viewer
    monkeypatch.setattr(neuroglancer, "Viewer", lambda: viewers.append(start()) or viewers[0])
    with vascdask.serve(tmp_path / "a.precomputed"):
        assert [layer.name for layer in viewers[0].state.layers] == ["vessels"]
        assert "no longer in" in viewers[0].config_state.state.status_messages["image"]


def test_serving_needs_an_export_and_ends_with_its_block(network, tmp_path):
    with pytest.raises(VascdaskError, match=r"has no view\.json"), vascdask.serve(tmp_path):
        pass
    vascdask.export(network, tmp_path / "a.precomputed")
    with vascdask.serve(tmp_path / "a.precomputed") as address:
        assert (
            address.startswith(("http://127.0.0.1:", "http://localhost:"))
            and b"neuroglancer" in urlopen(address).read()
        )
    with pytest.raises(OSError) as refusal:
        urlopen(address)
    assert not isinstance(refusal.value, HTTPError)


def test_neuroglancer_draws_the_centreline_inside_the_vessel(traced, tmp_path, monkeypatch):
    monkeypatch.setattr(browsers, "CHROMIUM_FLAGS", browsers.CHROMIUM_FLAGS + SOFTWARE_WEBGL)
    vascdask.export(traced[1], tmp_path / "a.precomputed")
    moved = shutil.move(tmp_path / "a.precomputed", tmp_path / "moved here.precomputed")
    with browsers.start_browser("chromium", tmp_path) as driver, vascdask.serve(moved) as address:
        driver.get(address.replace("localhost", "127.0.0.1"))
        until(lambda: driver.execute_script("return window.viewer?.layerManager.managedLayers.length == 2"))

        def draw_section():
            """Which pixels of the x-y panel are the bright vessel, and which the coloured line."""
            panel = driver.find_element("css selector", ".neuroglancer-rendered-data-panel")
            pixels = png_decode(panel.screenshot_as_png)[40:-60, 40:-40, :3].astype(int)
            vessel, line = pixels.min(2) > 250, pixels[..., 2] > pixels[..., 0] + 40
            return vessel.sum() > 1000 and line.sum() > 200 and (vessel, line)

        vessel, line = until(draw_section)
    columns = np.flatnonzero(line.any(0))[20:-20]
    middles = [np.arange(len(shown)) @ shown[:, columns] / shown[:, columns].sum(0) for shown in (vessel | line, line)]
    width = np.median((vessel | line)[:, columns].sum(0))  # six voxels
    assert len(columns) > 200 and abs(np.mean(middles[0] - middles[1])) < width / 24
