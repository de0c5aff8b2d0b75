"""How bright each point of each vessel is."""

import numpy as np

from vascdask.evaluation.recipes import Recipe
from vascdask.evaluation.rendering import WIDE_RADIUS_UM
from vascdask.graph import polylines
from vascdask.graph.tables import POINT, Graph

FAINT_LENGTH_UM = (8.0, 20.0)  # one to three red cells in a row
GAP_UM = (3.0, 8.0)  # between the two round stumps of a cut capillary


def vessel_brightness(graph: Graph, recipe: Recipe, rng: np.random.Generator) -> np.ndarray:
    """A brightness for each row of `graph.points`. Wide vessels have 1 throughout."""
    points, owner = graph.points[POINT].to_numpy(), polylines.owners(graph.offsets)
    count = len(graph.segments)
    travelled = np.cumsum(polylines.steps(points, graph.offsets))
    middle = travelled[graph.offsets[:-1]] + graph.segments.length_um.to_numpy() * rng.uniform(0.35, 0.65, count)
    # The round ends of the bright parts reach one radius into the stretch between them.
    stretch = 2 * (np.abs(travelled - middle[owner]) - points[:, 3])

    def stretches(share: float, length_um: tuple[float, float]) -> np.ndarray:
        return (rng.random(count) < share)[owner] & (stretch < rng.uniform(*length_um, count)[owner])

    level = np.ones(len(points))
    if not recipe.is_mask:
        level *= rng.lognormal(0, recipe.variation, count)[owner]
        level[stretches(recipe.faint_share, FAINT_LENGTH_UM)] *= recipe.faint_level
    level[stretches(recipe.cut_share, GAP_UM)] = 0
    return np.where(points[:, 3] >= WIDE_RADIUS_UM, 1.0, level)
