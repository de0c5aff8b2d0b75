"""Short routes through a sketch, which tell a new connection from a shortcut of an old one."""

import heapq

import numpy as np

from vascdask.extraction.lines import distance
from vascdask.extraction.sketch import Sketch
from vascdask.graph.chains import incidence
from vascdask.jit import kernel


def route_lengths(
    sketch: Sketch,
    ends: np.ndarray,
    limits: np.ndarray,
    rank: np.ndarray | None = None,
    above: np.ndarray | None = None,
) -> np.ndarray:
    """The length of the shortest route between each pair of vertices, or infinity if it passes that pair's limit.

    With a `rank` per link, a route uses only links ranked higher than the pair's entry in `above`.
    """
    if rank is None or above is None:
        rank, above = np.ones(len(sketch.links), np.int64), np.zeros(len(ends), np.int64)
    starts, incident = incidence(sketch.links, len(sketch.key))
    return _routes(sketch.position, sketch.links, starts, incident, rank, np.ascontiguousarray(ends), limits, above)


@kernel
def _routes(
    position: np.ndarray,
    links: np.ndarray,
    starts: np.ndarray,
    incident: np.ndarray,
    rank: np.ndarray,
    ends: np.ndarray,
    limits: np.ndarray,
    above: np.ndarray,
) -> np.ndarray:
    """A* from the first vertex of each pair."""
    out, visited = np.full(len(ends), np.inf), np.full(len(position), -1)
    for pair in range(len(ends)):
        goal, heap = ends[pair, 1], [(0.0, 0.0, ends[pair, 0])]
        while heap:
            _, run, vertex = heapq.heappop(heap)
            if vertex == goal:
                out[pair] = run
                break
            if visited[vertex] == pair:
                continue
            visited[vertex] = pair
            for link in incident[starts[vertex] : starts[vertex + 1]]:
                other = links[link, 0] + links[link, 1] - vertex
                if visited[other] != pair and rank[link] > above[pair]:
                    further = run + distance(position, vertex, other)
                    least = further + distance(position, other, goal)
                    if least <= limits[pair]:
                        heapq.heappush(heap, (least, further, other))
    return out


@kernel
def vertices_within(graph: tuple, one: int, other: int, limit: float, above: int, seen: np.ndarray, mark: int) -> list:
    """The vertices on links ranked higher than `above`, within a route of `limit` from either of two."""
    position, links, starts, incident, rank = graph
    found, heap = [0][:0], [(0.0, one), (0.0, other)]
    while heap:
        run, vertex = heapq.heappop(heap)
        if seen[vertex] != mark:
            seen[vertex], is_on = mark, False
            for link in incident[starts[vertex] : starts[vertex + 1]]:
                if rank[link] > above:
                    is_on, neighbour = True, links[link, 0] + links[link, 1] - vertex
                    further = run + distance(position, vertex, neighbour)
                    if seen[neighbour] != mark and further <= limit:
                        heapq.heappush(heap, (further, neighbour))
            if is_on:
                found.append(vertex)
    return found
