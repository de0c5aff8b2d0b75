"""Keep the layers filled with what is near the view."""

import numpy as np
import pandas as pd

from vascdask.commands.view.camera import Camera
from vascdask.commands.view.drawing import ColourScale, Drawing
from vascdask.commands.view.layers import Layers
from vascdask.commands.view.proofreading import Proofreading
from vascdask.commands.view.volumes import Patch, Volumes, middle_of
from vascdask.core.boxes import Box
from vascdask.reporting.slabs import blur_reach

# In voxels: along an axis of the screen, through a slab, and along each axis in 3-D.
LONGEST_PATCH = (1024, 32, 256)  # of the level that is shown
LONGEST_GRAPH = (1024, 64, 384)
MARGINS = (64, 4, 16)  # are read beyond the view, so that a small move reads nothing
SLAB_INSET = 0.01  # voxels; a line that is moved into the slab keeps this far from its faces


class Scene:
    """`drawing` is the part of the graph that is loaded."""

    def __init__(self, camera: Camera, layers: Layers, proofreading: Proofreading, volumes: Volumes) -> None:
        self._camera, self._layers, self._proofreading, self._volumes = camera, layers, proofreading, volumes
        self._patches: dict[str, Patch] = {}
        self.trials: list[Drawing] = []
        self._graph_box: Box | None = None
        self._junctions, self.painted_slab = pd.DataFrame(), np.empty(0)
        self.drawing = Drawing.of(proofreading.graph.empty, proofreading.frame.bounds)

    def load_volumes(self) -> list[str]:
        """Returns the names of those that fill only the middle of the view. Hidden layers are not read."""
        view, cropped = self._camera.box, []
        for name, volume in self._volumes.by_name.items():
            if not self._layers.volumes[name].visible:
                continue
            level, box = volume.plan(view, self._camera.choose_by_axis(*LONGEST_PATCH))
            held = self._patches.get(name)
            if not (held and np.array_equal(held.factor, level.factor) and self._serves(held.box, box, level.factor)):
                self._patches[name] = volume.read(level, self._with_margin(box, level.factor))
                self._layers.show_patch(name, self._patches[name])
            cropped += [name] * (box != view)
        return cropped

    @property
    def wanted_graph(self) -> Box:
        return middle_of(self._camera.box, self._camera.choose_by_axis(*LONGEST_GRAPH))

    @property
    def has_graph(self) -> bool:
        return bool(self._graph_box and self._serves(self._graph_box, self.wanted_graph, 1))

    def load_graph(self) -> None:
        frame, graph, box = self._proofreading.frame, self._proofreading.graph, self._with_margin(self.wanted_graph, 1)
        bounds = frame.bounds[0] + np.array([box.start, box.stop]) * frame.voxel_size
        self.drawing, self._graph_box = Drawing.of(self._proofreading.segments_in(bounds), bounds), box
        stored = graph.nodes.read(bounds).set_index("node_id")
        self._junctions = (
            stored.reindex(self.drawing.junctions.node_id)
            .reset_index()
            .assign(**{name: column.to_numpy() for name, column in self.drawing.junctions.items()})
        )

    def find_seen(self, drawing: Drawing) -> np.ndarray:
        """Which steps are of vessels that show in the slab."""
        return drawing.find_seen(self._camera.slab, blur_reach(self._proofreading.result.summary["settings"]))

    def paint(self, lines: ColourScale, junctions: ColourScale, selected: int | None) -> None:
        """The segment in the row `selected` of the drawing is white."""
        colours, self.painted_slab = lines.colours(self.drawing.values(lines.column)), self._camera.slab
        colours[self.drawing.owners == selected] = 1
        self._layers.show_lines(self._move_into_slab(self.drawing), colours)
        self._layers.show_junctions(self._junctions, junctions.colours(self._junctions[junctions.column]))
        for number, trial in enumerate(self.trials):
            self._layers.show_trial(number, self._move_into_slab(trial))

    def _move_into_slab(self, drawing: Drawing) -> np.ndarray:
        """napari shows a step only if it starts in the slab, and a vessel just beyond that would look missed."""
        steps, is_seen = drawing.steps, self.find_seen(drawing)
        inset = SLAB_INSET * self._proofreading.frame.voxel_size * [[1], [-1]]
        steps[is_seen] = steps[is_seen].clip(*(self._camera.slab + inset))
        return steps

    def _with_margin(self, box: Box, factor: np.ndarray | int) -> Box:
        margins = np.ceil(self._camera.choose_by_axis(*MARGINS) * factor).astype(int)
        return box.grown(margins) & Box.of(self._proofreading.frame.shape)

    def _serves(self, held: Box, wanted: Box, factor: np.ndarray | int) -> bool:
        """In 3-D all that is held is seen, so there it must also be little more than is wanted."""
        is_tight = not self._camera.is_3d or self._with_margin(self._with_margin(wanted, factor), factor) & held == held
        return held & wanted == wanted and is_tight
