"""Any input as a z, y, x array with a known voxel size."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import numpy as np

from vascdask.core.boxes import Box
from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.channels import Weights, combine_channels
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.cropping import box_of_roi, crop_array
from vascdask.volumes.fingerprints import Description, fingerprint
from vascdask.volumes.readers import in_memory
from vascdask.volumes.readers.registry import read_stored_volume
from vascdask.volumes.units import Triple, check_proportions, check_voxel_size, is_size
from vascdask.volumes.world import MOST_SHEAR_DEGREES, World

Channels = int | Sequence[int] | None

MOST_VOXELS = 2 * 10**13  # 40 TB at 16 bits; the process that starts a run keeps a record of every chunk


@dataclass(frozen=True)
class Source:
    """An opened input. Voxel `i` has its centre at `origin + i * voxel_size`, all z, y, x in micrometres.

    `array` has `shape`, `dtype` (in native byte order) and 3-D slicing, and can be pickled. It is a `StoredArray` for
    Zarr, a `LazyArray` for other files, and otherwise the caller's NumPy or Dask array. `chosen` has the `channel`,
    `time`, `series` and any `roi` that open it again.
    """

    array: Any
    voxel_size: Triple
    origin: Triple
    name: str
    files: tuple[StorePath, ...] = ()
    world: World | None = None
    chosen: dict[str, Any] = field(default_factory=dict)
    channel_weights: Weights = None
    whole_shape: Sequence[int] | None = None  # before any crop

    def identity(self) -> dict[str, Any]:
        """What tells this input from any other, and from itself after a change; and where it lies in the world."""
        if self.files:
            with explain_failure(f"cannot list {self.name}"):
                mark = fingerprint(self.files, self.array.describe())
        else:
            from dask.tokenize import tokenize

            mark = tokenize(self.array)
        facts = dict[str, Any](name=self.name, shape=[*self.array.shape], dtype=str(self.array.dtype), fingerprint=mark)
        if self.world:
            facts |= {"affine": self.world.affine(self.voxel_size, self.origin), "affine_unit": self.world.unit}
        return facts | ({"channel_weights": [*self.channel_weights]} if self.channel_weights else {})

    def placement(self) -> dict[str, Any]:
        """What else is needed to lay another volume over this one. It is no part of the identity."""
        whole_shape = [*map(int, self.whole_shape or self.array.shape)]
        return {"whole_shape": whole_shape, "space": self.world.space if self.world else None}

    def cropped(self, box: Box) -> "Source":
        """Each voxel keeps its position, both in micrometres and in the world."""
        z, y, x = (self.origin + np.multiply(box.start, self.voxel_size)).tolist()
        world = self.world
        if world:
            steps, offset = np.array(world.matrix)[:, :3], np.dot(world.matrix, [*box.start, 1])
            world = World.of(steps.T, offset, world.unit, world.space)
        roi = [end for ends in zip(box.start, box.stop, strict=True) for end in ends]
        array, chosen = crop_array(self.array, box), self.chosen | {"roi": roi}
        return replace(self, array=array, origin=(z, y, x), world=world, chosen=chosen, whole_shape=self.array.shape)


def open_source(
    source: Any,
    voxel_size: Sequence[float] | None = None,
    *,
    channel: Channels = None,
    time: int | None = None,
    series: int | str | None = None,
    roi: Sequence[int] | None = None,
    is_mask: bool = False,
) -> Source:
    """Open a path, a URL, or a NumPy, Dask or xarray array. See `run` for the arguments.

    No voxels are read, but for a sample to weigh several channels by. Those of a mask are not weighed, but united.
    """
    given = None if voxel_size is None else check_voxel_size(voxel_size)
    channels: list[Any] = (list(dict.fromkeys(channel)) or [None]) if isinstance(channel, Iterable) else [channel]
    name, parts = name_of(source), [read_contents(source, Choice(one, time, series)) for one in channels]
    contents, weights = parts[0], None
    size = check_proportions(name, given) if given else stated_voxel_size(name, contents)
    if len(parts) > 1:
        array, weights = combine_channels(name, [part.array for part in parts], is_mask)
        contents = replace(contents, array=array, files=tuple(dict.fromkeys(f for part in parts for f in part.files)))
    z, y, x = (position or 0.0 for position in contents.origin)
    chosen = {"channel": channels if len(parts) > 1 else channels[0], "time": time, "series": series}
    whole = Source(contents.array, size, (z, y, x), name, contents.files, contents.world, chosen, weights)
    opened = whole if roi is None else whole.cropped(box_of_roi(roi, whole.array.shape))
    check_size(name, opened.array.shape)
    return opened


def check_size(name: str, shape: Sequence[int]) -> None:
    if prod(map(int, shape)) > MOST_VOXELS:
        raise VascdaskError(
            f"{name} is too large: it has {' x '.join(f'{count:,}' for count in shape)} voxels, and the limit is "
            f"{MOST_VOXELS:,} in all. If its header is right, trace a part with --roi"
        )


def path_of(source: Any) -> str | None:
    """The full path or URL, if this is one."""
    return str(StorePath.of(source)) if isinstance(source, str | os.PathLike | StorePath) else None


def name_of(source: Any) -> str:
    return path_of(source) or "array"


def list_paths(*sources: Any) -> list[StorePath]:
    return [StorePath.of(path) for path in map(path_of, sources) if path]


def identify_volume(source: Any) -> str:
    """A text that changes whenever a file, a folder or an array does."""
    if path := path_of(source):
        with explain_failure(f"cannot read {path}"):
            return fingerprint([StorePath.of(path)], Description("Volume", {}))
    from dask.tokenize import tokenize

    return tokenize(source)


def read_contents(source: Any, choice: Choice) -> Contents:
    contents = read_stored_volume(StorePath.of(source), choice) if path_of(source) else in_memory.read(source, choice)
    name, dtype = name_of(source), contents.array.dtype
    choice.check_rest(name)
    if dtype.kind not in "buif":
        raise VascdaskError(f"{name} holds {dtype} values, and a volume must hold integers, real numbers or booleans")
    return contents


def stated_voxel_size(name: str, contents: Contents) -> Triple:
    if contents.world and (shear := contents.world.shear_degrees) > MOST_SHEAR_DEGREES:
        raise VascdaskError(
            f"the axes of {name} are sheared by {shear:.0f}°, which would make lengths wrong; resample or deskew it "
            "first, or pass --voxel-size Z Y X to take them as square"
        )
    unknown = [axis for axis, size in zip("zyx", contents.voxel_size, strict=True) if not is_size(size)]
    if not unknown:
        return check_proportions(name, check_voxel_size(contents.voxel_size))
    fault = f"gives no voxel size along {', '.join(unknown)}"
    if contents.world and not contents.world.unit:
        fault = f"gives a spacing of {' '.join(f'{length:g}' for length in contents.world.spacing)}, but no unit"
    elif contents.world and contents.world.is_blank:
        fault = "gives a spacing of 1 mm and no offset, which is what ITK writes when it is told no voxel size"
    raise VascdaskError(f"{name} {fault}; pass --voxel-size Z Y X, in micrometres")
