"""Paths on a disk, spelled with "/" on every system, so that they can be split and joined as URLs are."""

import os
import re
import sys
import unicodedata
from os import path as native

IGNORES_CASE = sys.platform in ("win32", "darwin")  # as their file systems do by default
JUNCTION_TAG = 0xA0000003  # Windows' IO_REPARSE_TAG_MOUNT_POINT


def is_url(text: str) -> bool:
    """One letter before the colon is a drive."""
    return "://" in text[2:]


def to_slashes(path: str) -> str:
    return path.replace(native.sep, "/")


def absolute(path: str) -> str:
    """Of a path or a file:// URL, in which a slash comes before any drive."""
    local = path.removeprefix("file://")
    if local != path and re.match("/[A-Za-z]:", local) and native.splitdrive(local[1:])[0]:
        local = local[1:]
    return to_slashes(native.abspath(native.expanduser(local)))


def is_relative(path: str) -> bool:
    return not (to_slashes(path).startswith(("/", "~")) or native.splitdrive(path)[0] or is_url(path))


def parent_of(path: str) -> str:
    """The root of a drive or a share is its own parent."""
    return native.dirname(path)


def comparable(path: str, follow_links: bool) -> str:
    """The same for two spellings of a path that the file system takes for one."""
    path = to_slashes(native.realpath(path)) if follow_links else path
    return unicodedata.normalize("NFC", path).casefold() if IGNORES_CASE else path


def is_link(path: str) -> bool:
    """A junction is the link to a folder that Windows lets any user make."""
    return native.islink(path) or (
        native.lexists(path) and getattr(os.lstat(path), "st_reparse_tag", 0) == JUNCTION_TAG
    )


def changed_at(facts: os.stat_result) -> float:
    """When a file was last written here. On Windows, `st_ctime` is when it was created here."""
    return max(facts.st_ctime, facts.st_mtime) if sys.platform == "win32" else facts.st_ctime
