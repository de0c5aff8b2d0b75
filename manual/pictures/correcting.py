"""Faults of a tracing, and their correction. Each scene is made to mislead the tracer."""

from functools import cache

import numpy as np
from drawing import (
    BLUE,
    GREEN,
    JUNCTION,
    RED,
    TIP,
    colour_apart,
    draw_graph,
    draw_lines,
    frame,
    key,
    panels,
    show_volume,
)
from specimens import MIDDLE, VOXEL, dye_of, extent_of, photograph, sheet, trace, traced_bed, vessel

import vascdask
from vascdask.evaluation.typed_graphs import graph_from_paths

SHAPE = (48, 70, 80)
MARK = {"marker": "o", "ms": 17, "mew": 2.5, "mfc": "none", "color": GREEN, "ls": ""}


@cache
def scene(fault):
    """The image, the true graph and the traced one."""
    vessels, debris = {
        "missed link": ([vessel(3, (-10, 44), (25, 30), (55, 36), (90, 22))], []),
        "false branch": ([vessel(3, (-10, 50), (40, 42), (90, 48))], [vessel(2.2, (40, 42), (44, 30), (52, 18))]),
        "false link": (
            [vessel(3, (-10, 52), (15, 48), (30, 40)), vessel(3, (50, 30), (65, 22), (90, 18))],
            [vessel(1.7, (30, 40), (50, 30))],
        ),
        "false junction": (
            [
                vessel(3, (-10, 10), (40, 35), (90, 58), z=MIDDLE - 1),
                vessel(3, (-10, 64), (40, 35), (90, 8), z=MIDDLE + 1),
            ],
            [],
        ),
    }[fault]
    dye = np.maximum(dye_of(*vessels, shape=SHAPE), 0.5 * dye_of(*debris, shape=SHAPE))
    if fault == "missed link":
        dye[..., 24:56] = 0
    image = photograph(dye)
    return image, graph_from_paths(vessels), trace(image).graph


def tracing_faults():
    causes = {
        "missed link": "a long stretch has no dye",
        "false branch": "a stained fibre touches the wall",
        "false junction": "two vessels press together",
    }
    titles = [f"{fault.capitalize()}\n{cause}" for fault, cause in causes.items()]
    figure, axes = panels(titles + [""] * 3, 6.6, rows=2)
    for column, fault in enumerate(causes):
        image, truth, traced = scene(fault)
        for panel, graph, colour in zip(axes[column::3], (truth, traced), (BLUE, RED), strict=True):
            show_volume(panel, image, VOXEL, bar=10)
            draw_graph(panel, graph, colour)
    key(figure, {"the truth (top row)": BLUE, "the tracing (bottom row)": RED, "junction": JUNCTION, "tip": TIP})
    return figure


def edits():
    marks = {
        "delete": ("false branch", [(45, 28)]),
        "join": ("missed link", [(22, 30), (58, 36)]),
        "cut": ("false link", [(40, 35)]),
        "uncross": ("false junction", [(40, 35)]),
    }
    figure, axes = panels([f"{when} {action}" for when in ("Before", "After") for action in marks], 5.4, rows=2)
    header = "action", "z_um", "y_um", "x_um", "to_z_um", "to_y_um", "to_x_um"
    for column, (action, (fault, places)) in enumerate(marks.items()):
        image, _, traced = scene(fault)
        row = action, *np.ravel([(MIDDLE, y, x) for x, y in places])
        edited = vascdask.edit(traced, edits=sheet(header, row))
        for panel, graph in zip(axes[column::4], (traced, edited), strict=True):
            show_volume(panel, image, VOXEL, bar=10)
            draw_graph(panel, graph, colour_apart(graph))
        axes[column].plot(*np.transpose(places), **MARK)
    key(
        figure,
        {"the place that you mark": MARK, "segment": RED, "another segment": BLUE, "junction": JUNCTION, "tip": TIP},
    )
    return figure


def confidence():
    phantom, result = traced_bed(shape=(24, 128, 128), seed=19, snr_db=13, variation=0.4)
    figure, (image, lines) = panels(["A noisy image", "Its segments, by confidence"], 4.7)
    show_volume(image, phantom.image, phantom.voxel_size)
    frame(lines, extent_of(phantom), bar=20)
    draw_lines(lines, result.graph, "0.3", 6.5)
    drawn = draw_lines(lines, result.graph, width=5, array=result.segments.confidence, cmap="viridis_r")
    figure.colorbar(drawn, label="Confidence", shrink=0.8)
    return figure


PICTURES = tracing_faults, edits, confidence
