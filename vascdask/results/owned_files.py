"""Find, delete, move and copy the files that vascdask wrote in a folder, and no others.

They are named by patterns. A pattern is a path within the folder, each of whose steps is a regular expression. It names
files, unless it ends in "/": then it names folders, with all that they hold. Files go in the order of their patterns,
so the file that lets something open comes first.

vascdask writes no symbolic links. One that stands at any step of a pattern is removed itself, and is never followed.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from vascdask.core import paths
from vascdask.core.storage import StorePath

Patterns = Sequence[str]

PARALLEL_REQUESTS = 16  # to an object store, which moves and deletes one file at a time
METADATA_NAMES = ("zarr.json", ".zattrs", "info")  # a Zarr group or a Neuroglancer folder does not open without them
LEVEL_PATTERNS = (r"\d+/zarr\.json", r"\d+/c/")  # the resolution levels of an OME-Zarr image


class Owned(NamedTuple):
    """A file, a link, or a folder that is ours with all that it holds."""

    path: StorePath
    is_folder: bool

    def delete(self) -> None:
        (self.path.delete if self.is_folder else self.path.delete_file)()


def file_patterns(*names: str) -> list[str]:
    """Patterns for exactly these paths. Those of folders end in "/"."""
    return [re.escape(name) for name in names]


def patterns_within(folder: str, patterns: Patterns) -> list[str]:
    return [f"{re.escape(folder)}/{pattern}" for pattern in patterns]


def table_patterns(*tables: str) -> list[str]:
    """Patterns for Parquet tables, each of which is one file or a folder of parts."""
    return [rf"{table}\.parquet{parts}" for table in tables for parts in ("", r"/part-\d+\.parquet")]


def image_patterns(name: str) -> list[str]:
    """Patterns for an OME-Zarr image. Labels that a viewer has added to it are not ours."""
    return patterns_within(name, [r"zarr\.json", *LEVEL_PATTERNS])


def is_link(path: StorePath) -> bool:
    return bool(path.path) and paths.is_link(path.url)


def find_owned(folder: StorePath, patterns: Patterns) -> list[Owned]:
    return [owned for matches in _match_each(folder, patterns) for owned in matches]


def delete_owned(folder: StorePath, patterns: Patterns) -> None:
    """Delete what the patterns name, and then the folders within `folder` that this leaves empty."""
    parents: set[StorePath] = set()
    for matches in _match_each(folder, patterns):
        _call_each(folder, [owned.delete for owned in matches])
        parents.update(owned.path.parent for owned in matches)
    for parent in sorted(parents, key=str, reverse=True):
        while parent != folder and remove_if_empty(parent):
            parent = parent.parent


def remove_if_empty(folder: StorePath) -> bool:
    """Remove a folder on a disk if it is empty, and say whether it was. An object store has no empty folders."""
    with suppress(OSError):
        if folder.path:
            folder.path.rmdir()
            return True
    return False


def find_obstacles(source: StorePath, target: StorePath, leaving: set[StorePath]) -> Iterator[StorePath]:
    """The files that `move_contents` would replace, other than those that are `leaving` before it."""
    present = _list(target)
    for name, is_folder in _list(source).items():
        if name in present and target / name not in leaving:
            if is_folder and present[name]:
                yield from find_obstacles(source / name, target / name, leaving)
            else:
                yield target / name


def move_contents(source: StorePath, target: StorePath, last: str = "") -> None:
    """Move all that one folder holds into another. If this is interrupted, it can be repeated.

    Metadata follows the data that it describes, and the file or folder named `last` follows everything.
    """
    names = _list(source)
    sizes = {} if source.path else {entry.name: entry.size for entry in source.entries()}
    late = [name for name in dict.fromkeys((*METADATA_NAMES, last)) if name in names]

    def move(name: str) -> None:
        # A disk moves a whole folder at once, unless it must be merged with one that holds the user's files.
        if names[name] and (not target.path or (target.path / name).exists()):
            move_contents(source / name, target / name)
        else:
            (source / name).move_to(target / name, sizes.get(name, 0))

    for name in (name for name in names if names[name] and name not in late):
        move(name)
    _call_each(source, [partial(move, name) for name in names if not names[name] and name not in late])
    for name in late:
        move(name)
    remove_if_empty(source)


def copy_folder(source: StorePath, target: StorePath) -> None:
    """Copy a folder of small files, such as the chunks of an image, between any two stores."""

    def copy(name: str) -> None:
        (target / name).write((source / name).read())

    _call_each(target, [partial(copy, file.name) for file in source.files()])


def _match_each(folder: StorePath, patterns: Patterns) -> list[list[Owned]]:
    """What each pattern names. Each folder is listed once."""
    listing = cache(_list)

    def match(parent: StorePath, step: str, *rest: str) -> Iterator[Owned]:
        for name, is_folder in listing(parent).items():
            if not re.fullmatch(step, name):
                continue
            if not is_folder and (not rest or is_link(parent / name)):
                yield Owned(parent / name, False)
            elif is_folder and rest == ("",):
                yield Owned(parent / name, True)
            elif is_folder and rest:
                yield from match(parent / name, *rest)

    return [list(match(folder, *pattern.split("/"))) for pattern in patterns]


def _list(folder: StorePath) -> dict[str, bool]:
    """Whether each name in a folder is a folder. A link is not one, wherever it leads."""
    if not folder.path:
        return {entry.name: entry.is_folder for entry in folder.entries()}
    return {name: os.path.isdir((folder / name).url) and not is_link(folder / name) for name in folder.names()}


def _call_each(folder: StorePath, actions: Sequence[Callable[[], None]]) -> None:
    """On an object store the actions overlap, as each waits for the network."""
    if folder.path:
        for action in actions:
            action()
    else:
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            list(pool.map(lambda action: action(), actions))
