"""The viewer under the mouse and the keyboard of an X server. test_window.py runs this on a virtual screen."""

import subprocess
import sys
import time

import napari
import numpy as np
import pandas as pd
import pytest
from PIL import ImageGrab
from qtpy.QtCore import QPoint
from qtpy.QtWidgets import QApplication

import vascdask

PATIENCE_SECONDS = 120


class Person:
    def __init__(self, viewer, errors):
        self.viewer, self.errors = viewer, errors
        self.window = viewer.layers["centrelines"].metadata["vascdask"]
        self.canvas = viewer.window._qt_viewer.canvas.native

    def wait_for(self, condition=lambda: True):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            QApplication.processEvents()
            assert not self.errors
            if not self.window.timer.isActive() and condition():
                return
            assert time.monotonic() < deadline, self.message
            time.sleep(0.01)

    def send(self, *words, until):
        subprocess.run(["xdotool", *map(str, words)], check=True)
        self.wait_for(until)

    def pixel(self, place):
        camera = self.viewer.scene.camera
        if self.viewer.dims.ndisplay == 3:
            down = -np.array(camera.up_direction)
            offset = np.array([down, np.cross(down, camera.view_direction)]) @ (place - camera.center)
        else:
            offset = place[list(self.viewer.dims.displayed)] - camera.center[1:]
        y, x = np.rint(offset * camera.zoom + np.divide(self.viewer.canvas.size, 2)).astype(int).tolist()
        return self.canvas.mapToGlobal(QPoint(x, y)).toTuple()

    def click(self, place):
        def is_selected():
            return any(np.linalg.norm(each - place) < 3 for each in self.window.selection.places[-1:])

        self.send("mousemove", *self.pixel(place), "click", 1, until=is_selected)

    def press(self, key, expected):
        self.window.panel.say("")
        self.send("key", key, until=lambda: expected in self.message)

    def colour_at(self, place):
        """On the screen."""
        self.wait_for()
        self.canvas.repaint()
        QApplication.sync()
        return np.array(ImageGrab.grab().getpixel(self.pixel(place))[:3])

    @property
    def message(self):
        return self.window.panel.message.toPlainText()


@pytest.fixture(scope="module")
def viewer():
    viewer = napari.Viewer()
    viewer.window.resize(1400, 900)
    yield viewer
    viewer.close()


@pytest.fixture
def person(viewer, result, monkeypatch):
    errors = []  # Qt only prints what a callback raises
    monkeypatch.setattr(sys, "excepthook", lambda *error: errors.append(error))
    viewer.open(str(result.folder), plugin="vascdask")
    (person := Person(viewer, errors)).wait_for()
    yield person
    viewer.screenshot(result.folder.parent.path / "window.png", canvas_only=False, flash=False)
    viewer.layers.remove("centrelines")
    viewer.dims.ndisplay = 2
    person.wait_for(lambda: not viewer.layers)


def test_the_layers_lie_on_each_other_and_a_click_names_the_segment(person, result, at):
    assert person.viewer.dims.range[0] == (100, 162, 2)
    assert person.colour_at(at(60, 100)).max() < 40
    red, _, blue = person.colour_at(at(91.5, 100))  # the mask over the image, beside the line
    assert red > 80 and blue > red + 30
    assert np.ptp(person.colour_at(at(90, 100))) > 100

    person.click(at(90, 100))
    points = result.points
    segment_id = points.segment_id[np.hypot(points.y_um - 2090, points.x_um + 200).idxmin()]
    text, length = person.window.panel.measures.toPlainText(), result.segments.set_index("segment_id").length_um
    assert text.startswith(f"segment {segment_id}\n")
    assert f"length_um: {length[segment_id]:.4g}" in text and "tortuosity" in text
    assert person.colour_at(at(90, 120)).min() == 255

    person.window.panel.junctions.menu.setCurrentText("x_um")
    assert np.abs(person.colour_at(at(90, 50)) - person.colour_at(at(90, 140))).max() > 100
    person.window.panel.lines.menu.setCurrentText("length_um")
    assert np.abs(person.colour_at(at(30, 40)) - person.colour_at(at(70, 50))).max() > 100

    person.viewer.dims.ndisplay, person.viewer.scene.camera.angles = 3, (20, 30, 10)
    person.wait_for()
    person.click(at(130, 50))


def test_the_keys_write_the_files_that_edit_and_classify_read(person, result, at):
    person.send("mousemove", *person.pixel(at(60, 100)), "click", 1, until=lambda: True)
    person.press("d", "first click a centreline")
    for key, places, expected in (
        ("j", [(30, 77), (30, 115)], "Added join"),
        ("x", [(30, 40)], "no junction of four arms"),
        ("x", [(90, 52)], "Added uncross"),
        ("c", [(90, 100)], "Added cut"),
        ("d", [(130, 145)], "Added delete"),
        ("a", [(30, 20)], "Added a seed of artery"),
        ("v", [(130, 50)], "Added a seed of vein"),
        ("d", [(90, 170)], "Added delete"),
    ):
        for place in places:
            person.click(at(*place))
        person.press(key, expected)
    assert np.ptp(person.colour_at(at(30, 96))) > 100  # the join
    assert not len(person.viewer.layers["junctions"].data)
    person.press("ctrl+z", "Took the last row out")

    folder = result.folder.parent.path
    assert pd.read_csv(folder / "result-edits.csv").action.tolist() == ["join", "uncross", "cut", "delete"]
    edited = vascdask.edit(result, edits=folder / "result-edits.csv")
    assert len(edited.segments) == 4
    assert {"artery", "vein"} <= set(vascdask.classify(edited, seeds=folder / "result-seeds.csv").segments.vessel_class)


def test_the_first_doubt_is_the_gap_and_a_trial_traces_the_view(person, at):
    person.click(at(90, 100))
    person.press("n", "Doubt 1 of 8: two dead ends that face each other")
    assert person.viewer.scene.camera.center[1:] == pytest.approx(at(30, 96)[1:], abs=3)
    person.press("n", "Doubt 2 of 8: a dead end")
    person.press("b", "Doubt 1 of")

    options = person.window.panel.options
    assert options.text() == "--longest-bridge 0.0"
    options.setText("--segmenter none")
    person.press("t", "The trial failed. error: --segmenter must be")
    options.setText("--smoothing 1.5")
    person.press("t", "Trial: ")
    trial = person.viewer.layers["trial 1"]
    places = trial.data[:, 0] * trial.scale + trial.translate
    assert np.linalg.norm(places - at(30, 60), axis=1).min() < 1.5
    assert "--smoothing 1.5" in trial.metadata["command"]
