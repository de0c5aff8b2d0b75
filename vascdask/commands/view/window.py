"""Tie a result to a napari window: what a move of the view, a click and each key do."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QApplication

from vascdask.commands.view.camera import Camera
from vascdask.commands.view.drawing import Drawing
from vascdask.commands.view.layers import Layers
from vascdask.commands.view.panel import Action, ColourMenu, Panel
from vascdask.commands.view.proofreading import Proofreading
from vascdask.commands.view.scene import LONGEST_GRAPH, Scene
from vascdask.commands.view.selection import Selection
from vascdask.commands.view.tracer import Tracer
from vascdask.commands.view.trials import Trial, choose_box, describe_settings
from vascdask.commands.view.volumes import Volumes
from vascdask.errors import VascdaskError
from vascdask.graph.tables import POSITION

SETTLE_MILLISECONDS = 80  # that the view must rest for, before anything is read
PICK_PIXELS, DRAG_PIXELS = 10, 4  # how far from a centreline a click may be, and how far the mouse may move in it
FIRST_VIEW_VOXELS, DOUBT_VIEW_VOXELS = 512, 128  # at most, across the shorter side of the canvas
SLAB_VOXELS = 16  # of the finest side; a few capillaries deep
FIRST_COLUMNS = ("vessel_class", "radius_um")  # the centrelines are coloured by the first of these that there is


class Window:
    """It lives as long as its layers, whose `metadata["vascdask"]` it is."""

    def __init__(self, viewer: Any, proofreading: Proofreading, volumes: Volumes) -> None:
        frame = proofreading.frame
        self.viewer, self.proofreading, self.volumes = viewer, proofreading, volumes
        self.camera, self.layers = Camera(viewer, frame), Layers(viewer, frame, volumes)
        self.scene, self.selection = Scene(self.camera, self.layers, proofreading, volumes), Selection()
        self.actions = {
            "D": Action("Delete", partial(self.correct, "delete")),
            "J": Action("Join", partial(self.correct, "join")),
            "C": Action("Cut", partial(self.correct, "cut")),
            "X": Action("Uncross", partial(self.correct, "uncross")),
            "A": Action("Artery", partial(self.seed, "artery")),
            "V": Action("Vein", partial(self.seed, "vein")),
            "B": Action("Previous doubt", partial(self.go_to_doubt, -1)),
            "N": Action("Next doubt", partial(self.go_to_doubt, 1)),
            "Control-Z": Action("Undo", self.undo),
            "T": Action("Trace the view", self.trace),
        }
        self.panel, self._doubt = self._make_panel(), -1
        self.tracer = Tracer(frame, self._show_trial, self.panel.say)
        viewer.window.add_dock_widget(self.panel, name=proofreading.result.folder.name, tabify=True)
        self.timer = QTimer(self.panel)
        self.timer.setSingleShot(True)
        self.timer.timeout.connect(partial(self._attempt, self._follow_view))
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)  # the canvas takes its size
        self._connect()
        self._open()

    def correct(self, action: str) -> None:
        self.proofreading.correct(action, *self.selection.places_for(action))
        self._show_marks(f"Added {action} to {self.proofreading.edits.file}.")

    def seed(self, kind: str) -> None:
        self.proofreading.seed(kind, *self.selection.places_for(kind))
        self._show_marks(f"Added a seed of {kind} to {self.proofreading.seeds.file}.")

    def undo(self) -> None:
        self._show_marks(f"Took the last row out of {self.proofreading.undo()}.")

    def go_to_doubt(self, step: int) -> None:
        """Segments that have been corrected are passed over."""
        self.panel.say("Ranking the segments...")
        self.panel.message.viewport().repaint()
        doubts = self.proofreading.doubts
        ahead = np.flatnonzero(~doubts.segment_id.isin(self.proofreading.preview.removed))
        if not len(ahead := ahead[step * (ahead - self._doubt) > 0][::step]):
            raise VascdaskError(f"there is no {'further' if step > 0 else 'earlier'} doubt")
        self._doubt, doubt = int(ahead[0]), doubts.iloc[ahead[0]]
        self.camera.look_at(doubt[POSITION].to_numpy(float), DOUBT_VIEW_VOXELS * self._finest_um)
        self.scene.load_graph()
        self.selection.choose_segment(self.scene.drawing.segments, doubt.segment_id, doubt[POSITION].to_numpy(float))
        self._paint()
        self.panel.say(f"Doubt {self._doubt + 1:,} of {len(doubts):,}: {doubt.reason}.")

    def trace(self) -> None:
        box = choose_box(self.camera.box, self.proofreading.frame.shape)
        self.tracer.start(Trial.of(self.proofreading.result, self.volumes.source, box, self.panel.options.text()))

    @property
    def _finest_um(self) -> float:
        return float(self.proofreading.frame.voxel_size.min())

    def _make_panel(self) -> Panel:
        graph, frame = self.proofreading.graph, self.proofreading.frame
        columns = ["radius_um", *graph.empty.table]
        lines = ColourMenu(columns, next(name for name in FIRST_COLUMNS if name in columns))
        actions = {key: Action(label, partial(self._attempt, run)) for key, (label, run) in self.actions.items()}
        panel = Panel(lines, ColourMenu(["degree", *graph.nodes.empty], "degree"), actions)
        panel.slab.setRange(0, (LONGEST_GRAPH[1] - 2) * frame.voxel_size[0])
        panel.slab.setSingleStep(2 * frame.voxel_size[0])
        panel.options.setText(describe_settings(self.proofreading.result))
        return panel

    def _connect(self) -> None:
        viewer, panel = self.viewer, self.panel
        self._moves = [viewer.scene.camera.events, viewer.dims.events, viewer.canvas.events.size]
        for event in (*self._moves, *(layer.events.visible for layer in self.layers.volumes.values())):
            event.connect(self._on_move)
        viewer.layers.events.removed.connect(self._on_removal)
        panel.slab.valueChanged.connect(self.camera.set_thickness)
        panel.options.returnPressed.connect(partial(self._attempt, self.trace))
        for colours in (panel.lines, panel.junctions):
            colours.menu.currentTextChanged.connect(lambda _: self._paint())
        for layer in self.layers.all:
            self._bind(layer)

    def _bind(self, layer: Any) -> None:
        """Clicks and keys belong to the selected layer, so that two results can share a window."""
        layer.metadata["vascdask"] = self
        layer.mouse_drag_callbacks.append(self._on_press)
        for key, action in self.actions.items():
            layer.bind_key(key, lambda _, run=action.run: self._attempt(run))

    def _open(self) -> None:
        viewer, proofreading = self.viewer, self.proofreading
        viewer.canvas.overlays.scale_bar.visible = True
        viewer.layers.selection.active = self.layers.lines
        self.panel.slab.setValue(SLAB_VOXELS * self._finest_um)
        frame = proofreading.frame
        viewer.scene.camera.zoom = (viewer.canvas.size / np.ptp(frame.bounds, axis=0)[1:]).min()
        middle = frame.origin + np.floor_divide(frame.shape, 2) * frame.voxel_size
        self.camera.look_at(middle, FIRST_VIEW_VOXELS * self._finest_um)
        files = f"Corrections go to {proofreading.edits.file}, and seeds to {proofreading.seeds.file}."
        self.panel.say(f"{self.volumes.note} {files}".strip())
        self._attempt(proofreading.reload)
        self._attempt(self._follow_view)

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except (VascdaskError, OSError) as error:
            self.panel.say(f"Not done: {error}.")

    def _on_move(self, _: object = None) -> None:
        self.timer.start(SETTLE_MILLISECONDS)

    def _follow_view(self) -> None:
        cropped = self.scene.load_volumes() + ["graph"] * (self.scene.wanted_graph != self.camera.box)
        if not self.scene.has_graph:
            self.scene.load_graph()
            self._paint()
        elif not np.array_equal(self.scene.painted_slab, self.camera.slab):
            self._paint()
        self.layers.keep_sizes(self.camera.um_per_pixel)
        self.panel.extent.setText(
            f"Only the middle of the view has its {' and '.join(cropped)}; zoom in." * bool(cropped)
        )

    def _on_press(self, _: object, event: Any) -> Iterator[None]:
        """A click selects, and a drag is left to napari."""
        start, moved = np.array(event.pos), 0.0
        yield
        while event.type == "mouse_move":
            moved = max(moved, float(np.linalg.norm(event.pos - start)))
            yield
        if moved > DRAG_PIXELS or event.button != 1:
            return
        camera, drawing = self.camera, self.scene.drawing
        position, reach = np.array(event.position[-3:]), PICK_PIXELS * camera.um_per_pixel
        hit = drawing.pick(position, camera.direction(event), self.scene.find_seen(drawing), reach)
        self.selection.choose(drawing.segments, *hit) if hit else self.selection.clear()
        self._paint()

    def _on_removal(self, event: Any) -> None:
        """Deleting the centrelines closes the result."""
        if event.value is self.layers.lines:
            for moved in self._moves:
                moved.disconnect(self._on_move)
            self.tracer.stop()
            self.timer.timeout.disconnect()
            self.timer.timeout.connect(self._close)  # once napari has finished removing this layer
            self.timer.start(0)

    def _close(self) -> None:
        for layer in self.layers.all:
            if layer in self.viewer.layers:
                self.viewer.layers.remove(layer)
        with suppress(LookupError):  # the user may have closed it
            self.viewer.window.remove_dock_widget(self.panel)

    def _show_marks(self, message: str) -> None:
        self.selection.clear()
        self.scene.load_graph()
        self._paint()
        self.panel.say(message)

    def _show_trial(self, drawing: Drawing, command: str) -> None:
        self._bind(self.layers.add_trial(drawing.steps, command))
        self.scene.trials.append(drawing)
        self._paint()

    def _paint(self) -> None:
        panel = self.panel
        self.scene.paint(panel.lines.scale, panel.junctions.scale, self.selection.row_in(self.scene.drawing.segments))
        self.layers.show_marks(self.proofreading.marks, self.selection.places)
        self.layers.keep_sizes(self.camera.um_per_pixel)
        panel.lines.show_scale()
        panel.junctions.show_scale()
        panel.measures.setPlainText(self.selection.describe(self.proofreading.preview.removed))
