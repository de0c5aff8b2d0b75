"""The output folder of brainreg: where its volumes lie in the image, and what BrainGlobe knows of their atlas."""

import os
import re
from collections.abc import Sequence
from configparser import ConfigParser
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes import open_source
from vascdask.volumes.rasters import Frame, Raster

RECORD_NAME = "brainreg.json"
SIZE_OPTION = "pass --atlas-voxel-size Z Y X, in micrometres"
# BrainGlobe names the side on which each axis starts. Its atlases, and so brainreg's volumes, are "asr".
ATLAS_AXES = ("ap", "si", "rl")


@dataclass(frozen=True)
class BrainGlobeAtlas:
    """What is known here of one of BrainGlobe's atlases. `resolution` is in micrometres, along the atlas's axes."""

    resolution: Sequence[float] | None
    names: Path | None = None

    @classmethod
    def find(cls, name: str) -> "BrainGlobeAtlas":
        """The latest installed version. Failing that, the name gives the first axis's resolution, and as a rule all."""
        folder = _brainglobe_folder()
        store = folder / "brainglobe-atlasapi"  # from version 3 of that package
        with explain_failure(f"cannot read the atlas {name} in {folder}"):
            if found := _latest([*store.glob("atlases/*/*/manifest.json")], rf"/{re.escape(name)}/([\d_]+)"):
                manifest = StorePath.of(found).read_json()
                names = store / manifest["terminology"]["location"].lstrip("/") / "terminology.csv"
                return cls(manifest["resolution"], names)
            found = _latest([*folder.glob("*/structures.csv")], rf"/{re.escape(name)}_v([\d.]+)")
            if found and (metadata := found.with_name("metadata.json")).is_file():
                return cls(StorePath.of(metadata).read_json()["resolution"], found)
        stated = re.search(r"_(\d+(?:\.\d+)?)um$", name)
        return cls([float(stated[1])] * 3 if stated else None, found)


@dataclass(frozen=True)
class BrainregRun:
    """The arguments of a run. `orientation` and `voxel_sizes` are along the axes of the array that brainreg loaded."""

    folder: StorePath
    atlas_name: str
    atlas: BrainGlobeAtlas
    orientation: str
    voxel_sizes: Sequence[float] | None
    input: str  # the path that the command was given; empty for a layer in napari

    @classmethod
    def open(cls, folder: StorePath) -> "BrainregRun":
        with explain_failure(f"cannot read {folder / RECORD_NAME}"):
            record = (folder / RECORD_NAME).read_json()
            name, orientation = str(record.get("atlas", "")), str(record.get("orientation", "")).lower()
            sizes = np.array(record["voxel_sizes"][:3], float).reshape(3).tolist() if "voxel_sizes" in record else None
        if len(orientation) != 3 or not all(set(sides) & set(orientation) for sides in ATLAS_AXES):
            raise VascdaskError(
                f"the orientation in {RECORD_NAME} must be three letters such as psl, not {orientation!r}"
            )
        return cls(folder, name, BrainGlobeAtlas.find(name), orientation, sizes, str(record.get("image_paths") or ""))

    def open_volume(self, name: str, voxel_size: Sequence[float] | None, frame: Frame | None) -> Raster:
        """The registered "atlas" or "hemispheres". They span all that brainreg loaded, but have the atlas's axes."""
        array = open_source(self.folder / f"registered_{name}.tiff", (1, 1, 1)).array
        order, sides = self._atlas_axes[self._image_axes], np.array([*self.orientation])[self._image_axes]
        shape = np.take(array.shape, order)
        if voxel_size:
            size = np.array(voxel_size)
            first = size / 2 + (frame.corner_for(size * shape, size) if frame else 0)
        elif frame:
            size, first = self._span_image(shape, frame)
        else:
            raise VascdaskError(f"the graph has no image for brainreg's volumes to span; {SIZE_OPTION}")
        flipped = sides != [ATLAS_AXES[axis][0] for axis in order]
        axes = np.zeros((3, 3))
        axes[range(3), order] = np.where(flipped, -size, size)
        return Raster(array, axes, first + flipped * size * (shape - 1))

    @property
    def _is_nifti(self) -> bool:
        return self.input.endswith((".nii", ".nii.gz"))

    @property
    def _image_axes(self) -> slice:
        """Takes the loaded axes to our z, y and x. brainreg loads a NIfTI as x, y, z."""
        return slice(None, None, -1 if self._is_nifti else 1)

    @property
    def _atlas_axes(self) -> np.ndarray:
        """The atlas's axis for each loaded one."""
        return np.array([axis for side in self.orientation for axis, sides in enumerate(ATLAS_AXES) if side in sides])

    def _scale_factors(self, sizes: np.ndarray) -> np.ndarray:
        """By how much brainreg 1.0 resampled each loaded axis, which depends on how it was given the image."""
        if self._is_nifti:
            return np.ones(3)
        if self.atlas.resolution is None:
            raise VascdaskError(f"the atlas {self.atlas_name!r} is not installed; install it, or {SIZE_OPTION}")
        resolution = np.take(self.atlas.resolution, self._atlas_axes)
        if not self.input:
            return sizes[[0, 2, 2]] / resolution[[0, 1, 1]]
        return (sizes / resolution)[[0, 2, 1] if self.input.endswith((".tif", ".tiff")) else [0, 1, 2]]

    def _span_image(self, shape: np.ndarray, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
        """The voxel size of a volume of this z, y, x shape, and the centre of its voxel nearest the image's origin.

        brainreg may have loaded the whole image or the traced part, or another channel of either at another resolution.
        """
        given = np.array(self.voxel_sizes)[self._image_axes] if self.voxel_sizes else frame.voxel_size
        factors = self._scale_factors(given[self._image_axes])[self._image_axes]
        regions = [(frame.origin, frame.shape)]
        if frame.whole_shape:
            regions.append((frame.whole_origin, tuple(frame.whole_shape)))
        misfit, origin, extent, loaded = min(
            (
                # In units of what rounding explains: half a voxel of the atlas, and one of the loaded image.
                (np.max(np.abs(extent / loaded * factors - shape) / (0.5 + factors)), origin, extent, loaded)
                for origin, counts in regions
                for extent in [frame.voxel_size * counts]
                for loaded in (frame.voxel_size, given)
            ),
            key=lambda fit: fit[0],
        )
        if misfit > 1:
            sizes, spans = (" ".join(f"{x:.5g}" for x in row) for row in (given / factors, shape * given / factors))
            unknown = "" if self.atlas.names else f" (if {self.atlas_name}, which is not installed, has cubic voxels)"
            raise VascdaskError(
                f"{self.folder} does not span the traced image: it covers {spans} µm in z, y, x{unknown}. If it is "
                f"this image's, and starts at the corner of the whole of it, pass --atlas-voxel-size {sizes}"
            )
        size, corner = extent / shape, origin - frame.voxel_size / 2
        first = corner + size / 2
        if self.input and factors[0] != 1 and shape[0] > 1:  # along z, the command keeps the end planes in place
            size[0], first[0] = (extent[0] - loaded[0]) / (shape[0] - 1), corner[0] + loaded[0] / 2
        return size, first


def _brainglobe_folder() -> Path:
    settings, folder = ConfigParser(), os.environ.get("BRAINGLOBE_CONFIG_DIR", Path.home() / ".config" / "brainglobe")
    with explain_failure(f"cannot read BrainGlobe's settings in {folder}"):
        settings.read(Path(folder, "bg_config.conf"))
        return Path(settings.get("default_dirs", "brainglobe_dir", fallback=Path.home() / ".brainglobe"))


def _latest(files: list[Path], folder_pattern: str) -> Path | None:
    """Of the files whose folder's path ends in the pattern, the one in which its group is the highest version."""
    matches = {file: match for file in files if (match := re.search(f"{folder_pattern}$", file.parent.as_posix()))}
    return max(matches, key=lambda file: [*map(int, re.findall(r"\d+", matches[file][1]))], default=None)
