"""Sums and histograms by region, and the tables that follow from them."""

from collections import defaultdict
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from vascdask.errors import VascdaskError
from vascdask.methods.measures.steps import ratio
from vascdask.results.atlas import HEMISPHERES, Atlas
from vascdask.results.measured_space import LEFT_OUT

WHOLE = "whole volume"
IDENTITY = ["region_id", "region", "acronym", "parent_id", "depth", "hemisphere", "vessel_class"]
PLACE = ["region_id", "region", "hemisphere", "vessel_class"]  # what the rows of a distribution say of their region
MOST_REGIONS = 10_000  # counting each hemisphere; the Allen atlas labels some 1,350
UM_PER_MM = 1000.0
# The same bins serve every result, so that results can be laid side by side: 1 µm wide up to 20 µm, then round numbers.
_DECADE = [*range(20, 50, 5), *range(50, 100, 10), *range(100, 200, 20)]
BIN_EDGES_UM = np.concatenate([np.arange(20.0), np.outer([1, 10, 100, 1000], _DECADE).ravel(), [200_000]])
SUBDIVISIONS = 16  # of a bin, from which quantiles are taken
_FINE_EDGES = np.interp(
    np.arange((len(BIN_EDGES_UM) - 1) * SUBDIVISIONS + 1) / SUBDIVISIONS, np.arange(len(BIN_EDGES_UM)), BIN_EDGES_UM
)
DEPTH_EDGES_UM = np.array([*range(0, 1000, 25), *range(1000, 5000, 100), *range(5000, 200_001, 1000)], float)
PENETRATED_LAYER_UM = (50, 100)  # in depth: below the pial vessels, and above where the shortest penetrating ones end
PROFILED = (
    "tissue_volume_mm3",
    "length_mm",
    "length_density_mm_per_mm3",
    "volume_fraction",
    "surface_density_mm2_per_mm3",
    "junction_density_per_mm3",
    "mean_diameter_um",
)


def figures(sums: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The measures that follow from sums in micrometres, of regions or of the cells of a map."""
    tissue, length = sums["tissue"] / UM_PER_MM**3, sums["length"] / UM_PER_MM
    return {
        "tissue_volume_mm3": tissue,
        "length_mm": length,
        "segments": sums["segments"],
        "junctions": sums["junctions"],
        "loops": sums["loops"],
        "dead_ends": sums["dead_ends"],
        "length_density_mm_per_mm3": ratio(length, tissue),
        "volume_fraction": ratio(sums["volume"], sums["tissue"]),
        "surface_density_mm2_per_mm3": ratio(sums["surface"] / UM_PER_MM**2, tissue),
        "junction_density_per_mm3": ratio(sums["junctions"], tissue),
        "loop_density_per_mm3": ratio(sums["loops"], tissue),
        "dead_end_density_per_mm3": ratio(sums["dead_ends"], tissue),
        "mean_diameter_um": ratio(sums["diameter"], sums["length"]),
        "mean_segment_length_um": ratio(sums["length"], sums["segments"]),
        "mean_tortuosity": ratio(sums["straightness_length"], sums["straightness"]),  # all lengths over all chords
        "contrast_to_noise": ratio(sums["contrast_to_noise"], sums["contrast_to_noise_length"]),
        "bridged_fraction": ratio(sums["bridged"], sums["bridged_length"]),
        "mean_distance_um": ratio(sums["distance"], sums["distance_samples"]),
    }


class Tally:
    """One row for each key that has been met. Row 0 is what is left out."""

    def __init__(self) -> None:
        self.keys = pd.Index([LEFT_OUT])
        self.sums = defaultdict[str, np.ndarray](lambda: np.zeros(MOST_REGIONS))
        self.histograms = defaultdict[str, np.ndarray](lambda: np.zeros((MOST_REGIONS, len(_FINE_EDGES) - 1)))
        self.profiles = defaultdict[str, np.ndarray](lambda: np.zeros((MOST_REGIONS, len(DEPTH_EDGES_UM) - 1)))

    def rows(self, keys: np.ndarray) -> np.ndarray:
        rows = self.keys.get_indexer(keys)
        if rows.min(initial=0) >= 0:
            return rows
        self.keys = self.keys.append(pd.Index(np.unique(keys[rows < 0])))
        if len(self.keys) > MOST_REGIONS:
            raise VascdaskError(f"the atlas has over {MOST_REGIONS:,} regions; is it a label volume?")
        return self.keys.get_indexer(keys)

    def add(self, rows: np.ndarray, **amounts: np.ndarray) -> None:
        for name, amount in amounts.items():
            self.sums[name] += np.bincount(rows, amount, MOST_REGIONS)

    def count(self, name: str, rows: np.ndarray, values_um: np.ndarray, weights: np.ndarray) -> None:
        histogram = self.histograms[name]
        bins = np.searchsorted(_FINE_EDGES[1:-1], values_um + 1e-9)
        np.add.at(histogram.reshape(-1), rows * histogram.shape[1] + bins, weights)

    def add_by_depth(self, rows: np.ndarray, depths_um: np.ndarray, **amounts: np.ndarray) -> None:
        """What lies above the surface is in no bin."""
        bins = np.searchsorted(DEPTH_EDGES_UM[1:-1], depths_um, "right")
        places = np.where(depths_um < 0, 0, rows) * (len(DEPTH_EDGES_UM) - 1) + bins
        for name, amount in amounts.items():
            np.add.at(self.profiles[name].reshape(-1), places, amount.astype(float, copy=False))


class Regions:
    """The whole volume, then each region with all that lies under it, in both hemispheres and in each."""

    def __init__(self, tally: Tally, atlas: Atlas | None, vessel_class: str) -> None:
        self._tally, self._atlas, self._vessel_class = tally, atlas, vessel_class
        members = defaultdict[tuple[tuple[int, ...], int], list[int]](list, {((), 0): []})
        for row, key in enumerate(tally.keys[1:], 1):
            label, side = divmod(key, len(HEMISPHERES))
            line = tuple(atlas.lineage(label)) if atlas else ()
            for depth in range(len(line) + 1):
                for hemisphere in {0, side}:
                    members[line[:depth], hemisphere].append(row)
        self._entries = sorted(members)
        pairs = np.array([(i, row) for i, entry in enumerate(self._entries) for row in members[entry]], int)
        self._members = coo_array(
            (np.ones(len(pairs)), pairs.reshape(-1, 2).T), (len(members), len(tally.keys))
        ).tocsr()

    @cached_property
    def identity(self) -> pd.DataFrame:
        names = self._atlas.names.to_dict("index") if self._atlas else {}
        rows = []
        for line, side in self._entries:
            label, parent = (None, None, *line)[:-3:-1]
            known = names.get(label) or {"region": {None: WHOLE, 0: "unlabelled"}.get(label, f"label {label}")}
            described = known["region"], known.get("acronym", ""), parent, len(line), HEMISPHERES[side]
            rows.append((label, *described, self._vessel_class))
        kinds = dict(zip(IDENTITY, ("Int64", str, str, "Int64", int, str, str), strict=True))
        return pd.DataFrame(rows, columns=IDENTITY, dtype=object).astype(kinds)

    def table(self) -> pd.DataFrame:
        sums = defaultdict[str, np.ndarray](lambda: np.zeros(len(self._entries)))
        sums.update({name: self._sum_up(values) for name, values in self._tally.sums.items()})
        diameters, distances = (self._sum_up(self._tally.histograms[name]) for name in ("diameter", "distance"))
        return self.identity.assign(
            **figures(sums),
            median_distance_um=_quantiles(distances, 0.5),
            p95_distance_um=_quantiles(distances, 0.95),
            median_diameter_um=_quantiles(diameters, 0.5),
            **self._count_penetrating(),
        )

    def profile(self) -> pd.DataFrame:
        """The measures of each bin of depth that holds any tissue."""
        rows, bins = np.nonzero(self._sum_up(self._tally.profiles["tissue"]))
        sums = defaultdict[str, np.ndarray](lambda: np.zeros(len(rows)))
        sums.update({name: self._sum_up(values)[rows, bins] for name, values in self._tally.profiles.items()})
        found = figures(sums)
        return self.identity.loc[rows, PLACE].assign(
            from_um=DEPTH_EDGES_UM[bins],
            to_um=DEPTH_EDGES_UM[bins + 1],
            **{name: found[name] for name in PROFILED},
            penetrating_vessels_per_mm2=ratio(sums["descent"], sums["tissue"]) * UM_PER_MM**2,
        )

    def _count_penetrating(self) -> dict[str, np.ndarray]:
        layer = slice(*np.searchsorted(DEPTH_EDGES_UM, PENETRATED_LAYER_UM))
        count, area = (
            self._sum_up(self._tally.profiles[name][:, layer]).sum(1) / np.ptp(PENETRATED_LAYER_UM)
            for name in ("descent", "tissue")
        )
        area = np.where(area > 0, area / UM_PER_MM**2, np.nan)
        return {
            "penetrating_vessels": np.where(area > 0, count, np.nan),
            "penetrated_area_mm2": area,
            "penetrating_vessels_per_mm2": count / area,
        }

    def distribution(self, name: str, share: str) -> pd.DataFrame:
        """The bins that hold anything, with the share that each holds of its region."""
        counts = self._sum_up(self._tally.histograms[name]).reshape(len(self._entries), -1, SUBDIVISIONS).sum(2)
        rows, bins = np.nonzero(counts)
        columns = {"from_um": BIN_EDGES_UM[bins], "to_um": BIN_EDGES_UM[bins + 1]}
        table = self.identity.loc[rows, PLACE]
        return table.assign(**columns, **{share: counts[rows, bins] / counts.sum(1)[rows]})

    def _sum_up(self, values: np.ndarray) -> np.ndarray:
        return self._members @ values[: len(self._tally.keys)]


def _quantiles(histograms: np.ndarray, share: float) -> np.ndarray:
    below, rows = histograms.cumsum(1), np.arange(len(histograms))
    wanted = share * below[:, -1]
    bins = (below >= wanted[:, None]).argmax(1)
    return _FINE_EDGES[bins + 1] - np.diff(_FINE_EDGES)[bins] * ratio(
        below[rows, bins] - wanted, histograms[rows, bins]
    )
