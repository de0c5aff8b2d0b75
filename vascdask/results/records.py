"""The JSON files that describe an output, and show that vascdask wrote it."""

from importlib.metadata import version
from typing import Any

from vascdask.core.storage import StorePath

Record = dict[str, Any]


def read_record(file: StorePath, key: str) -> Record:
    """Read a JSON file, if vascdask wrote it and it has this key. Any other file gives an empty record."""
    try:
        record = file.read_json()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        return {}
    return record if isinstance(record, dict) and {"vascdask_version", key} <= record.keys() else {}


def write_record(file: StorePath, **facts: Any) -> None:
    file.write_json({"vascdask_version": version("vascdask"), "finished": True, **facts})
