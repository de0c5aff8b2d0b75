"""The files of an export, which lie among the user's own."""

from contextlib import suppress

from vascdask.core.storage import StorePath
from vascdask.results.formats import csv_files
from vascdask.results.formats.registry import FILES, FOLDERS, find_writer
from vascdask.results.guard import OutputLayout, OutputRefused
from vascdask.results.owned_files import file_patterns, patterns_within
from vascdask.results.records import Record

EXPORTS_NAME, EXPORT_STEM = "exports", "graph"  # in a result, those that a settings file asks for


def list_export_files(place: StorePath) -> list[StorePath]:
    """The files or the folder that an export of this name consists of."""
    return csv_files.files(place) if place.name.lower().endswith(".csv") else [place]


def export_layout(place: StorePath) -> OutputLayout:
    """The layout of one export, within the folder `place.parent`."""
    writer = find_writer(place)
    mark, targets = getattr(writer, "MARK", None), list_export_files(place)

    def read_record(folder: StorePath) -> Record:
        """A folder is only ever replaced by one of its own format."""
        for target in targets:
            if target.names() and not (mark and (target / mark[0]).is_file() and mark[1] in (target / mark[0]).read()):
                raise OutputRefused(f"{target} is a folder of other files; choose another name")
        return {target.name: True for target in targets if target.names() or target.is_file()}

    def list_files(folder: StorePath, record: Record) -> list[str]:
        return file_patterns(*record) + patterns_within(place.name, getattr(writer, "CONTENTS", ()))

    noun = " or ".join(target.name for target in targets)
    return OutputLayout(noun, place.name, f".vascdask-exporting-{place.name}", read_record, list_files, EXPORTS_NAME)


def list_exports_in_result(result: StorePath) -> list[str]:
    """Patterns, within the result's folder of exports, for those that a settings file can ask for."""
    folder, patterns = result / EXPORTS_NAME, list[str]()
    for ending in (*FILES, *FOLDERS) if folder.names() else ():
        layout = export_layout(folder / f"{EXPORT_STEM}{ending}")
        with suppress(OutputRefused):  # the user's own folder has that name
            if record := layout.read_record(folder):
                patterns += layout.list_files(folder, record)
    return patterns
