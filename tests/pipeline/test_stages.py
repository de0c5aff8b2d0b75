import numpy as np
import pandas as pd

import vascdask
from vascdask.pipeline import stages, tasks


def test_larger_tasks_around_a_wide_vessel_give_the_same_graph(tmp_path, monkeypatch):
    z, y, x = np.ogrid[:64, :64, :300]
    mask = (np.hypot(z - 32, y - 20) < 12) & (x >= 0) | (np.hypot(z - 32, x - 130) < 3) & (y > 20)
    edges, extract = [], tasks.extract_chunk
    monkeypatch.setattr(tasks, "extract_chunk", lambda job, *rest: edges.append(job.grid.chunk) or extract(job, *rest))
    options = {"segmented": True, "voxel_size": (1, 1, 1), "chunk": 80}
    plain = vascdask.run(mask, tmp_path / "plain", **options)
    monkeypatch.setattr(stages, "LEAST_DOUBLED_CHUNK", 80)
    doubled = vascdask.run(mask, tmp_path / "doubled", **options)
    assert edges == [(80, 80, 80)] * 4 + [(64, 64, 150)] * 2
    assert len(plain.segments) == 3
    pd.testing.assert_frame_equal(doubled.points, plain.points, atol=0.01)
