"""NRRD, with its header attached or apart."""

from io import BytesIO
from typing import Any

import nrrd
import numpy as np

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.axes import choose_view
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.files import find_companion, open_file
from vascdask.volumes.readers.raw import Layout, RawArray
from vascdask.volumes.units import micrometres, unit_symbol
from vascdask.volumes.world import World

_CODECS = {"raw": "raw", "gzip": "gzip", "gz": "gzip", "bzip2": "bzip2", "bz2": "bzip2"}
_ROLES = {"domain": None, "space": None, "???": None, "none": None, "time": "time"}  # any other kind is a channel
_SPACES = {
    name: short.upper()
    for short, long in {
        "ras": "right-anterior-superior",
        "las": "left-anterior-superior",
        "lps": "left-posterior-superior",
    }.items()
    for name in (short, f"{short}t", long)
}


def read(place: StorePath, choice: Choice) -> Contents:
    with open_file(place) as file:
        header = {name.replace(" ", ""): value for name, value in nrrd.read_header(file).items()}
        data, start = (find_companion(place, header["datafile"]), 0) if "datafile" in header else (place, file.tell())
    if header["encoding"] not in _CODECS or header.get("lineskip"):
        raise VascdaskError(f"{place} holds text where its voxels should be; save it with raw or gzip encoding")
    shape = tuple(header["sizes"][::-1].tolist())
    names = [_ROLES.get(kind.lower(), "channel") for kind in header.get("kinds", [])[::-1]]
    view = choose_view(str(place), shape, names, choice)
    layout = Layout(shape, _dtype(header), _CODECS[header["encoding"]], start, header.get("byteskip", 0))
    array, files = RawArray.of(data, layout, view), tuple(dict.fromkeys([place, data]))

    def per_axis(name: str) -> tuple[Any, ...]:
        return view.of(header.get(name, [None] * len(shape))[::-1])

    if "spacedirections" not in header:
        return Contents(array, tuple(map(micrometres, per_axis("spacings"), per_axis("units"))), files=files)
    units = {unit_symbol(unit) for unit in header.get("spaceunits", [])}
    offset = header.get("spaceorigin", np.zeros(3))
    space = _SPACES.get(header.get("space", "").lower().removesuffix("-time"))
    world = World.of(per_axis("spacedirections"), offset, units.pop() if len(units) == 1 else None, space)
    return Contents(array, world.voxel_size, files=files, world=world)


def _dtype(header: dict[str, Any]) -> np.dtype:
    """The voxels' type and byte order, found by having pynrrd read one voxel of that type."""
    voxel: dict[str, Any] = {name: header[name] for name in ("type", "endian") if name in header}
    voxel |= {"dimension": 1, "sizes": np.array([1]), "encoding": "raw"}
    return nrrd.read_data(voxel, BytesIO(bytes(8))).dtype
