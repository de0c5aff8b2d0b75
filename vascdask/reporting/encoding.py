"""Arrays as text that a page can hold."""

from base64 import b64encode

import numpy as np
from imagecodecs import png_encode

from vascdask.reporting.parts import Lines

SHOWN_PERCENTILES = (0.5, 99.7)
GAMMA = 0.7  # lifts faint vessels out of the dark


def encode_lines(lines: Lines) -> dict[str, str]:
    arrays = {"points": lines.points.astype("<f4"), "joined": lines.joined.astype(np.uint8)}
    return {name: b64encode(array.tobytes()).decode() for name, array in arrays.items()}


def encode_png(pixels: np.ndarray) -> str:
    return "data:image/png;base64," + b64encode(png_encode(np.ascontiguousarray(pixels), level=1)).decode()


def encode_grey_png(values: np.ndarray) -> str:
    """Stretched to fill the range of grey."""
    finite = np.isfinite(values := values.astype(np.float32))
    known = values[finite] if finite.any() else np.zeros(1)
    low, high = np.percentile(known, SHOWN_PERCENTILES)
    low, high = (low, high) if high > low else (known.min(), known.max())
    shade = np.clip((np.where(finite, values, low) - low) / (high - low or 1), 0, 1)
    return encode_png(np.round(255 * shade**GAMMA).astype(np.uint8))
