"""The `vascdask run --roi` that traces a box of a result's image again, to try other settings."""

import shlex
from dataclasses import dataclass
from typing import Any

import numpy as np

from vascdask.commands.view.volumes import middle_of
from vascdask.core.boxes import Box
from vascdask.errors import VascdaskError
from vascdask.results.result import Result
from vascdask.settings import Settings, flag
from vascdask.volumes import Source

LONGEST_VOXELS = np.array([512, 512, 512])  # of a trial, which takes seconds
THINNEST_VOXELS = 64  # so that a trial holds whole vessels, and enough tissue to calibrate on
PROGRAM = "import sys; from vascdask.cli import program; sys.exit(program())"


@dataclass(frozen=True)
class Trial:
    """`box` is in the voxels that the result was traced from. `arguments` are those of vascdask, less the output."""

    box: Box
    arguments: list[str]

    @classmethod
    def of(cls, result: Result, source: Source | None, box: Box, typed: str) -> "Trial":
        """`typed` has the options of the method. Those that choose the image's voxels are the result's own."""
        if not source or not source.files:
            raise VascdaskError("a trial needs the image as a file; give it to vascdask view with --image")
        try:
            options = shlex.split(typed)
        except ValueError as error:
            raise VascdaskError(f"the options cannot be read: {error}") from None
        settings = result.summary["settings"]
        corner = np.array((settings.get("roi") or [0] * 6)[::2])
        roi = np.column_stack([corner + box.start, corner + box.stop]).ravel().tolist()
        chosen = {name: settings.get(name) for name in ("voxel-size", "channel", "time", "series")} | {"roi": roi}
        return cls(box, ["run", source.name, *options, *_as_arguments(chosen)])

    @property
    def command(self) -> str:
        return shlex.join(["vascdask", *self.arguments])


def choose_box(view: Box, shape: tuple[int, ...]) -> Box:
    """The middle of a view, deepened where it is thin."""
    lacking = np.maximum(THINNEST_VOXELS - np.array(view.shape), 0)
    return middle_of(view.grown(-(-lacking // 2)) & Box.of(shape), LONGEST_VOXELS)


def describe_settings(result: Result) -> str:
    """The options that the result was traced with, less the defaults and the estimates."""
    used, estimated = result.summary["settings"], result.summary["estimated"]
    defaults = {flag(name).removeprefix("--"): value for name, value in vars(Settings()).items()}
    given = {name: used[name] for name, value in defaults.items() if used.get(name, value) != value}
    return shlex.join(_as_arguments({name: value for name, value in given.items() if name not in estimated}))


def _as_arguments(options: dict[str, Any]) -> list[str]:
    arguments = []
    for name, value in options.items():
        if isinstance(value, bool):
            arguments.append(flag(name if value else f"no_{name}"))
        elif isinstance(value, list) and name in ("channel", "label"):  # these are repeated
            arguments += [word for each in value for word in (flag(name), str(each))]
        elif value is not None:
            arguments += [flag(name), *map(str, value if isinstance(value, list) else [value])]
    return arguments
