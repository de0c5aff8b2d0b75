"""Which axes of an image are z, y and x, and which channel and time to take from the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

from vascdask.errors import VascdaskError

_ROLES = {"c": "channel", "ch": "channel", "channels": "channel", "t": "time"}
_LISTED_CHOICES = 12  # more are given as a range, to keep the message to a line


@dataclass(frozen=True)
class Choice:
    """The channel and the time point that the user asked for, counted from 0."""

    channel: int | None = None
    time: int | None = None


@dataclass(frozen=True)
class View:
    """A volume within an image: the axes that are z, y and x, and the position on each other axis, in order."""

    axes: tuple[int, ...]
    index: tuple[int, ...]


def choose_view(
    name: str,
    shape: Sequence[int],
    axis_names: Sequence[object] | None,
    choice: Choice,
    channel_names: Sequence[str | None] = (),
) -> View:
    """Axes are known by their names. Those of z, y and x that no axis is named for go to the last unknown ones."""
    roles = [_ROLES.get(role, role) for role in (str(axis).lower() for axis in axis_names or [None] * len(shape))]
    unknown = [axis for axis, role in enumerate(roles) if role not in ("z", "y", "x", "channel", "time")]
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
        raise VascdaskError(f"{name} is 2-D or less ({sizes}), and a 3-D volume is needed{hint}")

    positions = {}
    for role, wanted, labels in (("channel", choice.channel, channel_names), ("time", choice.time, ())):
        axis = roles.index(role) if role in roles else None
        positions[axis] = _position(name, role, 1 if axis is None else shape[axis], wanted, labels)
    others = [axis for axis in range(len(shape)) if axis not in axes]
    if any(shape[axis] > 1 and axis not in positions for axis in others):
        raise VascdaskError(f"{name} has {len(shape)} axes ({sizes}) and does not say which are channel and time")
    return View(axes, tuple(positions.get(axis, 0) for axis in others))


def _position(name: str, role: str, count: int, wanted: int | None, labels: Sequence[str | None]) -> int:
    if wanted is None and count == 1:
        return 0
    if isinstance(wanted, Integral) and 0 <= wanted < count:
        return int(wanted)
    if count > _LISTED_CHOICES:
        choices = f"0 to {count - 1}"
    else:
        named = {i: " ".join(str(label).split()) for i, label in enumerate(labels) if label}
        choices = ", ".join(f"{i} ({named[i]})" if i in named else str(i) for i in range(count))
    fault = f"has {count} {role}s" if wanted is None else f"has no {role} {wanted!r}"
    raise VascdaskError(f"{name} {fault}; choose one with --{role}: {choices}")
