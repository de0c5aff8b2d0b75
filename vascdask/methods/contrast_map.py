"""The contrast map: one byte a voxel that carries all that extraction needs of an image.

The top bit is the mask. The other seven are the smoothed contrast over the background, in units of the local noise and
on a logarithmic scale, with 0 for anything under `FAINTEST`. So most of the map is 0, it compresses well, and a ratio
of contrasts is a difference of codes. In an image with a clipping level, a code in the mask is odd where the voxel is
clipped and even elsewhere.
"""

from typing import Any

import numpy as np

from vascdask.core.jit import kernel, leaf

VESSEL = 128
TOP_CODE = 127
FAINTEST = 1.5  # noise units; fainter than this is no evidence
CODES_PER_OCTAVE = 12  # steps of 6%, which span 1,500 times FAINTEST
MANTISSA_BITS = 23
FAINTEST_BITS = int(np.float32(FAINTEST).view(np.int32))
OUTSIDE = 1  # the code of a voxel that has no data, or is far darker than any tissue
DARKEST_BITS = int(np.float32(-3.5).view(np.int32))  # noise units


def _contrasts() -> np.ndarray:
    """The bits of a float32 are a piecewise linear logarithm, which is what the codes count in."""
    steps = (np.arange(TOP_CODE + 1) - 0.5) / CODES_PER_OCTAVE
    values = (FAINTEST_BITS + steps * 2**MANTISSA_BITS).astype(np.int32).view(np.float32)
    values[: OUTSIDE + 1] = 0
    return np.tile(values, 2)


CONTRAST = _contrasts()  # by byte


@kernel
def encode(bits: np.ndarray, codes: np.ndarray) -> None:
    """The codes of a row of contrasts, given as the bits of float32s."""
    for x in range(len(bits)):
        above = np.int32(max(bits[x], np.int32(FAINTEST_BITS - 256)) - FAINTEST_BITS) >> 8
        code: Any = min((np.int32(above * CODES_PER_OCTAVE) >> (MANTISSA_BITS - 8)) + 1, TOP_CODE)
        codes[x] = code if code > OUTSIDE else (bits[x] < 0) & (bits[x] > DARKEST_BITS)


def codes_of(contrasts: np.ndarray) -> np.ndarray:
    codes = np.empty(np.shape(contrasts), np.uint8)
    encode(np.ravel(np.asarray(contrasts, np.float32)).view(np.int32), codes.reshape(-1))
    return codes


def code_of(contrast: float | np.ndarray) -> Any:
    """The lowest code whose voxels have, on average, at least this contrast."""
    return codes_of(np.asarray(contrast, np.float32) * np.float32(2 ** (0.5 / CODES_PER_OCTAVE)))[()]


@kernel
def is_marked_clipped(byte: int) -> bool:
    """The lowest codes have none below them to change to, and carry no mark."""
    return byte > VESSEL + OUTSIDE + 1 and byte & 1 == 1


@kernel
def mark_clipped(contrast_map: np.ndarray, clipped: np.ndarray, start: int) -> None:
    """Change codes in the mask by one where that is needed to say which voxels are `clipped`.

    They go up and down in a chequer, which keeps their mean. `start` is the sum of the first voxel's coordinates.
    """
    for z in range(contrast_map.shape[0]):
        for y in range(contrast_map.shape[1]):
            row, marks = contrast_map[z, y], clipped[z, y]
            for x in range(len(row)):
                if row[x] > VESSEL + OUTSIDE + 1 and row[x] & 1 != marks[x]:
                    row[x] += 1 if (start + z + y + x) & 1 and row[x] < VESSEL + TOP_CODE else -1


def contrast_map_of_mask(mask: np.ndarray) -> np.ndarray:
    """A boolean mask as a contrast map: full contrast inside, none outside."""
    return np.negative(mask.view(np.uint8))


def vessel_bits(contrast_map: np.ndarray) -> np.ndarray:
    """The mask of a contrast map, packed along x."""
    bits = np.empty((*contrast_map.shape[:2], -(-contrast_map.shape[2] // 8)), np.uint8)
    for packed, plane in zip(bits, contrast_map, strict=True):
        packed[:] = np.packbits(plane >= VESSEL, axis=1)
    return bits


@leaf
def code_of_voxel(contrast_map: np.ndarray, is_packed: bool, z: int, y: int, x: int) -> int:
    """Of a contrast map, or of a mask that `is_packed` along x. The voxel must lie within it."""
    byte = contrast_map[np.uint32(z), np.uint32(y), np.uint32(x >> 3 if is_packed else x)]
    return (VESSEL + TOP_CODE) * (byte >> 7 - (x & 7) & 1) if is_packed else byte


def contrast_map_of_bits(bits: np.ndarray, first: int, width: int) -> np.ndarray:
    """The contrast map of `width` voxels from `first` on, in a mask that is packed along x, eight voxels to a byte."""
    contrast_map = np.empty((*bits.shape[:2], width), np.uint8)
    _expand(bits.reshape(-1, bits.shape[2]), _BYTES_OF_BITS, first, contrast_map.reshape(-1, width))
    return contrast_map


_BYTES_OF_BITS = contrast_map_of_mask(np.unpackbits(np.arange(256, dtype=np.uint8))).view(np.uint64)


@kernel
def _expand(bits: np.ndarray, table: np.ndarray, first: int, out: np.ndarray) -> None:
    words = np.empty(bits.shape[1], np.uint64)
    row = words.view(np.uint8)[first:]
    for y in range(len(bits)):
        for i in range(len(words)):
            words[i] = table[bits[y, i]]
        for x in range(out.shape[1]):
            out[y, x] = row[x]
