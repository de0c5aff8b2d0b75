"""CREVER's small scale over its large one: the smoothed image less the background, in units of the noise."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vascdask.core.boxes import Box
from vascdask.core.jit import kernel
from vascdask.methods.contrast_map import OUTSIDE, codes_of, encode
from vascdask.methods.image_model import NO_TAILS, Calibration
from vascdask.methods.segmentation.background import Background
from vascdask.methods.segmentation.coarse_statistics import as_samples, cell_shape
from vascdask.methods.segmentation.fine_background import opening_reach, over_opening, uncertain_boxes
from vascdask.methods.segmentation.morphology import box_maximum
from vascdask.methods.segmentation.tails import remove_tails, tail_reach
from vascdask.methods.segmentation.walls import close_lumens, closing_reach

ZERO_SQUARE = (0, 2, 2)  # voxels on each side, which must all be zero for the zeros there to be missing data...
ZERO_REACH = (0, 4, 4)  # ...as are the zeros this near, in the corners and crevices of a mask


def has_data(image: np.ndarray, calibration: Calibration) -> np.ndarray:
    """Which voxels are not missing. Scattered zeros are data even in a padded image: they are its darkest voxels."""
    known = np.isfinite(image, order="C")
    if calibration.zero_is_missing and not (nonzero := np.not_equal(image, 0, order="C")).all():
        near = np.empty(image.shape, np.uint8)
        box_maximum(nonzero.view(np.uint8), ZERO_SQUARE, near)
        box_maximum(1 - near, ZERO_REACH, near)
        known &= nonzero | (near == 0)
    return known


def contrast_reach(calibration: Calibration) -> np.ndarray:
    """The voxels on each side that a voxel's contrast depends on."""
    reach = _smoothing_reach(calibration)
    reach[0] += tail_reach(calibration.tails, calibration.voxel_size[0])
    reach += opening_reach(calibration) + np.multiply(closing_reach(calibration), 2)
    return reach + calibration.zero_is_missing * np.add(ZERO_SQUARE, ZERO_REACH)


def contrast_codes(image: np.ndarray, box: Box, background: Background, calibration: Calibration) -> np.ndarray:
    """The contrast map's codes for an image that fills `box`."""
    codes, known = np.empty(image.shape, np.uint8), _known_voxels(image, calibration)
    if calibration.tails == NO_TAILS:
        _filter_image(image, known, box, background, calibration, codes, np.empty((0, 0, 0), np.float32))
        for part, chosen, values in _fine_contrasts(image, known, box, background, calibration):
            codes[part][chosen] = codes_of(values)
    else:
        values = contrast_values(image, box, background, calibration)
        codes = codes_of(values.clip(0, out=values))  # the filter's dark lobes are not OUTSIDE
    close_lumens(codes, calibration)
    if known.size:
        codes[~known] = OUTSIDE
    return codes


def contrast_values(image: np.ndarray, box: Box, background: Background, calibration: Calibration) -> np.ndarray:
    """The contrast before it is rounded to codes, negative values included."""
    values, known = np.empty(image.shape, np.float32), _known_voxels(image, calibration)
    _filter_image(image, known, box, background, calibration, np.empty((0, 0, 0), np.uint8), values)
    for part, chosen, fine in _fine_contrasts(image, known, box, background, calibration):
        values[part][chosen] = fine
    remove_tails(values, calibration.tails, calibration.voxel_size[0])
    return values


def _fine_contrasts(
    image: np.ndarray, known: np.ndarray, box: Box, background: Background, calibration: Calibration
) -> Iterator[tuple[tuple[slice, ...], np.ndarray, np.ndarray]]:
    """Where the cells leave the background open: the slices of a part, which of its voxels, and their contrasts."""
    reach = opening_reach(calibration) + _smoothing_reach(calibration)
    for part in uncertain_boxes(background, box, calibration):
        window, low = part.grown(reach) & box, replace(background, level=background.level - background.spread)
        most, has = np.empty(window.shape, np.float32), known[window.within(box)].copy()
        _filter_image(image[window.within(box)], has, window, low, calibration, np.empty((0, 0, 0), np.uint8), most)
        floor, noise, spread = (
            _by_voxel(m, window, low.cells, calibration) for m in (low.level, low.noise, low.spread)
        )
        values = np.maximum(over_opening(most, floor, noise, has, calibration), most - spread / noise)
        chosen = spread[part.within(window)] > 0
        yield part.within(box), chosen, values[part.within(window)][chosen]


def _by_voxel(values: np.ndarray, box: Box, cells: Box, calibration: Calibration) -> np.ndarray:
    """Interpolate a map of the cells at the voxels of a box."""
    tables = _interpolation_tables(box, cells, calibration)
    values = values[tuple(slice(int(low[0]), int(high[-1]) + 1) for low, high, _ in tables)].astype(np.float32)
    for axis in (2, 1, 0):
        low, high, share = tables[axis]
        first, second = (values.take((rows - low[0]).astype(int), axis) for rows in (low, high))
        values = first + (second - first) * share.reshape(-1, *[1] * (2 - axis))
    return values


def _smoothing_reach(calibration: Calibration) -> np.ndarray:
    return np.array([len(calibration.smoothing_taps(axis)) // 2 for axis in range(3)])


def _known_voxels(image: np.ndarray, calibration: Calibration) -> np.ndarray:
    """The result of `has_data`, or an empty array if no voxel is missing."""
    if (calibration.zero_is_missing or image.dtype.kind == "f") and not (known := has_data(image, calibration)).all():
        return known
    return np.empty((0, 0, 0), bool)


def _filter_image(
    image: np.ndarray,
    known: np.ndarray,
    box: Box,
    background: Background,
    calibration: Calibration,
    codes: np.ndarray,
    values: np.ndarray,
) -> None:
    tables = _interpolation_tables(box, background.cells, calibration)
    taps = tuple(calibration.smoothing_taps(axis) for axis in range(3))
    gains = tuple(_edge_gains(taps[axis], image.shape[axis]) for axis in range(3))
    maps = np.stack([background.level * np.float32(calibration.sign), np.float32(calibration.sign) / background.noise])
    _filter_planes(as_samples(image), np.ascontiguousarray(maps, np.float32), tables, taps, gains, known, codes, values)


def _interpolation_tables(box: Box, cells: Box, calibration: Calibration) -> tuple[np.ndarray, ...]:
    cell = cell_shape(calibration.voxel_size)
    return tuple(map(_interpolation_table, box.start, box.stop, cell, cells.start, cells.stop))


def _interpolation_table(start: int, stop: int, cell: int, first: int, last: int) -> np.ndarray:
    """For each voxel along an axis, the two nearest cells and the weight of the second."""
    position = np.clip((np.arange(start, stop) + 0.5) / cell - 0.5, first, last - 1)
    low = np.floor(position)
    return np.stack([low - first, np.minimum(low + 1, last - 1) - first, position - low]).astype(np.float32)


def _edge_gains(taps: np.ndarray, size: int) -> np.ndarray:
    """Near a face the filter has fewer voxels to average; these factors keep its noise the same there."""
    reach, squares = len(taps) // 2, taps.astype(float) ** 2
    energy = np.convolve(np.ones(size), squares)[reach : reach + size]
    return np.round(np.sqrt(squares.sum() / energy), 5).astype(np.float32)


@kernel
def _filter_planes(
    image: np.ndarray,
    maps: np.ndarray,
    tables: tuple,
    taps: tuple,
    gains: tuple,
    known: np.ndarray,
    codes: np.ndarray,
    values: np.ndarray,
) -> None:
    """Smooth along x, y and z, holding only as many planes as the filter has taps along z."""
    nz, ny, nx = image.shape
    rz, ry, rx = len(taps[0]) // 2, len(taps[1]) // 2, len(taps[2]) // 2
    ring, rows = np.zeros((2 * rz + 1, ny, nx), np.float32), np.empty((2 * ry + 1, nx), np.float32)
    padded, smoothed = np.zeros(nx + 2 * rx, np.float32), np.empty((ny, nx), np.float32)
    below, above = np.empty((2, maps.shape[2], nx), np.float32), np.empty((2, maps.shape[2], nx), np.float32)
    plane, bits, middle = np.empty_like(below), smoothed.view(np.int32), padded[rx : rx + nx]
    for z in range(nz + rz):
        if z < nz:
            if z == 0 or (tables[0][:2, z] != tables[0][:2, z - 1]).any():
                _interpolate_along_x(maps, int(tables[0][0, z]), tables[2], below)
                _interpolate_along_x(maps, int(tables[0][1, z]), tables[2], above)
            _blend(below.ravel(), above.ravel(), tables[0][2, z], plane.ravel())
            rows[:] = 0
            for y in range(ny + ry):
                row = rows[y % len(rows)]
                if y < ny:
                    _subtract(image[z, y], plane, tables[1], y, middle)
                    if known.size:
                        _scale(middle, known[z, y])
                    _weigh(row, middle, taps[2][rx])
                    for k in range(rx):
                        _add_pair(row, padded[k:], padded[2 * rx - k :], taps[2][k])
                else:
                    row[:] = 0
                if y >= ry:
                    _combine(ring[z % len(ring), y - ry], rows, y - ry, taps[1], gains[1][y - ry])
        else:
            ring[z % len(ring)] = 0
        if z >= rz:
            _combine(smoothed.ravel(), ring.reshape(len(ring), -1), z - rz, taps[0], gains[0][z - rz])
            for y in range(ny):
                line = smoothed[y]
                _scale(line, gains[2])
                if codes.size:
                    encode(bits[y], codes[z - rz, y])
                else:
                    values[z - rz, y] = line


@kernel
def _interpolate_along_x(maps: np.ndarray, z: int, tables: np.ndarray, out: np.ndarray) -> None:
    for kind in range(2):
        for j in range(maps.shape[2]):
            row = maps[kind, z, j]
            for x in range(out.shape[2]):
                low, high = row[np.uint32(tables[0, x])], row[np.uint32(tables[1, x])]
                out[kind, j, x] = low + tables[2, x] * (high - low)


@kernel
def _blend(low: np.ndarray, high: np.ndarray, share: np.float32, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = low[i] + share * (high[i] - low[i])


@kernel
def _subtract(row: np.ndarray, plane: np.ndarray, tables: np.ndarray, y: int, out: np.ndarray) -> None:
    low, high, share = int(tables[0, y]), int(tables[1, y]), tables[2, y]
    level_low, level_high, scale_low, scale_high = plane[0, low], plane[0, high], plane[1, low], plane[1, high]
    for x in range(len(row)):
        value = np.float32(row[x])
        level = level_low[x] + share * (level_high[x] - level_low[x])
        contrast = (value - level) * (scale_low[x] + share * (scale_high[x] - scale_low[x]))
        out[x] = contrast if abs(value) < np.float32(np.inf) else np.float32(0)


@kernel
def _combine(out: np.ndarray, ring: np.ndarray, middle: int, taps: np.ndarray, gain: np.float32) -> None:
    """Filter across the rows of a ring, which has one for each tap."""
    size, reach = len(ring), len(ring) // 2
    _weigh(out, ring[middle % size], taps[reach] * gain)
    for k in range(1, reach + 1):
        _add_pair(out, ring[(middle - k) % size], ring[(middle + k) % size], taps[reach + k] * gain)


@kernel
def _weigh(out: np.ndarray, row: np.ndarray, weight: np.float32) -> None:
    for x in range(len(out)):
        out[x] = weight * row[x]


@kernel
def _add_pair(total: np.ndarray, one: np.ndarray, other: np.ndarray, weight: np.float32) -> None:
    for x in range(len(total)):
        total[x] += weight * (one[x] + other[x])


@kernel
def _scale(row: np.ndarray, gains: np.ndarray) -> None:
    for x in range(len(row)):
        row[x] *= gains[x]
