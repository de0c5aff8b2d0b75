"""Follow the vessels of one field over four days.

One capillary stalls on day 1 only, and another closes on day 2. From day 2 on, every fifth vessel is 40% wider. The
field lies a little differently on the stage each day.
"""

from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from scipy import ndimage

import vascdask
from vascdask.evaluation.distortion import subgraph
from vascdask.evaluation.phantoms import make_phantom
from vascdask.evaluation.rendering import render

folder, rng = Path(mkdtemp(prefix="four-days-")), np.random.default_rng(0)
shape, voxel_um, position = (80, 128, 128), (1.5, 1.5, 1.5), ["z_um", "y_um", "x_um"]
truth = make_phantom("mask", shape, voxel_um, wide_vessels=False).truth
ids, middles = truth.segments.segment_id, truth.points.groupby("segment_id")[position].median()
off_centre = (middles - np.multiply(shape, voxel_um) / 2).pow(2).sum(axis=1)
stalled, closed = off_centre[truth.segments.length_um > 35].nsmallest(2).index
dilated, widening = ids[::5], 1.4

days = []
for day, gone in enumerate([[], [stalled], [closed], [closed]]):
    vessels = subgraph(truth, ~ids.isin(gone))
    vessels.points.loc[vessels.points.segment_id.isin(dilated), "radius_um"] *= widening if day >= 2 else 1
    dye = ndimage.gaussian_filter(render(vessels, shape, voxel_um), 0.7)[:, 2 * day :, day:]
    np.save(folder / f"day{day}.npy", rng.normal(100 + 400 * dye, 10).astype(np.uint16))
    days.append(vascdask.run(folder / f"day{day}.npy", folder / f"day{day}", voxel_size=voxel_um))

tracks = vascdask.track(days, folder / "tracks").tracks
states = tracks.pivot(index="vessel_id", columns="time", values="state")
radii = tracks.pivot(index="vessel_id", columns="time", values="mean_radius_um")
growth = (radii[3] / radii[0]).dropna()
wider = growth[growth > 1.2]

print("The vessels that were absent on some day:")
print(states[(states == "absent").any(axis=1)].to_string())
print(f"{len(wider)} of {len(growth)} vessels grew wider, by a median factor of {wider.median():.2f}.")
print(f"The figure is {folder / 'tracks' / 'tracks.png'}")
