"""vascdask beside the usual script, scikit-image's Frangi filter, and merely reading the input, all in one run.

Needs the `bench` extra. Use an idle machine. vascdask is timed as a command, from disk to disk, start-up and all;
the others in memory, on one core. Each phantom is timed in tiles, and as a smaller volume in which nothing repeats.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import peer
import psutil
from skimage.filters import frangi

from vascdask import open_volume
from vascdask.core.boxes import Grid
from vascdask.core.storage import StorePath
from vascdask.evaluation.phantoms import make_phantom
from vascdask.volumes.ome import create_ome_zarr, write_ome_zarr

TILE = 256
SAMPLING_SECONDS = 0.5  # between readings of the memory, which take processor time from the run
UNTILED_SHAPE = (384, 512, 640)


def seconds(function, repeats=2, clock=time.perf_counter):
    times = []
    for _ in range(repeats):
        start = clock()
        function()
        times.append(clock() - start)
    return min(times)


def processor_time():
    """Of this process and its finished children."""
    return sum(os.times()[:4])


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
        with suppress(psutil.TimeoutExpired):
            process.wait(SAMPLING_SECONDS)
    if process.returncode:
        sys.exit(process.returncode)
    return time.perf_counter() - start, peak


def write_mirrored_tiles(place, phantom, tiles):
    """The phantom repeated with alternate tiles flipped, so that vessels run on across them."""
    grid = Grid.of((tiles * TILE,) * 3, TILE)
    stored = create_ome_zarr(place, grid.shape, phantom.image.dtype, phantom.voxel_size, (0, 0, 0), (128,) * 3)
    for box in map(grid.box, grid):
        stored[box.slices] = np.flip(phantom.image, np.flatnonzero(np.array(box.start) // TILE % 2))
    return stored, grid


def read_all(stored, grid):
    for number in grid:
        stored[grid.box(number).slices]


def run_afresh(place, output, *flags):
    shutil.rmtree(output, ignore_errors=True)  # or its mask would be reused
    return command("run", place, "-o", output, *flags)


def rows(kind, folder, tiles, cores):
    phantom = make_phantom(kind, (TILE,) * 3, seed=7)
    image, flags = phantom.image, [folder / "out", "--quiet", *["--segmented"] * phantom.is_mask]
    stored, grid = write_mirrored_tiles(StorePath.of(folder / "large.zarr"), phantom, tiles)
    write_ome_zarr(StorePath.of(folder / "small.zarr"), image[:100, :100, :100], phantom.voxel_size)
    wait = min(run_afresh(folder / "small.zarr", *flags)[0] for _ in range(2))
    took, peak = run_afresh(folder / "large.zarr", *flags, "--workers", cores)
    speeds = {
        "reading the input": grid.whole.size / seconds(partial(read_all, stored, grid)),
        f"vascdask ({peak / cores / 2**30:.1f} GiB a worker; 100³ in {wait:.1f} s)": grid.whole.size / took / cores,
        "the usual script": image.size
        / seconds(lambda: peer.trace_quickly(image, phantom.voxel_size, phantom.is_mask)),
    }
    if not phantom.is_mask:
        crop = image[:96, :96, :96].astype(np.float32)
        speeds["Frangi's filter alone, three scales"] = crop.size / seconds(
            lambda: frangi(crop, sigmas=(1, 2, 4), black_ridges=False), 1
        )
    for name, speed in speeds.items():
        print(f"| `{kind}` | {name} | {speed / 1e6:.1f} | {speed / speeds['the usual script']:.1f} |", flush=True)


def whole_volume(name, path, is_mask, folder, cores):
    """vascdask on a file, and the usual script on all of its voxels."""
    volume, flags = open_volume(path), ["--quiet", "--workers", cores, *["--segmented"] * is_mask]
    took, image = run_afresh(path, folder / "out", *flags)[0] * cores, volume.values
    usual = seconds(lambda: peer.trace_quickly(image, volume.attrs["voxel_size_um"], is_mask), 1)
    for what, spent in (("vascdask", took), ("the usual script", usual)):
        print(f"| {name} | {what} | {image.size / spent / 1e6:.1f} | {usual / spent:.1f} |", flush=True)


def untiled(kind, folder, cores):
    phantom, path = make_phantom(kind, UNTILED_SHAPE, seed=8), folder / "untiled.zarr"
    write_ome_zarr(StorePath.of(path), phantom.image, phantom.voxel_size)
    whole_volume(f"`{kind}`, untiled", path, phantom.is_mask, folder, cores)


def empty_space(folder, tiles, cores):
    """Processor seconds for each further gigavoxel of empty space: the difference of two volumes with one specimen."""
    rng = np.random.default_rng(0)
    for kind, name in (("lightsheet", "zeros"), ("lightsheet", "dark, noisy medium"), ("mask", "zeros")):
        phantom = make_phantom(kind, (TILE,) * 3, seed=7)
        medium = np.zeros_like(phantom.image)
        if name != "zeros":
            medium[...] = rng.poisson(np.median(phantom.image) / 4, medium.shape)
        flags, times = ["--quiet", "--workers", cores, *["--segmented"] * phantom.is_mask], []
        for depth in (tiles, 3 * tiles):
            grid, place = Grid.of(np.multiply((depth, tiles, tiles), TILE), TILE), StorePath.of(folder / "empty.zarr")
            stored = create_ome_zarr(place, grid.shape, medium.dtype, phantom.voxel_size, (0, 0, 0), (128,) * 3)
            for number in grid:
                stored[grid.box(number).slices] = medium if number else phantom.image
            read = partial(read_all, stored, grid)
            run = partial(run_afresh, place, folder / "out", *flags)
            times.append([seconds(work, 3, processor_time) for work in (read, run)])
        read, run = np.diff(times, axis=0)[0] / (2 * (tiles * TILE) ** 3 / 1e9)
        print(f"| `{kind}` | {name} | {read:.2f} | {run:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiles", type=int, default=4, help=f"of {TILE} voxels, along each axis")
    parser.add_argument("--empty", action="store_true", help="time empty space instead")
    parser.add_argument("--file", type=Path, help="time this volume instead, which must state its voxel size")
    parser.add_argument("--segmented", action="store_true", help="that volume is a mask")
    options = parser.parse_args()
    if options.empty:
        print("| phantom | in | core-seconds to read a gigavoxel | to run |\n|---|---|---|---|")
        with tempfile.TemporaryDirectory() as folder:
            empty_space(Path(folder), options.tiles, os.cpu_count())
    else:
        print("| phantom | what | Mvoxel/s a core | times the usual script |\n|---|---|---|---|")
        for kind in [] if options.file else ("lightsheet", "mask"):
            with tempfile.TemporaryDirectory() as folder:
                rows(kind, Path(folder), options.tiles, os.cpu_count())
                untiled(kind, Path(folder), os.cpu_count())
        if path := options.file:
            with tempfile.TemporaryDirectory() as folder:
                whole_volume(path.name, path, options.segmented, Path(folder), os.cpu_count())
