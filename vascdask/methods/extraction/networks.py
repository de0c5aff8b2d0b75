"""The small neural networks whose weights ship in the package. `vascdask.training` fits them."""

import hashlib
from functools import cache
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from vascdask.core.npy_lock import NPY_HEADER_LOCK

MODELS_FILE = Path(__file__).with_name("networks.npz")
# Values and weights are whole multiples of these. Their sums are then exact in a float32, in whatever order they are
# added, so a row's result does not depend on the rows beside it.
VALUE_STEP, WEIGHT_STEP = 2**-5, 2**-10

Model = list[np.ndarray]  # a matrix for each layer, which ends in a row of biases


@cache
def load_model(name: str, file: Path | None = None) -> Model:
    with NPY_HEADER_LOCK, np.load(file or MODELS_FILE) as stored:
        return [stored[key] for key in takewhile(stored.__contains__, (f"{name}{k}" for k in count()))]


def models_digest() -> str:
    """Names the weights in a result's summary."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(MODELS_FILE.parent.glob("*.npz"))))).hexdigest()[:12]


def round_to(step: float, values: np.ndarray) -> np.ndarray:
    return np.rint(values * (1 / step), dtype=np.float32) * np.float32(step)


def log_odds(model: Model, features: np.ndarray) -> np.ndarray:
    """For each row of features."""
    values = round_to(VALUE_STEP, features)
    for layer in model[:-1]:
        values = round_to(VALUE_STEP, np.maximum(values @ layer[:-1] + layer[-1], 0))
    return (values @ model[-1][:-1, 0] + model[-1][-1, 0]).astype(float)
