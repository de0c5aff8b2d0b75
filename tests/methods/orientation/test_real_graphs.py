from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vascdask
from vascdask.results.loading import load_graph

GRAPHS = Path(__file__).parents[4] / "shared" / "data" / "graphs"
pytestmark = pytest.mark.skipif(not GRAPHS.is_dir(), reason="needs the traced graphs")


def test_cerebral_arteries_lead_away_from_the_basilar_artery_and_both_carotids():
    segments = vascdask.orient(f"{GRAPHS}/BG001.CNG.swc:mm").segments
    assert np.average(segments.outward == 1, weights=segments.length_um) > 0.96
    assert sorted(segments.outward[segments.branch_order == 1]) == [-1, -1, 1]


def test_the_mesentery_flows_as_modelled(tmp_path):
    bed = load_graph(GRAPHS / "mesentery")
    leaving = np.bincount(bed.ends.ravel(), np.outer(bed.segments.flow, (1, -1)).ravel())
    ends = pd.DataFrame({"node_id": bed.nodes.node_id, "kind": np.where(leaving > 0, "inlet", "outlet")})
    ends[np.bincount(bed.ends.ravel()) == 1].to_csv(tmp_path / "ends.csv", index=False)
    found = vascdask.orient(bed, ends=tmp_path / "ends.csv").segments
    assert np.average(found.flow == bed.segments.flow, weights=found.length_um) > 0.95
