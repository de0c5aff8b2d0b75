"""What a registration found: its changes as lines and marks in the fixed frame, and its figures in words."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from vascdask.core.sheets import read_sheet
from vascdask.core.storage import StorePath
from vascdask.graph.tables import POSITION
from vascdask.reporting.encoding import encode_lines
from vascdask.reporting.parts import Centrelines, Lines
from vascdask.reporting.selection import select_lines
from vascdask.results.layouts import CHANGED_FIXED_NAME, CHANGES_NAME, MOVED_GRAPH_NAME

MOST_CHANGES = 2000  # that are drawn
MOST_POINTS = 60_000  # of the changed vessels, and as many again of the others
DOUBTFUL_KINDS = ("untraced", "uncertain")  # are left out first
IDS = ["fixed_id", "moving_id"]
MEASURES = [*POSITION, "length_um", "fixed_radius_um", "moving_radius_um"]


def draw_registration(folder: StorePath, record: dict[str, Any], origin: np.ndarray) -> dict[str, Any]:
    """The `changes`, the lines of those vessels with a change's row as their id, and the lines of the `others`."""
    every = read_sheet(folder / CHANGES_NAME, ["change"], dict.fromkeys(IDS, int) | dict.fromkeys(MEASURES, float))
    order = np.lexsort([-every.length_um.to_numpy(float), every.change.isin(DOUBTFUL_KINDS)])
    changes = every.iloc[order[:MOST_CHANGES]].reset_index(drop=True).astype(dict.fromkeys(IDS, "Int64"))
    moved = Centrelines(folder / MOVED_GRAPH_NAME, origin)
    changed, moving_ids = [], changes.moving_id
    if (folder / CHANGED_FIXED_NAME).is_file():  # a registration of 0.2.0 has only the middles of lost vessels
        changed.append(_label_by_row(Lines.read(folder / CHANGED_FIXED_NAME, origin), changes.fixed_id))
        moving_ids = moving_ids[changes.fixed_id.isna()]
    changed += [_label_by_row(moved.part(part), moving_ids) for part in range(len(moved.counts))]
    lines, others = Lines.together(changed), select_lines(moved, MOST_POINTS)
    notes = {
        "The vessels do not confirm the landmarks, so every change is uncertain.": not record["alignment"]["confirmed"],
        "Without both images, no vessel is called lost or gained.": not record["images_checked"],
        f"Only the {len(changes):,} surest and longest changes are drawn.": len(changes) < len(every),
        "Only the widest of the other vessels are drawn.": not others.has_every_segment,
    }
    return {
        "summary": _summarise(record),
        "note": " ".join(note for note, applies in notes.items() if applies),
        "counts": record["changes"],
        "changes": json.loads(changes.astype(dict.fromkeys(IDS, "string")).to_json(orient="records")),
        "lines": encode_lines(lines.thin(len(lines.points) // MOST_POINTS + 1), pd.DataFrame()),
        "others": encode_lines(others.lines, moved.read_segments()),
    }


def _label_by_row(lines: Lines, ids: pd.Series) -> Lines:
    """The lines of the segments in `ids`, each with the first row that names it in place of its own id."""
    ids = ids.dropna().drop_duplicates()
    found = pd.Index(ids.to_numpy(np.int64)).get_indexer(lines.ids)
    return replace(lines.where(found >= 0), ids=ids.index.to_numpy()[found[found >= 0]])


def _summarise(record: dict[str, Any]) -> str:
    fixed, moving = (place or "a graph in memory" for place in record["inputs"])
    alignment = record["alignment"]
    return (
        f"The moving graph, {moving}, was registered to the fixed one, {fixed}. "
        f"{alignment['agreement']:.0%} of the vessels agree, against {alignment['chance']:.0%} by chance. There are "
        f"{record['node_matches']:,} node and {record['segment_matches']:,} segment matches, at a scale of "
        f"{record['scale']:.3f}."
    )
