"""What the numbers in the names of slices mean: their depth, channel, time and tile."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vascdask.errors import VascdaskError
from vascdask.volumes.choices import Choice

TIFFS, PICTURES = (".tif", ".tiff"), (".png", ".bmp")
_NUMBER = re.compile(r"([-+]?)([0-9]+)(?:\.([0-9]+))?")  # its sign, whole part and fraction
_DEPTH_WORDS = ("z", "slice", "plane")
_ROLES = {"c": "channel", "ch": "channel", "channel": "channel", "t": "time", "tp": "time", "time": "time"}


class Column(NamedTuple):
    """One number of each name, and the text that stands before it."""

    before: str
    values: list[Decimal]

    @property
    def word(self) -> str:
        """What tells the number's role."""
        return (re.findall("[a-z]+", self.before) or [""])[-1]

    @property
    def varies(self) -> bool:
        return len({*self.values}) > 1


@dataclass(frozen=True)
class Slices:
    """Images whose names differ only in their numbers."""

    names: list[str]
    columns: list[Column]
    ending: str

    @property
    def pattern(self) -> str:
        return "#".join([*(column.before for column in self.columns), self.ending])

    @property
    def counters(self) -> list[Column]:
        """The numbers that vary, but for those of channels and times."""
        return [column for column in self.columns if column.varies and column.word not in _ROLES]

    def select(self, rows: Sequence[int]) -> "Slices":
        columns = [Column(before, [values[row] for row in rows]) for before, values in self.columns]
        return Slices([self.names[row] for row in rows], columns, self.ending)


def group_slice_names(names: Sequence[str]) -> list[Slices]:
    """In the order of their patterns. An image whose name is like no other's is a stray."""
    found = defaultdict(list)
    for name in sorted(names):
        if name.lower().endswith(TIFFS + PICTURES) and not name.startswith("."):
            found[tuple(_NUMBER.split(name.lower().replace(".tiff", ".tif"))[::4])].append(name)
    groups = [_parse(alike, texts) for texts, alike in found.items() if len(alike) > 1 and len(texts) > 1]
    return sorted(groups, key=lambda group: group.pattern.split("#"))


def most_numbered(names: Sequence[str]) -> list[str]:
    """The names of the largest group."""
    return max((group.names for group in group_slice_names(names)), key=len, default=[])


def _parse(names: list[str], texts: tuple[str, ...]) -> Slices:
    """A hyphen that every name has is no minus sign, and a full stop may only part two numbers."""
    columns = []
    for before, numbers in zip(texts, zip(*map(_NUMBER.findall, names), strict=True), strict=False):
        signs, wholes, fractions = zip(*numbers, strict=True)
        if len({*signs}) == 1:
            before, signs = before + signs[0], ("",) * len(names)
        whole = Column(before, [Decimal(sign + digits) for sign, digits in zip(signs, wholes, strict=True)])
        if all(fractions) and not any(signs) and (not whole.varies or whole.word in _ROLES):
            columns += [whole, Column(".", [*map(Decimal, fractions)])]
        else:
            columns += [Column(before, [*map(Decimal, map("{}{}.{}".format, signs, wholes, fractions))])]
    return Slices(names, columns, texts[-1])


def split_tiles(slices: Slices) -> dict[str, Slices]:
    """Each stack, by its label. Where a number is marked as z, any others that vary tell stacks apart, as tiles do.

    One that only follows the channel, like the UltraMicroscope's filter, does not.
    """
    others = [column for column in _free_counters(slices) if not column.word.endswith(_DEPTH_WORDS)]
    rows = defaultdict(list)
    for row, key in enumerate(zip(*(column.values for column in others), strict=True)):
        rows[key].append(row)
    tiles = [slices.select(rows[key]) for key in sorted(rows)]
    if not tiles or any(len(_free_counters(tile)) != 1 for tile in tiles):
        return {slices.pattern: slices}
    return {_label(tile): tile for tile in tiles}


def _label(tile: Slices) -> str:
    return (
        "".join(f"{column.before}{'#' if column.varies else column.values[0]}" for column in tile.columns) + tile.ending
    )


def _free_counters(slices: Slices) -> list[Column]:
    """Those that change within a channel and time."""
    roles = [column.values for column in slices.columns if column.word in _ROLES]
    count = len({*zip(*roles, strict=True)}) or 1
    return [column for column in slices.counters if len({*zip(column.values, *roles, strict=True)}) > count]


def sort_slices(folder: str, slices: Slices, choice: Choice) -> list[str]:
    """The slices of the chosen channel and time, by depth."""
    if len(counters := _free_counters(slices)) != 1:
        raise VascdaskError(f"cannot tell which number in {slices.pattern} counts the z planes of {folder}")
    depths, chosen = counters[0].values, np.ones(len(slices.names), bool)
    for column in slices.columns:
        if column.varies and column.word in _ROLES:
            values = sorted({*column.values})
            labels = [f"{column.word}{value}" for value in values]
            chosen &= np.equal(column.values, values[choice.pick(folder, _ROLES[column.word], len(values), labels)])  # type: ignore[call-overload]
    names = dict[Decimal, str]()
    for row in np.flatnonzero(chosen):
        if (twin := names.setdefault(depths[row], slices.names[row])) != slices.names[row]:
            raise VascdaskError(f"{folder} has two slices numbered {depths[row]}: {twin} and {slices.names[row]}")
    every = sorted({*depths})
    _check_steps(folder, every, dict(zip(depths, slices.names, strict=True)) | names)
    if lacking := [depth for depth in every if depth not in names]:
        raise VascdaskError(f"{folder} lacks slice {lacking[0]} of this channel and time, which the others have")
    return [names[depth] for depth in every]


def _check_steps(folder: str, depths: list[Decimal], names: dict[Decimal, str]) -> None:
    """Positions may be rounded, so their steps may differ by one in the last digit, unless that could hide a slice."""
    digit = Decimal(1).scaleb(min(int(depth.as_tuple().exponent) for depth in depths))
    step = min(after - before for before, after in pairwise(depths))
    for before, after in pairwise(depths):
        if after - before > step + digit * (step > digit):
            raise VascdaskError(f"{folder} lacks slice {before + step}, which comes before {names[after]}")
    last = len(depths) - 1
    for z, depth in enumerate(depths):
        if abs((depth - depths[0]) * last - (depths[-1] - depths[0]) * z) > digit * last:
            raise VascdaskError(f"the slices of {folder} are not evenly spaced, from {names[depth]} on")
