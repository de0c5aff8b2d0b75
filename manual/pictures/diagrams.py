"""Diagrams of how the work is arranged."""

import numpy as np
from drawing import (
    BLACK,
    BLUE,
    GREY,
    ORANGE,
    RED,
    SKY,
    draw_lines,
    frame,
    key,
    panels,
    paths_of,
    show_volume,
)
from matplotlib.patches import FancyBboxPatch, Rectangle
from specimens import bed, extent_of, trace

from vascdask.methods.extraction.block import axis_halo

FILES, STEP, COMMAND = "#eeeeee", "#d6ebf8", "#fdeccb"


def canvas(height):
    """A panel in tenths of an inch, from the top left."""
    figure, (panel,) = panels([""], height)
    panel.set(xlim=(0, 100), ylim=(10 * height, 0))
    return figure, panel


def box(panel, x, y, width, height, title, text, colour, **style):
    panel.add_patch(FancyBboxPatch((x, y), width, height, "round,pad=0,rounding_size=1", fc=colour, ec="0.45"))
    panel.text(x + width / 2, y + 2.4, title, ha="center", va="center", weight="bold")
    panel.text(x + width / 2, y + 4.6, text, **{"ha": "center", "va": "top", "size": 10.5, "linespacing": 1.3} | style)


def arrow(panel, *places):
    """Through each x, y place in turn."""
    panel.plot(*np.transpose(places[:-1]), color=BLACK, lw=1.5)
    panel.annotate(
        "",
        places[-1],
        places[-2],
        arrowprops={"arrowstyle": "-|>", "color": BLACK, "lw": 1.5, "shrinkA": 0, "shrinkB": 0},
    )


def pipeline():
    figure, panel = canvas(4.6)
    steps = {
        "Image": "a 3-D stack\nand its\nvoxel size",
        "Calibrate": "estimate the\nnoise, blur\nand radii",
        "Segment": "tell vessel\nfrom\nbackground",
        "Thin": "reduce the\nvessels to a\nmedial axis",
        "Trace": "close gaps,\nprune, and\nfit the radii",
        "Result": "graph, mask,\nmeasures\nand report",
    }
    for number, (title, text) in enumerate(steps.items()):
        box(panel, x := 0.5 + 17 * number, 6, 14, 13, title, text, STEP if 0 < number < 5 else FILES)
        if number:
            arrow(panel, (x - 3, 12.5), (x, 12.5))
    panel.plot([17.5, 17.5, 82.5, 82.5], [5, 3.8, 3.8, 5], color=BLUE)
    panel.text(50, 3, "vascdask run", ha="center", color=BLUE, weight="bold")
    commands = {
        "view, edit": "check and\ncorrect the\ntracing",
        "classify": "arteries,\ncapillaries\nand veins",
        "measure": "densities and\nshapes, by\nregion",
        "compare": "test groups\nof animals",
        "register, track": "follow vessels\nthrough time",
        "export": "files for other\nprograms",
    }
    for number, (title, text) in enumerate(commands.items()):
        box(panel, x := 0.2 + 16.7 * number, 31, 16, 13, title, text, COMMAND)
        arrow(panel, (92.5, 19), (92.5, 26), (x + 8, 26), (x + 8, 31))
    panel.text(50, 25, "then, as you need them", ha="center", style="italic")
    return figure


def inbox():
    figure, panel = canvas(2.7)
    stacks = ["vascdask.toml", "mouse1.tif", "mouse2.czi"]
    steps = [
        "Finds new and changed stacks",
        "Waits for those being copied",
        "Traces and measures each",
        "Records any that fail",
    ]
    archive = [
        "index.html  every stack's state",
        "cohort.csv  a row for each",
        "results/",
        "  mouse1-…/v1/",
        "  mouse2-…/v1/",
        "  mouse2-…/v2/  after a change",
    ]
    box(panel, 0.5, 1, 21, 19, "Inbox", "\n".join(stacks), FILES, ma="left", family="monospace")
    box(panel, 28, 1, 31, 19, "vascdask ingest", "\n".join(steps), STEP, ma="left")
    box(panel, 65.5, 1, 34, 19, "Archive", "\n".join(archive), FILES, ma="left", family="monospace")
    for start in (21.5, 59):
        arrow(panel, (start, 10.5), (start + 6.5, 10.5))
    for x, words in ((11, "is only read"), (43.5, "one pass, such as each night"), (82.5, "keeps every version")):
        panel.text(x, 24, words, ha="center", style="italic")
    return figure


def chunks():
    phantom, edge = bed(shape=(24, 384, 384), seed=3), 128
    graph, step = trace(phantom.image, phantom.voxel_size, chunk=edge).graph, phantom.voxel_size[2]
    side, halo = edge * step, axis_halo(phantom.voxel_size, 0)[2] * step
    figure, (cut, joined) = panels(
        ["Each chunk is traced with a halo around it", "The pieces are joined at the seams"], 5.5
    )
    show_volume(cut, phantom.image[:, ::2, ::2], np.multiply(phantom.voxel_size, (1, 2, 2)), bar=100)
    cut.add_patch(Rectangle((side, side), side, side, fill=False, color=ORANGE, lw=3, zorder=3))
    cut.add_patch(Rectangle((side - halo,) * 2, side + 2 * halo, side + 2 * halo, fill=False, color=SKY, lw=3))
    crosses = [np.ptp(path[:, 1:3] // side, axis=0).any() for path in paths_of(graph)]
    draw_lines(joined, graph, np.where(crosses, RED, GREY), 1.6)
    frame(joined, extent_of(phantom), bar=100)
    for panel, colour in ((cut, "white"), (joined, BLACK)):
        for seam in (side, 2 * side):
            panel.axhline(seam, color=colour, ls="--", lw=1)
            panel.axvline(seam, color=colour, ls="--", lw=1)
    seam = {"color": BLACK, "ls": "--", "lw": 1}
    key(figure, {"one chunk": ORANGE, "edge of its halo": SKY, "seam": seam, "segment that crosses a seam": RED})
    return figure


PICTURES = pipeline, inbox, chunks
