"""Which way each segment leads from trunk to periphery, how sure that is, and its branch order."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from vascdask.graph.chains import incidence
from vascdask.jit import kernel
from vascdask.orientation.junctions import calibres, junction_energy
from vascdask.orientation.signs import marginals, minimise

DIRECTION = np.dtype([("outward", np.int8), ("outward_confidence", np.float32), ("branch_order", np.int32)])
FLOW_SIGNS = {None: 0, "arteries": 1, "veins": -1}  # what `outward` is multiplied by
SWEEPS = 8  # in breadth-first order; trees have settled by then, and more do not help a mesh
LEAST_CONFIDENCE = 0.7  # below it, `outward` is 0
MESH_HOPS = 3  # junctions, over which the share of confluences is averaged
# Fitted by likelihood to traced arteries and to modelled flow in cortex and mesentery, then rounded.
MESH_DOUBT = 5.0  # the odds that shape says nothing of a vessel of median width, per share of confluences around it
CUT_DOUBT = 30.0  # added where a face cuts the vessel off


def directions(outline: np.ndarray, roots: Sequence[int] | np.ndarray = ()) -> np.ndarray:
    """A DIRECTION record for each OUTLINE record. `roots` are the ids of nodes known to be trunks."""
    found = np.zeros(len(outline), DIRECTION)
    found["outward_confidence"] = 0.5
    rows = np.flatnonzero(outline["ends"][:, 0] != outline["ends"][:, 1])  # a closed loop has no direction
    if not len(rows):
        return found
    ids, ends, order = _breadth_first(outline["ends"][rows])
    rows = rows[order]
    calibre = calibres(outline["radius"][rows])
    energy = junction_energy(ends, outline["leaving"][rows], calibre, len(ids), np.flatnonzero(np.isin(ids, roots)))
    forward, chance = minimise(energy, SWEEPS)[0], marginals(energy, SWEEPS)
    del energy
    confidence = _confidence(forward, chance, ends, calibre, outline["at_face"][rows])
    outward = np.where(forward, 1, -1) * (confidence >= LEAST_CONFIDENCE)
    found["outward"][rows], found["outward_confidence"][rows] = outward, confidence
    found["branch_order"][rows] = _generations(ends, outward, *incidence(ends, len(ids)))
    return found


def columns(found: np.ndarray, vessels: str | None) -> dict[str, np.ndarray]:
    """DIRECTION records as columns of the table of segments."""
    return {name: found[name] for name in found.dtype.names or ()} | {"flow": found["outward"] * FLOW_SIGNS[vessels]}


def _breadth_first(ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Number the nodes and sort the segments, so that one sweep carries evidence from end to end of a tree.

    Returns the id of each node, the node numbers of the sorted segments, and where each segment came from.
    """
    ids, ends = np.unique(ends, return_inverse=True)
    links = coo_array((np.ones(ends.size, bool), (ends.ravel(), ends[:, ::-1].ravel())), shape=(len(ids),) * 2)
    visited, rank = reverse_cuthill_mckee(links.tocsr(), symmetric_mode=True), np.empty(len(ids), np.int64)
    rank[visited] = np.arange(len(ids))
    ends = rank[ends]
    order = np.argsort(np.minimum(ends[:, 0], ends[:, 1]), kind="stable")
    return ids[visited], ends[order], order


def _confidence(
    forward: np.ndarray, chance: np.ndarray, ends: np.ndarray, calibre: np.ndarray, at_face: np.ndarray
) -> np.ndarray:
    """The probability of each chosen sign, drawn towards a half where confluences show that the bed is no tree."""
    source, target = np.ascontiguousarray(ends.T)
    degree = np.bincount(ends.ravel())

    def summed(at_source: np.ndarray, at_target: np.ndarray) -> np.ndarray:
        return np.bincount(source, at_source, len(degree)) + np.bincount(target, at_target, len(degree))

    confluence, inner = np.clip(summed(1 - chance, chance) - 1, 0, 1), degree > 1
    weight = 1 / np.maximum(inner[source].astype(int) + inner[target], 1)
    for _ in range(MESH_HOPS + 1):
        mesh = (confluence[source] + confluence[target]) * weight
        confluence = summed(mesh, mesh) * inner / degree
    cut = (at_face[:, 0] & ~inner[source]) | (at_face[:, 1] & ~inner[target])
    thinness = np.exp(-1.5 * calibre.clip(0))
    doubt = mesh * (MESH_DOUBT * thinness + cut * CUT_DOUBT * thinness**2)
    return 0.5 + (np.where(forward, chance, 1 - chance) - 0.5).clip(0) / (1 + doubt)


@kernel
def _generations(ends: np.ndarray, outward: np.ndarray, starts: np.ndarray, arms: np.ndarray) -> np.ndarray:
    """1 for a directed segment that no other feeds, and one more after each junction, by the fewest segments."""
    order, fed = np.zeros(len(ends), np.int32), np.zeros(len(starts) - 1, np.bool_)
    for i in range(len(ends)):
        fed[ends[i, int(outward[i] > 0)]] |= outward[i] != 0
    queue, size = np.empty(len(ends), np.int64), 0
    for i in range(len(ends)):
        if outward[i] and not fed[ends[i, int(outward[i] < 0)]]:
            order[i], queue[size] = 1, i
            size += 1
    for step in range(len(ends)):
        if step == size:
            break
        parent = queue[step]
        node = ends[parent, int(outward[parent] > 0)]
        for i in arms[starts[node] : starts[node + 1]]:
            if outward[i] and not order[i] and ends[i, int(outward[i] < 0)] == node:
                order[i], queue[size] = order[parent] + (starts[node + 1] - starts[node] > 2), i
                size += 1
    return order
