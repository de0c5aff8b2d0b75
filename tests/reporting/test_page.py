import re
from base64 import b64decode

import nibabel
import numpy as np
import pytest
import tifffile
from imagecodecs import imread

import vascdask
from vascdask import Graph, VascdaskError
from vascdask.cli import main
from vascdask.core.storage import StorePath
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.graph.tables import TABLES, write_table
from vascdask.reporting import methods, overlay, segment_sums, selection, stack
from vascdask.reporting.methods import list_settings
from vascdask.reporting.parts import Centrelines
from vascdask.reporting.slabs import Backdrop, blur_reach, draw_slabs
from vascdask.results.measured_space import MeasuredSpace
from vascdask.results.measures import open_measures
from vascdask.volumes import open_source
from vascdask.volumes.readers import raw

ZEROS, AROUND_CHAIN = np.zeros(3), MeasuredSpace(np.array([[0, 0, 0], [100, 100, 1200]]) - 0.5, np.ones(3))


def points_of(lines):
    return np.frombuffer(b64decode(lines["points"]), "<f4").reshape(-1, 4)


def test_the_sums_are_those_of_the_tables(phantom_result, data_of):
    data, segments = data_of(phantom_result), phantom_result.segments
    length = segments.length_um.sum()
    assert sum(data["histograms"]["lengths"]["heights"]) == len(segments)
    assert sum(data["histograms"]["diameters"]["heights"]) == pytest.approx(length / 1000)
    assert [np.sum(view["length"]) for view in data["maps"]] == pytest.approx([length] * 3, rel=1e-4)
    assert data["mean_diameter_um"] == pytest.approx(
        2 * np.average(segments.mean_radius_um, weights=segments.length_um)
    )
    assert len(points_of(data["view_3d"]["lines"])) == len(phantom_result.points)


@pytest.fixture
def chain(tmp_path):
    """One vessel along x, from a face to a dead end, in ten parts of one segment each. The eighth is faint."""
    for number in range(10):
        path = np.column_stack(
            [[50] * 11, [50] * 11, np.linspace(100, 200, 11) + 100 * (number - 1), [number + 1] * 11]
        )
        part = Graph.from_arrays([number, number + 1], path, np.array([0, 11]), np.array([number]))
        part.segments["contrast_to_noise"] = 2.0 if number == 7 else 20.0
        tables = part.nodes[: 2 if number == 9 else 1], part.segments, part.points
        for name, table in zip(TABLES, tables, strict=True):
            write_table(table, StorePath.of(tmp_path / f"{name}.parquet/part-{number}.parquet"))
    return StorePath.of(tmp_path)


def test_doubtful_length_is_mapped_where_it_is_and_seams_are_no_dead_ends(chain):
    sums = segment_sums.sum_segments(chain, AROUND_CHAIN, 10)
    assert (sums["dead_ends"], sums["doubtful_share"]) == (1, 0.1)
    assert sums["maps"][0]["doubtful"] == [[0] * 4, [0] * 4, [0, 0, 100, 0], [0] * 4]
    assert sums["maps"][0]["tips"][2] == [0, 0, 0, 1]


def test_a_large_graph_is_sampled_and_says_so(chain, monkeypatch):
    monkeypatch.setattr(segment_sums, "MOST_PARTS", 4)
    sums = segment_sums.sum_segments(chain, AROUND_CHAIN, 10)
    assert (sums["complete"], sums["segments"], sums["dead_ends"]) == (False, 4, None)
    view = selection.select_lines(Centrelines(chain, ZEROS), 12)
    assert not view.has_every_part and 0 < len(view.lines.points) <= 12
    assert 2 * view.lines.points[:, 3].min() == view.least_diameter_um > 12


def test_a_slab_reads_only_the_parts_that_reach_it(chain):
    lines = Centrelines(chain, ZEROS)
    found = lines.within(np.array([0, 0, 285]), np.array([99, 99, 315]))
    assert found.points[:, 2].tolist() == [280, 290, 300, 300, 310, 320]
    assert found.joined.tolist() == [False, True, True, False, True, True]
    assert lines.part.cache_info().misses == 2


def test_a_plane_of_a_large_image_comes_from_few_chunks():
    class Ramp:
        shape, chunks, reads = (12800, 12800, 12800), (128, 128, 128), 0

        def __getitem__(self, key):
            self.reads += 1
            return np.broadcast_to(np.arange(12800)[key[2]], [span.stop - span.start for span in key])

    image, voxels = Ramp(), np.arange(16, 12800, 32)
    plane = overlay._sample_image(image, [np.array([6400]), voxels, voxels])[0]
    assert image.reads <= overlay.MOST_CHUNKS**2
    assert np.abs(plane - voxels).max() < 12800 / overlay.MOST_CHUNKS


def test_the_report_is_made_again_from_the_input_or_else_the_mask(phantom, tmp_path, capsys, data_of):
    tifffile.imwrite(tmp_path / "a.tif", phantom.image[:32, :64, :64])
    result = vascdask.run(tmp_path / "a.tif", tmp_path / "result", voxel_size=phantom.voxel_size)
    file, slabs = tmp_path / "result" / "report.html", data_of(result)["slabs"]
    first = file.read_bytes()
    file.unlink()
    assert main(["report", str(result.folder)]) == 0
    assert str(file) in capsys.readouterr().out
    assert file.read_bytes() == first

    (tmp_path / "a.tif").rename(tmp_path / "b.tif")
    vascdask.report(result)
    assert "This is the mask" in file.read_text()
    assert data_of(result)["slabs"] != slabs
    vascdask.report(result, image=tmp_path / "b.tif")
    assert file.read_bytes() == first
    with pytest.raises(VascdaskError, match="has the shape"):
        vascdask.report(result, image=phantom.image)


def test_the_methods_tell_estimates_from_choices(phantom_result):
    summary = phantom_result.summary
    settings = summary["settings"] | {"blur": [2.0, 0.32549, 0.32549], "vessels": "veins"}
    estimated = [name for name in summary["estimated"] if name != "blur"]
    text = methods.write_paragraph(summary | {"settings": settings, "estimated": estimated})
    assert "Set by the user were: point spread σ 2 × 0.32549 × 0.32549 µm" in text
    assert "Estimated from the image were: background" in text
    assert "to be veins" in text
    assert "scale for wide vessels" in text and not re.search("(smallest|largest) radius", text)
    assert [entry[:6] for entry in methods.cited_references(text)] == ["Almasi"]


def test_tables_in_an_object_store_are_sampled_too(chain, bucket):
    part = "points.parquet/part-3.parquet"
    (StorePath.of(bucket.url) / part).write((chain / part).read())
    lines = Centrelines(StorePath.of(bucket.url), ZEROS)
    assert lines.bounds.tolist() == [[[50, 50, 300], [50, 50, 400]]]
    assert len(lines.part(0).points) == 11


def test_the_report_of_a_crop_is_made_again_over_the_same_voxels(phantom_path, tmp_path):
    result = vascdask.run(phantom_path, tmp_path, roi=(10, 60, 32, 128, 16, 100))
    before = (result.folder / "report.html").read()
    (result.folder / "report.html").delete()
    assert vascdask.report(result).read() == before


def test_dead_ends_are_those_that_measure_counts_inside_the_tissue(phantom, trace, data_of):
    image = np.concatenate([phantom.image, 0 * phantom.image], axis=2)
    image[20:52, 40:88, 40:88] = np.median(phantom.image)  # unstained tissue, at which vessels end
    result = trace(image, phantom.voxel_size)
    assert data_of(result)["dead_ends"] == open_measures(result.folder).summary["totals"]["dead_ends"] > 0


def test_totals_have_three_digits_and_a_fitting_unit(tubes, trace):
    result = trace(tubes((20, 20, 60), (3, (10, 10, -9), (10, 10, 70))), (700, 700, 700))
    totals = re.findall("<dd>(.*?)</dd>", (result.folder / "report.html").read().decode())
    assert re.fullmatch(r"[34]\.\d\d? mm", totals[3]) and totals[4] == "8,230 mm³"


def test_a_vessel_traced_twice_is_warned_of(phantom_result, tmp_path):
    assert "counted more than once" not in (phantom_result.folder / "report.html").read().decode()
    graph_from_paths([(9, (50, 50, 0), (50, 50, 150)), (9, (50, 53, 0), (50, 53, 150))]).write(tmp_path)
    (StorePath.of(tmp_path) / "summary.json").write_json(phantom_result.summary)
    assert "counted more than once" in vascdask.report(tmp_path).read().decode()


def test_slabs_do_not_show_the_same_planes(tubes, trace, data_of):
    slabs = data_of(trace(tubes((30, 20, 60), (3, (8, 10, -9), (8, 10, 70)))))["slabs"]
    assert [(slab["start"][0], slab["stop"][0]) for slab in slabs[:2]] == [(3, 13), (13, 23)]


@pytest.mark.parametrize("name", ["a.tif", "a.nii.gz"])
def test_planes_of_a_file_of_planes_are_exact_and_read_in_one_pass(tmp_path, monkeypatch, name):
    image, opened, gunzip = np.random.default_rng(0).integers(0, 99, (60, 90, 8), np.uint8), [], raw.CODECS["gzip"]
    tifffile.imwrite(tmp_path / "a.tif", image)
    nibabel.save(nibabel.Nifti1Image(image.T, np.eye(4)), tmp_path / "a.nii.gz")
    array = open_source(tmp_path / name, (1, 1, 1)).array
    monkeypatch.setitem(raw.CODECS, "gzip", lambda file: opened.append(file) or gunzip(file))
    plane = overlay._sample_image(array, [np.arange(60), np.arange(90), np.array([4])])
    assert np.array_equal(plane, image[..., 4:5]) and len(opened) == name.endswith(".gz")


def test_a_slab_holds_a_thin_vessel_that_runs_one_plane_beyond_it(tmp_path):
    """The vessels at z 50 µm place the slab. Its last plane is at 60 µm."""
    heights = [50, 50, 50, 50, 66, 75]
    graph_from_paths([(1, (z, 5 * i, 0), (z, 5 * i, 30)) for i, z in enumerate(heights)]).write(tmp_path)
    settings = {"voxel-size": [5, 1, 1], "blur": [2.1, 0.8, 0.8], "segmented": False}
    lines, image = Centrelines(StorePath.of(tmp_path), ZEROS), Backdrop(np.zeros((25, 32, 32)))
    slab = draw_slabs(image, np.array([5, 1, 1]), blur_reach(settings), lines, 6)[0]
    assert slab.box.stop[0] == 13 and set(slab.lines.points[:, 0]) == {50, 66}


def test_a_slab_holds_a_wide_vessel_whose_axis_is_in_a_part_beside_it(chain):
    assert set(Centrelines(chain, ZEROS).within(np.array([58.5, 0, 0]), np.array([70, 99, 999])).ids) == {8, 9}


def test_an_oriented_copy_has_the_same_segments_under_its_lines(phantom_result, tmp_path, data_of):
    vascdask.orient(phantom_result, tmp_path)
    vascdask.report(tmp_path)
    copy, source = (data_of(result)["view_3d"]["lines"] for result in (vascdask.open_result(tmp_path), phantom_result))
    assert copy == source
    assert np.frombuffer(b64decode(copy["columns"]["length_um"]), "<f4") == pytest.approx(
        phantom_result.segments.length_um
    )


def test_the_planes_of_a_larger_stack_are_binned_and_those_of_a_large_one_left_out(monkeypatch):
    monkeypatch.setattr(stack, "MOST_PIXELS", 1000)
    monkeypatch.setattr(stack, "MOST_VOXELS", 4000)
    image = np.zeros((3, 33, 40), np.float32)
    image[1, 16:], image[0, 0, 0] = 7, np.nan
    encoded = stack.encode_stack(Backdrop(image))
    planes = np.array([imread(b64decode(plane.partition(",")[2])) for plane in encoded["planes"]])
    assert encoded["binning"] == 2 and np.array_equal(planes > 127, image[:, ::2, ::2] > 0)
    assert stack.encode_stack(Backdrop(np.zeros((3, 34, 40)))) is None


def test_corrected_measures_give_the_totals_until_they_are_replaced(phantom, trace, data_of, tmp_path):
    result = trace(phantom.image[:32, :64, :64], phantom.voxel_size)
    page, pictures = result.folder / "report.html", data_of(result)["slabs"]
    first, tear = page.read(), np.zeros((32, 64, 64), np.uint8)
    tear[..., 32:] = 1
    tifffile.imwrite(tmp_path / "tear.tif", tear)
    options = {"exclude": tmp_path / "tear.tif", "mask_voxel_size": phantom.voxel_size, "maps": False}
    totals = vascdask.measure(result, shrinkage=0.5, **options).summary["totals"]
    text, data = page.read().decode(), data_of(result)
    assert re.search("<dd>(.*?)</dd>", text)[1] == f"{1000 * totals['length_mm']:.3g} µm"
    assert sum(data["histograms"]["diameters"]["heights"]) == pytest.approx(totals["length_mm"])
    paragraph = text.partition('id="methods"')[2].partition("</p>")[0]
    assert "shrinkage factor of 0.5" in paragraph and "tear.tif" in paragraph
    assert data["slabs"] == pictures  # though the array is no longer at hand
    vascdask.measure(result, tmp_path / "elsewhere", shrinkage=0.8, maps=False)
    assert page.read().decode() == text
    vascdask.measure(result, maps=False)
    assert page.read() == first


def test_the_pictures_of_a_page_with_another_script_are_drawn_again(tubes, trace, data_of):
    result = trace(tubes((20, 20, 60), (3, (10, 10, -9), (10, 10, 70))))
    (result.folder / "report.html").write(b'<script type="application/json" id="pictures">{}</script>')
    vascdask.measure(result, shrinkage=0.5, maps=False)
    assert len(points_of(data_of(result)["view_3d"]["lines"])) == len(result.points)


def test_a_setting_of_zero_has_no_sign():
    assert list_settings({"noise-growth": -0.0}) == {"noise-growth": "0"}
