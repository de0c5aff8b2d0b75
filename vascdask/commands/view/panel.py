"""The panel beside the image. It shows text as text, whatever a column or a file is called."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QImage, QPixmap
from qtpy.QtWidgets import (
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QPlainTextEdit,
    QPushButton,
    QSizePolicy,
    QWidget,
)

from vascdask.commands.view.drawing import ColourScale, ramp

PANEL_PIXELS, BAR_PIXELS, KEY_PIXELS = 340, 12, 64  # the panel's width; the heights of a colour bar and of a key


class Action(NamedTuple):
    label: str
    run: Callable[[], None]


class ColourMenu(QWidget):
    """A menu of columns, over the colour bar or the key of the chosen one."""

    def __init__(self, columns: Sequence[str], first: str) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.menu, self.scale = QComboBox(), ColourScale(first)
        self.menu.addItems(list(columns))
        self.menu.setCurrentText(first)
        self.menu.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.menu.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.menu.currentTextChanged.connect(self._choose)
        self._low, self._bar, self._high, self._key = QLabel(), QLabel(), QLabel(), QListWidget()
        pixels = (255 * ramp(np.linspace(0, 1, 64))).astype(np.uint8).tobytes()
        self._bar.setPixmap(QPixmap.fromImage(QImage(pixels, 64, 1, QImage.Format.Format_RGBA8888).copy()))
        self._bar.setScaledContents(True)
        self._bar.setFixedHeight(BAR_PIXELS)
        self._key.setFixedHeight(KEY_PIXELS)
        self._key.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        layout, scale = QFormLayout(self), QHBoxLayout()
        layout.setContentsMargins(0, 0, 0, 0)
        for widget, stretch in ((self._low, 0), (self._bar, 1), (self._high, 0)):
            scale.addWidget(widget, stretch)
        layout.addRow(self.menu)
        layout.addRow(scale)
        layout.addRow(self._key)
        self.show_scale()

    def show_scale(self) -> None:
        limits, labels = self.scale.limits, self.scale.labels
        self._low.setText(f"≤ {limits[0]:.3g}" if limits else "")
        self._high.setText(f"≥ {limits[1]:.3g}" if limits else "")
        for widget in (self._low, self._bar, self._high):
            widget.setVisible(bool(limits))
        self._key.setVisible(bool(labels))
        self._key.clear()
        for name, colour in labels.items():
            (swatch := QPixmap(BAR_PIXELS, BAR_PIXELS)).fill(QColor.fromRgbF(*colour))
            self._key.addItem(QListWidgetItem(QIcon(swatch), name))

    def _choose(self, column: str) -> None:
        self.scale = ColourScale(column)


class Panel(QWidget):
    """`actions` are by their keys, and each gets a button."""

    def __init__(self, lines: ColourMenu, junctions: ColourMenu, actions: Mapping[str, Action]) -> None:
        super().__init__()
        self.setMinimumWidth(PANEL_PIXELS)
        self.lines, self.junctions, self.buttons = lines, junctions, dict[str, QPushButton]()
        self.slab, self.options = QDoubleSpinBox(), QLineEdit()
        self.slab.setSuffix(" µm")
        self.slab.setDecimals(1)
        self.slab.setKeyboardTracking(False)
        self.options.setPlaceholderText("such as --smoothing 2")
        self.message, self.measures, self.extent = QPlainTextEdit(), QPlainTextEdit(), QLabel()
        self.extent.setTextFormat(Qt.TextFormat.PlainText)
        self.extent.setWordWrap(True)
        for text in (self.message, self.measures):
            text.setReadOnly(True)
            text.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.message.setMaximumHeight(2 * KEY_PIXELS)
        self.measures.setPlaceholderText("Click a centreline to see its measures.")
        grid = QGridLayout()
        for number, (key, action) in enumerate(actions.items()):
            self.buttons[key] = button = QPushButton(f"{action.label} ({key.replace('Control-', 'Ctrl+')})")
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the keys stay with the image
            button.clicked.connect(partial(_run, action))
            grid.addWidget(button, *divmod(number, 2))
        layout = QFormLayout(self)
        for label, widget in (("centrelines", lines), ("junctions", junctions), ("slab", self.slab)):
            layout.addRow(label, widget)
        layout.addRow(grid)
        layout.addRow("trial options", self.options)
        for whole_row in (self.message, self.measures, self.extent):
            layout.addRow(whole_row)

    def say(self, message: str) -> None:
        self.message.setPlainText(message)


def _run(action: Action, *_: object) -> None:
    action.run()
