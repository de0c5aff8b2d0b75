"""Random vessel networks of any calibre and density, grown as smooth random walks. Lengths are in voxels.

Vessels are grown from the widest to the narrowest. Each starts on an earlier one or in free space, and goes on until it
joins another, leaves the volume, or, rarely, just ends. One that does not join a vessel in its way passes it, and may
touch it.
"""

from dataclasses import dataclass

import numpy as np

from vascdask.core.jit import kernel

MOST_POINTS = 120_000
MOST_STEPS = 400  # of one vessel
NO_POINT = -1


@dataclass(frozen=True)
class Vessels:
    """Rows of z, y, x and radius. Each row is linked to the row in `before`, and the last of a vessel to `joins`."""

    points: np.ndarray
    before: np.ndarray
    joins: np.ndarray
    vessel: np.ndarray  # the number of the walk that each row belongs to
    capillary_radius: float
    pitch: float  # the typical distance between capillaries

    @property
    def links(self) -> np.ndarray:
        """Pairs of rows. The first of each is the one whose vessel the link is part of."""
        rows = np.arange(len(self.points))
        links = np.vstack([np.column_stack([rows, self.before]), np.column_stack([rows, self.joins])])
        return links[links[:, 1] != NO_POINT]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def grow_vessels(
    extent: np.ndarray, radius: float, widest: float, is_surface: bool, rng: np.random.Generator
) -> Vessels:
    """Capillaries of about `radius`, around a few vessels of up to `widest`, in and a little beyond a box.

    On a surface the wide ones keep near the middle plane.
    """
    wide = [log_uniform(rng, 1.5 * radius, max(min(widest, 14 * radius), 1.6 * radius)) for _ in range(rng.integers(7))]
    wide = [] if rng.random() < 0.3 else sorted(wide, reverse=True)
    if is_surface:
        wide = sorted([*rng.uniform(0.15, 1, rng.integers(1, 4)) * widest, *wide], reverse=True)
    elif rng.random() < 0.1:
        wide = sorted([rng.uniform(0.3, 1) * widest, *wide], reverse=True)
    share = log_uniform(rng, 0.01, 0.06) if rng.random() < 0.8 else log_uniform(rng, 0.004, 0.2)  # of the volume
    share = rng.uniform(0.07, 0.22) if rng.random() < 0.08 else share  # as in the liver
    share = min(share, 0.04 * radius**2 + 0.004)  # a denser bed of such thin vessels is only texture
    margin = 4 + 4 * radius
    share = max(share, 0.0012 * radius**2)  # so that a small volume holds a few vessels, however wide
    length = share * np.prod(extent + 2 * margin) / (np.pi * max(radius, 0.45) ** 2)
    length *= rng.random() > (
        0.2 if len(wide) > 1 else 0
    )  # as in an angiogram, the capillaries may be too fine to show
    pitch = max(radius, 0.45) * np.sqrt(np.pi / share)
    style = (
        log_uniform(rng, 0.03, 0.2),  # the typical curvature times the radius
        log_uniform(rng, 0.04, 0.35),  # the spread of the logarithm of the radius along a vessel
        min(rng.uniform(0, 0.3) if rng.random() < 0.15 else rng.uniform(1.5, 5), 0.25 * pitch / radius),  # clearance
        rng.uniform(0.5, 0.95) if rng.random() < 0.25 else 0.0,  # how strongly vessels keep to their planes
        log_uniform(rng, 0.01, 0.5) if rng.random() < 0.6 else 0.0,  # dead ends for each pitch of length
        rng.uniform(0.2, 1.2),  # forks for each pitch of length
        rng.uniform(0.3, 1),  # the chance of joining a vessel that is in the way
    )
    radii = np.concatenate([wide, radius * np.exp(rng.uniform(0.08, 0.35) * rng.normal(size=6000))])
    points, links = _grow(extent + 2 * margin, radii, len(wide), radius, pitch, length, style, is_surface, rng)
    points[:, :3] -= margin
    return Vessels(points, links[:, 0], links[:, 1], links[:, 2], radius, pitch)


@kernel
def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(np.sqrt((vector * vector).sum()), 1e-9)


@kernel
def _sideways(direction: np.ndarray, flatness: float, rng: np.random.Generator) -> np.ndarray:
    """A random unit vector across `direction`."""
    vector = rng.standard_normal(3)
    vector[0] *= 1 - flatness
    return _unit(vector - direction * (vector * direction).sum())


@kernel
def _nearest(points: np.ndarray, owner: np.ndarray, edge: float, place: np.ndarray) -> tuple:
    """The earlier point whose wall is nearest, or NO_POINT, and the distance to that wall."""
    z, y, x = int(place[0] / edge), int(place[1] / edge), int(place[2] / edge)
    nz, ny, nx = owner.shape
    row = owner[min(max(z, 0), nz - 1), min(max(y, 0), ny - 1), min(max(x, 0), nx - 1)]
    return row, np.inf if row == NO_POINT else np.sqrt(((points[row, :3] - place) ** 2).sum()) - points[row, 3]


@kernel
def _claim(points: np.ndarray, row: int, owner: np.ndarray, gaps: np.ndarray, edge: float, reach: float) -> None:
    """Enter a point in the grid of nearest walls, as far as `reach` from its own."""
    z, y, x, radius = points[row]
    span = radius + reach
    for k in range(max(int((z - span) / edge), 0), min(int((z + span) / edge) + 1, owner.shape[0])):
        for j in range(max(int((y - span) / edge), 0), min(int((y + span) / edge) + 1, owner.shape[1])):
            across = ((k + 0.5) * edge - z) ** 2 + ((j + 0.5) * edge - y) ** 2
            for i in range(max(int((x - span) / edge), 0), min(int((x + span) / edge) + 1, owner.shape[2])):
                gap = np.sqrt(across + ((i + 0.5) * edge - x) ** 2) - radius
                if gap < gaps[k, j, i]:
                    gaps[k, j, i], owner[k, j, i] = gap, row


@kernel
def _grow(
    size: np.ndarray,
    radii: np.ndarray,
    wide_count: int,
    capillary: float,
    pitch: float,
    length: float,
    style: tuple,
    is_surface: bool,
    rng: np.random.Generator,
) -> tuple:
    bending, swelling, clearance, flatness, dead_ends, forks, joining = style
    edge = max(capillary, 1.2)
    shape = (int(size[0] / edge) + 1, int(size[1] / edge) + 1, int(size[2] / edge) + 1)
    owner, gaps = np.full(shape, NO_POINT), np.full(shape, np.inf)
    points, headings = np.empty((MOST_POINTS, 4)), np.empty((MOST_POINTS, 3))
    links = np.full((MOST_POINTS, 3), NO_POINT)
    pending, open_forks = np.empty((MOST_POINTS, 4)), 0  # the row and heading of each arm that is still to grow
    count, grown = 0, 0.0
    for number, wanted in enumerate(radii):
        is_wide, first = number < wide_count, count
        if (grown >= length and not is_wide) or count + 2 * MOST_STEPS + 2 > MOST_POINTS:
            break
        is_seed = not count or rng.random() < (0.5 if is_wide else 0.85 if grown < 0.35 * length else 0.2)
        if open_forks and not is_wide and not is_seed:
            fork, open_forks = rng.integers(0, open_forks), open_forks - 1
            start, heading = int(pending[fork, 0]), pending[fork, 1:].copy()
            pending[fork] = pending[open_forks]
            wanted = max(wanted, points[start, 3] * rng.uniform(0.3, 0.9) * (points[start, 3] > 2 * capillary))
        elif not is_seed:
            start, angle = int(rng.integers(0, count)), rng.uniform(0.65, 2.5)
            heading = headings[start] * np.cos(angle) + _sideways(headings[start], flatness, rng) * np.sin(angle)
            wanted = min(wanted, 1.15 * points[start, 3])
        else:
            start, heading = count, rng.standard_normal(3)
            heading[0] *= 0.1 if is_wide and rng.random() < 0.5 else 1 - flatness
            points[start, :3], points[start, 3] = (
                (0.2 + 0.6 * rng.random(3) if is_wide else rng.random(3)) * size,
                wanted,
            )
            if is_wide and is_surface:
                heading[0], points[start, 0] = 0.05 * heading[0], size[0] / 2 + 0.3 * wanted * rng.standard_normal()
            if _nearest(points, owner, edge, points[start, :3])[1] < wanted * (1 + clearance):
                continue
            heading = _unit(heading)
            headings[start], links[start, 2], count = heading, number, count + 1
        step, waiting = max(0.6 * wanted, 0.8), open_forks
        for way in range(2 if start == first else 1):
            place, ahead, last = points[start, :3].copy(), heading * (1 - 2 * way), start
            turn, swell, run, will_join = np.zeros(3), 0.0, 0.0, rng.random() < joining
            spacing, forked = max(pitch, 9 * wanted), 0.0
            parent = 0.0 if start == first else points[start, 3]
            for _ in range(MOST_STEPS):
                turn = 0.8 * turn + 0.6 * rng.standard_normal(3) * bending * step / max(wanted, 0.8)
                swell = 0.93 * swell + 0.37 * swelling * rng.standard_normal() * (0.5 if is_wide else 1)
                ahead = ahead + turn * (0.5 if run < parent + wanted else 1)
                ahead[0] *= 0.4 if is_wide and is_surface else 1 - 0.3 * flatness
                radius, ahead = wanted * np.exp(swell), _unit(ahead)
                near, gap = _nearest(points, owner, edge, place + step * ahead)
                gap -= radius
                clear_of_parent = parent == 0 or run > 1.6 * (parent + wanted) + clearance * min(wanted, capillary)
                if near != NO_POINT and clear_of_parent:
                    towards = _unit(points[near, :3] - place)
                    facing = (towards * ahead).sum()
                    if gap < -0.25 * radius or (will_join and facing > 0.45 and gap < (1 + clearance) * capillary):
                        if run > 2.5 * (parent + wanted) or parent == 0:
                            links[last, 1] = near if last != start else NO_POINT
                        else:
                            count = first  # it never left its parent's side
                        break
                    if gap < clearance * capillary + 0.5 * radius and facing > -0.3:
                        ahead = _unit(ahead - towards * (max(facing, 0) + 0.1) * (0.6 if gap > 0 else 1.0))
                        will_join = will_join or rng.random() < 0.05
                place = place + step * ahead
                points[count, :3], points[count, 3], headings[count] = place, radius, ahead
                links[count, 0], links[count, 1], links[count, 2] = last, NO_POINT, number
                last, count, run = count, count + 1, run + step
                if (place < -wanted).any() or (place > size + wanted).any():
                    break
                if run > 2 * parent + 7 * wanted + 3 and rng.random() < dead_ends * step / spacing:
                    break
                if clear_of_parent and rng.random() < forks * step / spacing * (
                    1 if run > forked + 4 * wanted else 0.2
                ):
                    forked = run
                    side, own, other = _sideways(ahead, flatness, rng), rng.uniform(0, 1.1), rng.uniform(0.6, 1.5)
                    own *= min(1.5 * capillary / wanted, 1)
                    if rng.random() < 0.75:  # otherwise it is only a sharp bend
                        pending[open_forks, 0], pending[open_forks, 1:] = (
                            last,
                            ahead * np.cos(other) - side * np.sin(other),
                        )
                        open_forks += 1
                    ahead = ahead * np.cos(own) + side * np.sin(own)
        if start == first and (count - first) * step < 10 * wanted and not is_wide:
            count = first  # a seed that was hemmed in
        if count == first:
            open_forks = waiting
        for row in range(first, count):
            _claim(points, row, owner, gaps, edge, max((2.5 + clearance) * capillary, 1.2 * points[row, 3]))
        grown += (count - first) * step * (not is_wide)
    return points[:count].copy(), links[:count].copy()
