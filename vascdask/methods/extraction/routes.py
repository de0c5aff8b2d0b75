"""Short routes through a skeleton graph, which tell a new connection from a shortcut of an old one."""

import heapq

import numpy as np

from vascdask.core.jit import kernel
from vascdask.graph.chains import incidence
from vascdask.graph.vectors import distance
from vascdask.methods.extraction.skeleton import SkeletonGraph


def route_lengths(skeleton: SkeletonGraph, ends: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The length of the shortest route between each pair of vertices, or infinity if it passes that pair's limit."""
    if not len(ends):
        return np.empty(0)
    steps = np.subtract(*(skeleton.position.take(side, axis=0) for side in skeleton.links.T))
    graph = link_graph(skeleton.position, skeleton.links, np.ones(len(steps), np.int64))
    above = np.zeros(len(ends), np.int64)
    return _search_routes(
        graph, np.sqrt(np.einsum("ij,ij->i", steps, steps)), np.ascontiguousarray(ends), limits, above
    )


def are_bypassed(skeleton: SkeletonGraph, chosen: np.ndarray, limits: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """Whether chains of a higher `rank` join the ends of each chosen chain, by a route within its limit."""
    nodes, ends = np.unique(skeleton.chains.ends, return_inverse=True)
    graph = link_graph(skeleton.position[nodes], ends := ends.reshape(-1, 2), rank)
    return np.isfinite(_search_routes(graph, skeleton.lengths, ends[chosen], limits, rank[chosen]))


def link_graph(position: np.ndarray, links: np.ndarray, rank: np.ndarray) -> tuple:
    """A graph as the kernels take it, with a rank for each link."""
    return position, links, *incidence(links, len(position)), rank


@kernel
def _search_routes(
    graph: tuple, lengths: np.ndarray, ends: np.ndarray, limits: np.ndarray, above: np.ndarray
) -> np.ndarray:
    """A* from the first vertex of each pair, on links ranked higher than its entry in `above`."""
    position, links, starts, incident, rank = graph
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
                    further = run + lengths[link]
                    least = further + distance(position, other, goal)
                    if least <= limits[pair]:
                        heapq.heappush(heap, (least, further, other))
    return out


@kernel
def vertices_within(graph: tuple, one: int, other: int, limit: float, above: int, runs: np.ndarray) -> np.ndarray:
    """The vertices on links ranked higher than `above`, within a route of `limit` from either of two.

    `runs` is infinite for each vertex, and is left so. The search is breadth first, and passes a vertex again if it
    finds a shorter route to it. Among vessels that is rare, so it is much quicker than Dijkstra's.
    """
    position, links, starts, incident, rank = graph
    found, queue = [0][:0], [0][:0]
    for vertex in (one, other):
        for slot in range(starts[vertex], starts[vertex + 1]):
            if rank[incident[slot]] > above and runs[vertex]:
                runs[vertex] = 0
                found.append(vertex)
                queue.append(vertex)
    for vertex in queue:
        for slot in range(starts[vertex], starts[vertex + 1]):
            link = incident[slot]
            neighbour = links[link, 0] + links[link, 1] - vertex
            if rank[link] > above and runs[neighbour] > runs[vertex]:
                further = runs[vertex] + distance(position, vertex, neighbour)
                if further <= limit and further < runs[neighbour]:
                    if runs[neighbour] == np.inf:
                        found.append(neighbour)
                    runs[neighbour] = further
                    queue.append(neighbour)
    for vertex in found:
        runs[vertex] = np.inf
    return np.array(found)
