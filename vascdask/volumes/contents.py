"""What the reader of a format hands back."""

from dataclasses import dataclass
from typing import Any

from vascdask.core.storage import StorePath
from vascdask.volumes.world import World


@dataclass(frozen=True)
class Contents:
    """A lazy z, y, x array and what the input says of it, in micrometres; None where it says nothing.

    `files` are the files and folders whose change means that the voxels may have changed; none for an array.
    """

    array: Any
    voxel_size: tuple[float | None, ...] = (None, None, None)
    origin: tuple[float | None, ...] = (None, None, None)
    files: tuple[StorePath, ...] = ()
    world: World | None = None
