"""The report as it looks and answers in headless Chromium and Firefox."""

import re
import shutil
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from pypdf import PdfReader
from selenium.webdriver import Keys

import vascdask
from vascdask.core.storage import StorePath
from vascdask.evaluation.distortion import subgraph
from vascdask.evaluation.phantoms import make_phantom
from vascdask.evaluation.rendering import render
from vascdask.graph.tables import POSITION

MAPS = ["doubtful length", "dead ends", "contrast to noise", "length per volume"]
SCENE, SLAB, PLANE = "#view-3d svg", "#slabs figure", "#planes figure:not([hidden])"


@pytest.fixture(scope="module")
def crop(tubes, tmp_path_factory):
    """A crop from (8, 50, 100) to (48, 110, 200) µm, with two vessels along x: at z 20, y 65 and at z 36, y 95 µm."""
    folder, size = tmp_path_factory.mktemp("crop"), (2, 1, 1)
    vessels = (4.2, (20, 65, 0), (20, 65, 220)), (6, (36, 95, 0), (36, 95, 220))
    tifffile.imwrite(folder / "mask.tif", tubes((30, 120, 220), *vessels, voxel_size=size).astype(np.uint8))
    roi = (4, 24, 50, 110, 100, 200)
    result = vascdask.run(folder / "mask.tif", folder / "result", voxel_size=size, segmented=True, roi=roi)
    (part,) = (folder / "result/segments.parquet").iterdir()
    segments = pd.read_parquet(part)
    segments.assign(confidence=np.where(segments.mean_radius_um < 5, 0.25, 0.75)).to_parquet(part)
    vascdask.report(result)
    return result


def numbers(text):
    return [float(number.replace(",", "")) for number in re.findall(r"-?\d[\d,]*\.?\d*", text)]


def title(page, figure):
    return page.one(f"{figure} svg").get_attribute("aria-label")


def point_at_place(page, figure, across_um, down_um):
    """Go to a place as a reader does, by the labels and ticks of the figure's axes."""
    script = """
        const svg = document.querySelector(arguments[0] + " svg"), { width, height } = svg.viewBox.baseVal;
        const ticks = (ending, k, size) => [...svg.querySelectorAll(`path[d$="${ending}"]`)].map((tick) =>
            [+tick.nextSibling.textContent, parseFloat(tick.getAttribute("d").slice(1).split(" ")[k]) / size]);
        return [ticks("v4", 0, width), ticks("h-4", 1, height)];"""
    axes = page.driver.execute_script(script, figure)
    fits = [np.polyfit(*np.transpose(ticks), 1) for ticks in axes]
    return page.point_at(page.one(f"{figure} svg"), np.polyval(fits[0], across_um), np.polyval(fits[1], down_um))


def test_every_section_is_filled(shown, phantom_result):
    page = shown(phantom_result)
    assert f"{len(phantom_result.segments):,}" in page.text("#totals")
    assert [len(page.all(f"#{name} figure")) for name in ("slabs", "planes", "histograms")] == [4, 3, 3]
    assert "72 × 128 × 128 voxels" in page.text("#methods")
    assert not page.one("#atlas").is_displayed() and not page.one("#changes").is_displayed()
    assert [name for name in page.texts("#quality option") if name != "confidence"] == MAPS
    assert not re.search("NaN|undefined|Infinity", "".join(page.texts("section svg")))


def test_centrelines_lie_on_the_vessels_in_every_slab(shown, phantom_result):
    page = shown(phantom_result)
    slabs = [*page.all("#slabs image"), page.one(f"{PLANE} image")]
    drawn = [page.pixels(slab) for slab in slabs]
    for menu in ("#slabs select", "#planes [name=show]"):
        page.choose(menu, "the image alone")
    for slab, with_lines in zip(slabs, drawn, strict=True):
        image = page.pixels(slab)[..., 1]
        lines = (with_lines[..., 0] - with_lines[..., 1] > 100) & (with_lines[..., 2] > with_lines[..., 1])
        assert lines.sum() > 20
        assert np.median(image[lines]) > np.percentile(image, 80)


def test_the_view_turns_by_pointer_and_by_keys(shown, trace, tubes):
    page = shown(trace(tubes((20, 20, 60), (3, (10, 10, 5), (10, 10, 55)))))
    page.choose("#view-3d select", "direction")

    def view():
        return page.pixels(page.one("#view-3d canvas"))[5:-5, 5:-5]  # within the ring that shows the focus

    home = view()
    assert (home[..., 0] > home[..., 1:].max(-1) + 60).mean() > 0.02
    page.actions().click_and_hold(page.one(SCENE)).move_by_offset(-100, 250).release().perform()
    assert (view() != home).any(-1).mean() > 0.02
    page.actions().double_click().perform()
    page.point_at(page.one("#view-3d h2"))
    assert (view() == home).all()
    page.driver.execute_script("document.querySelector('#view-3d select').focus()")
    page.actions().send_keys(Keys.TAB).perform()
    for key in (Keys.ARROW_LEFT, "+"):
        page.actions().send_keys(key).perform()
        assert (view() != home).any(-1).mean() > 0.02
        page.actions().send_keys("0").perform()
        assert (view() == home).all()


def test_pointing_names_the_segment_and_its_place_in_the_whole_volume(shown, crop):
    page, thin = shown(crop), crop.segments.loc[crop.segments.mean_radius_um.idxmin()]
    assert title(page, SLAB) == "Planes z 7:14 (z 13 to 27 µm)"
    place, *facts = point_at_place(page, SLAB, 150, 65)
    assert numbers(place) == pytest.approx([150, 65, 20], abs=1)
    assert {f"segment {thin.segment_id:.0f}", f"mean diameter {2 * thin.mean_radius_um:.3g} µm"} < set(facts)
    assert facts[-1] == "confidence 0.25"
    (place,) = point_at_place(page, SLAB, 120, 80)
    assert numbers(place) == pytest.approx([120, 80, 13, 27], abs=0.5)
    place, value = point_at_place(page, "#quality figure", 102, 67)
    assert numbers(place) == [99.5, 124.5, 64.5, 79.5] and value == "doubtful length 0 %"
    assert re.fullmatch(r"mean diameter .* to .* µm", page.point_at(page.one("#histograms svg"), 0.55)[0])


def test_pointing_at_the_3d_view_finds_the_vessel_of_that_colour(shown, crop):
    page = shown(crop)
    page.choose("#view-3d select", "confidence")
    picture = page.pixels(canvas := page.one("#view-3d canvas"))
    middle = picture[:, picture.shape[1] // 2]
    doubtful, sure = middle[:, 0] > middle[:, 2] + 60, middle[:, 2] > middle[:, 0] + 60
    for rows, y, confidence in ((doubtful, 65, "0.25"), (sure, 95, "0.75")):
        place, *facts = page.point_at(canvas, 0.5, np.flatnonzero(rows).mean() / len(rows))
        assert numbers(place)[1] == pytest.approx(y, abs=1) and facts[-1] == f"confidence {confidence}"
    assert page.point_at(canvas, 0.02, 0.02) == []
    page.choose("#quality select", "confidence")
    assert point_at_place(page, "#quality .row:not(.print-only) figure", 102, 97)[1] == "confidence 75 %"


def test_a_slab_zooms_and_moves_with_its_axes(shown, crop):
    page = shown(crop)
    assert page.text(f"{SLAB} .scale-bar") == "20 µm"
    for _ in range(2):
        page.press(page.one(SLAB), "Zoom in")
    page.actions().click(page.one(f"{SLAB} svg")).send_keys(Keys.ARROW_DOWN * 4).perform()
    assert page.text(f"{SLAB} .scale-bar") == "10 µm"
    place, segment, *_ = point_at_place(page, SLAB, 160, 65)
    assert numbers(place) == pytest.approx([160, 65, 20], abs=1) and segment.startswith("segment")
    page.press(page.one(SLAB), "Reset the view")
    assert page.text(f"{SLAB} .scale-bar") == "20 µm"


def test_any_plane_is_reached_and_a_vessel_beside_it_is_dotted(shown, crop):
    page, slider = shown(crop), "#planes [name=plane]"

    def strokes():
        return {path.get_attribute("stroke") for path in page.all(f"{PLANE} [clip-path] g path:not([d=''])")}

    page.one(slider).send_keys(Keys.HOME)
    assert title(page, PLANE) == "Plane z = 4 (z 7 to 9 µm)" and strokes() == set()
    page.one(slider).send_keys(Keys.ARROW_RIGHT * 4)
    assert title(page, PLANE).startswith("Plane z = 8 ") and strokes() == {"#ffb020"}
    page.one(slider).send_keys(Keys.ARROW_RIGHT * 2)
    assert strokes() == {"#ff3d71"}
    page.choose("#planes [name=along]", "x")
    page.choose("#planes [name=thickness]", "4")
    page.choose("#planes [name=show]", "the image alone")
    assert title(page, PLANE).startswith("Planes x 148:152 ")
    lit = page.pixels(page.one(f"{PLANE} image"))[3:-3, 3:-3, 0] > 45
    rows, columns = np.nonzero(lit[:, lit.shape[1] // 2 :])
    centre = 7 + 40 * rows.mean() / len(lit), 79.5 + 60 * columns.mean() / lit.shape[1]
    assert centre == pytest.approx((36, 95), abs=1)


def test_the_colour_bar_is_in_diameter_and_says_where_it_ends(shown, phantom_result):
    label, low, *_, high = shown(phantom_result).texts("#view-3d .colour-bar text")
    diameters = 2 * phantom_result.points.radius_um
    assert label.startswith("Diameter (µm)") and f"1 to 99.5; the widest is {diameters.max():.3g} µm" in label
    assert (low[0], high[0]) == ("≤", "≥")
    assert numbers(f"{low} {high}") == pytest.approx(diameters.quantile([0.01, 0.995]).tolist(), rel=0.02)


@pytest.mark.parametrize(
    ("figure", "parts"),
    [
        ("#view-3d figure", {"scale-bar", "colour-bar"}),
        (SLAB, {"scale-bar", "key"}),
        ("#quality figure", {"scale-bar", "colour-bar"}),
        ("#histograms figure", set()),
    ],
)
def test_a_figure_is_saved_as_it_is_shown(shown, crop, figure, parts):
    page = shown(crop)
    svg = ElementTree.parse(page.save(page.one(figure), "svg")).getroot()
    assert parts <= {element.get("class") for element in svg.iter()}
    with Image.open(file := page.save(page.one(figure), "png")) as png:
        assert png.info["dpi"] == pytest.approx((300, 300), abs=0.01) and file.name.startswith("mask-tif-")
        assert png.width == round(float(svg.get("width")) * 300 / 96)
        screenshot = Image.fromarray(page.pixels(page.one(f"{figure} svg")).astype(np.uint8))
        saved, on_screen = (  # too coarse to show how each smooths its text
            np.asarray(image.convert("RGB").resize((40, 40), Image.Resampling.BOX), int) for image in (png, screenshot)
        )
    assert np.abs(saved - on_screen).mean() < 0.25 * np.abs(on_screen - on_screen.mean()).mean()


def test_after_back_each_menu_names_what_is_shown(shown, phantom_result, crop):
    page = shown(phantom_result)
    page.choose("#quality select", "dead ends")
    page.choose("#view-3d select", "direction")
    page.driver.execute_script("addEventListener('unload', () => {})")  # so that the page is loaded anew
    shown(crop).driver.back()
    page.wait_until_drawn()
    for menu, figure in (("#quality select", "#quality .row:not(.print-only)"), ("#view-3d select", "#view-3d")):
        assert page.one(menu).get_property("value") in title(page, figure).lower()


def test_printing_keeps_every_map_and_the_settings(shown, phantom_result):
    text = "".join(sheet.extract_text() for sheet in PdfReader(BytesIO(shown(phantom_result).print_to_pdf())).pages)
    letters = re.sub(r"\s", "", text.lower())
    for words in [*(f"{name}, seen along x" for name in MAPS), "voxel-size", "curvature"]:
        assert words.replace(" ", "") in letters
    assert "savepng" not in letters


def test_a_name_stays_text_and_an_empty_result_says_so(shown, tmp_path):
    name = "<img src=x onerror=alert(1)> $data &amp; <!--<script>.tif"
    tifffile.imwrite(tmp_path / name, np.zeros((12, 20, 20), np.uint8))
    page = shown(vascdask.run(tmp_path / name, tmp_path / "result", voxel_size=(1, 1, 1), segmented=True))
    assert page.text("h1") == name
    assert page.text("#view-3d .notice") == "No vessels were found."


def test_the_atlas_lies_where_it_was_measured_and_its_names_are_whole(shown, crop, tmp_path):
    labels, long = np.zeros((15, 30, 55), np.uint32), "Primary somatosensory area, " * 4 + "layer 2/3"
    labels[:, :20, 38:], labels[:, 20:, 49:] = 614454277, 5
    tifffile.imwrite(tmp_path / "atlas.tif", labels)
    (tmp_path / "names.csv").write_text(f'id,name\n614454277,"{long}"\n5,<b>Cortex</b>\n')
    result = vascdask.open_result(shutil.copytree(crop.folder.path, tmp_path / "result"))
    vascdask.measure(result, atlas=tmp_path / "atlas.tif", atlas_voxel_size=(4, 4, 4), names=tmp_path / "names.csv")
    page, figure = shown(result), "#atlas figure:first-child"
    assert title(page, figure) == "Atlas: plane z = 14 (z 27 to 29 µm)"
    assert set(page.texts(f"{figure} .labels text")) == {"#1", "<b>Cortex</b>"}
    assert f"#1: {long}" in " ".join(page.texts(f"{figure} .key text"))
    for texts, holder in ((".labels text", ".frame"), (".key text", "svg")):
        room = page.one(f"{figure} {holder}").rect
        for text in page.all(f"{figure} {texts}"):
            assert room["x"] <= text.rect["x"] <= room["x"] + room["width"] - text.rect["width"]
    assert [point_at_place(page, figure, x, 70)[1] for x in (148, 155)] == ["no region", long]
    coloured = np.ptp(page.pixels(page.one(f"{figure} .frame")), axis=-1) > 3  # 468 pixels for 100 µm
    assert coloured[10:120, 250:-10].mean() > 0.9 and not coloured[10:-10, 10:220].any()


@pytest.fixture(scope="module")
def registered(tmp_path_factory):
    """A result whose registration has one lost vessel and one gained."""
    folder, shape, size = tmp_path_factory.mktemp("registered"), (64, 100, 100), (2.0, 2.0, 2.0)
    graph = make_phantom("mask", shape, size, wide_vessels=False).truth
    offsets = (graph.points.groupby("segment_id")[POSITION].mean() - np.array(shape)).pow(2).sum(axis=1)
    central = offsets[graph.segments.set_index("segment_id").length_um > 60].nsmallest(2).index
    images = [render(subgraph(graph, graph.segments.segment_id != absent), shape, size) for absent in central]
    before, after = (np.random.default_rng(0).normal(500 + 400 * image, 8).astype(np.uint16) for image in images)
    tifffile.imwrite(folder / "before.tif", before)
    fixed = vascdask.run(folder / "before.tif", folder / "before", voxel_size=size)
    return vascdask.run(after, folder / "after", voxel_size=size, register_to=fixed)


@pytest.mark.parametrize("is_of_0_2_0", [False, True])
def test_what_a_registration_found_is_drawn_where_it_is(shown, registered, tmp_path, is_of_0_2_0):
    result = vascdask.open_result(shutil.copytree(registered.folder.path, tmp_path / "result"))
    if is_of_0_2_0:
        (result.folder / "registration/changed_fixed_points.parquet").delete()
        vascdask.report(result)
    page, changes = shown(result), vascdask.open_registration(result.folder / "registration").changes
    figure = "#changes figure:first-child"
    assert "registered to the graph 'before'" in page.text("#methods") and page.text(f"{figure} .scale-bar")
    assert ("This is the mask" in page.text("#slabs")) == is_of_0_2_0
    for kind, side in (("lost", "fixed"), ("gained", "moving")):
        found = changes[changes.change == kind]
        assert f"{len(found)} {kind}" in page.texts(f"{figure} .key text")
        change = found.iloc[0]
        facts = point_at_place(page, figure, change.x_um, change.y_um)
        assert facts[0].startswith(kind) and facts[2].startswith(f"{side} segment {change[f'{side}_id']},")
        assert bool(page.one(f"{figure} .{kind} path").get_attribute("d")) != (is_of_0_2_0 and kind == "lost")


@pytest.mark.usefixtures("threads")
def test_an_archive_in_an_object_store_opens_from_its_index(browser, bucket, tubes, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", tubes((20, 20, 60), (3, (10, 10, -9), (10, 10, 70))).astype(np.uint8))
    (tmp_path / "vascdask.toml").write_text("voxel-size = [1, 1, 1]\nsegmented = true\n[measure]\nshrinkage = 0.5")
    (tmp_path / "b.oir").touch()
    vascdask.ingest(tmp_path, StorePath.of(bucket.url) / "archive", settle_seconds=0)
    browser.open(f"{bucket.endpoint}/{bucket.name}/archive/index.html")
    assert browser.text("p").startswith("1 done, 1 not read")
    browser.one("td a").click()
    browser.wait_until_drawn()
    assert "shrinkage factor of 0.5" in browser.text("header")
    assert "in life" in point_at_place(browser, "#planes figure", 30, 10)[2]
    assert browser.save(browser.one(SLAB), "png").stat().st_size > 1000
