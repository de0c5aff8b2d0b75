"""Paths through the vertices of degree two in a graph given as an array of links."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vascdask.core.jit import kernel
from vascdask.graph import polylines


@dataclass(frozen=True)
class Chains:
    """Chain i visits `vertices[offsets[i]:offsets[i + 1]]`, both ends included.

    `links` lists the links walked, chain after chain, so chain i has one fewer of them than it has vertices.
    """

    vertices: np.ndarray
    offsets: np.ndarray
    links: np.ndarray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def end_rows(self) -> np.ndarray:
        """Where in `vertices` each chain starts and ends, shape (n, 2)."""
        return polylines.end_rows(self.offsets)

    @cached_property
    def ends(self) -> np.ndarray:
        return self.vertices[self.end_rows]

    @cached_property
    def owners(self) -> np.ndarray:
        """The chain of each entry in `vertices`."""
        return polylines.owners(self.offsets)

    @cached_property
    def link_offsets(self) -> np.ndarray:
        return self.offsets - np.arange(len(self.offsets))

    @cached_property
    def link_owners(self) -> np.ndarray:
        """The chain of each entry in `links`."""
        return polylines.owners(self.link_offsets)


def chains(links: np.ndarray, vertex_count: int) -> Chains:
    """Split a graph at every vertex whose degree is not two.

    A chain starts at the lower of its ends, and a ring at its lowest vertex.
    """
    links = np.ascontiguousarray(links, np.int64).reshape(-1, 2)
    return Chains(*_walk(links, vertex_count))


@kernel
def incidence(links: np.ndarray, vertex_count: int) -> tuple[np.ndarray, np.ndarray]:
    """The links at vertex v are `incident[starts[v]:starts[v + 1]]`. Returns `starts` and `incident`."""
    starts = np.zeros(vertex_count + 2, np.int64)
    for link in range(len(links)):
        starts[links[link, 0] + 2] += 1
        starts[links[link, 1] + 2] += 1
    for vertex in range(vertex_count + 1):
        starts[vertex + 1] += starts[vertex]
    incident = np.empty(2 * len(links), np.int64)
    for link in range(len(links)):
        for side in range(2):
            incident[starts[links[link, side] + 1]] = link
            starts[links[link, side] + 1] += 1
    return starts[:-1], incident


@kernel
def _walk(links: np.ndarray, vertex_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A vertex keeps the exclusive or of its links and of its neighbours, so one look at it leads on from either."""
    table, ends = np.zeros((vertex_count, 3), np.uint32), links.ravel().view(np.uint64)
    for end in range(len(ends)):
        table[ends[end], 0] += 1
        table[ends[end], 1] ^= end >> 1
        table[ends[end], 2] ^= ends[end ^ 1]
    used = np.zeros(len(links), np.bool_)
    vertices, walked = np.empty(2 * len(links), np.int64), np.empty(len(links), np.int64)
    offsets, firsts = np.empty(len(links) + 1, np.int64), np.empty(2 * len(links) + 1, np.int64)
    offsets[0] = count = size = 0
    for rings in (False, True):
        found = 0
        for end in range(len(ends) if size - count < len(links) else 0):
            if not used[end >> 1] if rings else table[ends[end], 0] != 2:
                firsts[found] = np.int64(ends[end]) * len(ends) + end  # sorts by vertex, and then by link
                found += 1
        for first in np.sort(firsts[:found]):
            end = first % len(ends)
            vertex, ahead, link = np.uint32(ends[end]), np.uint32(ends[end ^ 1]), np.uint32(end >> 1)
            if used[link]:
                continue
            while not used[link]:
                used[link] = True
                vertices[size], walked[size - count] = vertex, link
                size += 1
                behind, vertex = vertex, ahead
                if table[vertex, 0] == 2:
                    link, ahead = np.uint32(link ^ table[vertex, 1]), np.uint32(behind ^ table[vertex, 2])
            vertices[size] = vertex
            size += 1
            count += 1
            offsets[count] = size
    return vertices[:size], offsets[: count + 1].copy(), walked
