"""Which series, channel and time point of an input to take."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral

from vascdask.errors import VascdaskError

_PLURALS = {"series": "series", "channel": "channels", "time": "times"}
_LISTED_CHOICES = 12  # more are given as a range, to keep the message to a line


@dataclass
class Choice:
    """What the user asked for, counted from 0; a series may also be named. It notes what the input has to offer."""

    channel: int | None = None
    time: int | None = None
    series: int | str | None = None
    or_first: bool = False  # take the first of several where nothing was asked for
    options: dict[str, str] = field(default_factory=dict)  # by role, how the user chooses, if not with --role
    offered: dict[str, list[str]] = field(default_factory=dict)  # by role, a label or "" for each alternative

    def pick(self, name: str, role: str, count: int, labels: Sequence[object] = ()) -> int:
        """The chosen one of `count` alternatives, or an error that lists them."""
        names = [" ".join(str(label or "").split()) for label in [*labels, *[""] * count][:count]]
        self.offered[role], wanted = names, getattr(self, role)
        if wanted is None and (count == 1 or self.or_first):
            return 0
        if isinstance(wanted, str):
            wanted = int(wanted) if wanted.isdecimal() else names.index(wanted) if names.count(wanted) == 1 else wanted
        if isinstance(wanted, Integral) and 0 <= int(wanted) < count:
            return int(wanted)
        fault = f"has {count} {_PLURALS[role]}" if wanted is None else f"has no {role} {wanted!r}"
        raise VascdaskError(
            f"{name} {fault}; choose one with {self.options.get(role, f'--{role}')}: {format_choices(names)}"
        )

    def check_rest(self, name: str) -> None:
        """An input has one of whatever it did not offer."""
        for role in _PLURALS:
            if role not in self.offered:
                self.pick(name, role, 1)


def format_choices(labels: Sequence[str]) -> str:
    if len(labels) > _LISTED_CHOICES:
        return f"0 to {len(labels) - 1}" + (" (`vascdask info` names them)" if any(labels) else "")
    return ", ".join(f"{i} ({label})" if label else str(i) for i, label in enumerate(labels))
