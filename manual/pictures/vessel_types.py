"""Arteries, capillaries and veins, and the direction of flow in a tree."""

import matplotlib
import numpy as np
from drawing import BLACK, BLUE, GREY, RED, SIDE, draw_lines, frame, key, panels, paths_of, show_volume
from specimens import photograph, sheet, trace

import vascdask
from vascdask.evaluation.arterial import VOXEL_UM, angiogram, arterial_tree
from vascdask.evaluation.distortion import subgraph
from vascdask.evaluation.rendering import render
from vascdask.evaluation.typed_beds import bare_bed, type_bed
from vascdask.graph.tables import POSITION

TREE_VOXEL = (VOXEL_UM,) * 3


def draw_orders(panel, graph, column, title, last, **style):
    """Colour segments by a whole number from 1, with one colour for `last` and above."""
    colours = matplotlib.colormaps["viridis"].resampled(last).with_extremes(under=GREY, bad=GREY)
    drawn = draw_lines(panel, graph, array=graph.segments[column], cmap=colours, clim=(0.5, last + 0.5), **style)
    bar = panel.figure.colorbar(drawn, label=title, shrink=0.8)
    bar.set_ticks(range(1, last + 1), labels=[*range(1, last), f"{last}+"])


def traced_tree(shape, leaves, seed):
    image = angiogram(arterial_tree(shape, seed, leaves), shape, noise=15)
    return image, trace(image, TREE_VOXEL, method="tree", vessels="arteries").graph


def classes(side=330, seed=1):
    truth, voxel = type_bed(bare_bed(side, seed), seed), (2, 2, 2)
    result = trace(photograph(render(truth, (side // 2,) * 3, voxel), voxel), voxel)
    inside = (
        truth.points[POSITION].sub(side / 2).abs().max(axis=1).groupby(truth.points.segment_id).max() < side / 2 - 5
    )
    trees = truth.segments[inside & (truth.segments.tree >= 0)]
    roots = trees.loc[trees.groupby("tree").mean_radius_um.idxmax()]
    places = truth.points.groupby("segment_id")[POSITION].median().loc[roots.segment_id]
    seeds = sheet((*POSITION, "kind"), *places.assign(kind=roots.vessel_class.to_numpy()).to_numpy())
    graph = vascdask.classify(result.graph, seeds=seeds)
    figure, axes = panels(["Classes, from one seed on each tree", "Capillary order"], 5)
    kinds = {"capillary": GREY, "large": BLACK, "vein": BLUE, "artery": RED}
    parts = {kind: subgraph(graph, graph.segments.vessel_class == kind) for kind in kinds}
    draw_orders(axes[1], graph, "order_from_artery", "Order from the nearest artery", 6, width=1.3)
    for panel in axes:
        for kind, part in parts.items():
            if len(part.segments) and (panel is axes[0] or kind != "capillary"):
                draw_lines(panel, part, kinds[kind], part.segments.mean_radius_um * (0.4 if kind == "capillary" else 1))
        frame(panel, (side,) * 3)
    mark = {"marker": "*", "ms": 16, "mfc": "white", "mec": BLACK, "ls": "", "clip_on": False}
    axes[0].plot(places.x_um, places.y_um, **mark)
    key(figure, {kind: kinds[kind] for kind in reversed(kinds) if len(parts[kind].segments)} | {"seed": mark})
    return figure


def flow():
    shape = (64, 16, 72)
    graph = traced_tree(shape, 16, 0)[1]
    figure, (arrows, orders) = panels(["Direction of flow", "Branch order"], 4.4)
    widths = graph.segments.mean_radius_um / 7
    draw_lines(arrows, graph, GREY, widths, SIDE)
    for path, sign in zip(paths_of(graph), graph.segments.flow, strict=True):
        if sign:
            tail, head = path[len(path) // 2 + np.array([-1, 1]) * sign][:, SIDE]
            arrows.annotate(
                "",
                head,
                tail,
                arrowprops={"arrowstyle": "-|>", "color": RED, "mutation_scale": 18, "shrinkA": 0, "shrinkB": 0},
            )
    draw_orders(orders, graph, "branch_order", "Branch order", 6, width=widths, view=SIDE)
    for panel in (arrows, orders):
        frame(panel, np.multiply(shape, VOXEL_UM), SIDE, 500)
    return figure


def tree_method():
    image, graph = traced_tree((64, 40, 72), 40, 0)
    figure, axes = panels(["A tree whose twigs are thinner than a voxel", "Traced with --method tree"], 4.7)
    for panel in axes:
        show_volume(panel, image, TREE_VOXEL, SIDE, 500, vmax=0.6 * image.max())
    draw_lines(axes[1], graph, width=1.8, view=SIDE)
    return figure


PICTURES = classes, flow, tree_method
