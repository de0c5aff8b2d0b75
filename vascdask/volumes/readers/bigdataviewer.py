"""BigDataViewer's XML, over HDF5 or N5. Each tile, angle and illumination is a series; nothing is fused."""

from collections import defaultdict
from dataclasses import replace
from xml.etree.ElementTree import Element, fromstring

import numpy as np

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.axes import choose_view
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.files import find_companion
from vascdask.volumes.lazy import LazyArray
from vascdask.volumes.readers.hdf5 import Hdf5Array, open_hdf5
from vascdask.volumes.readers.n5 import N5Array
from vascdask.volumes.units import micrometres, unit_symbol
from vascdask.volumes.world import World

_SPACING_TOLERANCE = 0.05  # relative; what registering a view may add to its calibration


def read(place: StorePath, choice: Choice) -> Contents:
    root = fromstring(place.read())
    stored = [*root.iterfind(".//ImageLoader/hdf5"), *root.iterfind(".//ImageLoader/n5")]
    if root.tag != "SpimData" or not stored:
        raise VascdaskError(f"{place} is not the XML of a BigDataViewer image in HDF5 or N5")
    setup = _setup(str(place), root, choice)
    views = {
        int(view.attrib["timepoint"]): view
        for view in root.iterfind(f".//ViewRegistration[@setup='{setup.findtext('id')}']")
    }
    time = sorted(views)[choice.pick(str(place), "time", len(views))]
    number, data = int(setup.findtext("id", "")), find_companion(place, (stored[0].text or "").strip())

    array: LazyArray
    if stored[0].tag == "n5":
        array = N5Array.of(data / f"setup{number}/timepoint{time}/s0", choice)
    else:
        with open_hdf5(data) as file:
            path = f"t{time:05d}/s{number:02d}/0/cells"
            array = Hdf5Array.of(data, file, path, choose_view(str(place), file[path].shape, None, choice))
            if array.dtype == np.int16 and "dataType" not in file[f"s{number:02d}"].attrs:
                array = replace(array, dtype=np.dtype(np.uint16))  # Java has no unsigned types

    unit, sizes = setup.findtext("voxelSize/unit"), setup.findtext("voxelSize/size", "0 0 0").split()[::-1]
    matrix = np.eye(4)
    for step in views[time].iterfind("ViewTransform/affine"):  # the last is applied first
        matrix = matrix @ np.array([*(step.text or "").split(), 0, 0, 0, 1], float).reshape(4, 4)
    world = World.of(matrix[:3, 2::-1].T, matrix[:3, 3], None)
    if np.allclose(world.spacing, np.array(sizes, float), _SPACING_TOLERANCE, 0):  # BigStitcher's world is in voxels
        world = replace(world, unit=unit_symbol(unit))
    return Contents(array, tuple(micrometres(size, unit) for size in sizes), files=(place, array.place), world=world)


def _setup(name: str, root: Element, choice: Choice) -> Element:
    """Setups that differ only in their channel are one series."""
    series = defaultdict(list)
    for setup in root.iterfind(".//ViewSetup"):
        traits = [f"{trait.tag} {trait.text}" for trait in setup.iterfind("attributes/*") if trait.tag != "channel"]
        series[", ".join(traits)].append(setup)
    setups = list(series.values())[choice.pick(name, "series", len(series), list(series))]
    return setups[choice.pick(name, "channel", len(setups), [setup.findtext("name") for setup in setups])]
