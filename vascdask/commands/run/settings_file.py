"""The TOML settings file. Its keys are the options of the commands, so none is listed again here."""

import inspect
import json
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, wraps
from os import PathLike
from pkgutil import resolve_name
from types import UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin

from vascdask.commands.classify.options import ClassifyOptions
from vascdask.commands.edit.options import EditOptions
from vascdask.core.sheets import NO_BREAK
from vascdask.core.storage import Location, StorePath
from vascdask.engine.slurm import Slurm
from vascdask.errors import VascdaskError
from vascdask.settings import SETTLE_SECONDS, Settings

Options = dict[str, Any]  # by Python name; a table is a dictionary within it
Schema = dict[str, dict[str, Any]]  # by the title of each table, its keys and their types
Command = TypeVar("Command", bound=Callable[..., Any])

CLUSTER = ("workers", "scheduler", "slurm")
TABLE_KEYS_AT_TOP = {"edit": ("edits", "exclude")}  # options of `run` that stand for those of another command
SEGMENTER_FILES = ("mask", "model")
LATER_COMMANDS = ("register", "track", "compare")  # have tables in the file, which a run passes over
_TOP = ""  # the title of the keys above the first table
_NOT_IN_FILES = {"output", "settings_file", "overwrite", "progress"}
_TYPE_NAMES = {bool: "true or false", str: "text in quotes", int: "a whole number", float: "a number", list: "a list"}


@dataclass(frozen=True)
class IngestPolicy:
    """The table [ingest]."""

    settle_seconds: float = SETTLE_SECONDS  # a dataset that has changed within this time is still being copied
    attempts: int = 3

    def __post_init__(self) -> None:
        if not (self.settle_seconds >= 0 and self.attempts >= 1):
            raise VascdaskError("settle-seconds must be at least 0, and attempts at least 1")


def read_settings(file: Location | StorePath) -> Options:
    """Read the options in a file, and check their names and types against the signatures of the commands.

    Relative paths start from the file's own folder.
    """
    file = StorePath.of(file)
    try:
        data = file.read()
        document = tomllib.loads(data.decode(json.detect_encoding(data)).replace(NO_BREAK, " "))
        return _check_table(document, _TOP, _schema(), file)
    except (FileNotFoundError, IsADirectoryError):
        raise VascdaskError(f"there is no settings file {file}") from None
    except UnicodeDecodeError:
        raise VascdaskError(f"{file} is not UTF-8 text") from None
    except tomllib.TOMLDecodeError as error:
        example = """a = 'C:\\text', b = true or c = [2, 1.5, 1.5]"""
        raise VascdaskError(f"{file}: {error}; each line is like {example}") from None
    except ValueError as error:
        raise VascdaskError(f"{file}: {error}") from None


def gather_options(settings_file: Location | StorePath | None, **given: Any) -> Options:
    """Combine a settings file with the options of a call, which win over it. An option that is None is not given."""
    given = {name: value for name, value in given.items() if value is not None}
    return merge_options(read_settings(settings_file) if settings_file else {}, given)


def gather_table(title: str, settings_file: Location | StorePath | None, given: Options) -> Options:
    """The same for a command that has a table of its own in the file."""
    return options_of_table(title, gather_options(settings_file)) | gather_options(None, **given)


def reads_own_table(command: Command) -> Command:
    """Give a command the options that its table in `settings_file` has, and that the call leaves out."""

    @wraps(command)
    def with_table(*arguments: Any, settings_file: Location | StorePath | None = None, **given: Any) -> Any:
        return command(*arguments, **gather_table(command.__name__, settings_file, given))

    return cast(Command, with_table)


def merge_options(*layers: Options) -> Options:
    """Later layers win, key by key. One that says where tasks run replaces every earlier option about that."""
    options: Options = {}
    for layer in layers:
        if layer.keys() & CLUSTER:
            options = {name: value for name, value in options.items() if name not in CLUSTER}
        for title, names in TABLE_KEYS_AT_TOP.items():  # such a key replaces its twin above the first table
            options = {k: v for k, v in options.items() if not (k in names and k in layer.get(title, ()))}
        options |= {k: options.get(k, {}) | v if isinstance(v, dict) else v for k, v in layer.items()}
    return options


def options_of_table(title: str, options: Options) -> Options:
    return options.get(title, {}) | {
        name: options[name] for name in TABLE_KEYS_AT_TOP.get(title, ()) if name in options
    }


def list_named_files(options: Options) -> dict[str, str]:
    """The further inputs that options name, each with the key that names it."""
    keys = (*TABLE_KEYS_AT_TOP["edit"], *SEGMENTER_FILES)
    named = {options[name]: name for name in keys if isinstance(options.get(name), str)}
    for title in ("edit", "classify", "measure"):
        table = options.get(title, {})
        named |= {path: f"{name} under [{title}]" for name, path in table.items() if isinstance(path, str)}
    return named


def _check_table(table: Options, title: str, schema: Schema, file: StorePath) -> Options:
    options: Options = {}
    for key, value in table.items():
        name, shown = key.lower().replace("-", "_"), f"{key} under [{title}]" if title else key
        if name in options:
            raise ValueError(f"{shown} is given twice")
        if title == _TOP and name in schema.keys() - {_TOP}:
            if not isinstance(value, dict):
                raise ValueError(f"{key} must be a table, written [{key}]")
            options[name] = _check_table(value, name, schema, file)
        elif name in schema[title]:
            options[name] = _check_value(value, schema[title][name], shown, file)
        else:
            raise ValueError(f"there is no setting {shown}{_suggest_key(name, title, schema)}")
    return options


def _check_value(value: Any, annotation: Any, shown: str, file: StorePath) -> Any:
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    kinds = {list if get_origin(kind) in (tuple, Sequence) else get_origin(kind) or kind for kind in members}
    wanted = {str} if Any in kinds else kinds & _TYPE_NAMES.keys()  # whatever else may be an object is a name here
    if type(value) not in wanted and not (type(value) is int and float in wanted):
        raise ValueError(f"{shown} must be {' or '.join(sorted(_TYPE_NAMES[kind] for kind in wanted))}, not {value!r}")
    if isinstance(value, list):
        item = next(get_args(kind)[0] for kind in members if get_origin(kind) in (tuple, Sequence))
        return [_check_value(each, item, f"each of {shown}", file) for each in value]
    if isinstance(value, str) and kinds & {Any, PathLike} and shown.lower() != "scheduler":
        return str(file.parent.locate(value))
    return value


def _suggest_key(name: str, title: str, schema: Schema) -> str:
    titles = {key: table for table in (*schema, title) for key in schema[table]} | dict.fromkeys(schema, _TOP)
    for close in get_close_matches(name, titles, 1):
        where = f" under [{titles[close]}]" if titles[close] else " above the first table" if title else ""
        return f"; did you mean {close.replace('_', '-')}{where}?"
    return ""


def _keywords(function: Callable[..., Any]) -> dict[str, Any]:
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    optional = (p for p in parameters if p.default is not p.empty or p.kind is p.KEYWORD_ONLY)
    return {p.name: p.annotation for p in optional if p.name not in _NOT_IN_FILES}


@cache
def _schema() -> Schema:
    """The commands import this module to read their options, so they are looked up only when a file is read."""

    def keywords_of(command: str) -> dict[str, Any]:
        return _keywords(resolve_name(f"vascdask:{command}"))

    return {
        "register": {k: kind for k, kind in keywords_of("register").items() if k not in (*CLUSTER, "dashboard")},
        "track": keywords_of("track"),
        "compare": keywords_of("compare"),
        "edit": _keywords(EditOptions),
        "classify": _keywords(ClassifyOptions),
        "measure": keywords_of("measure"),
        "slurm": _keywords(Slurm),
        "ingest": _keywords(IngestPolicy),
        _TOP: keywords_of("run") | _keywords(Settings) | {"exports": Sequence[str]},
    }
