"""`view`: open a result in napari."""

import os
import sys
from importlib.util import find_spec
from typing import Any

from vascdask.commands.view.proofreading import Proofreading
from vascdask.commands.view.volumes import open_volumes
from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.results.result import Result, open_result

WINDOW_PIXELS = (1400, 900)  # width and height, which leave room for the image between the panels


def view(
    result: Result | Location | StorePath,
    *,
    image: Any = None,
    edits: Location | StorePath | None = None,
    seeds: Location | StorePath | None = None,
    viewer: Any = None,
    block: bool = True,
) -> Any:
    """Show a result over its image in napari, and mark corrections and seeds in it.

    It needs the extra `napari`. Neither the result nor its input is changed. docs/viewer.md lists the keys.

    Parameters
    ----------
    result : Result, path or URL
        The output of `run`, `edit` or `classify`.
    image : path, URL or array, optional
        The run's input, if that has moved or was an array. Without it, such a result is shown over its mask.
    edits : path or URL, optional
        The CSV file that corrections are added to, for `edit`. By default it is RESULT-edits.csv, beside the result.
    seeds : path or URL, optional
        The CSV file that seeds are added to, for `classify`. By default it is RESULT-seeds.csv.
    viewer : napari.Viewer, optional
        The window to show the result in. By default a new one is opened.
    block : bool
        Return only when the window is closed. In IPython and Jupyter the call returns at once in any case.

    Returns
    -------
    napari.Viewer
        The window.

    Examples
    --------
    >>> vascdask.view("result")
    >>> edited = vascdask.edit("result", "edited", edits="result-edits.csv")
    """
    result = result if isinstance(result, Result) else open_result(result)
    volumes = open_volumes(result, image)
    proofreading = Proofreading(result, edits, seeds, volumes.files)
    _check_desktop()
    import napari

    from vascdask.commands.view.window import Window

    if viewer is None:
        viewer = napari.Viewer(title=f"vascdask: {result.folder.name}")
        viewer.window.resize(*WINDOW_PIXELS)
    Window(viewer, proofreading, volumes)
    if block:
        napari.run()
    return viewer


def _check_desktop() -> None:
    """Without a screen, Qt would abort the process."""
    if not find_spec("napari") or not any(map(find_spec, ("PySide6", "PyQt6"))):
        raise VascdaskError("the viewer needs napari and Qt; install them with: pip install 'vascdask[napari]'")
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise VascdaskError("the viewer needs a screen, and DISPLAY is not set; use a desktop, or open report.html")
