"""How an image becomes a graph."""

import numpy as np
import zarr
from drawing import (
    ABOVE,
    BLUE,
    END_ON,
    GREY,
    JUNCTION,
    ORANGE,
    RED,
    SIDE,
    SKY,
    TIP,
    colour_apart,
    draw_graph,
    draw_lines,
    frame,
    key,
    label,
    panels,
    paths_of,
    show_volume,
)
from matplotlib.patches import Circle, Ellipse
from scipy import ndimage
from specimens import VOXEL, bed, dye_of, extent_of, photograph, trace, traced_bed, vessel

import vascdask
from vascdask.evaluation.recipes import KINDS
from vascdask.methods.contrast_map import VESSEL
from vascdask.methods.extraction.thinning import medial_axis


def graph_terms():
    left, right = (38, 42), (88, 36)
    vessels = [
        vessel(5, (-10, 50), (15, 48), left),
        vessel(3, left, (60, 20), right),
        vessel(3.5, left, (58, 58), (85, 66), (130, 70)),
        vessel(3, right, (105, 28), (130, 12)),
        vessel(2.5, right, (96, 46), (106, 51)),
    ]
    image = photograph(dye_of(*vessels, shape=(48, 84, 120)))
    graph = trace(image).graph
    figure, (plain, drawn) = panels(["The image", "Its graph"], 3.8)
    show_volume(plain, image, VOXEL)
    show_volume(drawn, image, VOXEL, vmax=1.8 * image.max())
    paths = paths_of(graph)
    arch = np.argmin([np.median(path[:, 1]) + abs(np.median(path[:, 2]) - 60) for path in paths])
    draw_graph(drawn, graph, [ORANGE if row == arch else "white" for row in range(len(paths))])
    points = np.concatenate(paths)

    def nearest(*place):
        return points[np.linalg.norm(points[:, ABOVE] - place, axis=1).argmin()]

    _, y, x, radius = nearest(14, 48)
    drawn.add_patch(Circle((x, y), radius, fill=False, color=SKY, lw=1.5))
    drawn.plot([x, x], [y, y - radius], color=SKY, lw=2)
    label(drawn, "radius", (x, y - radius), (14, 27), SKY)
    label(drawn, "segment", nearest(55, 22)[[2, 1]], (36, 8), ORANGE)
    for word, place, at in [
        ("junction", left, (38, 66)),
        ("tip", (108, 52), (110, 39)),
        ("centreline", (78, 65), (72, 78)),
    ]:
        label(drawn, word, nearest(*place)[[2, 1]], at)
    return figure


def stages():
    phantom, result = traced_bed()
    mask = zarr.open_array(f"{result.folder}/vascdask-work/mask/contrast-map.zarr", mode="r")[:] >= VESSEL
    axis = np.zeros_like(mask)
    axis[tuple(medial_axis(mask, phantom.voxel_size)["voxel"].T)] = True
    figure, axes = panels(["1. Image", "2. Segmentation", "3. Medial axis", "4. Graph"], 3.2)
    for panel, volume in zip(axes, (phantom.image, mask, 0.25 * mask + axis), strict=False):
        show_volume(panel, volume, phantom.voxel_size)
    show_volume(axes[3], mask, phantom.voxel_size, vmax=5)
    draw_graph(axes[3], result.graph, ORANGE)
    key(figure, {"centreline": ORANGE, "junction": JUNCTION, "tip": TIP})
    return figure


def voxel_size():
    z, y, x = np.transpose(vessel(4, (12, 10), (46, 38), (88, 78))[1:])
    dye = dye_of((4, *zip(y, z, x, strict=True)), shape=(90, 48, 100))
    image = photograph(dye.reshape(-1, 2, 48, 100).mean(1), (2, 1, 1))
    figure, axes = panels(["", ""], 5.3, sharex=True, sharey=True)
    for panel, verdict, size in zip(axes, ("Right", "Wrong"), ((2, 1, 1), (1, 1, 1)), strict=True):
        graph = trace(image, size).graph
        longest = graph.segments.loc[graph.segments.length_um.idxmax()]
        show_volume(panel, image, size, SIDE, bar=None)
        draw_lines(panel, graph, view=SIDE)
        measured = f"length {longest.length_um:.0f} µm, diameter {2 * longest.mean_radius_um:.1f} µm"
        panel.set(title=f"{verdict}: planes {size[0]} µm apart\n{measured}", xlabel="x (µm)", ylim=(89, -1))
        panel.set_axis_on()
    axes[0].set_ylabel("z (µm)")
    return figure


def bridge():
    dye = dye_of(vessel(3, (-10, 52), (30, 38), (70, 42), (110, 26)))
    dye[..., 45:55] *= 0.02
    image = photograph(dye)
    figure, axes = panels(["A vessel with an unstained gap", "With --longest-bridge 0", ""], 3.3)
    for panel in axes:
        show_volume(panel, image, VOXEL)
    draw_graph(axes[1], trace(image, longest_bridge=0).graph)
    draw_graph(axes[2], graph := trace(image).graph)
    axes[2].set_title(f"By default: {graph.segments.bridged_um.sum():.0f} µm bridged")
    key(figure, {"centreline": RED, "tip": TIP})
    return figure


def crossing():
    titles = ["Two vessels that touch and pass", "A real junction", "From the side", "From the side"]
    figure, axes = panels(titles, 5.4, rows=2, height_ratios=(60, 32))
    for column, apart in enumerate((6, 0)):
        first = vessel(3, (-10, 8), (50, 30), (110, 52), z=16 - apart / 2)
        second = vessel(3, (-10, 56), (50, 30), (110, 4), z=16 + apart / 2)
        image = photograph(dye_of(first, second, shape=(32, 60, 100)))
        graph = trace(image).graph
        for panel, view in zip(axes[column::2], (ABOVE, SIDE), strict=True):
            show_volume(panel, image, VOXEL, view, bar=10)
            draw_graph(panel, graph, colour_apart(graph), view)
        axes[column].set_title(f"{titles[column]}: {len(graph.segments)} segments")
    return figure


def wide_vessel():
    shape, half_width, half_depth = (64, 110, 170), 24, 10
    z, y, x = np.indices(shape)
    trunk = ((y - 55 - 8 * np.sin((x - 85) / 45)) / half_width) ** 2 + ((z - 32) / half_depth) ** 2 < 1
    twigs = vessel(3, (40, 50), (48, 20), (66, -10), z=32), vessel(3, (125, 60), (132, 92), (122, 120), z=32)
    image = photograph(np.maximum(trunk, dye_of(*twigs, shape=shape)))
    result = trace(image)
    widest = vascdask.measure(result, maps=False).segments.nlargest(1, "volume_um3").iloc[0]
    points = result.points[result.points.segment_id == widest.segment_id]
    centre = points.loc[(points.x_um - 85).abs().idxmin(), ["y_um", "z_um"]].tolist()
    figure, (above, section) = panels(
        ["A wide, flat vessel from above", "Its section at the dashed line"], 3.9, width_ratios=(170 / 110, 110 / 64)
    )
    show_volume(above, image, VOXEL)
    draw_graph(above, result.graph)
    above.axvline(85, color=GREY, ls="--")
    show_volume(section, image[..., 85:86], VOXEL, END_ON)
    section.add_patch(Ellipse(centre, widest.major_axis_um, widest.minor_axis_um, fill=False, color=ORANGE, lw=2.5))
    section.add_patch(Circle(centre, widest.mean_radius_um, fill=False, color=BLUE, lw=2.5))
    section.plot(*centre, "o", color=RED)
    oval = f"measured oval, {widest.major_axis_um:.0f} × {widest.minor_axis_um:.0f} µm"
    key(figure, {"centreline": RED, oval: ORANGE, f"circle of equal area, radius {widest.mean_radius_um:.0f} µm": BLUE})
    return figure


def noise():
    levels = (25, 12, 3)
    figure, axes = panels([f"Peak signal-to-noise {level} dB" for level in levels] + ["Its tracing"] * 3, 7, rows=2)
    for column, level in enumerate(levels):
        phantom, result = traced_bed(snr_db=level)
        show_volume(axes[column], phantom.image, phantom.voxel_size)
        frame(below := axes[3 + column], extent_of(phantom), bar=20)
        show_volume(below, phantom.mask, phantom.voxel_size, bar=None, cmap="gray_r", vmax=3.6)
        draw_lines(below, result.graph)
    key(figure, {"true vessel": {"color": GREY, "lw": 7}, "traced centreline": RED})
    return figure


def own_mask():
    phantom = bed()
    image, size = phantom.image, phantom.voxel_size
    mask = ndimage.binary_dilation(phantom.mask, np.ones((1, 3, 3))).astype(np.uint8)
    shown = {
        "The image\ntrue": (image, phantom.truth),
        "A given mask that is too wide\nits own": (mask, trace(mask, size, segmented=True)),
        "The graph, with --mask\nmeasured": (image, result := trace(image, size, mask=mask)),
    }
    figure, axes = panels(shown, 3.9)
    for panel, (title, (volume, graph)) in zip(axes, shown.items(), strict=True):
        show_volume(panel, volume, size)
        radius = np.average(graph.segments.mean_radius_um, weights=graph.segments.length_um)
        panel.set_title(f"{title} mean diameter {2 * radius:.1f} µm")
    draw_lines(axes[2], result.graph)
    return figure


def phantoms():
    kinds = [kind for kind in KINDS if kind != "empty"]
    figure, axes = panels(kinds, 7.2, rows=2)
    for panel, kind in zip(axes, kinds, strict=True):
        size = KINDS[kind].voxel_size
        shape = np.divide((78, 156, 156), size).round().astype(int) + 1  # one size in µm gives the same vessels
        image = bed(kind, tuple(shape.tolist()), seed=1, wide_vessels=True).image
        show_volume(panel, image[round(24 / size[0]) : round(54 / size[0])], size)
    return figure


PICTURES = graph_terms, stages, voxel_size, bridge, crossing, wide_vessel, noise, own_mask, phantoms
