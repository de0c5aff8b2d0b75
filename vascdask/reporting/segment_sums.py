"""Histograms and quality maps, summed part by part over the segments."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from vascdask.core.storage import StorePath
from vascdask.graph.tables import POINT, parts_of
from vascdask.reporting.histograms import HISTOGRAM_COLUMNS, count_histograms, trim_histograms
from vascdask.reporting.parts import READING_THREADS
from vascdask.results.measured_space import MeasuredSpace
from vascdask.results.table_parts import read_columns

MOST_PARTS = 2048  # of 512³ voxels each; of more than this, a random choice is read
FAINT_CONTRAST_TO_NOISE = 5.0  # the contrast-to-noise ratio below which a feature is uncertain, by Rose's criterion
SEGMENTS_PER_CELL, FEWEST_MAP_CELLS, MOST_MAP_CELLS = 8, 4, 48  # of a map; the last two along an edge
MAP_SUMS = ("length", "doubtful", "contrast", "confidence", "tips")


def sum_segments(tables: StorePath, specimen: MeasuredSpace, segment_count: int) -> dict[str, Any]:
    """The maps span the specimen's bounds, and dead ends are those that `measure` counts."""
    corner, extent = specimen.bounds[0], np.ptp(specimen.bounds, axis=0)
    segments, nodes = parts_of(tables, "segments"), parts_of(tables, "nodes")
    names = _sample_parts(segments)
    edge = np.sqrt(np.prod(np.sort(extent)[1:]) * SEGMENTS_PER_CELL / max(segment_count, 1))
    shape = np.maximum(np.round(extent / max(edge, extent.max() / MOST_MAP_CELLS)), FEWEST_MAP_CELLS).astype(int)

    def cells_of(points: np.ndarray) -> np.ndarray:
        return np.clip((points[:, :3] - corner) / extent * shape, 0, shape - 1).astype(int)

    def sum_one_part(name: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        own = read_columns(nodes.get(name, nodes[min(nodes)]), ["node_id", *POINT])
        points = np.column_stack([own[column] for column in POINT])
        return _sum_part(segments[name], own["node_id"], points, cells_of(points), shape)

    sums, part_ends = dict[Any, Any](), []
    with ThreadPoolExecutor(READING_THREADS) as pool:
        for found, ends in pool.map(sum_one_part, names):
            sums = {name: sums.get(name, 0) + value for name, value in found.items()}
            part_ends.append(ends)
    tips, points, foreign = (np.concatenate([ends[key] for ends in part_ends]) for key in ("tips", "points", "foreign"))
    points = points[~np.isin(tips, foreign)]
    cells = cells_of(points[specimen.are_dead_ends(points.T)])
    sums |= _project("tips", cells, np.ones(len(cells)), shape)
    complete = len(names) == len(segments)
    return {
        "complete": complete,
        "segments": int(sums["count"]),
        "mean_diameter_um": _ratio_or_none(sums["diameter"], sums["length", 0].sum()),
        "doubtful_share": _ratio_or_none(sums["doubtful", 0].sum(), sums["length", 0].sum()),
        "dead_ends": len(cells) if complete else None,
        "histograms": trim_histograms(sums["histograms"]),
        "maps": [{name: np.round(sums[name, axis], 2).tolist() for name in MAP_SUMS} for axis in range(3)],
    }


def sum_measured_segments(measures: StorePath) -> dict[str, Any]:
    """The histograms of a folder of measures, in which a segment counts by its share in the measured tissue."""
    parts = parts_of(measures, "segments")
    tables = (read_columns(parts[name], [*HISTOGRAM_COLUMNS, "tissue_share"]) for name in _sample_parts(parts))
    return trim_histograms(np.sum([count_histograms(table, table.get("tissue_share", 1.0)) for table in tables], 0))


def _sample_parts(parts: dict[str, StorePath]) -> list[str]:
    return sorted(np.random.default_rng(0).permutation(list(parts))[:MOST_PARTS].tolist())


def _sum_part(
    part: StorePath, node_ids: np.ndarray, points: np.ndarray, cells: np.ndarray, shape: np.ndarray
) -> tuple[dict[Any, Any], dict[str, np.ndarray]]:
    """Sums over one part; and its possible tips, with the nodes of other parts that its segments reach."""
    table = read_columns(part, [*HISTOGRAM_COLUMNS, "source", "target", "bridged_um", "confidence"])
    length, diameter = table["length_um"], 2 * table["mean_radius_um"]
    contrast = table.get("contrast_to_noise", np.full(len(length), np.nan))
    ids = np.column_stack([table["source"], table["target"]])
    ends = pd.Index(node_ids).get_indexer(ids.ravel()).reshape(-1, 2)
    own = ends >= 0
    owners = np.nonzero(own)[0]  # a segment is shared between those of its ends that are in this part
    amounts = {
        "length": length,
        "doubtful": np.where(contrast < FAINT_CONTRAST_TO_NOISE, length, table.get("bridged_um", 0)),
        "contrast": np.nan_to_num(contrast) * length,
        "confidence": np.nan_to_num(table.get("confidence", 0)) * length,
    }
    sums: dict[Any, Any] = {
        "count": len(length),
        "diameter": (diameter * length).sum(),
        "histograms": count_histograms(table),
    }
    for name, amount in amounts.items():
        sums |= _project(name, cells[ends[own]], amount[owners] / own.sum(1)[owners], shape)
    tips = np.bincount(ends[own], minlength=len(node_ids)) == 1
    return sums, {"tips": node_ids[tips], "points": points[tips], "foreign": ids[~own]}


def _project(name: str, cells: np.ndarray, amounts: np.ndarray, shape: np.ndarray) -> dict[Any, np.ndarray]:
    """The amounts in each cell, summed along z, along y and along x."""
    grid = np.bincount(np.ravel_multi_index(tuple(cells.T), tuple(shape)), amounts, shape.prod()).reshape(shape)
    return {(name, axis): grid.sum(axis) for axis in range(3)}


def _ratio_or_none(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
