"""Trace an arterial tree thinner than its voxels, then solve for its blood flow."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import vascdask
from vascdask.evaluation.arterial import VOXEL_UM, angiogram, arterial_tree

shape = (64, 64, 64)
image = angiogram(arterial_tree(shape), shape, noise=15)

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    result = vascdask.run(image, folder / "tree", voxel_size=(VOXEL_UM,) * 3, method="tree", vessels="arteries")
    segments = result.segments
    print(segments.groupby("branch_order")[["length_um", "mean_radius_um"]].mean().round(1))

    # Blood enters at the tip that no segment runs into, and leaves by the others.
    arms = pd.concat([segments.source, segments.target]).value_counts()
    tips, fed = arms.index[arms == 1], segments.target.where(segments.flow > 0, segments.source)
    ends = pd.DataFrame({"node_id": tips, "kind": np.where(tips.isin(fed), "outlet", "inlet")})
    ends["pressure_mmhg"] = ends.kind.map({"inlet": 60, "outlet": 40})
    ends.to_csv(folder / "ends.csv", index=False)

    flows = vascdask.orient(result, ends=folder / "ends.csv").segments
    print(flows.nlargest(5, "relative_flow")[["segment_id", "branch_order", "flow_nl_per_min", "relative_flow"]])
