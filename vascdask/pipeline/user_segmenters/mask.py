"""`--mask`: a mask or a probability map that lies on the voxels of the image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vascdask.core.boxes import Box
from vascdask.core.storage import StorePath
from vascdask.engine.copying import copy_to_zarr
from vascdask.engine.runner import StageRunner
from vascdask.errors import VascdaskError
from vascdask.pipeline.job import Job
from vascdask.settings import Settings
from vascdask.volumes import Source
from vascdask.volumes.arrays import StoredArray
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.cropping import box_of_roi, crop_array
from vascdask.volumes.fingerprints import Description
from vascdask.volumes.lazy import LazyArray, read_regions
from vascdask.volumes.masks import mask_of
from vascdask.volumes.regions import Region
from vascdask.volumes.source import name_of, read_contents
from vascdask.volumes.units import is_size
from vascdask.volumes.world import World

SAME_SIZE = 0.01  # relative; formats round a voxel size differently, but by less than this


@dataclass(frozen=True)
class GivenMask:
    """`source` has the shape, the voxel size and the origin of the image that is traced."""

    source: Source
    threshold: float | None
    labels: tuple[int, ...] | None

    @classmethod
    def open(cls, mask: Any, channel: int | None, image: Source, settings: Settings, is_sized: bool) -> "GivenMask":
        """With `is_sized`, the user gave the voxel size, which overrides that of both files."""
        name = name_of(mask)
        options = {"channel": "--mask-channel"} | {role: f"vascdask convert --{role}" for role in ("time", "series")}
        choice = Choice(channel, options=options)
        if image.files and name == image.name:  # the mask is another channel of the image's own file
            choice = replace(choice, time=image.chosen["time"], series=image.chosen["series"])
        contents = read_contents(mask, choice)
        array = _fit_to_image(f"the mask {name}", contents.array, image)
        _check_directions(f"the mask {name}", contents.world, image.world)
        if not is_sized:
            _check_voxel_size(f"the mask {name}", contents, image)
        source = Source(array, image.voxel_size, image.origin, name, contents.files, chosen={"channel": channel})
        return cls(source, settings.threshold, settings.labels)

    @property
    def files(self) -> tuple[StorePath, ...]:
        return self.source.files

    @property
    def options(self) -> dict[str, Any]:
        return {"mask": self.source.name, "mask_channel": self.source.chosen["channel"]}

    @property
    def vessels(self) -> Any:
        """The mask as booleans. Only a NumPy array is read now."""
        array = self.source.array
        if isinstance(array, np.ndarray):
            return self.choose_vessels(array)
        if not hasattr(array, "place"):
            rule = replace(self, source=replace(self.source, array=None))  # or each block would carry the whole array
            return array.map_blocks(rule.choose_vessels, meta=np.empty((0, 0, 0), bool))
        return _Vessels(array.place, array.shape, np.dtype(bool), array.chunks, self)

    def choose_vessels(self, values: np.ndarray) -> np.ndarray:
        try:
            return mask_of(values, self.threshold, self.labels)
        except VascdaskError:
            raise VascdaskError(
                f"the mask {self.source.name} is graded from {np.nanmin(values):g} to {np.nanmax(values):g}, like a "
                "probability map or an image; give --threshold LEVEL"
            ) from None

    def identity(self) -> dict[str, Any]:
        return self.source.identity()

    def for_part(self, part: Source) -> "GivenMask":
        start = np.rint(np.subtract(part.origin, self.source.origin) / part.voxel_size)
        voxels = np.asarray(self.source.array[Box.of(part.array.shape, start).slices])
        return replace(self, source=replace(self.source, array=voxels, origin=part.origin))

    def store_mask(self, job: Job, runner: StageRunner, folder: StorePath) -> StoredArray:
        return copy_to_zarr(self.vessels, folder / "mask.zarr", folder / "copied", runner)


@dataclass(frozen=True)
class _Vessels(LazyArray):
    mask: GivenMask

    @property
    def is_stream(self) -> bool:
        return getattr(self.mask.source.array, "is_stream", False)

    def describe(self) -> Description:
        return self._describe_as("Vessels", {"of": self.mask.source.array.describe()})

    def _read_blocks(self, regions: list[Region]) -> Iterator[np.ndarray]:
        return map(self.mask.choose_vessels, read_regions(self.mask.source.array, regions))


def _fit_to_image(name: str, array: Any, image: Source) -> Any:
    """With --roi, the mask may be of the whole image or of that box alone."""
    shape, traced = tuple(array.shape), tuple(image.array.shape)
    whole = tuple(image.whole_shape or traced)
    if shape == traced:
        return array
    if shape == whole:
        return crop_array(array, box_of_roi(image.chosen["roi"], whole))
    of_roi = f", of which --roi has {_format(traced)}" * (traced != whole)
    remedy = "its axes seem to be in another order" if sorted(shape) == sorted(whole) else "it must lie on those voxels"
    raise VascdaskError(f"{name} has {_format(shape)} voxels, and the image {_format(whole)}{of_roi}; {remedy}")


def _check_voxel_size(name: str, contents: Contents, image: Source) -> None:
    """A mask that a script saved often states no size, or ITK's 1 mm."""
    if contents.world and contents.world.is_blank:
        return
    stated = [own if is_size(own) else size for own, size in zip(contents.voxel_size, image.voxel_size, strict=True)]
    if not np.allclose(np.array(stated, float), image.voxel_size, SAME_SIZE, 0):
        raise VascdaskError(
            f"{name} has voxels of {_format(stated)} µm, and the image of {_format(image.voxel_size)}; "
            "if they are the same voxels, give their size with --voxel-size Z Y X"
        )


def _check_directions(name: str, own: World | None, image: World | None) -> None:
    """Tools for NIfTI and NRRD may store a volume mirrored, and say so in its header.

    A header with steps of 1 or with no offset was probably made up by a script, and is not believed.
    """
    if not (own and image and own.space and image.space) or {own.spacing, image.spacing} & {(1, 1, 1)}:
        return
    signs = np.where([a == b for a, b in zip(own.space, image.space, strict=True)], 1, -1)[:, None]
    steps, others = (np.array(world.matrix)[:, :3] / world.spacing for world in (own, image))
    if ((signs * steps * others).sum(0) < 0).any() and np.array(own.matrix)[:, 3].any():
        raise VascdaskError(f"{name} is stored mirrored, says its header; save it in the orientation of the image")


def _format(values: Sequence[Any]) -> str:
    return " x ".join(f"{value:g}" for value in values)
