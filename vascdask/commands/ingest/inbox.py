"""Find the datasets in an inbox and the settings of each. Nothing here writes."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from vascdask.commands.run.settings_file import (
    CLUSTER,
    LATER_COMMANDS,
    SEGMENTER_FILES,
    Options,
    list_named_files,
    merge_options,
    options_of_table,
    read_settings,
)
from vascdask.core.paths import is_link
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.results.layouts import ARCHIVE_RECORD_NAME
from vascdask.results.result import WORK_NAME
from vascdask.volumes.datasets import datasets_in
from vascdask.volumes.fingerprints import LITTER
from vascdask.volumes.readers.slice_names import most_numbered
from vascdask.volumes.source import list_paths

SETTINGS_NAME = "vascdask.toml"
HIDDEN = (".", "@eaDir", "#recycle", "$RECYCLE.BIN", "lost+found", "System Volume Information", "__MACOSX")
NOT_INPUTS = {ARCHIVE_RECORD_NAME, WORK_NAME, "nodes.parquet"}  # mark a folder as an output of ours
UNREAD = (".oir", ".oib", ".oif", ".vsi", ".lof", ".xlef", ".zvi", ".txm", ".mrc")  # volumes, but not ones that we read
WHERE_TO_RUN = (*CLUSTER, "dashboard", "device")  # options of a whole pass, which change no result
MOST_NAMED_FILES = 20

Places = tuple[StorePath, ...]

log = logging.getLogger("vascdask")


@dataclass(frozen=True)
class Stamp:
    """What a dataset's files were like at one moment."""

    digest: str
    size: int
    changed: float


@dataclass(frozen=True)
class Dataset:
    name: str  # its path within the inbox
    place: StorePath
    parts: Places  # its files or its folder, and its own settings file
    layers: Places  # the settings files that apply, the most general first

    @cached_property
    def found(self) -> Stamp:
        return self._stamp()

    def has_changed(self) -> bool:
        try:
            return self._stamp().digest != self.found.digest
        except FileNotFoundError:
            return True
        except (OSError, VascdaskError):  # which reading it will meet too, and report
            return False

    def _stamp(self) -> Stamp:
        total, size, changed = 0, 0, 0.0
        for part in self.parts:
            for file in part.files():
                if not LITTER.search(file.name):
                    facts = repr((part.name, file.name, file.size, file.version)).encode()
                    total += int.from_bytes(hashlib.blake2b(facts, digest_size=16).digest())
                    size, changed = size + file.size, max(changed, file.changed)
        return Stamp(f"{total % 2**128:032x}", size, changed)


def settings_in_inbox(file: StorePath, *, at_top: bool) -> Options:
    """Whoever can drop a file in the inbox must not be able to choose machines or run commands."""
    options = read_settings(file)
    for name in options.keys() & {*WHERE_TO_RUN, *([] if at_top else ["ingest"])}:
        raise VascdaskError(f"{file} may not set {name}; put that in the file given with --settings")
    return options


class Inbox:
    def __init__(self, folder: StorePath, given: Options) -> None:
        if folder.is_web or (folder.path and not folder.path.is_dir()):
            raise VascdaskError(f"the inbox {folder} is not a folder")
        self.folder, self.unreadable, self._read = folder, list[str](), dict[StorePath, Options]()
        self.not_read: dict[str, str] = {}  # the names of files and folders that are no datasets, and why
        self._links: dict[str, StorePath] = {}
        top = _settings_files(folder.names()).get(SETTINGS_NAME)
        self.options = merge_options(given, settings_in_inbox(folder / top, at_top=True) if top else {})
        self._named = _named_by(self.options)  # an atlas or a mask in the inbox is no dataset

    def options_of(self, dataset: Dataset) -> Options:
        """Those that decide its result."""
        options = merge_options(self.options, *map(self._settings, dataset.layers))
        return {
            name: value for name, value in options.items() if name not in (*WHERE_TO_RUN, "ingest", *LATER_COMMANDS)
        }

    def datasets(self) -> Iterator[Dataset]:
        """Each dataset has among its parts the edits, seeds and masks that its own settings name."""
        found = list(self._under(self.folder, "", (), ()))
        for dataset in found:
            for file in dataset.layers:
                with suppress(OSError, VascdaskError):  # which is reported when the dataset is processed
                    self._named |= _named_by(self._settings(file))
        self.not_read = {
            name: why for name, why in self.not_read.items() if (self.folder / name).url not in self._named
        }
        return (self._with_marks(dataset) for dataset in found if dataset.place.url not in self._named)

    def _settings(self, file: StorePath) -> Options:
        if file not in self._read:
            self._read[file] = settings_in_inbox(file, at_top=False)
        return self._read[file]

    def _with_marks(self, dataset: Dataset) -> Dataset:
        with suppress(OSError, VascdaskError):
            own = merge_options(*(self._settings(file) for file in dataset.layers if file in dataset.parts))
            named = list_paths(
                *(value for title in ("edit", "classify") for value in options_of_table(title, own).values()),
                *map(own.get, SEGMENTER_FILES),
            )
            return replace(dataset, parts=(*dataset.parts, *(each for each in named if each.is_file() or each.names())))
        return dataset

    def _under(self, folder: StorePath, prefix: str, layers: Places, own: Places) -> Iterator[Dataset]:
        """`own` are the settings files beside the folder, which apply to it or to all that it holds."""
        is_folder = {entry.name: entry.is_folder for entry in folder.entries()}
        if prefix and NOT_INPUTS & is_folder.keys():
            return
        tomls = _settings_files(is_folder)
        general = tomls.pop(SETTINGS_NAME, None)
        inside = (folder / general,) if prefix and general else ()
        layers, whole = (*layers, *inside, *own), prefix.rstrip("/")
        found, slices = _volumes(folder, [name for name in is_folder if not is_folder[name]])
        if "" in found or folder.name.lower().endswith(".zarr"):  # whose metadata may be the last to arrive
            if not prefix:
                raise VascdaskError(f"{folder} is itself one volume; the inbox is the folder that holds volumes")
            yield Dataset(whole, folder, (folder, *own), layers)
            return
        if slices and prefix:
            yield Dataset(whole, folder, (*(folder / name for name in slices), *inside, *own), layers)
        elif slices:
            _ignore(f"{min(slices)} and its like are slices, which need a folder of their own")
            self._note_not_read(prefix, slices, "slices need a folder of their own")
        found |= {name: [] for name in is_folder if is_folder[name] and not name.startswith(HIDDEN)}
        unused = {name for name in is_folder if _is_settings(name) and name != general}
        for name, parts in sorted(found.items()):
            beside = [tomls[key] for stem in _stems(name.lower()) if (key := f"{stem}.toml") in tomls]
            unused.difference_update(beside)
            place, mine = folder / name, tuple(folder / toml for toml in beside)
            if place.url in self._named:
                continue
            if not is_folder[name]:
                yield Dataset(prefix + name, place, (*(folder / part for part in parts), *mine), (*layers, *mine))
            elif self._is_new(place):
                try:
                    yield from self._under(place, f"{prefix}{name}/", layers, mine)
                except (OSError, VascdaskError) as error:
                    self.passed_over(prefix + name, error)
        for name in sorted(unused):
            _ignore(f"{prefix}{name} is the settings file of no dataset")
        if unread := [name for name in is_folder if name.lower().endswith(UNREAD) and not name.startswith(HIDDEN)]:
            _ignore(f"{prefix}{min(unread)} and its like are not read; convert them with bioformats2raw")
        self._note_not_read(prefix, unused, "this is the settings file of no dataset")
        self._note_not_read(prefix, unread, "vascdask does not read this format; convert it with bioformats2raw")
        known = {*found, *chain(*found.values()), *slices, *unread, *filter(_is_settings, is_folder)}
        others = is_folder.keys() - known
        self._note_not_read(prefix, others, "this is no volume that vascdask reads")

    def _note_not_read(self, prefix: str, names: Iterable[str], reason: str) -> None:
        """Of many files with one ending in one folder, such as a series of planes, only the first is named."""
        by_ending = defaultdict(list)
        for name in sorted(names):
            if not name.startswith(HIDDEN) and not LITTER.search(name):
                by_ending[name.lower().rpartition(".")[2]].append(prefix + name)
        for alike in by_ending.values():
            named = alike if len(alike) <= MOST_NAMED_FILES else [f"{alike[0]} and {len(alike) - 1:,} like it"]
            self.not_read |= dict.fromkeys(named, reason)

    def _is_new(self, folder: StorePath) -> bool:
        """Links can lead round in circles, or to one folder by two ways."""
        if not is_link(folder.url):
            return True
        if folder.is_within(self.folder) or self.folder.is_within(folder) or folder.parent.is_within(folder):
            return False
        target = str(folder.comparable())
        return self._links.setdefault(target, folder) == folder

    def passed_over(self, name: str, error: Exception) -> None:
        if not isinstance(error, FileNotFoundError):  # which means that it is being moved or copied
            self.unreadable.append(name)
            self.not_read[name] = f"it cannot be listed: {error}"
            log.warning("cannot list %s: %s", name, error, extra={"event": "unreadable", "dataset": name})


def _named_by(options: Options) -> set[str | None]:
    return {options.get("register_to"), *list_named_files(options)}


def _volumes(folder: StorePath, files: list[str]) -> tuple[dict[str, list[str]], set[str]]:
    """The volumes among some files, and apart from them any slices, so that a few snapshots hide nothing else."""
    found = datasets_in(folder, files)
    if "" not in found or not (numbered := most_numbered(files)):
        return found, set()
    ending = numbered[0].lower().rpartition(".")[2][:3]  # .tif and .tiff are one kind
    slices = {name for name in files if name.lower().rpartition(".")[2].startswith(ending) and name[0] != "."}
    return datasets_in(folder, [name for name in files if name not in slices]), slices


def _is_settings(name: str) -> bool:
    return name.lower().endswith((".toml", ".toml.txt")) and not name.startswith(HIDDEN)  # as Notepad saves it


def _settings_files(names: Iterable[str]) -> dict[str, str]:
    """By their plain names, in lower case. Of two that share one, the plainer counts."""
    files = sorted(filter(_is_settings, names), key=lambda name: (-len(name), name))
    return {name.lower().removesuffix(".txt"): name for name in files}


def _ignore(reason: str) -> None:
    log.warning("ignored: %s", reason, extra={"event": "ignored"})


def _stems(name: str) -> list[str]:
    """`a.ome.tif` has its settings in a.toml, a.ome.toml or a.ome.tif.toml."""
    once = name.rpartition(".")[0]
    twice = once.rpartition(".")[0] if once.endswith((".ome", ".nii")) else ""
    return [stem for stem in (twice, once, name) if stem]
