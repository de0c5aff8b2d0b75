"""The state of a Neuroglancer that shows a graph's annotations, its image and its mask."""

from contextlib import suppress
from typing import Any
from urllib.parse import quote
from urllib.request import url2pathname

import numpy as np

from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.results.formats.neuroglancer.annotations import ANNOTATIONS_NAME, DIMENSIONS
from vascdask.results.result import MASK_NAME, Result, locate_volumes
from vascdask.volumes.choices import Choice
from vascdask.volumes.rasters import Frame
from vascdask.volumes.readers import zarr_images

VIEW_NAME = "view.json"
PANEL_PIXELS = 400  # the shorter side of a panel in a small window, into which the whole graph fits
SECTION_DEPTH_UM = 20  # a section shows the centrelines within a few capillaries' widths of it
# Pixels between segments, which set how many are fetched. For a section, that is all those of the cells that it cuts.
SPACINGS = {"projectionAnnotationSpacing": 4, "crossSectionAnnotationSpacing": 24}
# From blue capillaries of 2 µm radius to red trunks of 32 µm, which are also drawn wider.
SHADER = """void main() {
  float size = clamp(log2(prop_mean_radius_um() / 2.0) / 4.0, 0.0, 1.0);
  setColor(mix(vec3(0.1, 0.7, 1.0), vec3(1.0, 0.2, 0.1), size));
  setLineWidth(1.0 + 3.0 * size);
  setEndpointMarkerSize(0.0);
  setEndpointMarkerBorderWidth(0.0);
}
"""


def write_view(result: Result | None, image: StorePath | None, staged: StorePath, folder: StorePath) -> list[str]:
    """Add the view to an export in `staged`, which will be moved to `folder`. Returns notes."""
    info = (staged / ANNOTATIONS_NAME / "info").read_json()
    low, high = np.array([info["lower_bound"], info["upper_bound"]])
    layers, notes = _list_volume_layers(result, image) if result else ([], [])
    source = _annotations_source(folder)
    layers.append({"type": "annotation", "name": ANNOTATIONS_NAME, "source": source, "shader": SHADER})
    layers[-1] |= SPACINGS
    state = {
        "dimensions": DIMENSIONS,
        "position": ((low + high) / 2).tolist(),
        "crossSectionScale": (high - low).max() / PANEL_PIXELS,
        "crossSectionDepth": SECTION_DEPTH_UM,
        "projectionScale": np.linalg.norm(high - low),
        "showSlices": False,
        "showAxisLines": False,
        "layout": "4panel",
        "layers": layers,
    }
    (staged / VIEW_NAME).write_json(state)
    return [f"`vascdask serve {folder}` opens it in Neuroglancer", *notes]


def read_view(folder: StorePath) -> tuple[dict[str, Any], list[StorePath]]:
    """The state, with the annotations where the export is now; and the folder of each layer."""
    if not (file := folder / VIEW_NAME).is_file():
        raise VascdaskError(f"{folder} has no {VIEW_NAME}; make it with `vascdask export RESULT NAME.precomputed`")
    with explain_failure(f"cannot read {file}"):
        state, places = file.read_json(), []
        for layer in state["layers"]:
            if layer["name"] == ANNOTATIONS_NAME:
                layer["source"] = _annotations_source(folder)
            url = layer["source"].rpartition("|")[0]
            places.append(StorePath.of(url2pathname(url.removeprefix("file://")) if url.startswith("file:") else url))
    return state, places


def check_image(image: StorePath, frame: Frame | None) -> StorePath:
    """The image that the user gave for the view."""
    if not frame:
        raise VascdaskError("--image is for a result; this graph was traced in no image")
    if not (found := _find_image(image, frame)):
        raise VascdaskError(
            f"{image} is no OME-Zarr image with the shape, voxel size and origin of the traced one; "
            "make it with `vascdask convert`, and any --voxel-size that the run had"
        )
    return found


def _find_image(place: StorePath, frame: Frame) -> StorePath | None:
    """The OME-Zarr image at this place, if its own voxel size and origin lay it under the graph."""
    choice = Choice(series=frame.series, or_first=True)
    while isinstance(contents := zarr_images.read(place, choice), StorePath):
        place = contents  # one series of several
    if contents is None or None in contents.voxel_size:
        return None
    size, origin = np.array(contents.voxel_size), np.array([position or 0 for position in contents.origin])
    parts = (frame.shape, frame.origin), (frame.whole_shape or frame.shape, frame.whole_origin)
    is_there = any(
        tuple(contents.array.shape) == tuple(shape) and (np.abs(origin - corner) < size / 2).all()
        for shape, corner in parts
    )
    return place if is_there and (np.abs(size - frame.voxel_size) * contents.array.shape < size / 2).all() else None


def _list_volume_layers(result: Result, image: StorePath | None) -> tuple[list[dict[str, Any]], list[str]]:
    """The image, which is the traced one unless it is given, and the mask. Also gives notes."""
    if not (frame := Frame.of(result.summary)):
        return [], []
    settings, layers, notes, mask = result.summary["settings"], list[dict[str, Any]](), [], None
    if not image and frame.name != "array":
        with suppress(VascdaskError, OSError, ValueError):  # the graph is worth showing without it
            image = _find_image(StorePath.of(frame.name), frame)
    if not settings["segmented"]:
        with suppress(VascdaskError):  # an oriented copy of 0.2.0 may have lost it
            mask = locate_volumes(result.folder, result.summary) / MASK_NAME
    if image:
        layers.append({"type": "image", "name": "image", "source": f"{_address(image)}|zarr:"})
        if limits := _display_range(settings):
            layers[0]["shaderControls"] = {"normalized": {"range": limits}}
        if settings.get("channel") is not None or settings.get("time") is not None:
            notes.append("choose the image's channel and time in Neuroglancer")
    else:
        notes.append("the view has no image; convert the input to OME-Zarr, and give that with --image")
    if mask and mask.names():
        layers.append({"type": "segmentation", "name": "mask", "source": f"{_address(mask)}|zarr:"})
        layers[-1]["visible"] = not image
    return layers, notes


def _display_range(settings: dict[str, Any]) -> list[float] | None:
    """From the background to half as bright again as a vessel, where the run knows those in the image's own values."""
    if settings["segmented"]:
        return [0, 1]
    background, contrast = settings.get("background"), settings.get("contrast")
    if background is None or contrast is None or settings.get("dark-vessels") or isinstance(settings["channel"], list):
        return None
    return [background, background + 1.5 * contrast]


def _annotations_source(folder: StorePath) -> str:
    return f"{_address(folder / ANNOTATIONS_NAME)}|neuroglancer-precomputed:"


def _address(place: StorePath) -> str:
    """The URL of a folder. Neuroglancer decodes escapes in it, and a web address has them already."""
    return f"{place.path.as_uri() if place.path else place.url if place.is_web else quote(place.url, ':/')}/"
