"""The report as it looks in headless Chromium."""

import numpy as np
import tifffile
from imagecodecs import png_decode

import vascdask


def pixels(element):
    return png_decode(element.screenshot())[..., :3].astype(int)


def view(page):
    page.evaluate("new Promise(requestAnimationFrame)")
    return pixels(page.locator("#view-3d canvas"))


def test_every_section_is_filled(shown, phantom_result):
    page = shown(phantom_result)
    assert f"{len(phantom_result.segments):,}" in page.inner_text("#totals")
    assert [page.locator(f"#{name} figure").count() for name in ("slabs", "histograms", "quality")] == [4, 3, 3]
    assert "72 × 128 × 128 voxels" in page.inner_text("#methods")
    assert page.locator("#atlas").is_hidden()
    layers = page.locator("#quality option").all_inner_texts()
    assert layers == ["doubtful length", "dead ends", "contrast to noise", "length per volume"]
    for layer in layers:
        page.select_option("#quality select", layer)
        assert "NaN" not in page.inner_html("#quality")


def test_centrelines_lie_on_the_vessels_in_every_slab(shown, phantom_result):
    page = shown(phantom_result)
    slabs = page.locator("#slabs figure > svg > svg > image").all()
    assert len(slabs) == 4
    drawn = [pixels(slab) for slab in slabs]
    page.select_option("#slabs select", "the image alone")
    for slab, with_lines in zip(slabs, drawn, strict=True):
        image = pixels(slab)[..., 1]
        lines = with_lines[..., 0] - with_lines[..., 1] > 100
        assert lines.sum() > 200
        assert np.median(image[lines]) > np.percentile(image, 80)


def test_the_view_turns_and_is_coloured_by_direction(shown, trace, tubes):
    page = shown(trace(tubes((20, 20, 60), (3, (10, 10, 5), (10, 10, 55)))))
    page.select_option("#view-3d select", "direction")
    before = view(page)
    red = before[..., 0] > before[..., 1:].max(-1) + 60
    assert red.mean() > 0.02
    page.hover("#view-3d canvas", position={"x": 400, "y": 300})
    page.mouse.down()
    page.mouse.move(300, page.locator("#view-3d canvas").bounding_box()["y"] + 300)
    page.mouse.up()
    assert (view(page) != before).any(-1).mean() > 0.02
    page.dblclick("#view-3d canvas")
    assert (view(page) == before).all()


def test_a_name_stays_text_and_an_empty_result_says_so(shown, tmp_path):
    name = "<img src=x onerror=alert(1)> $data &amp; <!--<script>.tif"
    tifffile.imwrite(tmp_path / name, np.zeros((12, 20, 20), np.uint8))
    page = shown(vascdask.run(tmp_path / name, tmp_path / "result", voxel_size=(1, 1, 1), segmented=True))
    assert page.inner_text("h1") == name
    assert page.inner_text("#view-3d .notice") == "No vessels were found."


def test_the_atlas_lies_where_it_was_measured(shown, tubes, tmp_path):
    labels = np.zeros((10, 20, 30), np.uint32)
    labels[:, :10, 15:] = 614454277
    tifffile.imwrite(tmp_path / "atlas.tif", labels)
    tifffile.imwrite(tmp_path / "mask.tif", tubes((20, 40, 60), (3, (10, 10, 5), (10, 10, 55))).astype(np.uint8))
    (tmp_path / "names.csv").write_text("id,name\n614454277,<b>Cortex</b>\n")
    result = vascdask.run(tmp_path / "mask.tif", tmp_path / "result", voxel_size=(1, 1, 1), segmented=True)
    vascdask.measure(result, atlas=tmp_path / "atlas.tif", atlas_voxel_size=(2, 2, 2), names=tmp_path / "names.csv")
    vascdask.report(result)
    page = shown(result)
    assert page.locator("#atlas .regions text").first.text_content() == "<b>Cortex</b>"
    rows, columns = np.nonzero(np.ptp(pixels(page.locator("#atlas figure > svg").first), axis=-1) > 3)
    assert abs(np.median(rows) - 90) < 20 and abs(np.median(columns) - 405) < 25  # the upper right quarter
