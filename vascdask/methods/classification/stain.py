"""Seeds from a stain that marks arteries, such as one for smooth muscle."""

import numpy as np

from vascdask.errors import VascdaskError
from vascdask.graph.proximity import label_pieces
from vascdask.methods.classification.evidence import ONE_DEVIATION_UP, quantile_by_length
from vascdask.methods.classification.growth import ARTERY, VEIN

LEAST_CONTRAST = 5.0  # of a stained vessel, in standard deviations of the capillaries' brightness: Rose's criterion
BRIGHTEST_SHARE = 0.05  # of the larger vessels' length; arteries make up more, so this much shows their brightness
STAINED_SHARE = 1 / 3  # of that brightness; the thin muscle of veins stays below it
VEIN_WIDTH = 2.0  # in capillaries; an unstained branch of an artery that is thinner is one whose muscle has ended


def seeds_from_stain(
    ends: np.ndarray, brightness: np.ndarray, width: np.ndarray, length: np.ndarray, is_large: np.ndarray
) -> np.ndarray:
    """ARTERY, VEIN or 0 for each segment. `width` is in capillaries, and `brightness` is NaN outside the stain."""
    is_seen = np.isfinite(brightness)
    if not (is_seen & is_large).any():
        raise VascdaskError("no vessel wider than a capillary lies within it")
    background = brightness[is_seen & ~is_large]
    low, level = np.quantile(background, (1 - ONE_DEVIATION_UP, 0.5)) if len(background) else (0, 0)
    own, least = is_seen & is_large, level + LEAST_CONTRAST * (level - low)
    brightest = quantile_by_length(brightness[own], length[own], 1 - BRIGHTEST_SHARE)
    if brightest <= least:
        raise VascdaskError("it is no brighter on the larger vessels than on the capillaries; check its channel")
    is_stained = brightness > max(least, level + STAINED_SHARE * (brightest - level))
    is_artery, is_bare = _pieces_with(ends, is_stained, is_large), own & ~is_stained
    is_branch = _pieces_with(ends, is_bare, np.isin(ends, ends[is_artery]).sum(1) > 0)
    return ARTERY * is_artery + VEIN * (is_bare & (~is_branch | (width >= VEIN_WIDTH)))


def add_marked_seeds(ends: np.ndarray, stained: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """A person's seed overrules those of the stain on the vessels that it is joined to."""
    seeds = stained.copy()
    for kind, other in ((ARTERY, VEIN), (VEIN, ARTERY)):
        seeds[_pieces_with(ends, stained == kind, marked == other)] = 0
    return np.where(marked > 0, marked, seeds)


def _pieces_with(ends: np.ndarray, chosen: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Those connected pieces of the chosen segments that hold a wanted one."""
    pieces, found = label_pieces(ends[chosen]), np.zeros(len(ends), bool)
    found[chosen] = np.isin(pieces, pieces[wanted[chosen]])
    return found
