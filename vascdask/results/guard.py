"""The guard of output folders. It decides whether a command may write to one, and replaces what is there.

A command writes its new output into a staging folder, so an earlier output stays whole whatever happens meanwhile. The
two are then swapped:

1. A journal lists the files of the earlier output.
2. Those are deleted. The first is its record, the file without which an output does not open.
3. The journal is emptied.
4. The staged files move in. The last is the new record.
5. The journal is deleted.

So the folder never holds files of both. If the swap is interrupted, the next command that writes there completes it.
"""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from vascdask.core.lease import lease
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.results.owned_files import (
    Patterns,
    delete_owned,
    file_patterns,
    find_obstacles,
    find_owned,
    is_link,
    move_contents,
    patterns_within,
    remove_if_empty,
)
from vascdask.results.records import Record
from vascdask.results.result import is_result

STAGING_NAME, JOURNAL_NAME, LEASE_NAME = "new", "swap.json", "lease"  # in the work folder
IGNORED_NAMES = (".", "lost+found")  # a folder counts as empty if all its names start like these...
ZARR_2_NAMES = (".zarray", ".zattrs", ".zgroup")  # ...and none is one of these


class OutputRefused(VascdaskError):
    """Writing there would harm files that are not ours to replace."""


@dataclass(frozen=True)
class OutputLayout:
    """What one command writes into its output folder."""

    noun: str  # what messages call it
    record_name: str  # the file that is written last, and so shows that the output is finished
    work_name: str  # the folder of its work in progress, which shows that an unfinished output is ours
    read_record: Callable[[StorePath], Record] = lambda folder: {}  # empty unless the output is finished and ours
    # The files that we wrote, given the folder and its record. Without a record, those that are not staged.
    list_files: Callable[[StorePath, Record], Patterns] = lambda folder, record: ()
    name_in_result: str = ""  # a result's folder of this name is ours to write in, whatever else it holds
    is_resumable: bool = False  # work outlasts a failure, for the next attempt
    keeps_work: bool = False  # work outlasts success too


@dataclass(frozen=True)
class OutputFolder:
    """A folder that a command is to write.

    `inputs` are the files and folders that the command reads. Without `overwrite`, a finished output is refused.
    With `is_shared`, the folder may hold any other files.
    """

    folder: StorePath
    layout: OutputLayout
    inputs: Sequence[StorePath] = ()
    overwrite: bool = True
    is_shared: bool = False

    @property
    def work(self) -> StorePath:
        return self.folder / self.layout.work_name

    @property
    def staging(self) -> StorePath:
        """Where the new output is written, under the names that it will have."""
        return self.work / STAGING_NAME

    def read_record(self) -> Record:
        return self.layout.read_record(self.folder)

    def list_files(self) -> Patterns:
        """The files that we have written in the folder, other than work in progress."""
        record = self.read_record()
        return self.layout.list_files(self.folder, record) if record or not self._may_hold_other_files() else ()

    def folder_for_volumes(self) -> StorePath:
        """Where to write a large volume. An object store moves by copying, so it is staged only if it must be."""
        return self.staging if self.read_record() or self._may_hold_other_files() else self.folder

    def check(self) -> Record:
        """Refuse a folder that is not safe to write, and return the record of any finished output in it."""
        folder = self.folder
        if folder.is_web:
            raise OutputRefused(f"{folder} is a web address, which is read-only; use a path, s3:// or gs://")
        if folder.is_file():
            raise OutputRefused(f"{folder} is a file; the output must be a folder")
        if is_link(folder) and self._is_part_of_result():
            raise OutputRefused(f"{folder} is a link, which may lead to another result's files; remove it")
        if self._journal.is_file():
            return {}  # a swap was interrupted; `claim` completes it and then looks again
        names = folder.names()  # before the record, which another command may be about to write
        if not (record := self.read_record()) and not self._may_hold_other_files():
            self._check_empty_or_unfinished(names)
        self._check_inputs()
        if record and not self.overwrite:
            raise OutputRefused(f"{folder} holds {self.layout.noun} already; --overwrite replaces it")
        return record

    @contextmanager
    def claim(self) -> Iterator[Record]:
        """Check the folder, keep other commands out of it, and give the record of any finished output."""
        self.check()
        path = self.folder.path
        new_folders = [StorePath.of(each) for each in (path, *path.parents) if not each.exists()] if path else []
        self._remove_links_to_work()
        try:
            with lease(self.work / LEASE_NAME, self.folder):
                self._resume_swap()
                record = self.check()  # again, as another command may have come and gone
                with self._clear_work_around():
                    yield record
        finally:
            if not self.layout.keeps_work:
                for folder in (self.work / LEASE_NAME, self.work, *new_folders):
                    remove_if_empty(folder)

    @contextmanager
    def replace(self) -> Iterator[StorePath]:
        """Give the staging folder. What is written there takes the place of any earlier output, if all goes well."""
        with self.claim():
            yield self.staging
            self.swap()

    def swap(self, keep: Collection[str] | None = None, stale_work: Patterns = ()) -> None:
        """Put the staged files in the place of the earlier output, within `claim`.

        `keep` names files that are in place already and belong to the new output. By default those are the volumes of
        an unfinished one. `stale_work` names files in the work folder that must go with the earlier output.
        """
        earlier = self.list_files()
        if keep is None:
            keep = () if self.read_record() else set(earlier) - {*file_patterns(self.layout.record_name)}
        patterns = [pattern for pattern in earlier if pattern not in keep]
        patterns += patterns_within(self.layout.work_name, stale_work)
        leaving = {owned.path for owned in find_owned(self.folder, patterns)}
        for obstacle in find_obstacles(self.staging, self.folder, leaving):
            raise OutputRefused(f"{obstacle} is in the way, and is not ours to replace; move it and repeat the command")
        for parent in {path.parent for path in leaving}:
            if parent.path and not os.access(parent.path, os.W_OK):
                raise OutputRefused(f"cannot replace {self.layout.noun} in {self.folder}: {parent} is read-only")
        if leaving == {self.folder / self.layout.record_name} and (self.staging / self.layout.record_name).is_file():
            patterns = []  # one file replaces another in a single step
        self._journal.write_json(patterns)
        self._complete_swap(patterns)

    def clear_up(self) -> None:
        """Complete or remove what a killed command left. Raises Busy if a command is still at work here."""
        if self.work.names() and not is_link(self.folder):
            with self.claim():
                pass

    def discard_unfinished(self) -> None:
        """Delete what an unfinished output has put in place. A finished one is left alone."""
        if not self.read_record():
            delete_owned(self.folder, self.list_files())

    @property
    def _journal(self) -> StorePath:
        return self.work / JOURNAL_NAME

    def _resume_swap(self) -> None:
        if self._journal.is_file():
            patterns = self._journal.read_json()
            if patterns and (self.folder / self.layout.record_name).is_file():
                self._journal.delete_file()  # the earlier output is still whole, and may have been added to since
            else:
                self._complete_swap(patterns)

    def _complete_swap(self, patterns: Patterns) -> None:
        if patterns:
            delete_owned(self.folder, patterns)
            self._journal.write_json([])
        move_contents(self.staging, self.folder, last=self.layout.record_name)
        self._journal.delete_file()

    @contextmanager
    def _clear_work_around(self) -> Iterator[None]:
        """Clear away what a killed attempt left, and afterwards this one's work, unless the layout keeps them."""
        if not self.layout.is_resumable:
            self._discard_attempt()
        try:
            yield
        except BaseException:
            with suppress(OSError, VascdaskError):  # the first failure is the one to report
                if not self.layout.is_resumable and not self._journal.is_file():
                    self._discard_attempt()
            raise
        if not self.layout.keeps_work:
            self._delete_work()

    def _discard_attempt(self) -> None:
        self.discard_unfinished()
        self._delete_work()

    def _delete_work(self) -> None:
        for name in self.work.names():
            if name != LEASE_NAME:
                (self.work / name).delete()

    def _remove_links_to_work(self) -> None:
        """Work is deleted freely, so none may be done through a link."""
        if is_link(self.work) or self.work.is_file():
            self.work.delete_file()
        for name in self.work.names() if self.work.path else ():
            if is_link(self.work / name):
                (self.work / name).delete_file()

    def _is_part_of_result(self) -> bool:
        return self.folder.name == self.layout.name_in_result and is_result(self.folder.parent)

    def _may_hold_other_files(self) -> bool:
        return self.is_shared or self._is_part_of_result()

    def _check_empty_or_unfinished(self, names: list[str]) -> None:
        names = [name for name in names if name in ZARR_2_NAMES or not name.startswith(IGNORED_NAMES)]
        if names and (self.layout.work_name not in names or self.layout.record_name in names):
            raise OutputRefused(
                f"{self.folder} is not a new or empty folder: it already holds other files, such as {names[0]}; "
                "choose another output"
            )

    def _check_inputs(self) -> None:
        """Refuse to write inside an input, or to replace any part of one."""
        if not self.inputs:
            return
        root, spelled = self.folder.comparable(), self.folder.comparable(follow_links=False)
        found = find_owned(self.folder, [*self.list_files(), *file_patterns(f"{self.layout.work_name}/")])
        ours = {root / owned.path.comparable(follow_links=False).relative_to(spelled) for owned in found}
        around_ours = {root, *root.parents, *(parent for path in ours for parent in path.parents)}
        for place in self.inputs:
            # An input is lost with a link of ours that leads to it, as well as with its own files.
            given = place.comparable(follow_links=False)
            for path in {place.comparable(), place.parent.comparable() / given.name, given}:
                if path in around_ours or ours.intersection((path, *path.parents)):
                    raise _overlap(place, self.folder)


def check_outside(input: StorePath, output: StorePath) -> None:
    """Refuse an input that lies anywhere in an output."""
    if input.is_within(output):
        raise _overlap(input, output)


def _overlap(input: StorePath, output: StorePath) -> OutputRefused:
    return OutputRefused(f"the input {input} and the output {output} overlap; choose another output")
