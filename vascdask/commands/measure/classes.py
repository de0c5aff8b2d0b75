"""The sums, maps and distances of all the vessels, and again of each class of vessel."""

import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from vascdask.commands.measure.distances import Distances
from vascdask.commands.measure.maps import Maps
from vascdask.commands.measure.regions import Tally
from vascdask.errors import VascdaskError
from vascdask.results.measures import ALL_VESSELS

MOST_CLASSES = 8  # each has its own maps and distances
ARTERY_AND_VEIN, CAPILLARY = {"artery", "vein"}, "capillary"


@dataclass(frozen=True)
class ClassSums:
    maps: Maps | None
    distances: Distances | None
    tally: Tally = field(default_factory=Tally)


class SumsByClass(dict[str, ClassSums]):
    """By class, and first for all the vessels. `classes` has that of each segment, or NaN if it has none."""

    def __init__(self, segments: pd.DataFrame, maps: Maps | None, bounds: np.ndarray) -> None:
        self.classes = _read_classes(segments)
        for name in (ALL_VESSELS, *self.classes.categories):
            self[name] = ClassSums(deepcopy(maps), Distances(bounds, len(segments)) if maps else None)

    def holding(self, codes: np.ndarray | None) -> Iterator[tuple[ClassSums, Any]]:
        """Each class's sums, and an index of the things with these codes that count there. With no codes, all do."""
        for code, sums in enumerate(self.values(), -1):
            yield sums, slice(None) if codes is None or code < 0 else np.flatnonzero(codes == code)


def _read_classes(segments: pd.DataFrame) -> pd.Categorical:
    """A class that `classify` looked for is listed even if it found none, so that its density is 0 and not missing."""
    if "vessel_class" not in segments:
        return pd.Categorical.from_codes(np.full(len(segments), -1), pd.Index([], dtype=str))
    codes, typed = pd.factorize(segments.vessel_class)
    names = pd.Index([re.sub(r"\W", "_", str(name).strip().lower()) for name in typed], dtype=str)
    listed = set(names) - {"", ALL_VESSELS}
    listed |= {*ARTERY_AND_VEIN, CAPILLARY} if listed & ARTERY_AND_VEIN else set()
    if len(listed) > MOST_CLASSES:
        raise VascdaskError(f"vessel_class has {len(listed):,} values, and at most {MOST_CLASSES} can be measured")
    categories = pd.Index(sorted(listed), dtype=str)
    return pd.Categorical.from_codes(np.append(categories.get_indexer(names), -1)[codes], categories)
