"""Merge a draft's edges into whole segments, with no node of degree two but the one that closes a ring."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vascdask.graph import polylines
from vascdask.graph.chains import chains
from vascdask.methods.editing.draft import Draft, select_lines
from vascdask.methods.measures.steps import Steps

PART_SEGMENTS = 20_000  # the centrelines of this many segments are put together at a time
SAME_POINT_UM = 1e-4  # points that are closer are one, rounded twice


@dataclass(frozen=True)
class Merged:
    """Segment i runs between the nodes `ends[i]`, along `edges[offsets[i]:offsets[i + 1]]`, some of them `flipped`.

    The segments are in the order in which the source completes their centrelines, so that few points wait in memory.
    """

    draft: Draft
    ends: np.ndarray
    edges: np.ndarray
    flipped: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, draft: Draft) -> "Merged":
        kept = draft.kept
        links = draft.edges["ends"][kept]
        whole = chains(links, draft.node_count)
        edges, starts = kept[whole.links], whole.link_offsets[:-1]
        flipped = links[whole.links, 0] != np.delete(whole.vertices, whole.end_rows[:, 1])
        last = np.maximum.reduceat(draft.edges["origin"][edges], starts) if len(edges) else starts
        order, turned = np.argsort(last, kind="stable"), flipped[starts]  # a segment keeps its first edge's direction
        rows, offsets = polylines.rows_of(whole.link_offsets, order, turned[order])
        ends = np.where(turned[:, None], whole.ends[:, ::-1], whole.ends)[order]
        return cls(draft, ends, edges[rows], (flipped ^ turned[whole.link_owners])[rows], offsets)

    @property
    def is_unchanged(self) -> np.ndarray:
        """Which segments are exactly one of the source's."""
        return (np.diff(self.offsets) == 1) & (self.edges[self.offsets[:-1]] < self.draft.source_count)

    def centrelines(self) -> Iterator[tuple[slice, Steps]]:
        """Successive segments with their centrelines, from one pass over the source's points."""
        slot = np.empty(len(self.draft.edges), np.int64)
        slot[self.edges] = np.arange(len(self.edges))
        bounds = np.append(np.arange(0, len(self.ends), PART_SEGMENTS), len(self.ends))
        firsts, done = self.offsets[bounds], 0
        missing, waiting = np.diff(firsts), defaultdict[int, list[tuple[np.ndarray, Steps]]](list)
        for edges, steps in self.draft.batches():
            parts = np.searchsorted(firsts, slot[edges], "right") - 1
            for part in np.unique(parts):
                lines = np.flatnonzero(parts == part)
                waiting[part].append((slot[edges[lines]], select_lines(steps, lines)))
                missing[part] -= len(lines)
            while done < len(missing) and not missing[done]:
                rows = slice(bounds[done], bounds[done + 1])
                yield rows, self._run_together(rows, waiting.pop(done))
                done += 1

    def _run_together(self, rows: slice, batches: list[tuple[np.ndarray, Steps]]) -> Steps:
        slots = np.concatenate([slots for slots, _ in batches])
        sizes = np.concatenate([np.diff(steps.offsets) for _, steps in batches])
        order, groups = np.argsort(slots), self.offsets[rows.start : rows.stop + 1] - self.offsets[rows.start]
        taken, offsets = polylines.rows_of(polylines.offsets_of(sizes), order, self.flipped[slots[order]])
        points = np.hstack([steps.points for _, steps in batches]).take(taken, 1)
        seams = np.delete(offsets, groups)
        twice = seams[np.abs(points[:3, seams] - points[:3, seams - 1]).max(0) < SAME_POINT_UM]
        return Steps(np.delete(points, twice, 1), offsets[groups] - np.searchsorted(twice, offsets[groups]))
