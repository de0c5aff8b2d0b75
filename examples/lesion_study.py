"""A study of two groups, from images to a test and figures.

Each stroke animal has a dark core with no vessels, which takes up 30% of its field.
"""

from pathlib import Path
from tempfile import mkdtemp

import numpy as np

import vascdask
from vascdask.evaluation.phantoms import make_phantom

folder, rng = Path(mkdtemp(prefix="lesion-study-")), np.random.default_rng(0)
shape, lesion_share = (48, 144, 144), 0.3
y, x = np.indices(shape[1:]) - (shape[1] - 1) / 2
core = np.pi * (y**2 + x**2) < lesion_share * y.size

sheet = ["result,animal,group"]
for seed, group in enumerate(["sham"] * 4 + ["stroke"] * 4):
    phantom = make_phantom("lightsheet", shape, seed=seed, wide_vessels=False)
    image = phantom.image
    if group == "stroke":
        image = np.where(core, rng.poisson(0.6 * np.median(image), shape), image).astype(np.uint16)
    result = vascdask.run(image, folder / f"mouse{seed}", voxel_size=phantom.voxel_size)
    vascdask.measure(result, surface_z=0, maps=False)  # the stack starts at the pia
    sheet.append(f"mouse{seed},{seed},{group}")
(folder / "samples.csv").write_text("\n".join(sheet))

comparison = vascdask.compare(folder / "samples.csv", folder / "comparison", control="sham")
tests = comparison.tests.set_index("measure")
density = tests.loc["length_density_mm_per_mm3"]
change, low, high = density[["difference", "ci_low", "ci_high"]] / density.control_mean

print(f"The lesion took {lesion_share:.0%} of the vessels.")
print(f"Length density changed by {change:.0%} (95% interval {low:.0%} to {high:.0%}), p = {density.p_value:.2g}.")
print(f"The tests and the figures are in {comparison.folder}")
