"""Trace one TIFF stack, and look at its vessels. Writes into the current folder."""

import tifffile

import vascdask

# A stand-in for your own stack.
phantom = vascdask.synth("phantom", shape=(48, 96, 96))
tifffile.imwrite("stack.tif", phantom.image)

result = vascdask.run("stack.tif", "result", voxel_size=phantom.voxel_size)

print(result.segments[["length_um", "mean_radius_um"]].describe())
print(f"open {result.folder / 'report.html'}")
