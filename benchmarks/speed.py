"""vascdask beside the usual script, scikit-image's Frangi filter, and merely reading the input, all in one run.

Needs the `bench` extra. Use an idle machine. vascdask is timed as a command, from disk to disk, start-up and all;
the others in memory, on one core, on one tile.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import peer
import psutil
from skimage.filters import frangi

from vascdask.boxes import Grid
from vascdask.evaluation.phantoms import make_phantom
from vascdask.storage import Place
from vascdask.volumes.ome import create_ome_zarr, write_ome_zarr

TILE = 256


def seconds(function, repeats=2):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def command(*arguments):
    """Seconds and peak bytes of a vascdask command with its workers."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [Path(sys.executable).with_name("vascdask"), *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        try:
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
        except psutil.Error:
            continue
        time.sleep(0.1)
    if process.returncode:
        sys.exit(process.returncode)
    return time.perf_counter() - start, peak


def mirrored(place, phantom, tiles):
    """The phantom repeated with alternate tiles flipped, so that vessels run on across them."""
    grid = Grid.of((tiles * TILE,) * 3, TILE)
    stored = create_ome_zarr(place, grid.shape, phantom.image.dtype, phantom.voxel_size, (0, 0, 0), (128,) * 3)
    for box in map(grid.box, grid):
        stored[box.slices] = np.flip(phantom.image, np.flatnonzero(np.array(box.start) // TILE % 2))
    return stored, grid


def reading(stored, grid):
    return seconds(lambda: [stored[grid.box(n).slices].size for n in grid], 1)


def rows(kind, folder, tiles, cores):
    phantom = make_phantom(kind, (TILE,) * 3, seed=7)
    image, flags = phantom.image, ["--quiet", "--overwrite", "-o", folder / "out", *["--segmented"] * phantom.is_mask]
    stored, grid = mirrored(Place.of(folder / "large.zarr"), phantom, tiles)
    write_ome_zarr(Place.of(folder / "small.zarr"), image[:100, :100, :100], phantom.voxel_size)
    wait = min(command("run", folder / "small.zarr", *flags[:3], folder / f"{n}", *flags[4:])[0] for n in range(2))
    took, peak = command("run", folder / "large.zarr", "--workers", cores, *flags)
    speeds = {
        "reading the input": grid.whole.size / reading(stored, grid),
        f"vascdask ({peak / cores / 2**30:.1f} GiB a worker; 100³ in {wait:.1f} s)": grid.whole.size / took / cores,
        "the usual script": image.size / seconds(lambda: peer.quick(image, phantom.voxel_size, phantom.is_mask)),
    }
    if not phantom.is_mask:
        crop = image[:96, :96, :96].astype(np.float32)
        speeds["Frangi's filter alone, three scales"] = crop.size / seconds(
            lambda: frangi(crop, sigmas=(1, 2, 4), black_ridges=False), 1
        )
    for name, speed in speeds.items():
        print(f"| `{kind}` | {name} | {speed / 1e6:.1f} | {speed / speeds['the usual script']:.1f} |", flush=True)


def empty_space(folder, tiles, cores):
    """Processor seconds for each further gigavoxel of empty space: the difference of two volumes with one specimen."""
    rng = np.random.default_rng(0)
    for kind, name in (("lightsheet", "zeros"), ("lightsheet", "dark, noisy medium"), ("mask", "zeros")):
        phantom = make_phantom(kind, (TILE,) * 3, seed=7)
        medium = np.zeros_like(phantom.image)
        if name != "zeros":
            medium[...] = rng.poisson(np.median(phantom.image) / 4, medium.shape)
        flags, times = ["--quiet", "--overwrite", "--workers", cores, *["--segmented"] * phantom.is_mask], []
        for depth in (tiles, 3 * tiles):
            grid, place = Grid.of(np.multiply((depth, tiles, tiles), TILE), TILE), Place.of(folder / "empty.zarr")
            stored = create_ome_zarr(place, grid.shape, medium.dtype, phantom.voxel_size, (0, 0, 0), (128,) * 3)
            for number in grid:
                stored[grid.box(number).slices] = medium if number else phantom.image
            start = os.times()
            reading(stored, grid)
            read = os.times()
            command("run", place, "-o", folder / "out", *flags)
            times.append((np.subtract(read, start)[:2].sum(), np.subtract(os.times(), read)[2:4].sum()))
        read, run = np.diff(times, axis=0)[0] / (2 * (tiles * TILE) ** 3 / 1e9)
        print(f"| `{kind}` | {name} | {read:.2f} | {run:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiles", type=int, default=4, help=f"of {TILE} voxels, along each axis")
    parser.add_argument("--empty", action="store_true", help="time empty space instead")
    options = parser.parse_args()
    if options.empty:
        print("| phantom | in | core-seconds to read a gigavoxel | to run |\n|---|---|---|---|")
        with tempfile.TemporaryDirectory() as folder:
            empty_space(Path(folder), options.tiles, os.cpu_count())
    else:
        print("| phantom | what | Mvoxel/s a core | times the usual script |\n|---|---|---|---|")
        for kind in ("lightsheet", "mask"):
            with tempfile.TemporaryDirectory() as folder:
                rows(kind, Path(folder), options.tiles, os.cpu_count())
