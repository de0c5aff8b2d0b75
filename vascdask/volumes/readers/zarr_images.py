"""Reading Zarr v2 and v3 arrays, and OME-Zarr 0.4 and 0.5 images."""

from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.arrays import StoredArray, open_zarr
from vascdask.volumes.axes import choose_view
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.ome import OUR_KEY
from vascdask.volumes.units import micrometres
from vascdask.volumes.world import World

_MOST_WEB_IMAGES = 1000  # a server may answer every address with a page of its own


def read(place: StorePath, choice: Choice) -> Contents | StorePath | None:
    if (marker := _find_metadata(place)) is None:
        return None
    # A web server lists no folders, so there the metadata has to stand for the chunks.
    files = (marker if place.is_web else place,)
    document = marker.read_json()
    if marker.name == ".zarray" or document.get("node_type") == "array":
        array = open_zarr(place)
        names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
        view = choose_view(str(place), array.shape, names, choice)  # type: ignore[arg-type]
        return Contents(StoredArray(place, view), files=files)

    attributes, ome = _split_attributes(marker, document)
    if "bioformats2raw.layout" in ome and (images := _numbered_images(place)):
        return place / images[choice.pick(str(place), "series", len(images))]
    if not ome.get("multiscales"):
        raise VascdaskError(f"{place} is a Zarr group, but no OME-Zarr image; name the image or array inside it")
    try:
        world = attributes.get(OUR_KEY, {}).get("world")
        return replace(_read_ome(place, ome, choice, files), world=world and World(**world))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise VascdaskError(f"{place} has no valid OME-Zarr 0.4 or 0.5 metadata: {error!r}") from error


def list_coarser_levels(finest: StoredArray, file: StorePath) -> list[tuple[StoredArray, np.ndarray]]:
    """The other levels of an image that `read` took from `file`, each with its voxel size in voxels of the finest."""
    group = file.parent if file.is_web else file
    if group == finest.place or (marker := _find_metadata(group)) is None:
        return []
    try:
        datasets = _split_attributes(marker, marker.read_json())[1]["multiscales"][0]["datasets"]
        ndim = open_zarr(finest.place).ndim
        scales = [_compose_transforms(each.get("coordinateTransformations") or [], ndim)[0] for each in datasets]
        levels = [StoredArray(group / each["path"], finest.view) for each in datasets]
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise VascdaskError(f"{group} describes its coarser levels wrongly: {error!r}") from error
    factors = [np.array(finest.view.of(tuple(scale / scales[0]))) for scale in scales]
    return [(level, factor) for level, factor in zip(levels, factors, strict=True) if factor.prod() > 1]


def _split_attributes(marker: StorePath, document: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """All of a group's attributes, and OME's among them."""
    attributes = document.get("attributes", {}) if marker.name == "zarr.json" else document
    return attributes, attributes.get("ome", attributes)


def _find_metadata(place: StorePath) -> StorePath | None:
    return next((place / name for name in ("zarr.json", ".zarray", ".zattrs") if (place / name).is_file()), None)


def _numbered_images(place: StorePath) -> list[str]:
    """bioformats2raw numbers its images from 0. A web server lists no folders, so there each number is tried."""
    if place.is_web:
        return list(takewhile(lambda name: _find_metadata(place / name), map(str, range(_MOST_WEB_IMAGES))))
    return sorted(filter(str.isdecimal, place.names()), key=int)


def _read_ome(place: StorePath, ome: dict[str, Any], choice: Choice, files: tuple[StorePath, ...]) -> Contents:
    multiscale = ome["multiscales"][0]
    axes, finest = multiscale["axes"], multiscale["datasets"][0]
    level = place / finest["path"]
    shape = open_zarr(level).shape
    if len(axes) != len(shape):
        raise ValueError(f"{len(axes)} axes are named for an array of {len(shape)}")
    names = [axis["type"] if axis.get("type") in ("channel", "time") else axis["name"] for axis in axes]
    channel_names = [channel.get("label") for channel in ome.get("omero", {}).get("channels", [])]
    view = choose_view(str(place), shape, names, choice, channel_names)

    steps = [step for owner in (finest, multiscale) for step in owner.get("coordinateTransformations") or []]
    scale, translation = _compose_transforms(steps, len(shape))
    is_scaled = any(step["type"] == "scale" for step in steps)
    return Contents(
        StoredArray(level, view),
        tuple(micrometres(scale[axis], axes[axis].get("unit")) if is_scaled else None for axis in view.axes),
        tuple(micrometres(translation[axis], axes[axis].get("unit")) for axis in view.axes),
        files,
    )


def _compose_transforms(steps: list[dict[str, Any]], ndim: int) -> tuple[np.ndarray, np.ndarray]:
    """Transformations, applied in order, as one scale followed by one translation."""
    scale, translation = np.ones(ndim), np.zeros(ndim)
    for step in steps:
        if step["type"] == "scale":
            factors = np.array(step["scale"], float).reshape(ndim)
            scale, translation = scale * factors, translation * factors
        elif step["type"] == "translation":
            translation = translation + np.array(step["translation"], float).reshape(ndim)
        elif step["type"] != "identity":
            raise ValueError(f"a transformation of type {step['type']}")
    if not np.isfinite(translation).all():
        raise ValueError("a translation that is not finite")
    return scale, translation
