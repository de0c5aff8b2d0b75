"""`vascdask score`: Almasi's six error rates (2015, 4.4.2) of a found graph against the true one."""

import numpy as np

from vascdask.errors import VascdaskError
from vascdask.evaluation.connections import ComparedGraph, wrong_edges
from vascdask.evaluation.pairing import NOTHING, nearest_reaching, nearest_within, one_to_one
from vascdask.evaluation.samples import SampledGraph
from vascdask.graph import polylines
from vascdask.graph.completion import complete_graph
from vascdask.graph.tables import POINT, POSITION, Graph
from vascdask.results.loading import GraphLike, load_graph

RATES = ("J_FPR", "J_FNR", "C_FPR", "C_FNR", "G_FPR", "G_FNR")
LEAST_RADIUS_UM = 1.0  # stands in for the median radius of a truth that is empty or has no radii
SAMPLES_PER_RADIUS = 4  # along a centreline, for each median true radius
TIP_REACHES = 2.0  # a tip fades out, so it is harder to place than a junction
THINNEST_BOX_MARGINS = 4.0  # along an axis where the truth is thinner than this, a margin would hide most of it
MOST_SAMPLES = 20_000_000  # of both graphs together, at some 300 bytes each


def score(found: GraphLike, truth: GraphLike, *, tolerance: float | None = None) -> dict[str, float]:
    """Compare a graph with the true one, by the six error rates of Almasi (2015).

    docs/phantoms.md defines each figure.

    Parameters
    ----------
    found : Graph, Result, path or URL
        The graph to judge.
    truth : Graph, Result, path or URL
        The true graph, in the same coordinates.
    tolerance : float, optional
        How many micrometres beyond its radius a true point still matches. By default it is the median true radius.

    Returns
    -------
    dict
        The six rates, `mean_error`, `length_bias`, `radius_error`, `centre_error_um` and the `tolerance_um` used.
    """
    detected, true, tolerance = compare_graphs(found, truth, tolerance)
    false_edges, missed_edges = wrong_edges(detected, true)
    values = [_unpaired_junctions(detected), _unpaired_junctions(true), _mean(false_edges), _mean(missed_edges)]
    values += [
        _ratio(side.inner_lengths[side.nearest == NOTHING].sum(), side.inner_lengths.sum()) for side in (detected, true)
    ]
    found_length, true_length = detected.inner_lengths.sum(), true.inner_lengths.sum()
    return {
        **dict(zip(RATES, values, strict=True)),
        "mean_error": float(np.mean(values)),
        "length_bias": _ratio(found_length - true_length, true_length or found_length),
        **_fit(detected.graph, true),
        "tolerance_um": float(tolerance),
    }


def compare_graphs(
    found: GraphLike, truth: GraphLike, tolerance: float | None = None
) -> tuple[ComparedGraph, ComparedGraph, float]:
    """Each graph with what was found for it in the other, and the tolerance that was used."""
    if tolerance is not None and not 0 <= tolerance < np.inf:
        raise VascdaskError(f"the tolerance must be 0 µm or more, not {tolerance}")
    found_graph, true_graph = _graph(found, "found"), _graph(truth, "true")
    radius = _median_radius(true_graph)
    tolerance = radius if tolerance is None else tolerance
    step, lengths = radius / SAMPLES_PER_RADIUS, [graph.segments.length_um.sum() for graph in (found_graph, true_graph)]
    if sum(lengths) > MOST_SAMPLES * step:
        raise VascdaskError(
            f"the graphs are {lengths[0] / 1000:,.0f} and {lengths[1] / 1000:,.0f} mm long, past the limit of "
            f"{MOST_SAMPLES * step / 1000:,.0f} mm in all at a true radius of {radius:.3g} µm; "
            "check their units, or score a part"
        )
    ours, theirs = (SampledGraph.of(graph, step) for graph in (found_graph, true_graph))
    detected, true = _compare(ours, theirs, true_graph.points[POSITION].to_numpy(float), tolerance, radius + tolerance)
    return detected, true, tolerance


def _graph(source: GraphLike, role: str) -> Graph:
    """One that was built in memory is checked as a file would be."""
    if isinstance(source, Graph):
        return complete_graph(source.nodes, source.segments, source.points, f"the {role} graph")
    return load_graph(source)


def _median_radius(graph: Graph) -> float:
    """By length."""
    points = graph.points[POINT].to_numpy(float)
    weights = polylines.weights(points, graph.offsets)
    if not weights.any():
        return LEAST_RADIUS_UM
    return float(np.quantile(points[:, 3], 0.5, weights=weights, method="inverted_cdf")) or LEAST_RADIUS_UM


def _compare(
    found: SampledGraph, truth: SampledGraph, box: np.ndarray, tolerance: float, margin: float
) -> tuple[ComparedGraph, ComparedGraph]:
    """Pair junctions with junctions and tips with tips, and find each sample's nearest in the other graph."""
    found_pair, true_pair = np.full(len(found.nodes), NOTHING), np.full(len(truth.nodes), NOTHING)
    for degree, reaches in ((3, 1.0), (1, TIP_REACHES)):
        ours, theirs = (np.flatnonzero(np.minimum(graph.degree, 3) == degree) for graph in (found, truth))
        reach = reaches * (truth.nodes[theirs, 3] + tolerance)
        rows, columns = one_to_one(truth.nodes[theirs, :3], found.nodes[ours, :3], reach)
        found_pair[ours[columns]] = true_pair[theirs[rows]] = theirs[rows]

    def side(graph: SampledGraph, pair: np.ndarray, nearest: np.ndarray) -> ComparedGraph:
        return ComparedGraph(
            graph, pair, nearest, ~_in_margin(graph.nodes, box, margin), ~_in_margin(graph.points, box, margin)
        )

    reach = truth.points[:, 3] + tolerance
    return (
        side(found, found_pair, nearest_reaching(found.points[:, :3], truth.tree, reach)),
        side(truth, true_pair, nearest_within(truth.points[:, :3], found.tree, reach)),
    )


def _in_margin(points: np.ndarray, box: np.ndarray, margin: float) -> np.ndarray:
    """Whether each point is near a face of the box around the points `box`, on either side of that face."""
    if not len(box):
        return np.zeros(len(points), bool)
    low, high = box.min(axis=0), box.max(axis=0)
    depth = np.minimum(points[:, :3] - low, high - points[:, :3])
    return (depth > -margin).all(axis=1) & (depth[:, high - low > THINNEST_BOX_MARGINS * margin] < margin).any(axis=1)


def _unpaired_junctions(side: ComparedGraph) -> float:
    return _mean(side.pair[(side.graph.degree >= 3) & side.inner_nodes] == NOTHING)


def _fit(found: SampledGraph, true: ComparedGraph) -> dict[str, float]:
    """How well radius and centre agree along the true centrelines that were found."""
    seen = (true.nearest != NOTHING) & true.inner_samples
    expected, nearest = true.graph.points[seen], true.nearest[seen]
    error = found.points[nearest] - expected
    tangents = found.tangents[nearest]
    # Across the found centreline only: the part along it is the spacing of its samples.
    across = error[:, :3] - tangents * np.einsum("ij,ij->i", error[:, :3], tangents)[:, None]
    sized = expected[:, 3] > 0
    return {
        "radius_error": _median(np.abs(error[sized, 3]) / expected[sized, 3]),
        "centre_error_um": _median(np.linalg.norm(across, axis=1)),
    }


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


def _mean(values: np.ndarray) -> float:
    return _ratio(values.sum(), len(values))


def _median(values: np.ndarray) -> float:
    return float(np.median(values)) if len(values) else 0.0
