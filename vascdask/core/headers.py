"""The names that people give to columns."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

import pandas as pd

from vascdask.errors import VascdaskError

SHORTEST_STEM = 4  # letters; a shorter word counts only as a whole word, and is not searched for misspellings
LIKENESS = 0.8  # difflib's ratio, which a word of five letters keeps with one of them wrong


def normalise_name(name: str) -> str:
    """The same for "Flow (nl/min)" and "flow_nl_per_min"."""
    return re.sub(r"[\W_]", "", name.casefold().replace("μ", "u").replace("/", "per"))


def refuse_lookalikes(table: pd.DataFrame, words: Mapping[str, Sequence[str]], source: object) -> None:
    """Refuse a column that seems to give one of ours under another name, and whose values would be lost in silence.

    `words` has, for each of our optional columns, the words by which a header suggests it. Where ours is there too, the
    other column is refused only if it has a number in a row where ours has none.
    """
    for name in table.columns.difference(list(words), sort=False):
        for ours in (ours for ours in words if _suggests(str(name), words[ours])):
            if ours in table:
                lost = pd.to_numeric(table[name], errors="coerce").notna() & table[ours].isna()
            else:
                lost = table[name].notna() & (table[name] != "")
            if lost.any():
                raise VascdaskError(
                    f"{source} has a column {name!r}, which would not be read. If it holds {ours}, give it that name; "
                    "otherwise remove it"
                )


def _suggests(name: str, words: Sequence[str]) -> bool:
    own = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    stems = [word for word in own if len(word) >= SHORTEST_STEM]
    return any(
        own[:1] == [word]
        if len(word) < SHORTEST_STEM
        else word in normalise_name(name) or get_close_matches(word, stems, cutoff=LIKENESS)
        for word in words
    )
