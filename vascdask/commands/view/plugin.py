"""The reader that napari calls for a folder that is dropped on its window."""

from collections.abc import Callable

from vascdask.core.storage import StorePath
from vascdask.results.result import SUMMARY_NAME, is_result

NO_MORE_LAYERS = [(None,)]  # napari's sign that a reader has succeeded, and leaves it no layers to add


def get_reader(path: str | list[str]) -> Callable[[str], list[tuple[None]]] | None:
    """None unless the path is a result's folder or its summary."""
    if not isinstance(path, str):
        return None
    place = StorePath.of(path)
    folder = place.parent if place.name == SUMMARY_NAME else place

    def read(_: str) -> list[tuple[None]]:
        import napari

        from vascdask.commands.view.command import view

        view(folder, viewer=napari.current_viewer(), block=False)
        return NO_MORE_LAYERS

    return read if is_result(folder) else None
