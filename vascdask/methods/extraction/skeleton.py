"""The graph of a block while it is being worked on: axis voxels and the links between them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vascdask.core.boxes import Box, Index, voxel_keys
from vascdask.core.jit import kernel
from vascdask.graph import polylines
from vascdask.graph.chains import Chains, chains
from vascdask.methods.contrast_map import contrast_map_of_bits, vessel_bits
from vascdask.methods.extraction import lines
from vascdask.methods.extraction.sight import Sight
from vascdask.methods.image_model import Calibration


@dataclass(frozen=True)
class BlockContext:
    """What a block's task can see: the contrast map in `box`, and the medial axis in `sight`.

    `shape` is the volume's, and `faces` is the volume less any padding. All that the task sees lies within it.
    If `is_packed`, the contrast map is only a mask, with eight voxels to a byte along x.
    """

    contrast_map: np.ndarray
    box: Box
    sight: Sight
    shape: Index
    calibration: Calibration
    faces: Box
    is_packed: bool = False

    @classmethod
    def whole(cls, contrast_map: np.ndarray, calibration: Calibration) -> "BlockContext":
        box = Box.of(contrast_map.shape)
        return cls(contrast_map, box, Sight.of_box(box), box.shape, calibration, box)

    @property
    def for_shapes(self) -> "BlockContext":
        """What decides whether a branch is a vessel of its own. If the user gave the mask, that alone does."""
        return self._mask_alone if self.calibration.mask_is_given else self  # caching `self` would make a cycle

    @cached_property
    def _mask_alone(self) -> "BlockContext":
        bits, calibration = vessel_bits(self.contrast_map), Calibration(self.calibration.voxel_size)
        return replace(self, contrast_map=bits, calibration=calibration, is_packed=True)

    def codes_in(self, box: Box) -> np.ndarray:
        """A part of the contrast map, a byte to a voxel."""
        z, y, x = box.within(self.box)
        if not self.is_packed:
            return self.contrast_map[z, y, x]
        bits = np.ascontiguousarray(self.contrast_map[z, y, x.start // 8 : -(-x.stop // 8)])
        return contrast_map_of_bits(bits, x.start % 8, box.shape[2])

    @property
    def unit(self) -> float:
        """The finest side of a voxel, in micrometres."""
        return min(self.calibration.voxel_size)

    @property
    def bounds(self) -> np.ndarray:
        """The positions of the first and last voxels within the faces."""
        return np.array([self.faces.start, np.subtract(self.faces.stop, 1)]) * self.calibration.spacing

    @property
    def sampler(self) -> tuple:
        """The contrast map as kernels take it: with its first voxel, voxels per micrometre, width and packing."""
        return (
            self.contrast_map,
            tuple(map(float, self.box.start)),
            tuple(1 / side for side in self.calibration.voxel_size),
            self.box.shape[2],
            self.is_packed,
        )

    def is_on_window_edge(self, voxels: np.ndarray) -> np.ndarray:
        """Which voxels lie where the window, not the volume, ends."""
        return self.sight.is_on_edge(voxels.reshape(-1, 3), self.faces).reshape(voxels.shape[:-1])


@dataclass(frozen=True)
class SkeletonGraph:
    """Vertices in raster order of their voxels. Positions and radii are in micrometres from the volume's first voxel.

    A vertex keeps its voxel, and so its key and its owner, wherever it is moved. `wall_distance` is its distance to the
    wall, which is the nearest voxel outside the mask, or in a wide flat vessel its half-width. `contrast` is the
    contrast map's value there. `evidence` is the log-odds that it lies in a real vessel.
    `fork_cost` is added to the cost of a junction.
    """

    voxel: np.ndarray
    key: np.ndarray
    wall_distance: np.ndarray
    position: np.ndarray
    radius: np.ndarray
    contrast: np.ndarray
    evidence: np.ndarray
    fork_cost: np.ndarray
    bridged: np.ndarray
    links: np.ndarray

    @classmethod
    def of_axis(cls, axis: np.ndarray, context: BlockContext) -> "SkeletonGraph":
        voxel = axis["voxel"].astype(np.int64)
        wall_distance, radius = (np.maximum(axis["wall_distance"], wide, dtype=float) for wide in axis["wide"].T)
        bordered = Box.of(context.shape).grown(1).shape
        links = _link_adjacent(voxel_keys(voxel + 1, bordered), *bordered[1:])
        position, key = voxel * context.calibration.spacing, voxel_keys(voxel, context.shape)
        zeros = np.zeros(len(key))
        return cls(voxel, key, wall_distance, position, radius, zeros + 1, zeros, zeros, zeros > 0, links)

    @cached_property
    def chains(self) -> Chains:
        return chains(self.links, len(self.key))

    @cached_property
    def degree(self) -> np.ndarray:
        return np.bincount(self.links.ravel(), minlength=len(self.key))

    @cached_property
    def path(self) -> np.ndarray:
        """The position of each entry of the chains."""
        return self.position.take(self.chains.vertices, axis=0)

    @cached_property
    def lengths(self) -> np.ndarray:
        chains = self.chains
        return polylines.sums(lines.steps_along(self.position, chains.vertices, chains.offsets), chains.offsets)

    @property
    def thinnest(self) -> np.ndarray:
        """The least wall distance along each chain."""
        return np.minimum.reduceat(self.wall_distance[self.chains.vertices], self.chains.offsets[:-1])

    @cached_property
    def chain_of(self) -> np.ndarray:
        """A chain through each vertex, or -1."""
        found = np.full(len(self.key), -1)
        found[self.chains.vertices] = self.chains.owners
        return found

    @property
    def lots(self) -> np.ndarray:
        """A number from 0 to 1 for each vertex, as good as random but the same in every chunk: a Fibonacci hash."""
        return self.key.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) / 2**64

    def by_link(self, values: np.ndarray) -> np.ndarray:
        """Values given per chain, for each link."""
        out = np.empty(len(self.links), values.dtype)
        out[self.chains.links] = np.repeat(values, np.diff(self.chains.link_offsets))
        return out

    def keep_chains(self, kept: np.ndarray) -> "SkeletonGraph":
        return self.keep_links(self.by_link(kept))

    def keep_links(self, kept: np.ndarray) -> "SkeletonGraph":
        return replace(self, links=self.links.compress(kept, axis=0)) if not kept.all() else self

    def replace_values(self, **values: np.ndarray) -> "SkeletonGraph":
        """New values at the vertices. The links are the same, so their chains are not walked again."""
        new = replace(self, **values)
        vars(new).update(chains=self.chains, degree=self.degree)
        return new

    def add_bridges(self, ends: np.ndarray, step: float) -> "SkeletonGraph":
        """Join pairs of vertices through new ones `step` apart, which take the voxel of the lower end."""
        if not len(ends):
            return self
        low, high = np.sort(ends, axis=1).T
        counts = np.ceil(np.linalg.norm(self.position[high] - self.position[low], axis=1) / step).astype(int).clip(1)
        offsets = polylines.offsets_of(counts)
        bridge, new = polylines.owners(offsets), len(self.key) + np.arange(offsets[-1])
        share = (np.arange(offsets[-1]) - offsets[bridge] + 1) / (counts[bridge] + 1)
        before = new - 1
        before[offsets[:-1]] = low

        def copy_low(values: np.ndarray) -> np.ndarray:
            return np.concatenate([values, values[low[bridge]]])

        def interpolate(values: np.ndarray) -> np.ndarray:
            return np.concatenate([values, (values[low[bridge]].T * (1 - share) + values[high[bridge]].T * share).T])

        def take_least(values: np.ndarray) -> np.ndarray:
            return np.concatenate([values, np.minimum(values[low], values[high])[bridge]])

        links = np.vstack([self.links, np.column_stack([before, new]), np.column_stack([new[offsets[1:] - 1], high])])
        return SkeletonGraph(
            copy_low(self.voxel),
            copy_low(self.key),
            take_least(self.wall_distance),
            interpolate(self.position),
            take_least(self.radius),
            take_least(self.contrast),
            take_least(self.evidence),
            take_least(self.fork_cost),
            np.concatenate([self.bridged, np.ones(len(new), bool)]),
            links,
        )

    def add_tips(self, parents: np.ndarray, voxel: np.ndarray, context: BlockContext) -> "SkeletonGraph":
        """New vertices at these voxels, each linked to its parent and like it in all else."""
        new = {name: getattr(self, name)[parents] for name in self.__dataclass_fields__ if name != "links"}
        new |= {
            "voxel": voxel,
            "key": voxel_keys(voxel, context.shape),
            "position": voxel * context.calibration.spacing,
        }
        new["links"] = np.column_stack([parents, len(self.key) + np.arange(len(parents))])
        return SkeletonGraph(**{name: np.concatenate([getattr(self, name), values]) for name, values in new.items()})

    def scatter(self, values: np.ndarray, onto: np.ndarray) -> np.ndarray:
        """A copy of `onto` with the values given per chain entry, except at junctions, where chains disagree."""
        out, ends = onto.copy(), self.chains.ends.ravel()
        junctions = ends[self.degree[ends] > 2]
        out[self.chains.vertices], out[junctions] = values, onto[junctions]
        return out


@kernel
def _link_adjacent(keys: np.ndarray, ny: int, nx: int) -> np.ndarray:
    """Link touching voxels, leaving out the longest side of every triangle. `keys` ascend, and avoid the border."""
    links, count = np.empty((13 * len(keys), 2), np.int64), 0
    cursors, found = np.zeros(9, np.int64), np.empty((26, 4), np.int64)
    for i in range(len(keys)):
        size = 0
        for row in range(9):
            dz, dy = row // 3 - 1, row % 3 - 1
            middle = keys[i] + (dz * ny + dy) * nx
            while cursors[row] < len(keys) and keys[cursors[row]] < middle - 1:
                cursors[row] += 1
            j = cursors[row]
            while j < len(keys) and keys[j] <= middle + 1:
                if j != i:
                    found[size, 0], found[size, 1], found[size, 2], found[size, 3] = dz, dy, keys[j] - middle, j
                    size += 1
                j += 1
        for a in range(size):
            j = found[a, 3]
            direct = (found[a, 0] ** 2 + found[a, 1] ** 2 + found[a, 2] ** 2, i, j)
            needed = j > i
            for b in range(size if needed else 0):
                k = found[b, 3]
                dz, dy, dx = found[a, 0] - found[b, 0], found[a, 1] - found[b, 1], found[a, 2] - found[b, 2]
                first = (found[b, 0] ** 2 + found[b, 1] ** 2 + found[b, 2] ** 2, min(i, k), max(i, k))
                if a != b and first < direct and (dz * dz + dy * dy + dx * dx, min(j, k), max(j, k)) < direct:
                    needed = False
            if needed:
                links[count, 0], links[count, 1] = i, j
                count += 1
    return links[:count].copy()
