"""Compile the kernels once per install and processor. Two processes must not write numba's cache at the same time."""

import hashlib
import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import locket
import numba
import numpy as np

from vascdask.graph.chains import incidence

_THREAD_LOCK = threading.Lock()


def is_compiled() -> bool:
    return _stamp().exists()


def ensure_compiled(exercise: Callable[[], None] | None = None) -> None:
    """A method that few runs use passes its own `exercise`, so that the others do not wait for its kernels."""
    stamp = _stamp().with_suffix(f".{exercise.__name__}" if exercise else "")
    if not stamp.exists():
        with _THREAD_LOCK, locket.lock_file(_stamp().with_name("compiling.lock")):
            if not stamp.exists():
                (exercise or _exercise)()
                stamp.touch()


@cache
def load_kernels() -> None:
    """Read them from the disk now, if they are there, and not at their first use."""
    if is_compiled():
        _exercise()


@cache
def _stamp() -> Path:
    """A file beside the cached kernels, named for their source, their compiler and the processor that they are for.

    numba keeps the code for each kind of processor apart, under one index that the nodes of a cluster may share.
    """
    sources = [(file.stat().st_size, file.stat().st_mtime) for file in sorted(Path(__file__).parents[1].rglob("*.py"))]
    processor = incidence.targetctx.codegen().magic_tuple()  # type: ignore[attr-defined]
    mark = hashlib.sha256(repr((sources, numba.__version__, sys.version, processor)).encode()).hexdigest()[:16]
    return Path(incidence.stats.cache_path) / f"compiled-{mark}"  # type: ignore[attr-defined]


def _exercise() -> None:
    """Take a small image of each type through every kernel."""
    from vascdask.core.boxes import Box, Grid
    from vascdask.graph.capsules import capsules_along, capsules_by_chunk, paint_mask
    from vascdask.methods.calibration.estimation import calibrate
    from vascdask.methods.calibration.sampling import find_candidate_patches
    from vascdask.methods.contrast_map import VESSEL, contrast_map_of_bits
    from vascdask.methods.extraction.block import extract
    from vascdask.methods.extraction.program import BinaryProgram, solve
    from vascdask.methods.extraction.skeleton import BlockContext
    from vascdask.methods.extraction.thinning import medial_axis, resume_thinning, thin_mask
    from vascdask.methods.image_model import Calibration
    from vascdask.methods.orientation.geometry import SEGMENT_GEOMETRY
    from vascdask.methods.orientation.outward import infer_directions
    from vascdask.methods.segmentation.background import estimate_background
    from vascdask.methods.segmentation.block import segment
    from vascdask.methods.segmentation.coarse_statistics import cell_shape, coarse_statistics
    from vascdask.methods.segmentation.lumens import fill_balls, lumen_balls
    from vascdask.methods.segmentation.stuck_pixels import remove_stuck_pixels

    box, size = Box.of((32, 32, 32)), (1.0, 1.0, 1.0)
    image = np.random.default_rng(0).normal(50, 2, box.shape)
    image[14:18, 14:18] += 100
    image[14:18, :, 14:18] = image[14, 14, 0]
    maps = coarse_statistics(image, cell_shape(size), 1)
    found = find_candidate_patches(maps, box, box.shape, cell_shape(size))
    calibration = calibrate(lambda _: image, lambda _: maps, found, box.shape, Calibration(size), {})
    calibration = replace(calibration, clipping_level=0.0)
    for kind in (np.uint8, np.uint16, np.float32):
        remove_stuck_pixels(image.astype(kind))
        maps = coarse_statistics(image.astype(kind), cell_shape(size), 1)
        contrast_map = segment(
            image.astype(kind), box, estimate_background(maps, Box.of(maps.shape[1:]), calibration), calibration
        )
    contrast_map_of_bits(np.packbits(contrast_map, axis=2), 0, 8)
    resume_thinning(thin_mask(contrast_map >= VESSEL, box, size), box, size, 1)
    medial_axis(np.pad(np.ones((4, 24, 24), bool), 4), size)  # a flat wide vessel
    extract(
        medial_axis(contrast_map >= VESSEL, size),
        BlockContext.whole(contrast_map, calibration),
        box,
        np.inf,
        "convexity",
    )
    ends, pairs = np.zeros((2, 2), np.int64), np.array([(0, 0), (0, 1)])
    solve(BinaryProgram(ends, np.ones(2), np.zeros(2, bool), np.zeros((1, 4)), pairs[:0], pairs))
    fill_balls(contrast_map, box, lumen_balls(contrast_map, box, size), size)
    capsules = capsules_along(np.ones((2, 4), np.float32), np.zeros(2, np.int64))
    paint_mask(capsules_by_chunk(capsules, Grid.of(box.shape, 32), size)[0], box, size)
    infer_directions(np.array([((0, 1), 0, False, 1.0, False)], SEGMENT_GEOMETRY))
