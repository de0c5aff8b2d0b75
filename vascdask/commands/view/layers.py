"""The napari layers of a result. Each holds only what lies near the view."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba_array
from napari.utils import CyclicLabelColormap

from vascdask.commands.view.drawing import CLASS_COLOURS
from vascdask.commands.view.volumes import Patch, Volumes
from vascdask.graph.tables import POSITION
from vascdask.volumes.rasters import Frame

AXES: dict[str, Any] = {"units": ("um",) * 3, "axis_labels": ("z", "y", "x")}
CONTRAST_PERCENTILES = (1, 99.8)
CONTRAST_SAMPLES = 2**20
BRIGHTEST = 0.6  # of the range, for the upper percentile; lines are hard to see on white
GAMMA = 0.7  # brings out capillaries, which are often far dimmer than wide vessels
MASK_COLOUR, MARK_COLOUR, SELECTED_COLOUR, TRIAL_COLOUR = "#00c0ff", "#ffd040", "white", "#ff40ff"
LINE_PIXELS, JUNCTION_PIXELS, MARK_PIXELS = 3, 8, 15  # on the screen, at any zoom
JUNCTION_VOXELS = 6  # at most, or from afar they would hide the vessels


class Layers:
    """Positions are in µm. napari's sliders step by the finest scale of any layer, so none is under a voxel."""

    def __init__(self, viewer: Any, frame: Frame, volumes: Volumes) -> None:
        self._viewer, self._frame, self._has_contrast = viewer, frame, False
        self._unit = float(frame.voxel_size.max())  # of lines and points, which are as wide along any axis
        self._placed = {"scale": (self._unit,) * 3, "translate": frame.origin, **AXES}
        in_voxels = self._placed | {"scale": frame.voxel_size}
        # The sliders span the layers, so one of them has to span the whole volume.
        corners = np.array(list(product(*[(0, size - 1) for size in frame.shape])), float)
        edges = np.array([(a, b - a) for a, b in combinations(corners, 2) if np.count_nonzero(b - a) == 1])
        self.outline = viewer.add_vectors(edges, name="outline", edge_color="grey", vector_style="line", **in_voxels)
        self.volumes, nothing = dict[str, Any](), np.zeros((2, 2, 2), np.uint8)
        if image := volumes.by_name.get("image"):
            projection, rendering, gamma = ("min", "minip", 1) if image.backdrop.dark_vessels else ("max", "mip", GAMMA)
            self.volumes["image"] = viewer.add_image(
                nothing, name="image", projection_mode=projection, rendering=rendering, gamma=gamma, **in_voxels
            )
        if "mask" in volumes.by_name:
            colours = CyclicLabelColormap(colors=["transparent", MASK_COLOUR])
            self.volumes["mask"] = viewer.add_labels(nothing, name="mask", colormap=colours, opacity=0.2, **in_voxels)
        self.lines = self._add_lines("centrelines")
        self.junctions = self._add_points("junctions", border_color="black", border_width=0.15)
        self.marks = self._add_points("marks", face_color="transparent", border_width=0.2)
        self.trials: list[Any] = []

    @property
    def all(self) -> list[Any]:
        return [self.outline, *self.volumes.values(), self.lines, self.junctions, self.marks, *self.trials]

    def show_patch(self, name: str, patch: Patch) -> None:
        layer, frame = self.volumes[name], self._frame
        layer.data = patch.voxels.view(np.uint8) if patch.voxels.dtype == bool else patch.voxels
        layer.scale = patch.factor * frame.voxel_size
        layer.translate = frame.origin + patch.first_centre * frame.voxel_size
        if name == "mask":
            layer.editable = False  # a stroke of the brush would be lost as the view moves
        elif not self._has_contrast:
            self._choose_contrast(layer, patch.voxels)

    def show_lines(self, steps: np.ndarray, colours: np.ndarray) -> None:
        self.lines.data = self._to_vectors(steps)
        if len(steps):
            self.lines.edge_color = colours

    def show_junctions(self, junctions: pd.DataFrame, colours: np.ndarray) -> None:
        self._show_points(self.junctions, junctions[POSITION].to_numpy(), face_color=colours)

    def show_marks(self, marks: Sequence[tuple[str, Sequence[float]]], clicked: Sequence[np.ndarray]) -> None:
        """A ring with its name for each mark, and a white one for each clicked place."""
        names = [name for name, _ in marks] + [""] * len(clicked)
        colours = to_rgba_array([CLASS_COLOURS.get(name, MARK_COLOUR) if name else SELECTED_COLOUR for name in names])
        places = np.reshape([*(place for _, place in marks), *clicked], (-1, 3))
        text = {"string": names, "color": "white", "size": 9, "anchor": "lower_left"}
        self._show_points(self.marks, places, border_color=colours, text=text)

    def show_trial(self, number: int, steps: np.ndarray) -> None:
        self.trials[number].data = self._to_vectors(steps)

    def add_trial(self, steps: np.ndarray, command: str) -> Any:
        """Earlier trials are hidden."""
        for earlier in self.trials:
            earlier.visible = False
        self.trials.append(layer := self._add_lines(f"trial {len(self.trials) + 1}", self._to_vectors(steps)))
        layer.metadata["command"] = command
        return layer

    def keep_sizes(self, um_per_pixel: float) -> None:
        per_pixel, widest = um_per_pixel / self._unit, JUNCTION_VOXELS * self._frame.voxel_size.min() / self._unit
        widths = [(self.outline, 1), (self.lines, LINE_PIXELS), *((each, LINE_PIXELS / 2) for each in self.trials)]
        for layer, pixels in widths:
            if not np.isclose(layer.edge_width, pixels * per_pixel):
                layer.edge_width = pixels * per_pixel
        self.junctions.size = min(JUNCTION_PIXELS * per_pixel, widest)
        self.marks.size = MARK_PIXELS * per_pixel

    def _add_lines(self, name: str, vectors: np.ndarray | None = None) -> Any:
        style = {"vector_style": "line", "opacity": 1, "blending": "translucent_no_depth", "edge_color": TRIAL_COLOUR}
        return self._viewer.add_vectors(vectors, ndim=3, name=name, **style, **self._placed)

    def _add_points(self, name: str, **style: Any) -> Any:
        style |= {"projection_mode": "all", "blending": "translucent_no_depth", "canvas_size_limits": (2, 40)}
        return self._viewer.add_points(ndim=3, name=name, **style, **self._placed)

    def _show_points(self, layer: Any, places: np.ndarray, **style: Any) -> None:
        layer.data = self._to_units(places)
        layer.selected_data, layer.editable = set(), False
        for name, value in style.items() if len(places) else ():
            setattr(layer, name, value)

    def _to_units(self, places: np.ndarray) -> np.ndarray:
        """No place lies beyond the outermost voxels' centres, where it would shift the sliders off the planes."""
        frame = self._frame
        return (places - frame.origin).clip(0, np.subtract(frame.shape, 1) * frame.voxel_size) / self._unit

    def _to_vectors(self, steps: np.ndarray) -> np.ndarray:
        return np.diff(self._to_units(steps), axis=1, prepend=0)

    def _choose_contrast(self, layer: Any, voxels: np.ndarray) -> None:
        """From the first voxels that are not all alike. After that, the contrast is the user's."""
        sample = voxels.ravel()[:: voxels.size // CONTRAST_SAMPLES | 1].astype(float)
        if len(sample := sample[np.isfinite(sample)]) and (span := np.ptp(sample)):
            low, high = np.percentile(sample, CONTRAST_PERCENTILES)
            low, high = (low, high) if high > low else (sample.min(), sample.max())
            layer.contrast_limits_range = min(sample.min(), 0), sample.max() + span
            layer.contrast_limits = low, low + (high - low) / BRIGHTEST
            self._has_contrast = True
