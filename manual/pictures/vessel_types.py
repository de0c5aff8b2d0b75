"""Arteries, capillaries and veins, and the direction of flow in a tree."""

import numpy as np
import pandas as pd
from drawing import BLACK, BLUE, GREY, RED, SIDE, draw_lines, frame, key, panels, paths_of, show_volume
from matplotlib.cm import viridis
from matplotlib.colors import ListedColormap
from specimens import middles_of, photograph, sheet, trace

import vascdask
from vascdask.evaluation.arterial import VOXEL_UM, angiogram, arterial_tree
from vascdask.evaluation.bed import grow_bed
from vascdask.evaluation.distortion import subgraph
from vascdask.evaluation.rendering import render
from vascdask.evaluation.typed_beds import type_bed
from vascdask.graph.tables import POSITION

TREE_VOXEL = (VOXEL_UM,) * 3


def draw_orders(panel, graph, column, title, last, **style):
    """Colour segments by a whole number from 1, with one colour for `last` and above."""
    colours = ListedColormap(viridis(np.linspace(0, 0.92, last))).with_extremes(under=GREY, bad=GREY)
    drawn = draw_lines(panel, graph, array=graph.segments[column], cmap=colours, clim=(0.5, last + 0.5), **style)
    bar = panel.figure.colorbar(drawn, label=title, shrink=0.8)
    bar.set_ticks(range(1, last + 1), labels=[*range(1, last), f"{last}+"])


def traced_tree(shape, leaves, seed):
    image = angiogram(arterial_tree(shape, seed, leaves), shape, noise=15)
    return image, trace(image, TREE_VOXEL, method="tree", vessels="arteries").graph


def classes():
    extent, voxel, seed = np.array([110, 400, 400]), (2, 2, 2), 5
    truth = type_bed(grow_bed(extent, np.random.default_rng(seed), wide_vessels=True).graph(), seed)
    result = trace(photograph(render(truth, tuple(extent // voxel), voxel), voxel), voxel)
    middles = pd.DataFrame(middles_of(truth), columns=POSITION).assign(kind=truth.segments.vessel_class)
    trees = truth.segments[
        (truth.segments.tree >= 0) & (abs(middles[POSITION] - extent / 2) < extent / 2 - 10).all(axis=1)
    ]
    seeds = middles.loc[trees.groupby("tree").mean_radius_um.idxmax()]
    graph = vascdask.classify(result.graph, seeds=sheet(seeds.columns, *seeds.to_numpy()))
    figure, (plain, orders) = panels(["Classes, from one seed on each tree", "Capillary order"], 5)
    kinds = {"artery": RED, "vein": BLUE, "large": BLACK, "capillary": GREY}
    colours, is_capillary = (
        graph.segments.vessel_class.astype(str).map(kinds),
        graph.segments.vessel_class == "capillary",
    )
    draw_lines(plain, subgraph(graph, is_capillary), GREY, 1.6)
    draw_orders(orders, graph, "order_from_artery", "Order from the nearest artery", 10, width=1.6)
    larger = subgraph(graph, ~is_capillary)
    for panel in (plain, orders):
        draw_lines(panel, larger, colours[~is_capillary], larger.segments.mean_radius_um)
        frame(panel, extent)
    mark = {"marker": "*", "ms": 16, "mfc": "white", "mec": BLACK, "ls": ""}
    plain.plot(seeds.x_um, seeds.y_um, **mark)
    key(figure, {kind: colour for kind, colour in kinds.items() if colour in set(colours)} | {"seed": mark})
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
