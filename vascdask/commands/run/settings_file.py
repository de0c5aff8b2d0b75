"""The TOML settings file. Its keys are the options of the commands, so none is listed again here."""

import inspect
import json
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from os import PathLike
from types import UnionType
from typing import Any, Union, get_args, get_origin

import vascdask
from vascdask.core.sheets import NO_BREAK
from vascdask.core.storage import Location, StorePath
from vascdask.engine.slurm import Slurm
from vascdask.errors import VascdaskError
from vascdask.settings import Settings

Options = dict[str, Any]  # by Python name; a table is a dictionary within it

CLUSTER = ("workers", "scheduler", "slurm")
_NOT_IN_FILES = {"settings_file", "overwrite", "progress"}
_WORDS = {bool: "true or false", str: "text in quotes", int: "a whole number", float: "a number", list: "a list"}


@dataclass(frozen=True)
class Policy:
    """The table [ingest]."""

    settle_seconds: float = 120  # a dataset that has changed within this time is still being copied
    attempts: int = 3

    def __post_init__(self) -> None:
        if not (self.settle_seconds >= 0 and self.attempts >= 1):
            raise VascdaskError("settle-seconds must be at least 0, and attempts at least 1")


def read_settings(file: Location | StorePath) -> Options:
    """The options in a file, checked by name and type. Paths are taken from the file's own folder."""
    place = StorePath.of(file)
    try:
        data = place.read()
        return _checked(tomllib.loads(data.decode(json.detect_encoding(data)).replace(NO_BREAK, " ")), "", place)
    except (FileNotFoundError, IsADirectoryError):
        raise VascdaskError(f"there is no settings file {place}") from None
    except UnicodeDecodeError:
        raise VascdaskError(f"{place} is not UTF-8 text") from None
    except tomllib.TOMLDecodeError as error:
        example = """a = 'C:\\text', b = true or c = [2, 1.5, 1.5]"""
        raise VascdaskError(f"{place}: {error}; each line is like {example}") from None
    except ValueError as error:
        raise VascdaskError(f"{place}: {error}") from None


def merged(*layers: Options) -> Options:
    """Later layers win, key by key. One that says where to run replaces all that was said of that before."""
    options: Options = {}
    for layer in layers:
        if layer.keys() & CLUSTER:
            options = {name: value for name, value in options.items() if name not in CLUSTER}
        options |= {k: options.get(k, {}) | v if isinstance(v, dict) else v for k, v in layer.items()}
    return options


def _checked(table: Options, title: str, file: StorePath) -> Options:
    options: Options = {}
    for key, value in table.items():
        name, shown = key.lower().replace("-", "_"), f"{key} under [{title}]" if title else key
        if name in options:
            raise ValueError(f"{shown} is given twice")
        if not title and name in _TABLES:
            if not isinstance(value, dict):
                raise ValueError(f"{key} must be a table, written [{key}]")
            options[name] = _checked(value, name, file)
        elif name in _keys(title):
            options[name] = _value(value, _keys(title)[name], shown, file)
        else:
            raise ValueError(f"there is no setting {shown}{_hint(name, title)}")
    return options


def _value(value: Any, annotation: Any, shown: str, file: StorePath) -> Any:
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    kinds = {list if get_origin(kind) in (tuple, Sequence) else get_origin(kind) or kind for kind in members}
    wanted = {str} if Any in kinds else kinds & _WORDS.keys()  # whatever else may be an object is a name here
    if type(value) not in wanted and not (type(value) is int and float in wanted):
        raise ValueError(f"{shown} must be {' or '.join(sorted(_WORDS[kind] for kind in wanted))}, not {value!r}")
    if isinstance(value, list):
        item = next(get_args(kind)[0] for kind in members if get_origin(kind) in (tuple, Sequence))
        return [_value(each, item, f"each of {shown}", file) for each in value]
    if isinstance(value, str) and kinds & {Any, PathLike} and shown.lower() != "scheduler":
        return str(StorePath.of(value) if "://" in value or value.startswith(("/", "~")) else _beside(file, value))
    return value


def _beside(file: StorePath, relative: str) -> StorePath:
    place = file.parent
    for part in relative.split("/"):
        place = place.parent if part == ".." else place if part in ("", ".") else place / part
    return place


def _hint(name: str, title: str) -> str:
    homes = {key: table for table in (*_TABLES, "", title) for key in _keys(table)} | dict.fromkeys(_TABLES, "")
    for close in get_close_matches(name, homes, 1):
        where = f" under [{homes[close]}]" if homes[close] else " above the first table" if title else ""
        return f"; did you mean {close.replace('_', '-')}{where}?"
    return ""


def _keywords(function: Callable[..., Any]) -> dict[str, Any]:
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    return {p.name: p.annotation for p in parameters if p.default is not p.empty or p.kind is p.KEYWORD_ONLY}


_TABLES: dict[str, Callable[[], dict[str, Any]]] = {
    "measure": lambda: {k: v for k, v in _keywords(vascdask.measure).items() if k not in ("output", *CLUSTER)},
    "slurm": lambda: _keywords(Slurm),
    "ingest": lambda: _keywords(Policy),
}


@cache
def _keys(title: str) -> dict[str, Any]:
    """Each key of a table, with its type."""
    keys = _TABLES[title]() if title else _keywords(vascdask.run) | _keywords(Settings) | {"exports": Sequence[str]}
    return {name: kind for name, kind in keys.items() if name not in _NOT_IN_FILES}
