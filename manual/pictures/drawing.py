"""The style that the pictures share. Axes are in µm, and look along z unless a `view` names other axes."""

from io import BytesIO

import matplotlib
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke
from PIL import Image

from vascdask.graph.tables import POINT
from vascdask.reporting.figures import COLOURS

BLUE, RED, GREEN, PINK, ORANGE, SKY, BLACK = COLOURS
GREY = "0.72"
ABOVE, SIDE, END_ON = (2, 1), (2, 0), (1, 0)  # the axes that run across and down a panel
WIDTH_INCHES, DPI, MOST_PIXELS, MOST_BYTES = 10, 120, 1300, 100_000
JUNCTION = {"marker": "o", "ms": 7, "mfc": SKY, "mec": BLACK, "ls": ""}
TIP = {"marker": "s", "ms": 6, "mfc": "#f0e442", "mec": BLACK, "ls": ""}

matplotlib.rcParams.update(
    {
        "font.size": 12,
        "axes.titlesize": 13,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
    }
)


def panels(titles, height, rows=1, **grid):
    """A figure, and its bare panels in reading order."""
    figure = Figure((WIDTH_INCHES, height), layout="compressed")
    axes = figure.subplots(rows, len(titles) // rows, squeeze=False, **grid).ravel()
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(title)
        panel.set_axis_off()
    return figure, axes


def show_volume(panel, volume, voxel_size, view=ABOVE, bar=20, **style):
    """A maximum projection."""
    picture = np.asarray(volume, float).max(3 - sum(view))
    width, height = (volume.shape[axis] * voxel_size[axis] for axis in view)
    left, top = (-voxel_size[axis] / 2 for axis in view)
    low, high = np.percentile(picture, (1, 99.8))
    style = {"cmap": "gray", "vmin": low, "vmax": high, "interpolation": "nearest"} | style
    panel.imshow(picture, extent=(left, left + width, top + height, top), **style)
    panel.autoscale(False)
    if bar:
        scale_bar(panel, bar, "white")


def frame(panel, extent, view=ABOVE, bar=50):
    """Fit a panel with no image to a volume whose z, y, x sides are `extent`."""
    panel.set(xlim=(0, extent[view[0]]), ylim=(extent[view[1]], 0), aspect="equal")
    panel.add_patch(Rectangle((0, 0), 1, 1, transform=panel.transAxes, fill=False, color=GREY, clip_on=False))
    scale_bar(panel, bar, BLACK)


def scale_bar(panel, length, colour):
    share = length / np.ptp(panel.get_xlim())
    edge = [withStroke(linewidth=3, foreground=BLACK if colour == "white" else "white")]
    style = {"color": colour, "transform": panel.transAxes, "zorder": 9}
    panel.plot([0.04, 0.04 + share], [0.04, 0.04], lw=3, solid_capstyle="butt", **style)
    panel.text(0.04, 0.065, f"{length:g} µm", size=10, va="bottom", path_effects=edge, **style)


def paths_of(graph):
    """The z, y, x and radius of each segment's points."""
    return np.split(graph.points[POINT].to_numpy(), graph.offsets[1:-1])


def degrees_of(graph):
    return np.bincount(graph.ends.ravel(), minlength=len(graph.nodes))


def draw_lines(panel, graph, colour=RED, width=2, view=ABOVE, **style):
    """Centrelines. `colour` and `width` may have a value for each segment; `array=` colours them by a number."""
    paths = [path[:, view] for path in paths_of(graph)]
    colour = None if "array" in style else colour
    return panel.add_collection(LineCollection(paths, colors=colour, linewidths=width, capstyle="round", **style))


def draw_graph(panel, graph, colour=RED, view=ABOVE):
    """Centrelines, junctions and tips. A tip at the panel's edge is a vessel that runs on, and gets no mark."""
    draw_lines(panel, graph, colour, view=view)
    places, degrees = graph.nodes[POINT].to_numpy()[:, view], degrees_of(graph)
    low, high = np.sort([panel.get_xlim(), panel.get_ylim()]).T
    inside = ((places > low + 3) & (places < high - 3)).all(1)
    panel.plot(*places[degrees > 2].T, **JUNCTION)
    panel.plot(*places[inside & (degrees == 1)].T, **TIP)


def colour_apart(graph):
    """Two colours for a graph of two segments, which shows that they are not joined."""
    return [RED, BLUE] if len(graph.segments) == 2 else RED


def label(panel, text, place, text_place, colour="white"):
    """Words with an arrow to a place. Both places are across and down."""
    arrow = {"arrowstyle": "->", "color": colour, "lw": 1.3, "shrinkB": 5}
    panel.annotate(text, place, text_place, color=colour, ha="center", va="center", arrowprops=arrow, zorder=8)


def key(figure, entries):
    """A legend under the panels. Each entry is a line's colour, or a style."""
    styles = [style if isinstance(style, dict) else {"color": style, "lw": 3} for style in entries.values()]
    figure.legend([Line2D([], [], **style) for style in styles], entries, loc="outside lower center", ncols=len(styles))


def save(picture, stem):
    """Write a figure or an image as the best PNG that fits in MOST_BYTES, and the screenshot as a JPEG."""
    if isinstance(picture, Figure):
        picture.savefig(buffer := BytesIO(), dpi=DPI, bbox_inches="tight", pad_inches=0.08)
        picture = Image.open(buffer)
    is_screenshot, picture = stem.name == "report", picture.convert("RGB")
    picture.thumbnail((MOST_PIXELS, 2 * MOST_PIXELS), Image.Resampling.LANCZOS)
    file = stem.with_suffix(".jpg" if is_screenshot else ".png")
    for quality, colours in ((80, 256), (70, 128), (60, 64), (50, 48), (40, 32)):
        if is_screenshot:
            picture.save(file, quality=quality, optimize=True)
        else:
            picture.quantize(colours, Image.Quantize.MAXCOVERAGE, kmeans=1).save(file, optimize=True)
        if file.stat().st_size < MOST_BYTES:
            break
    return file
