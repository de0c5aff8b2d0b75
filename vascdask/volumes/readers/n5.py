"""N5 datasets, and containers of them. N5 lists its axes as x, y, z."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from vascdask.core.storage import StorePath
from vascdask.volumes.axes import AxisView, choose_view
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.files import import_extra
from vascdask.volumes.fingerprints import Description
from vascdask.volumes.lazy import LazyArray
from vascdask.volumes.regions import Region
from vascdask.volumes.units import micrometres

_ATTRIBUTES = "attributes.json"
_FORMAT_KEYS = ("dimensions", "blockSize", "dataType")
# TensorStore refuses settings that it does not know, such as Java's `nthreads`. It needs only these, to decode.
_CODEC_KEYS = ("type", "useZlib", "cname", "clevel", "shuffle")


@dataclass(frozen=True)
class N5Array(LazyArray):
    view: AxisView

    @classmethod
    def of(cls, place: StorePath, choice: Choice) -> "N5Array":
        import_extra("tensorstore", "n5")
        attributes = _attributes(place)
        shape, chunks = attributes["dimensions"][::-1], attributes["blockSize"][::-1]
        view = choose_view(str(place), shape, attributes.get("axes", [])[::-1], choice)
        return cls(place, view.of(shape), np.dtype(attributes["dataType"]), view.of(chunks), view)

    def describe(self) -> Description:
        return self._describe_as("N5Array", {"view": self.view.describe()})

    def _read_blocks(self, regions: list[Region]) -> Iterator[np.ndarray]:
        """TensorStore decodes blocks that we fetch, so that URLs and credentials work as for any other format."""
        tensorstore, attributes = import_extra("tensorstore", "n5"), _attributes(self.place)
        codec = {key: value for key, value in attributes["compression"].items() if key in _CODEC_KEYS}
        for region in regions:
            spans, store = self.view.stored_region(region)[::-1], tensorstore.KvStore.open("memory://").result()
            store[_ATTRIBUTES] = json.dumps({key: attributes[key] for key in _FORMAT_KEYS} | {"compression": codec})
            edges = zip(spans, attributes["blockSize"], strict=True)
            for cell in product(*({i // edge for i in range(s.start, s.stop, s.step)} for s, edge in edges)):
                key = "/".join(map(str, cell))
                with suppress(FileNotFoundError):  # a block of zeros need not be stored
                    store[key] = (self.place / key).read()
            array = tensorstore.open({"driver": "n5"}, kvstore=store, read=True).result()
            yield self.view.to_zyx(array[spans].read(order="F").result().T)


def read(place: StorePath, choice: Choice) -> Contents | StorePath | None:
    """A BigDataViewer container gives way to its XML, if it has one."""
    if not place.name.lower().endswith(".n5") and not (place / _ATTRIBUTES).is_file():
        return None
    if (xml := StorePath(f"{place.url.rpartition('.')[0]}.xml")).is_file() and "setup0" in place.names():
        return xml
    if not (datasets := list(_datasets(place, {}))):
        return None
    labels = [dataset.url.removeprefix(place.url).lstrip("/") for dataset, _ in datasets]
    dataset, attributes = datasets[choice.pick(str(place), "series", len(datasets), labels)]
    array, count = N5Array.of(dataset, choice), len(attributes["dimensions"])

    stated = attributes.get("pixelResolution")  # the N5 viewer's; the other form is Neuroglancer's
    sizes, units = attributes.get("resolution", []), attributes.get("units", [])
    if isinstance(stated, dict):
        sizes, units = stated["dimensions"], [stated.get("unit")] * count
    if not len(sizes) == len(units) == count:
        return Contents(array, files=(dataset,))
    sizes = np.multiply(sizes, _attributes(dataset).get("downsamplingFactors", 1))
    return Contents(array, array.view.of(list(map(micrometres, sizes, units))[::-1]), files=(dataset,))


def _datasets(place: StorePath, inherited: dict[str, Any]) -> Iterator[tuple[StorePath, dict[str, Any]]]:
    """Each with its attributes over those of its groups. Of a pyramid, only the finest level."""
    attributes = inherited | _attributes(place)
    if "dimensions" in attributes:
        yield place, attributes
        return
    names = place.names()
    for name in ["s0"] if "s0" in names else names:
        if not (place / name).is_file():
            yield from _datasets(place / name, attributes)


def _attributes(place: StorePath) -> dict[str, Any]:
    return (place / _ATTRIBUTES).read_json() if (place / _ATTRIBUTES).is_file() else {}
