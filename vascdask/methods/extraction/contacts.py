"""Places with four arms, where two vessels may only cross or touch, and the courses that they would then take."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vascdask.graph import polylines
from vascdask.methods.extraction import lines
from vascdask.methods.extraction.discs import blur_along
from vascdask.methods.extraction.junctions import ARM_SKIP, ARM_SPAN
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.extraction.tips import wall_distances_near_ends

LONGEST_LINK = 2.0  # times the sum of the wall distances of its junctions; the halo must hold it and two arms
FEWEST_ARM_LINKS = 3  # so that each end of an arm has a vertex of its own
LEAST_ARM_SPAN = 4.0  # voxels
SHARPEST_TURN = 90  # degrees, of a vessel at a contact
MOST_STRETCH = 1.7  # times the usual length of an arm that thinning disturbs, where vessels cross at a shallow angle
WIDEST_MISS = 1.2  # times the sum of the wall distances, plus the blur; axes further apart have a vessel between them
COURSE_SAMPLES = 13
PAIRINGS = np.array([[[0, 1], [2, 3]], [[0, 2], [1, 3]], [[0, 3], [1, 2]]])
NO_LINK = -1


@dataclass(frozen=True)
class Contacts:
    """A row for each way to read a place as two vessels, each of which comes in by one arm and leaves by another.

    A place is a node of degree four, or two `junctions` of degree three and the short chain that is their `link`.
    The other arrays have the shape (contact, vessel, arm, ...). Thinning draws the first `skipped` rows of an arm
    towards the other vessel. The arm's own course begins after those, at `start`, and heads `inward` to the contact.
    """

    junctions: np.ndarray
    link: np.ndarray
    chain: np.ndarray
    row: np.ndarray  # the junction's, among the entries of the chains
    step: np.ndarray  # to the arm's next row
    skipped: np.ndarray
    start: np.ndarray
    inward: np.ndarray

    def __len__(self) -> int:
        return len(self.link)

    def subset(self, rows: np.ndarray) -> "Contacts":
        return Contacts(*(getattr(self, name)[rows] for name in self.__dataclass_fields__))

    @cached_property
    def chords(self) -> np.ndarray:
        return self.start[:, :, 1] - self.start[:, :, 0]

    def courses(self, shares: np.ndarray) -> np.ndarray:
        """Points on the cubic that carries each vessel on, these shares of the way from its first arm to its second."""
        t, chords = shares[..., None], self.chords[:, :, None]
        heading = self.inward * np.linalg.norm(chords, axis=3, keepdims=True)
        turns = (1 - t) * (heading[:, :, :1] - chords) + t * (heading[:, :, 1:] + chords)
        return self.start[:, :, :1] + t * chords + t * (1 - t) * turns

    @cached_property
    def sampled_courses(self) -> np.ndarray:
        return self.courses(np.linspace(0, 1, COURSE_SAMPLES))

    @cached_property
    def nearest_points(self) -> np.ndarray:
        """The point of each vessel's course that is nearest to the other's, shape (2, contact, 3)."""
        courses = self.sampled_courses
        apart = courses[:, 0, :, None] - courses[:, 1, None]
        samples = np.divmod(np.vecdot(apart, apart).reshape(-1, COURSE_SAMPLES**2).argmin(1), COURSE_SAMPLES)
        return np.stack([courses[np.arange(len(self)), vessel, sample] for vessel, sample in enumerate(samples)])


def find_contacts(skeleton: SkeletonGraph, context: BlockContext) -> Contacts:
    junctions, link, arms = _places_with_four_arms(skeleton, context)
    junctions, link = junctions.repeat(len(PAIRINGS), 0), link.repeat(len(PAIRINGS))
    arms = arms[:, PAIRINGS].reshape(-1, 2, 2)
    found = _fit_arms(skeleton, junctions, link, arms, np.ones(len(link)), context)
    runs_on = (-np.vecdot(found.inward[:, :, 0], found.inward[:, :, 1]) > np.cos(np.radians(SHARPEST_TURN))).all(1)
    # Vessels that cross at a shallow angle lie against each other for longer.
    ways = (found.inward[:, :, 0] - found.inward[:, :, 1])[runs_on]
    sine = np.linalg.norm(np.cross(ways[:, 0], ways[:, 1]), axis=1) / np.linalg.norm(ways, axis=2).prod(1)
    stretch = 1 / np.maximum(sine**2, 1 / MOST_STRETCH)
    found = _fit_arms(skeleton, junctions[runs_on], link[runs_on], arms[runs_on], stretch, context)
    miss = found.nearest_points[1] - found.nearest_points[0]
    apart = np.linalg.norm(miss, axis=1)
    blur = blur_along(miss, context.calibration.total_blur) / apart.clip(1e-9)
    return found.subset(apart < WIDEST_MISS * skeleton.wall_distance[found.junctions].sum(1) + blur)


def _fit_arms(
    skeleton: SkeletonGraph,
    junctions: np.ndarray,
    link: np.ndarray,
    arms: np.ndarray,
    stretch: np.ndarray,
    context: BlockContext,
) -> Contacts:
    """`stretch` multiplies, for each contact, the length of its arms that is skipped."""
    chains, wall_distance = skeleton.chains, np.maximum(skeleton.wall_distance, context.unit)
    chain, side = np.divmod(arms, 2)
    # A thin vessel lies against a wide one for longer than its own width.
    reach = np.sqrt(wall_distance[chains.ends[chain, side]] * wall_distance[junctions].max(1)[:, None, None])
    own = wall_distances_near_ends(skeleton, ARM_SKIP * wall_distance[chains.ends] / context.unit + 2)[chain, side]
    # Thinning may also draw its axis right down to the wide one's, which adds the way back out.
    skip = ARM_SKIP * (reach * stretch[:, None, None] + (wall_distance[chains.ends[chain, side]] - own).clip(0))
    span = np.maximum(ARM_SPAN * np.minimum(own, reach), LEAST_ARM_SPAN * context.unit)
    at_both_ends = (lengths.reshape(-1, 1).repeat(2, axis=1) for lengths in (skip, span))
    fits = lines.fit_arms(skeleton.path, chains.end_rows[chain.ravel()], *at_both_ends)
    centre, inward, skipped = (values[np.arange(side.size).reshape(side.shape), side] for values in fits)
    row, step = chains.end_rows[chain, side], 1 - 2 * side
    start = centre + inward * np.vecdot(skeleton.path[row + step * skipped] - centre, inward)[..., None]
    return Contacts(junctions, link, chain, row, step, skipped, start, inward)


def _places_with_four_arms(skeleton: SkeletonGraph, context: BlockContext) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two junctions of each, its link, and its arms as entries of the flattened ends of the chains."""
    ends = skeleton.chains.ends
    order = np.argsort(ends.ravel(), kind="stable")
    first = polylines.offsets_of(np.bincount(ends.ravel(), minlength=len(skeleton.key)))
    longest = LONGEST_LINK * skeleton.wall_distance[ends].sum(1) + context.calibration.spacing.max()
    links = np.flatnonzero((skeleton.degree[ends] == 3).all(1) & (skeleton.lengths < longest))
    around = order[first[ends[links]][:, :, None] + np.arange(3)].reshape(-1, 6)
    nodes = np.flatnonzero(skeleton.degree == 4)
    junctions = np.vstack([ends[links], np.column_stack([nodes, nodes])])
    # A loop at a junction is its own link twice over, and is ruled out below with the other short arms.
    beside = np.take_along_axis(around, np.argsort(around // 2 == links[:, None], axis=1, kind="stable")[:, :4], 1)
    arms = np.vstack([beside, order[first[nodes][:, None] + np.arange(4)]])
    link = np.append(links, np.full(len(nodes), NO_LINK))
    is_arm = (np.diff(skeleton.chains.link_offsets)[arms // 2] >= FEWEST_ARM_LINKS) & (arms // 2 != link[:, None])
    return junctions[usable := is_arm.all(1)], link[usable], arms[usable]
