"""Delete, join, cut and uncross vessels at marked places."""

from collections import defaultdict
from heapq import heappop, heappush

import numpy as np

from vascdask.errors import VascdaskError
from vascdask.graph.chains import incidence
from vascdask.methods.editing.draft import Draft, arc_lengths, point_at
from vascdask.methods.editing.places import Hit, Places
from vascdask.methods.measures.steps import Steps
from vascdask.methods.orientation.geometry import END_CHORD_RADII

Arm = tuple[int, int]  # an edge, and which of its ends is at a node: 0 for the first and 1 for the last

JOINED_DETOUR = 1.2  # two places are joined already if the way between them is at most this many times their distance
CROSSING_RADII = 6.0  # a crossing is often traced as two forks, which are then at most this far apart...
CROSSING_REACHES = 4  # ...so its arms lie within this many reaches of the mark
MOST_JOIN_POINTS = 1000  # they are a radius apart, unless that would make more
PAIRINGS = (((0, 1), (2, 3)), ((0, 2), (1, 3)), ((0, 3), (1, 2)))  # of four arms


class Corrector:
    """Each correction is a method that takes the numbers of its places, and raises VascdaskError if it does not fit.

    An edge that changes is replaced by new ones.
    """

    def __init__(self, draft: Draft, places: Places) -> None:
        self.draft, self.places = draft, places
        for edges, steps in draft.batches():
            places.gather(edges, steps, CROSSING_REACHES)
        self._starts, self._incident = incidence(np.ascontiguousarray(draft.edges["ends"]), draft.node_count)
        self._added = defaultdict[int, list[int]](list)  # by node, the new edges there
        self._deleted: set[int] = set()

    def delete(self, place: int) -> None:
        """Remove the whole segment. It still ends at a junction whose other arms have been deleted."""
        edge = self._nearest(place, or_deleted=True).line
        if edge in self._deleted:
            raise VascdaskError("the segment there has been deleted by an earlier row")
        waiting = [edge]
        while waiting:
            edge = waiting.pop()
            for node in self._ends(edge):
                if len(arms := self._arms(node, or_deleted=True)) == 2:
                    waiting += [other for other, _ in arms if other != edge and other not in self._deleted]
            self._deleted.add(edge)
            self.draft.remove(edge)

    def cut(self, place: int) -> None:
        """Leave two tips at one point. A cut at a junction frees the segment from it."""
        edge, side = self._split(self._nearest(place))
        if len(self._arms((ends := self._ends(edge))[side])) == 1:
            raise VascdaskError("the vessel ends there already")
        ends[side] = self.draft.add_node(self._path_from((edge, side))[0])
        self._replace(edge, (ends, self.places.paths[edge]))

    def join(self, place: int, other_place: int) -> None:
        """Link two centrelines with a straight vessel as wide as the narrower, unless they are joined already."""
        nodes, points, edges = [], [], []
        for each in (place, other_place):
            edge, side = self._split(self._nearest(each))
            nodes.append(self._ends(edge)[side])
            points.append(self._path_from((edge, side))[0])
            edges.append(edge)
        if nodes[0] == nodes[1]:
            raise VascdaskError("both places lead to the same point; mark them further apart")
        gap, narrower = float(np.linalg.norm((points[0] - points[1])[:3])), int(points[1][3] < points[0][3])
        if not self._is_within(nodes[0], nodes[1], JOINED_DETOUR * gap):
            radius = points[narrower][3]
            path = np.linspace(points[0], points[1], 2 + int(min(gap / radius if radius else 0, MOST_JOIN_POINTS)))
            path[:, 3] = radius
            self._add(nodes, path, edges[narrower], is_joined=True)

    def uncross(self, place: int) -> None:
        """Part four arms into the two pairs that run straightest. Both run along any short segment between them."""
        arms, link = self._find_crossing(place)
        units = [_direction(self._path_from(arm)) for arm in arms]
        pair = min(PAIRINGS, key=lambda pairs: sum(units[a] @ units[b] for a, b in pairs))[0]
        moved = [arms[i] for i in pair]
        old = {self._ends(edge)[side]: (edge, side) for edge, side in moved}
        new = {node: self.draft.add_node(self._path_from(arm)[0]) for node, arm in old.items()}
        for edge in dict.fromkeys(edge for edge, _ in moved):
            ends = [new[node] if (edge, side) in moved else node for side, node in enumerate(self._ends(edge))]
            self._replace(edge, (ends, self.places.paths[edge]))
        if link is not None and len(new) == 2:
            self._add([new[node] for node in self._ends(link)], self.places.paths[link], link)
        elif link is not None:  # the two vessels only touch
            self.draft.remove(link)

    def _find_crossing(self, place: int) -> tuple[list[Arm], int | None]:
        """The four arms of the nearest crossing, and the edge between them if they meet at two forks."""
        position, found = self.places.positions[place], list[tuple[float, list[Arm], int | None]]()
        for hit in self._hits(place):
            path, ends = self.places.paths[hit.line], self._ends(hit.line)
            arms = [self._arms(node) for node in ends]
            for side, point in enumerate(path[[0, -1]]):
                distance = float(np.linalg.norm(point[:3] - position))
                if len(arms[side]) == 4 and distance <= self.places.reach(point[3]):
                    found.append((distance, arms[side], None))
            is_short = arc_lengths(path)[-1] <= CROSSING_RADII * path[:, 3].max()
            if is_short and ends[0] != ends[1] and len(arms[0]) == len(arms[1]) == 3:
                distance = float(np.linalg.norm(path[[0, -1], :3].mean(0) - position))
                found.append((distance, [arm for arm in arms[0] + arms[1] if arm[0] != hit.line], hit.line))
        found = [each for each in found if all(edge in self.places.paths for edge, _ in each[1])]
        if not found:
            raise VascdaskError("there is no junction of four arms near it")
        return min(found, key=lambda each: each[0])[1:]

    def _hits(self, place: int, or_deleted: bool = False) -> list[Hit]:
        return [hit for hit in self.places.hits(place) if self._counts(hit.line, or_deleted)]

    def _nearest(self, place: int, or_deleted: bool = False) -> Hit:
        if not (hits := self._hits(place, or_deleted)):
            raise VascdaskError(self.places.describe_miss(place))
        return hits[0]

    def _counts(self, edge: int, or_deleted: bool) -> bool:
        return self.draft.edges["is_kept"][edge] or (or_deleted and edge in self._deleted)

    def _ends(self, edge: int) -> list[int]:
        return self.draft.edges["ends"][edge].tolist()

    def _arms(self, node: int, or_deleted: bool = False) -> list[Arm]:
        given = self._incident[self._starts[node] : self._starts[node + 1]] if node < len(self._starts) - 1 else ()
        edges = [int(edge) for edge in dict.fromkeys([*given, *self._added[node]]) if self._counts(edge, or_deleted)]
        return [(edge, side) for edge in edges for side, end in enumerate(self._ends(edge)) if end == node]

    def _path_from(self, arm: Arm) -> np.ndarray:
        return self.places.paths[arm[0]][:: -1 if arm[1] else 1]

    def _split(self, hit: Hit) -> Arm:
        """An arm that ends at the point that was hit. A node close by is used, so that no stub is left."""
        path, ends = self.places.paths[hit.line], self._ends(hit.line)
        along = arc_lengths(path)
        side = int(hit.arc > along[-1] / 2)
        is_tip = len(self._arms(ends[side])) == 1
        if min(hit.arc, along[-1] - hit.arc) <= max(hit.radius, self.places.tolerance * is_tip):
            return hit.line, side
        node = self.draft.add_node(point := point_at(path, hit.arc))
        before = [ends[0], node], np.vstack([path[along < hit.arc - 1e-9], point])
        after = [node, ends[1]], np.vstack([point, path[along > hit.arc + 1e-9]])
        return self._replace(hit.line, before, after)[0], 1

    def _replace(self, edge: int, *parts: tuple[list[int], np.ndarray]) -> list[int]:
        self.draft.remove(edge)
        return [self._add(ends, path, edge) for ends, path in parts]

    def _add(self, ends: list[int], path: np.ndarray, like: int, is_joined: bool = False) -> int:
        edge = self.draft.add_edge(ends, path, like, is_joined)
        self.places.gather(np.array([edge]), Steps(path.T, np.array([0, len(path)])), CROSSING_REACHES)
        self.places.paths[edge] = path
        for node in ends:
            self._added[node].append(edge)
        return edge

    def _is_within(self, start: int, goal: int, limit: float) -> bool:
        """Is there a way between two nodes of at most this length?"""
        waiting, seen = [(0.0, start)], set()
        while waiting and waiting[0][0] <= limit:
            distance, node = heappop(waiting)
            if node == goal:
                return True
            if node not in seen:
                seen.add(node)
                for edge, side in self._arms(node):
                    heappush(waiting, (distance + self.draft.edges["length"][edge], self._ends(edge)[1 - side]))
        return False


def _direction(path: np.ndarray) -> np.ndarray:
    """The unit vector along which a path leaves its start."""
    chord = (point_at(path, END_CHORD_RADII * path[:, 3].mean() or np.inf) - path[0])[:3]
    return chord / max(float(np.linalg.norm(chord)), 1e-12)
