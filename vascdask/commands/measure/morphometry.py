"""One pass over a graph that shares out its vessels among regions and the cells of maps."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from vascdask.commands.measure.distances import Distances
from vascdask.commands.measure.intensity import intensities
from vascdask.commands.measure.maps import Maps
from vascdask.commands.measure.regions import Tally
from vascdask.graph.tables import POINT, POSITION
from vascdask.methods.measures.angles import ANGLES, branching_angles
from vascdask.methods.measures.overlaps import OVERLAP_PROBES, overlapping_volume
from vascdask.methods.measures.steps import Steps, measure_shapes, ratio
from vascdask.results.atlas import HEMISPHERES
from vascdask.results.measured_space import LEFT_OUT, MeasuredSpace, longest_step
from vascdask.results.streaming import StreamedGraph
from vascdask.volumes.rasters import Raster


class Morphometry:
    """Call `count_tissue`, exhaust `segments`, then call `junctions` and `count_distances`; each adds to `tally`.

    Lengths are multiplied by `scale`, and positions are not.
    """

    def __init__(
        self, graph: StreamedGraph, space: MeasuredSpace, scale: float, maps: Maps | None, image: Raster | None
    ) -> None:
        self.graph, self.space, self.scale, self.maps, self.image = graph, space, scale, maps, image
        self.tally, self._overlap = Tally(), np.zeros(2)
        self._distances = Distances(space.bounds, len(graph.segments)) if maps else None
        self._ends, self._nodes = graph.ends, graph.nodes[POINT].to_numpy(float).T
        self._degrees = np.bincount(self._ends.ravel(), minlength=len(graph.nodes))
        self._is_cut = (self._degrees == 1) & space.on_face(self._nodes)
        self._arms = np.empty((3, *self._ends.shape), np.float32)
        sizes = [raster.voxel_size for raster in (*space.rasters, image) if raster]
        self._longest = longest_step(sizes + ([np.full(3, maps.cell)] if maps else []))

    def count_tissue(self) -> None:
        for centres, volumes in self.space.boxes(self.maps.edges if self.maps else [np.empty(0)] * 3):
            self._add(self.space.keys(centres), centres, tissue=volumes * self.scale**3)

    def segments(self) -> Iterator[pd.DataFrame]:
        """The table of segments, in parts."""
        for rows, steps in self.graph.batches():
            given, ends = self.graph.segments.iloc[rows], self._ends[rows]
            columns, self._arms[:, rows] = measure_shapes(steps, ends[:, 0] == ends[:, 1], self.scale)
            averaged = {"tortuosity": columns["tortuosity"]}
            if "contrast_to_noise" in given:
                averaged["contrast_to_noise"] = columns["contrast_to_noise"] = given.contrast_to_noise.to_numpy(float)
            if "bridged_um" in given:
                averaged["bridged"] = ratio(given.bridged_um.to_numpy(float) * self.scale, columns["length_um"])
            self._overlap += overlapping_volume(steps, -(-OVERLAP_PROBES * len(ends) // len(self._ends)))
            columns["cut_by_face"] = self._is_cut[ends].any(1)
            fine = steps.subdivide(self._longest)
            columns["tissue_share"] = self._share_out(fine, columns["length_um"], averaged)
            if self.image:
                columns |= intensities(fine, self.image)
            ids = {name: given[name].to_numpy() for name in ("segment_id", "source", "target")}
            yield self._with_regions(ids | columns, steps.at(np.arange(len(ends)), 0.5))

    def junctions(self) -> pd.DataFrame:
        """The table of junctions. Also counts them, the dead ends and the loops."""
        degrees, positions, is_junction = self._degrees, self._nodes[:3], self._degrees > 2
        is_dead_end = degrees == 1
        is_dead_end[is_dead_end] = self.space.are_dead_ends(self._nodes[:, is_dead_end])
        # Each node's part of segments less nodes. A vessel that is cut goes on unseen, as if through degree 2.
        loops = np.where(is_junction | is_dead_end, (degrees - 2) / 2, 0)
        keys = self.space.keys(positions)
        self._add(keys, positions, junctions=is_junction, dead_ends=is_dead_end, loops=loops)
        columns = {
            "node_id": self.graph.nodes.node_id.to_numpy()[is_junction],
            **dict(zip(POSITION, positions[:, is_junction], strict=True)),
            "degree": degrees[is_junction],
            **dict(zip(ANGLES, branching_angles(self._ends, self._arms, degrees), strict=True)),
            "in_tissue": keys[is_junction] != LEFT_OUT,
        }
        return self._with_regions(columns, positions[:, is_junction])

    @cached_property
    def network(self) -> dict[str, float]:
        """Figures of the whole graph, in tissue or not, once `segments` is exhausted."""
        from scipy.sparse.csgraph import connected_components  # `run` imports this module before it starts

        from vascdask.graph.proximity import adjacency

        pieces = connected_components(adjacency(self._ends, len(self._degrees)), directed=False)[0]
        return {
            "pieces": pieces - int((self._degrees == 0).sum()),
            "closed_loops": len(self._ends) - len(self._degrees) + pieces,
            "overlap_share": self._overlap[0] / (self._overlap[1] or 1),
        }

    def count_distances(self) -> None:
        if self._distances:
            shares = self.space.shares(self._distances.positions)
            wanted = np.flatnonzero(shares)
            distances = self._distances.of(wanted) * self.scale
            between = (distances > 0) & np.isfinite(distances)
            wanted, distances = wanted[between], distances[between]
            rows = self.tally.rows(self.space.keys(self._distances.positions[:, wanted]))
            self.tally.add(rows, distance=distances * shares[wanted], distance_samples=shares[wanted])
            self.tally.count("distance", rows, distances, shares[wanted])

    def _share_out(self, steps: Steps, lengths: np.ndarray, averaged: dict[str, np.ndarray]) -> np.ndarray:
        """Give each step to the region and cell at its middle. Returns the share of each segment that is in tissue."""
        middles, scale = steps.middles[:3], self.scale
        keys = self.space.keys(middles)
        changes = np.diff(keys, prepend=0) != 0
        if self.maps:
            changes |= np.diff(self.maps.cells(middles), prepend=0) != 0
        changes[steps.offsets[:-1]] = True
        runs = np.flatnonzero(changes)  # of steps that share a segment, a region and a cell
        segment = np.searchsorted(steps.offsets, runs, "right") - 1
        length = np.add.reduceat(steps.length, runs) * scale
        amounts = {
            "length": length,
            "segments": np.nan_to_num(ratio(length, lengths[segment])),
            "diameter": np.add.reduceat(steps.radius_by_length, runs) * 2 * scale**2,
            "surface": np.add.reduceat(steps.surface, runs) * scale**2,
            "volume": np.add.reduceat(steps.volume, runs) * scale**3,
        }
        for name, values in averaged.items():
            amounts[name] = length * np.nan_to_num(values)[segment]
            amounts[f"{name}_length"] = length * np.isfinite(values)[segment]
        rows = self._add(keys[runs], middles[:, runs], **amounts)
        rows_by_step = np.repeat(rows, np.diff(runs, append=len(keys)))
        self.tally.count("diameter", rows_by_step, steps.middles[3] * (2 * scale), steps.length)
        if self._distances:
            self._distances.add(steps, keys != LEFT_OUT)
        return np.bincount(segment, amounts["segments"] * (keys[runs] != LEFT_OUT), len(lengths))

    def _add(self, keys: np.ndarray, positions: np.ndarray, **amounts: np.ndarray) -> np.ndarray:
        rows = self.tally.rows(keys)
        self.tally.add(rows, **amounts)
        if self.maps:
            self.maps.add(self.maps.cells(positions), keys != LEFT_OUT, **amounts)
        return rows

    def _with_regions(self, columns: dict[str, np.ndarray], positions: np.ndarray) -> pd.DataFrame:
        table = pd.DataFrame(columns, copy=False)
        if atlas := self.space.atlas:
            table["region_id"], sides = np.divmod(atlas.keys_at(positions), len(HEMISPHERES))
            if atlas.hemispheres:
                table["hemisphere"] = pd.Categorical.from_codes(sides - 1, pd.Index(HEMISPHERES[1:]))
        return table
