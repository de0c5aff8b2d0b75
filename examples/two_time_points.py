"""Follow the vessels of one field from one day to the next.

The second image is made from the first: one vessel has closed, and the sample lies turned and shifted on the stage.
"""

from pathlib import Path
from tempfile import mkdtemp

import numpy as np

import vascdask
from vascdask.evaluation.distortion import subgraph
from vascdask.evaluation.phantoms import make_phantom
from vascdask.evaluation.rendering import render

folder, rng = Path(mkdtemp(prefix="two-time-points-")), np.random.default_rng(0)
shape, voxel_um = (64, 128, 128), (2, 2, 2)
truth = make_phantom("mask", shape, voxel_um, wide_vessels=False).truth
middles = truth.points.groupby("segment_id")[["z_um", "y_um", "x_um"]].mean()
closed = (middles - np.multiply(shape, voxel_um) / 2).pow(2).sum(axis=1).idxmin()


def image_of(graph):
    return rng.normal(100 + 400 * render(graph, shape, voxel_um), 10).astype(np.uint16)


first = image_of(truth)
second = np.rot90(image_of(subgraph(truth, truth.segments.segment_id != closed)), axes=(1, 2))[:, 10:]

before = vascdask.run(first, folder / "before", voxel_size=voxel_um)
after = vascdask.run(second, folder / "after", voxel_size=voxel_um)
# Results traced from files find their images by themselves; arrays have to be passed again.
found = vascdask.register(before, after, folder / "matched", fixed_image=first, moving_image=second)

print(f"{len(found.segment_matches)} vessels matched. The one closed was at {middles.loc[closed].round().tolist()} µm.")
print(found.changes.round(1).to_string(index=False))
print(f"The overlay is {folder / 'matched' / 'overlay.png'}")
