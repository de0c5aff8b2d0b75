"""MetaImage: .mha, or .mhd beside its voxels. ITK can read neither a URL nor a part of a compressed file."""

import numpy as np

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.axes import choose_view
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.files import find_companion, open_file
from vascdask.volumes.readers.raw import Layout, RawArray
from vascdask.volumes.units import micrometres
from vascdask.volumes.world import World

_UNIT, _SPACE = "mm", "LPS"  # the format has no fields for them; these are ITK's conventions
_HEADER_BYTES = 2**20  # at most
_SIGNED = {"CHAR": 1, "SHORT": 2, "INT": 4, "LONG": 4, "LONG_LONG": 8}  # bytes
_TYPES = {"MET_FLOAT": "f4", "MET_DOUBLE": "f8"} | {
    f"MET_{prefix}{name}": f"{kind}{size}" for name, size in _SIGNED.items() for prefix, kind in (("", "i"), ("U", "u"))
}


def read(place: StorePath, choice: Choice) -> Contents:
    header, start = _header(place)

    def numbers(*synonyms: str, default: np.ndarray) -> np.ndarray:
        return next((np.array(header[name].split(), float) for name in synonyms if name in header), default)

    def holds(*synonyms: str) -> bool:
        return any(header.get(name, "").lower() in ("true", "t", "1") for name in synonyms)

    sizes = [int(size) for size in header["DimSize"].split()]
    shape, count = (*sizes[::-1], int(header.get("ElementNumberOfChannels", 1))), len(sizes)
    view = choose_view(str(place), shape, [*["x", "y", "z", "time"][:count][::-1], "channel"], choice)
    if "BinaryData" in header and not holds("BinaryData"):
        raise VascdaskError(f"{place} holds its voxels as text; save it as binary")
    is_local = header["ElementDataFile"].upper() == "LOCAL"
    data, start = (place, start) if is_local else (find_companion(place, header["ElementDataFile"]), 0)
    order = ">" if holds("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<"
    dtype, codec = np.dtype(order + _TYPES[header["ElementType"]]), "zlib" if holds("CompressedData") else "raw"
    array = RawArray.of(data, Layout(shape, dtype, codec, start, int(header.get("HeaderSize", 0))), view)
    files = tuple(dict.fromkeys([place, data]))

    spacing = numbers("ElementSpacing", "ElementSize", default=np.zeros(count))[:3]
    directions = numbers("TransformMatrix", "Rotation", "Orientation", default=np.eye(count)).reshape(count, count)
    offset = numbers("Offset", "Position", "Origin", default=np.zeros(count))[:3]
    world = World.of((directions[:3, :3] * spacing[:, None])[::-1], offset, _UNIT, _SPACE) if spacing.all() else None
    if not world or world.is_blank:
        return Contents(array, files=files)
    return Contents(array, tuple(micrometres(length, _UNIT) for length in abs(spacing[::-1])), files=files, world=world)


def _header(place: StorePath) -> tuple[dict[str, str], int]:
    """The fields, and where they end."""
    header, end = {}, 0
    with open_file(place) as file:
        for line in file.read(_HEADER_BYTES).splitlines(keepends=True):
            name, _, value = line.decode(errors="replace").partition("=")
            header[name.strip()], end = value.strip(), end + len(line)
            if "ElementDataFile" in header:
                return header, end
    raise VascdaskError(f"{place} is not a MetaImage file")
