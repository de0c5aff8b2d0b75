"""Measures, studies and time series."""

import matplotlib
import numpy as np
from drawing import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    SKY,
    draw_graph,
    draw_lines,
    frame,
    key,
    panels,
    paths_of,
    scale_bar,
    show_volume,
)
from matplotlib.colors import ListedColormap
from matplotlib.patches import Arc
from PIL import Image
from scipy import ndimage
from specimens import (
    VOXEL,
    bed,
    dye_of,
    extent_of,
    middles_of,
    new_folder,
    photograph,
    sheet,
    trace,
    traced_bed,
    vessel,
)

import vascdask
from vascdask.evaluation.distortion import subgraph
from vascdask.evaluation.rendering import render
from vascdask.graph.tables import POSITION


def image_of(phantom, kept, seed=0, widening=1):
    """A new image of some of a phantom's vessels."""
    vessels = subgraph(phantom.truth, np.asarray(kept))
    vessels.points["radius_um"] *= np.broadcast_to(widening, len(kept))[kept].repeat(np.diff(vessels.offsets))
    return photograph(render(vessels, phantom.image.shape, phantom.voxel_size), phantom.voxel_size, seed)


def central_segments(phantom):
    """The rows of the longer segments, the most central first."""
    order = np.linalg.norm(middles_of(phantom.truth) / extent_of(phantom) - 0.5, axis=1).argsort()
    return order[phantom.truth.segments.length_um.to_numpy()[order] > 40]


def shape_measures():
    shape = (48, 90, 90)
    figure, (winding, fork, tissue) = panels([""] * 3, 3.7)
    image = photograph(dye_of(vessel(3, (10, 58), (28, 26), (50, 60), (66, 52), (80, 28)), shape=shape))
    result = trace(image)
    segment, ends = vascdask.measure(result, maps=False).segments.iloc[0], paths_of(result.graph)[0][[0, -1]]
    show_volume(winding, image, VOXEL)
    draw_lines(winding, result.graph, ORANGE, 2.5)
    winding.plot(ends[:, 2], ends[:, 1], "o--", color=SKY, lw=2)
    winding.text(45, 10, f"length {segment.length_um:.0f} µm", color=ORANGE, ha="center")
    winding.text(62, 76, f"chord {segment.length_um / segment.tortuosity:.0f} µm", color=SKY, ha="center")
    winding.set_title(f"Tortuosity\nlength / chord = {segment.tortuosity:.2f}")

    arms = [vessel(3, (38, 45), end) for end in ((-10, 48), (100, 2), (100, 84))]
    result = trace(image := photograph(dye_of(*arms, shape=shape)))
    angle = vascdask.measure(result, maps=False).junctions.smallest_angle_deg.iloc[0]
    show_volume(fork, image, VOXEL)
    draw_graph(fork, result.graph, ORANGE)
    fork.add_patch(Arc((38, 45), 44, 44, theta1=-angle / 2, theta2=angle / 2, color=SKY, lw=2))
    fork.text(63, 45, f"{angle:.0f}°", color=SKY, va="center")
    fork.set_title("Branch angle\nthe smallest of the three")

    _, result = traced_bed(shape=(64, 128, 128))
    steps = np.arange(0, 166, 2)
    cells = sheet(POSITION, *((64, y, x) for y in steps for x in steps))
    distances = vascdask.measure(result, cells=cells, maps=False).cells.distance_to_wall_um.to_numpy()
    colours = matplotlib.colormaps["viridis"].resampled(16).with_extremes(under="white")
    show_volume(tissue, distances.reshape(1, len(steps), -1), (2, 2, 2), bar=50, cmap=colours, vmin=0, vmax=40)
    figure.colorbar(tissue.images[0], label="µm", shrink=0.75, extend="max")
    tissue.set_title("Distance to the nearest vessel\none plane; vessels are white")
    return figure


def regions():
    phantom, names, colours = bed(shape=(64, 200, 200)), ["outer", "middle", "inner"], [SKY, ORANGE, GREEN]
    y, x = np.indices(phantom.image.shape[1:])
    atlas = np.broadcast_to(1 + np.digitize(-np.hypot(y - 260, x - 100), (-195, -130)), phantom.image.shape).astype(
        np.uint8
    )
    region = atlas[tuple((middles_of(phantom.truth) / phantom.voxel_size).astype(int).T)]
    kept = np.random.default_rng(0).random(len(region)) < np.array([1, 0.45, 0.75])[region - 1]
    result = trace(image_of(phantom, kept), phantom.voxel_size)
    table = vascdask.measure(result, atlas=atlas, names=sheet(("id", "name"), *enumerate(names, 1)), maps=False).regions
    figure, (drawn, bars) = panels(["The graph in an atlas's regions", "The density in each"], 4.6)
    show_volume(drawn, atlas, phantom.voxel_size, bar=None, cmap=ListedColormap(colours), alpha=0.55)
    draw_lines(drawn, result.graph, BLACK, 1.3)
    scale_bar(drawn, 50, BLACK)
    density = table.set_index("region").length_density_mm_per_mm3[names]
    bars.bar_label(bars.barh(names, density, 0.6, color=colours, alpha=0.55), fmt="%.0f", padding=4)
    bars.set(xlabel="Length density (mm/mm³)", ylim=(2.5, -0.5))
    bars.set_axis_on()
    return figure


def groups():
    rows = [("result", "animal", "group")]
    for seed, group in enumerate(["control"] * 5 + ["treated"] * 5):
        phantom = bed(shape=(48, 112, 112), seed=seed)
        kept = np.random.default_rng(seed).random(len(phantom.truth.segments)) > 0.25 * (group == "treated")
        rows.append((trace(image_of(phantom, kept, seed), phantom.voxel_size).folder, seed, group))
    measures = "length_density_mm_per_mm3", "junction_density_per_mm3", "volume_fraction"
    vascdask.compare(sheet(*rows), folder := new_folder(), measures=measures)
    return Image.open(folder / "groups.png")


def registration():
    phantom = bed(shape=(40, 176, 176), seed=3)
    rows, (lost, _, gained) = np.arange(len(phantom.truth.segments)), central_segments(phantom)[:3]
    first, second = image_of(phantom, rows != gained), image_of(phantom, rows != lost, seed=1)
    second = ndimage.rotate(second, 12, (1, 2), reshape=False, order=1)
    fixed, moving = (trace(image, phantom.voxel_size) for image in (first, second))
    found = vascdask.register(fixed, moving, fixed_image=first, moving_image=second)
    figure, axes = panels(["Two scans, as traced", "After registration", "What changed"], 4)
    for panel, other in zip(axes, (moving.graph, found.moved), strict=False):
        draw_lines(panel, fixed.graph, ORANGE, 3.5)
        draw_lines(panel, other, BLACK, 1)
    draw_lines(axes[2], fixed.graph, GREY, 1.2)
    for change, graph, ids, colour in (
        ("lost", fixed.graph, "fixed_id", RED),
        ("gained", found.moved, "moving_id", BLUE),
    ):
        changed = found.changes[found.changes.change == change][ids]
        draw_lines(axes[2], subgraph(graph, graph.segments.segment_id.isin(changed)), colour, 3.5)
    for panel in axes:
        frame(panel, extent_of(phantom))
    key(figure, {"first scan": ORANGE, "second scan": BLACK, "lost": RED, "gained": BLUE})
    return figure


def tracking():
    phantom = bed(shape=(56, 144, 144), seed=3)
    rows, (stalled, closed, grown) = np.arange(len(phantom.truth.segments)), central_segments(phantom)[:3]
    images = [
        image_of(phantom, ~np.isin(rows, gone), day, np.where((rows % 8 == 0) & (day >= 2), 1.4, 1))[:, 2 * day :, day:]
        for day, gone in enumerate([[grown], [grown, stalled], [closed], [closed]])
    ]
    vascdask.track([trace(image, phantom.voxel_size) for image in images], folder := new_folder(), images=images)
    return Image.open(folder / "tracks.png")


PICTURES = shape_measures, regions, groups, registration, tracking
