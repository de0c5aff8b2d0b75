"""One pass over a graph that shares out its vessels among classes, regions, depths and the cells of maps."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from vascdask.commands.measure.classes import CAPILLARY, SumsByClass
from vascdask.commands.measure.depths import Depths
from vascdask.commands.measure.intensity import intensities
from vascdask.commands.measure.maps import Maps
from vascdask.graph.proximity import find_components
from vascdask.graph.tables import POINT, POSITION
from vascdask.methods.measures.angles import ANGLES, branching_angles
from vascdask.methods.measures.junction_cores import exposed_shares, hidden_lengths
from vascdask.methods.measures.overlaps import OVERLAP_PROBES, overlapping_volume
from vascdask.methods.measures.steps import Steps, measure_sections, measure_shapes, ratio
from vascdask.methods.measures.walls import NearestWalls
from vascdask.results.atlas import HEMISPHERES
from vascdask.results.measured_space import LEFT_OUT, MeasuredSpace, longest_step
from vascdask.results.measures import ALL_VESSELS
from vascdask.results.streaming import StreamedGraph
from vascdask.volumes.rasters import Raster

DEPTH_RESOLUTION_UM = 10.0  # vessels are cut as for voxels of this size, which is well within a bin of depth
TISSUE_SAMPLES = (2**17, 2**22)  # that share out the tissue among depths; between these, so many for each segment:
SAMPLES_PER_SEGMENT = 300
PENETRATING_DIAMETER_UM = 8.0  # with no classes: about the widest capillary of a rodent's cortex
LEAST_DESCENT = 0.5  # of its length: a penetrating vessel runs within 60° of straight down


class Morphometry:
    """Call `count_tissue`, exhaust `segments`, then call `junctions` and `count_distances`; each adds to `by_class`.

    Lengths are multiplied by `scale`, and positions are not. `cells` has the shape (3, n).
    """

    def __init__(
        self,
        graph: StreamedGraph,
        space: MeasuredSpace,
        scale: float,
        maps: Maps | None,
        image: Raster | None,
        depths: Depths | None,
        cells: np.ndarray | None,
    ) -> None:
        self.graph, self.space, self.scale, self.image, self.depths = graph, space, scale, image, depths
        self.by_class, self._overlap = SumsByClass(graph.segments, maps, space.bounds), np.zeros(2)
        self.tally, self.maps = self.by_class[ALL_VESSELS].tally, self.by_class[ALL_VESSELS].maps
        self._ends, self._nodes = graph.ends, graph.nodes[POINT].to_numpy(float).T
        self._degrees = np.bincount(self._ends.ravel(), minlength=len(graph.nodes))
        self._is_cut = (self._degrees == 1) & space.on_face(self._nodes)
        self._arms, self._radii = np.empty((3, *self._ends.shape), np.float32), np.empty(len(self._ends), np.float32)
        sizes = [raster.voxel_size for raster in (*space.rasters, image) if raster]
        sizes += [np.full(3, edge) for edge in (maps and maps.cell, depths and DEPTH_RESOLUTION_UM) if edge]
        self._longest, self.walls = longest_step(sizes), None if cells is None else NearestWalls(cells)
        if self.walls:
            nodes, arms = np.unique(self._ends, return_index=True)
            counted = space.shares(self._nodes[:3, nodes]) > 0
            self.walls.add_nodes(self._nodes[:, nodes[counted]], arms[counted] // 2)

    def count_tissue(self) -> None:
        for centres, volumes in self.space.boxes(self.maps.edges if self.maps else [np.empty(0)] * 3):
            self._add(self.space.keys(centres), centres, None, tissue=volumes * self.scale**3)
        if self.depths:
            count = int(np.clip(SAMPLES_PER_SEGMENT * len(self._ends), *TISSUE_SAMPLES))
            positions, volumes = self.space.scatter(count)
            keys, depths = self.space.keys(positions), self._depths_at(positions)
            self._add_by_depth(keys, depths, None, tissue=volumes * self.scale**3)

    def segments(self) -> Iterator[pd.DataFrame]:
        """The table of segments, in parts."""
        hidden = hidden_lengths(self._ends, _mean_radii(self.graph), self._nodes[3])
        for rows, steps in self.graph.batches():
            given, ends = self.graph.segments.iloc[rows], self._ends[rows]
            steps = replace(steps, aspect_ratio=(aspect_ratio := _aspect_ratios(given)))
            columns, self._arms[:, rows] = measure_shapes(steps, ends[:, 0] == ends[:, 1], self.scale)
            columns |= measure_sections(columns, aspect_ratio)
            self._radii[rows] = columns["mean_radius_um"]
            averaged = {"straightness": 1 / columns["tortuosity"]}
            if "contrast_to_noise" in given:
                averaged["contrast_to_noise"] = columns["contrast_to_noise"] = given.contrast_to_noise.to_numpy(float)
            if "bridged_um" in given:
                averaged["bridged"] = ratio(given.bridged_um.to_numpy(float) * self.scale, columns["length_um"])
            self._overlap += overlapping_volume(steps, -(-OVERLAP_PROBES * len(ends) // len(self._ends)))
            columns["cut_by_face"] = self._is_cut[ends].any(1)
            fine = steps.subdivide(self._longest)
            exposed = exposed_shares(fine, hidden[rows])
            self._overlap -= fine.volume @ (1 - exposed)
            columns["tissue_share"] = self._share_out(fine, exposed, rows, columns["length_um"], averaged)
            if self.image:
                columns |= intensities(fine, self.image)
            ids = {name: given[name].to_numpy() for name in ("segment_id", "source", "target")}
            yield self._describe(ids | columns, steps.at(np.arange(len(ends)), 0.5), self.by_class.classes[rows])

    def junctions(self) -> pd.DataFrame:
        """The table of junctions. Also counts them, the dead ends and the loops."""
        degrees, positions, is_junction = self._degrees, self._nodes[:3], self._degrees > 2
        is_dead_end = degrees == 1
        is_dead_end[is_dead_end] = self.space.are_dead_ends(self._nodes[:, is_dead_end])
        # Each node's part of segments less nodes. A vessel that is cut goes on unseen, as if through degree 2.
        loops = np.where(is_junction | is_dead_end, (degrees - 2) / 2, 0)
        keys, classes = self.space.keys(positions), self._classes_of_nodes()
        self._add(keys, positions, classes.codes, junctions=is_junction, dead_ends=is_dead_end, loops=loops)
        if self.depths:
            self._add_by_depth(keys, self._depths_at(positions), classes.codes, junctions=is_junction)
        columns = {
            "node_id": self.graph.nodes.node_id.to_numpy()[is_junction],
            **dict(zip(POSITION, positions[:, is_junction], strict=True)),
            "degree": degrees[is_junction],
            **dict(zip(ANGLES, branching_angles(self._ends, self._arms, degrees), strict=True)),
            "in_tissue": keys[is_junction] != LEFT_OUT,
        }
        return self._describe(columns, positions[:, is_junction], classes[is_junction])

    def cells(self) -> pd.DataFrame:
        """The nearest vessel to each cell, once `segments` is exhausted."""
        assert self.walls
        positions, rows, (low, high) = self.walls.positions, self.walls.segments, self.space.bounds[..., None]
        columns = {
            "distance_to_wall_um": np.where(rows < 0, np.nan, self.walls.distances * self.scale),
            "segment_id": self.graph.segments.segment_id.astype("Int64").array.take(rows, allow_fill=True),
            "in_tissue": (self.space.shares(positions) > 0) & ((positions >= low) & (positions <= high)).all(0),
        }
        return self._describe(columns, positions, self.by_class.classes.take(rows, allow_fill=True))

    @cached_property
    def network(self) -> dict[str, float]:
        """Figures of the whole graph, in tissue or not, once `segments` is exhausted."""
        pieces = find_components(self._ends, len(self._degrees))[0]
        return {
            "pieces": pieces - int((self._degrees == 0).sum()),
            "closed_loops": len(self._ends) - len(self._degrees) + pieces,
            "overlap_share": max(self._overlap[0], 0) / (self._overlap[1] or 1),
        }

    def count_distances(self) -> None:
        for sums in self.by_class.values():
            if samples := sums.distances:
                shares = self.space.shares(samples.positions)
                wanted = np.flatnonzero(shares)
                distances = samples.of(wanted) * self.scale
                between = (distances > 0) & np.isfinite(distances)
                wanted, distances = wanted[between], distances[between]
                rows = sums.tally.rows(self.space.keys(samples.positions[:, wanted]))
                sums.tally.add(rows, distance=distances * shares[wanted], distance_samples=shares[wanted])
                sums.tally.count("distance", rows, distances, shares[wanted])

    def _share_out(
        self, steps: Steps, exposed: np.ndarray, rows: slice, lengths: np.ndarray, averaged: dict[str, np.ndarray]
    ) -> np.ndarray:
        """Give each step to the region and cell at its middle. Returns the share of each segment that is in tissue."""
        middles, codes = steps.middles[:3], self.by_class.classes.codes[rows]
        keys, codes_by_step = self.space.keys(middles), codes.repeat(np.diff(steps.offsets))
        changes = np.diff(keys, prepend=0) != 0
        if self.maps:
            changes |= np.diff(self.maps.cells(middles), prepend=0) != 0
        changes[steps.offsets[:-1]] = True
        runs = np.flatnonzero(changes)  # of steps that share a segment, a region and a cell
        segment, sizes = np.searchsorted(steps.offsets, runs, "right") - 1, self._sizes(steps, exposed)
        amounts = {name: np.add.reduceat(values, runs) for name, values in sizes.items()}
        amounts["segments"] = np.nan_to_num(ratio(amounts["length"], lengths[segment]))
        for name, values in averaged.items():
            amounts[name] = amounts["length"] * np.nan_to_num(values)[segment]
            amounts[f"{name}_length"] = amounts["length"] * np.isfinite(values)[segment]
        self._add(keys[runs], middles[:, runs], codes[segment], **amounts)
        for sums, own in self.by_class.holding(codes_by_step):
            diameters = steps.middles[3, own] * (2 * self.scale)
            sums.tally.count("diameter", sums.tally.rows(keys[own]), diameters, steps.length[own])
            if sums.distances:
                sums.distances.add(steps, np.arange(len(keys))[own][keys[own] != LEFT_OUT])
        if self.depths:
            self._share_out_by_depth(steps, rows, keys, codes_by_step, sizes)
        if self.walls:
            self.walls.add(steps, keys != LEFT_OUT, rows.start)
        return np.bincount(segment, amounts["segments"] * (keys[runs] != LEFT_OUT), len(lengths))

    def _sizes(self, steps: Steps, exposed: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "length": steps.length * self.scale,
            "diameter": steps.radius_by_length * (2 * self.scale**2),
            "surface": steps.surface * exposed * self.scale**2,
            "volume": steps.volume * exposed * self.scale**3,
        }

    def _share_out_by_depth(
        self, steps: Steps, rows: slice, keys: np.ndarray, codes: np.ndarray, sizes: dict[str, np.ndarray]
    ) -> None:
        """Also sums the `descent` of the larger vessels, which is the thickness of a layer for each that crosses it."""
        classes, depths = self.by_class.classes[rows], self._depths_at(steps.points[:3])
        is_large = np.where(classes.isna(), 2 * self._radii[rows] >= PENETRATING_DIAMETER_UM, classes != CAPILLARY)
        rise = np.diff(depths, prepend=0)
        rise[steps.offsets[:-1]] = 0
        is_penetrating = is_large.repeat(np.diff(steps.offsets)) & (np.abs(rise) >= LEAST_DESCENT * sizes["length"])
        self._add_by_depth(keys, depths - rise / 2, codes, **sizes, descent=np.abs(rise) * is_penetrating)

    def _add(self, keys: np.ndarray, positions: np.ndarray, codes: np.ndarray | None, **amounts: np.ndarray) -> None:
        cells = self.maps.cells(positions) if self.maps else keys
        for sums, own in self.by_class.holding(codes):
            held = {name: amount[own] for name, amount in amounts.items()}
            sums.tally.add(sums.tally.rows(keys[own]), **held)
            if sums.maps:
                sums.maps.add(cells[own], keys[own] != LEFT_OUT, **held)

    def _add_by_depth(
        self, keys: np.ndarray, depths: np.ndarray, codes: np.ndarray | None, **amounts: np.ndarray
    ) -> None:
        for sums, own in self.by_class.holding(codes):
            held = {name: amount[own] for name, amount in amounts.items()}
            sums.tally.add_by_depth(sums.tally.rows(keys[own]), depths[own], **held)

    def _depths_at(self, positions: np.ndarray) -> np.ndarray:
        return self.depths.at(positions) * self.scale if self.depths else np.full(positions.shape[1], np.nan)

    def _classes_of_nodes(self) -> pd.Categorical:
        """That of each node's widest segment."""
        classes, widest = self.by_class.classes, np.full(len(self._degrees), -1)
        if len(classes.categories):
            by_radius = np.argsort(self._radii, kind="stable")
            np.maximum.at(widest, self._ends[by_radius].ravel(), np.arange(len(by_radius)).repeat(2))
            widest = np.append(by_radius, -1)[widest]
        return classes.take(widest, allow_fill=True)

    def _describe(self, columns: dict[str, Any], positions: np.ndarray, classes: pd.Categorical) -> pd.DataFrame:
        """A table with the depth and the region at these positions, and any classes."""
        table = pd.DataFrame(columns | {"depth_um": self._depths_at(positions)}, copy=False)
        if len(classes.categories):
            table["vessel_class"] = classes
        if atlas := self.space.atlas:
            table["region_id"], sides = np.divmod(atlas.keys_at(positions), len(HEMISPHERES))
            if atlas.hemispheres:
                table["hemisphere"] = pd.Categorical.from_codes(sides - 1, pd.Index(HEMISPHERES[1:]))
        return table


def _mean_radii(graph: StreamedGraph) -> np.ndarray:
    """Bare tables may state none, and their points are then read once more."""
    if "mean_radius_um" in graph.segments:
        return pd.to_numeric(graph.segments.mean_radius_um, errors="coerce").to_numpy(float, na_value=np.nan)
    return np.concatenate([np.empty(0), *(steps.mean_radii for _, steps in graph.batches())])


def _aspect_ratios(segments: pd.DataFrame) -> np.ndarray:
    """NaN where the graph has none. Another tool's column of that name may hold anything."""
    given = pd.to_numeric(segments.reindex(columns=["aspect_ratio"]).aspect_ratio, errors="coerce")
    return given.where(given >= 1).to_numpy(float, na_value=np.nan)
