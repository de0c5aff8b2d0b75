"""A folder of numbered TIFF, PNG or BMP slices."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from imageio import v3 as imageio

from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.files import open_file
from vascdask.volumes.fingerprints import Description
from vascdask.volumes.lazy import LazyArray, native_dtype
from vascdask.volumes.readers import ome_xml, tiff
from vascdask.volumes.readers.tiff_stack import HEADER_THREADS, common_plane, open_tiff, stack_of_pages
from vascdask.volumes.regions import Region

_TIFFS, _PICTURES = (".tif", ".tiff"), (".png", ".bmp")
_NUMBER = re.compile("[0-9]+")
_ROLES = {"c": "channel", "ch": "channel", "channel": "channel", "t": "time", "tp": "time", "time": "time"}


@dataclass(frozen=True)
class Pictures(LazyArray):
    files: tuple[StorePath, ...]

    def describe(self) -> Description:
        return self._describe_as("Pictures", {"files": self.files})

    def _read_blocks(self, regions: list[Region]) -> Iterator[np.ndarray]:
        for planes, rows, columns in regions:
            yield np.stack([_read_picture(imageio.imread, file)[rows, columns].copy() for file in self.files[planes]])


def group_slice_names(names: list[str]) -> dict[tuple[str, ...], list[str]]:
    """Images whose names differ only in their numbers, by what lies between those. One like no other is a stray."""
    found = defaultdict(list)
    for name in sorted(names):
        if name.lower().endswith(_TIFFS + _PICTURES) and not name.startswith("."):
            found[tuple(_NUMBER.split(name.lower().replace(".tiff", ".tif")))].append(name)
    return {pattern: alike for pattern, alike in sorted(found.items()) if len(alike) > 1 and len(pattern) > 1}


def read(place: StorePath, choice: Choice) -> Contents | None:
    series = group_slice_names(place.names())
    if not (patterns := list(series)):
        return None
    pattern = patterns[choice.pick(str(place), "series", len(patterns), ["#".join(parts) for parts in patterns])]
    if pattern[-1].endswith(_PICTURES):
        return Contents(_stack_pictures(place, _sort_slices(place, pattern, series[pattern], choice)), files=(place,))
    with explain_failure(f"cannot read {(first := place / series[pattern][0])}"), open_tiff(first) as opened:
        ome = tiff.ome_of(opened)
        voxel_size = tiff.voxel_size(opened, ome.find("{*}Image/{*}Pixels"))
    if ome_xml.is_set(ome) and len(patterns) == 1:
        return ome_xml.read_set(first, ome, choice)
    pages = [(file, 0) for file in _sort_slices(place, pattern, series[pattern], choice)]
    return Contents(stack_of_pages(place, pages, only_page=True), voxel_size, files=(place,))


def _sort_slices(place: StorePath, pattern: tuple[str, ...], names: list[str], choice: Choice) -> list[StorePath]:
    """The slices of the chosen channel and time, by number. A number's role is told by the word before it."""
    numbers = np.array([[int(number) for number in _NUMBER.findall(name)] for name in names], object)
    words = {i: (re.findall("[a-z]+", pattern[i]) or [""])[-1] for i, row in enumerate(numbers.T) if len({*row}) > 1}
    counting = [i for i, word in words.items() if word not in _ROLES]
    if len(counting) != 1:
        raise VascdaskError(f"cannot tell which number in {'#'.join(pattern)} counts the z planes of {place}")
    depths, chosen = numbers[:, counting[0]], np.ones(len(names), bool)
    for i in sorted(words.keys() - counting):
        values = sorted({*numbers[:, i]})
        labels = [f"{words[i]}{value}" for value in values]
        chosen &= numbers[:, i] == values[choice.pick(str(place), _ROLES[words[i]], len(values), labels)]

    step = min(after - before for before, after in pairwise(sorted({*depths})))
    files, expected = list[StorePath](), min(depths)
    for depth, name in sorted(zip(depths[chosen], np.array(names)[chosen].tolist(), strict=True)):
        if depth < expected:
            raise VascdaskError(f"{place} has two slices numbered {depth}: {files[-1].name} and {name}")
        if depth > expected:
            raise VascdaskError(f"{place} lacks slice {expected}, which comes before {name}")
        files.append(place / name)
        expected += step
    if expected <= max(depths):
        raise VascdaskError(f"{place} lacks slice {expected} of this channel and time, which the others have")
    return files


def _stack_pictures(place: StorePath, files: list[StorePath]) -> Pictures:
    with ThreadPoolExecutor(HEADER_THREADS) as pool:
        headers = list(pool.map(partial(_read_picture, imageio.improps), files))
    shape, dtype = common_plane(files, [header.shape for header in headers], [header.dtype for header in headers])
    return Pictures(place, (len(files), *shape), native_dtype(dtype), (1, *shape), tuple(files))


def _read_picture(function: Callable[..., Any], place: StorePath) -> Any:
    with explain_failure(f"cannot read {place}"), open_file(place) as file:
        return function(file, plugin="pillow")
