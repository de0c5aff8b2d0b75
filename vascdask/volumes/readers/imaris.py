"""Imaris .ims files: HDF5, with each dataset padded to whole chunks and every attribute spelt out as characters."""

from dataclasses import replace
from itertools import count, takewhile
from typing import Any

import numpy as np

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.axes import choose_view
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.readers.hdf5 import Hdf5Array, open_hdf5
from vascdask.volumes.units import micrometres


def read(place: StorePath, choice: Choice) -> Contents:
    name = str(place)
    with open_hdf5(place) as file:
        images = _numbered(file, "DataSet{}/ResolutionLevel 0", first="")
        if not images:
            raise VascdaskError(f"{place} holds no Imaris image, or its link to one is broken")
        series = choice.pick(name, "series", len(images))
        info = file[f"DataSetInfo{series or ''}"]
        times = _numbered(file, images[series] + "/TimePoint {}")
        channels = _numbered(file, times[choice.pick(name, "time", len(times))] + "/Channel {}")
        labels = [_text(info.get(f"Channel {i}"), "Name") for i in range(len(channels))]
        labels = [label.replace("(name not specified)", "") for label in labels]
        channel, image = channels[choice.pick(name, "channel", len(channels), labels)], info["Image"]

        shape = tuple(int(_text(file[channel], f"ImageSize{axis}") or _text(image, axis)) for axis in "ZYX")
        array = Hdf5Array.of(place, file, f"{channel}/Data", choose_view(name, shape, None, choice))
        if np.greater(shape, array.shape).any():
            raise VascdaskError(f"{place} is damaged: it holds fewer voxels than its header says")
        low, high = (np.array([_text(image, f"Ext{end}{i}") or 0 for i in "210"], float) for end in ("Min", "Max"))
        unit, step = _text(image, "Unit"), (high - low) / shape
    # The extents are those of the outer faces. Twelve digits drop the noise of their difference.
    size, origin = (tuple(micrometres(f"{value:.12g}", unit) for value in row) for row in (step, low + step / 2))
    return Contents(replace(array, shape=shape), size, origin, (place,))


def _numbered(file: Any, pattern: str, first: str = "0") -> list[str]:
    """Paths are tried, not listed, as that follows links and keeps 10 after 9."""
    return list(takewhile(lambda path: file.get(path) is not None, (pattern.format(i or first) for i in count())))


def _text(group: Any, name: str) -> str:
    value = np.ravel([] if group is None else group.attrs.get(name, []))
    text = b"".join(value).decode(errors="replace") if value.dtype.kind == "S" else "".join(map(str, value))
    return text.strip("\0 ")
