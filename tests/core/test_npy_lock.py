import ast

import numpy as np
import pytest

from vascdask.core.npy_lock import NPY_HEADER_LOCK
from vascdask.core.storage import StorePath
from vascdask.engine.checkpoints import load, load_records, save, save_records
from vascdask.methods.extraction.networks import load_model
from vascdask.volumes.choices import Choice
from vascdask.volumes.outlines import _read_plane
from vascdask.volumes.source import read_contents

READERS = {
    "checkpoint": lambda folder: load(StorePath.of(folder / "arrays.npz")),
    "records": lambda folder: list(load_records([StorePath.of(folder / "records")])),
    "weights": lambda folder: load_model("layer", folder / "arrays.npz"),
    "volume": lambda folder: read_contents(folder / "arrays.npz", Choice()),
    "outline": lambda folder: _read_plane(folder / "plane.npy"),
}


@pytest.mark.parametrize("reader", READERS)
def test_headers_are_parsed_by_one_thread_at_a_time(reader, tmp_path, monkeypatch):
    save(StorePath.of(tmp_path / "arrays.npz"), {"layer0": np.ones((8, 8, 8))})
    save_records(StorePath.of(tmp_path / "records"), np.zeros(3, "i4,f4"), np.arange(3))
    np.save(tmp_path / "plane.npy", np.ones((8, 8)))
    was_locked, literal_eval = [], ast.literal_eval

    def record_lock(header):
        was_locked.append(NPY_HEADER_LOCK.locked())
        return literal_eval(header)

    monkeypatch.setattr(ast, "literal_eval", record_lock)
    READERS[reader](tmp_path)
    assert set(was_locked) == {True}
