"""Which axes of an image are z, y and x, and which channel and time to take from the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vascdask.errors import VascdaskError
from vascdask.volumes.choices import Choice
from vascdask.volumes.fingerprints import Description

_ROLES = {"c": "channel", "ch": "channel", "channels": "channel", "t": "time"}


class NoVolume(VascdaskError):
    """A sound image that has fewer than three dimensions."""


@dataclass(frozen=True)
class AxisView:
    """A volume within an image: the axes that are z, y and x, and the position on each other axis, in order."""

    axes: tuple[int, ...]
    index: tuple[int, ...]

    def describe(self) -> Description:
        return Description("View", {"axes": self.axes, "index": self.index})

    def of(self, per_axis: Sequence) -> tuple:
        """The entries for z, y and x."""
        return tuple(per_axis[axis] for axis in self.axes)

    def stored_region(self, region: Sequence[slice]) -> tuple[slice, ...]:
        """A z, y, x region as a slice of every stored axis."""
        spans, fixed = dict(zip(self.axes, region, strict=True)), (slice(i, i + 1, 1) for i in self.index)
        return tuple(spans[axis] if axis in spans else next(fixed) for axis in range(3 + len(self.index)))

    def to_zyx(self, block: np.ndarray) -> np.ndarray:
        """Reorder a block that `stored_region` picked, and drop its other axes."""
        return np.moveaxis(block, self.axes, (0, 1, 2)).reshape(self.of(block.shape))


ZYX = AxisView((0, 1, 2), ())  # of an array that has only these axes, in this order


def choose_view(
    name: str,
    shape: Sequence[int],
    axis_names: Sequence[object] | None,
    choice: Choice,
    channel_names: Sequence[str | None] = (),
) -> AxisView:
    """Axes are known by their names. Those of z, y and x that no axis is named for go to the last unknown ones.

    Of four axes, an unknown first or last one counts channels if it is the shortest, as the classes of a network do.
    """
    roles = [_ROLES.get(role, role) for role in (str(axis).lower() for axis in axis_names or [None] * len(shape))]
    unknown = [axis for axis, role in enumerate(roles) if role not in ("z", "y", "x", "channel", "time")]
    long = [axis for axis, role in enumerate(roles) if shape[axis] > 1 and role != "time"]
    if len(long) == 4 and "channel" not in roles:
        shortest, second = sorted(long, key=lambda axis: shape[axis])[:2]
        if shortest in {long[0], long[-1]} & {*unknown} and shape[shortest] < shape[second]:
            roles[shortest] = "channel"
            unknown.remove(shortest)
    unknown.sort(key=lambda axis: shape[axis] > 1)  # an axis of one position is taken last
    for role in "xyz":
        if role not in roles and unknown:
            roles[unknown.pop()] = role
    axes = tuple(roles.index(role) for role in "zyx" if role in roles)
    sizes = " × ".join(map(str, shape))
    if 0 in shape:
        raise VascdaskError(f"{name} holds no voxels ({sizes})")
    if len(axes) < 3 or any(shape[axis] == 1 for axis in axes):
        stacked = [role for role, size in zip(roles, shape, strict=True) if role in ("channel", "time") and size > 1]
        hint = f"; if its {stacked[0]} axis is really z, save it again as such" if stacked else ""
        raise NoVolume(f"{name} is 2-D or less ({sizes}), and a 3-D volume is needed{hint}")

    positions = {
        roles.index(role): choice.pick(name, role, shape[roles.index(role)], labels)
        for role, labels in (("channel", channel_names), ("time", ()))
        if role in roles
    }
    others = [axis for axis in range(len(shape)) if axis not in axes]
    if any(shape[axis] > 1 and axis not in positions for axis in others):
        raise VascdaskError(f"{name} has {len(shape)} axes ({sizes}) and does not say which are channel and time")
    return AxisView(axes, tuple(positions.get(axis, 0) for axis in others))
