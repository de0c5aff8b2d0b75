"""Arrays as text that a page can hold."""

from base64 import b64encode
from collections.abc import Callable

import numpy as np
import pandas as pd
from imagecodecs import jpeg8_encode, png_encode

from vascdask.reporting.parts import Lines

SHOWN_PERCENTILES = (0.5, 99.7)
GAMMA = 0.7  # lifts faint vessels out of the dark
JPEG_QUALITY = 80  # of 100; pure noise then takes under half a byte for each pixel


def encode_lines(lines: Lines, segments: pd.DataFrame) -> dict[str, object]:
    """`segments` is indexed by id. The page gets its row for each unbroken line."""
    ids = lines.ids[~lines.joined]
    columns = segments.reindex(ids).dropna(axis="columns", how="all")
    return {
        "points": _encode_array(lines.points, "<f4"),
        "joined": _encode_array(lines.joined, "u1"),
        "ids": _encode_array(ids, "<i8"),
        "columns": {name: _encode_array(column.to_numpy(), "<f4") for name, column in columns.items()},
    }


def encode_png(pixels: np.ndarray) -> str:
    return "data:image/png;base64," + b64encode(png_encode(np.ascontiguousarray(pixels), level=1)).decode()


def encode_jpeg(pixels: np.ndarray) -> str:
    return "data:image/jpeg;base64," + b64encode(jpeg8_encode(np.ascontiguousarray(pixels), JPEG_QUALITY)).decode()


def encode_grey_png(values: np.ndarray) -> str:
    return encode_png(fit_grey_scale(values)(values))


def fit_grey_scale(sample: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function that stretches values like these to fill the range of 8-bit grey."""
    finite = np.isfinite(values := sample.astype(np.float32))
    known = values[finite] if finite.any() else np.zeros(1)
    low, high = np.percentile(known, SHOWN_PERCENTILES).tolist()
    low, high = (low, high) if high > low else (float(known.min()), float(known.max()))

    def to_grey(values: np.ndarray) -> np.ndarray:
        shade = np.clip((np.nan_to_num(values.astype(np.float32), nan=low) - low) / (high - low or 1), 0, 1)
        return np.round(255 * shade**GAMMA).astype(np.uint8)

    if sample.dtype in (np.uint8, np.uint16):  # a table of every value is several times as quick
        return to_grey(np.arange(np.iinfo(sample.dtype).max + 1)).take
    return to_grey


def _encode_array(array: np.ndarray, dtype: str) -> str:
    return b64encode(array.astype(dtype).tobytes()).decode()
