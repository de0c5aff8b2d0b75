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

from vascdask.core.boxes import Box, Grid
from vascdask.graph.chains import incidence
from vascdask.methods.image_model import Calibration

SIZE = (1.0, 1.0, 1.0)  # of the voxels that the kernels are exercised on
_THREAD_LOCK = threading.Lock()


def is_compiled(for_mask: bool = False) -> bool:
    return _stamp().exists() or (for_mask and _stamp_of(_exercise_for_masks).exists())


def ensure_compiled(exercise: Callable[[], None] | None = None) -> None:
    """A method that few runs use passes its own `exercise`, so that the others do not wait for its kernels."""
    if not (stamp := _stamp_of(exercise) if exercise else _stamp()).exists():
        with _THREAD_LOCK, locket.lock_file(_stamp().with_name("compiling.lock")):
            if not stamp.exists():
                (exercise or _exercise)()
                stamp.touch()


def ensure_compiled_for_masks() -> None:
    """A run from a mask does not wait for the kernels of images."""
    if not is_compiled(for_mask=True):
        ensure_compiled(_exercise_for_masks)


def load_kernels(exercise: Callable[[], None]) -> None:
    """Read the kernels of an exercise from the disk now, if they are there, and not at their first use."""
    if is_compiled(for_mask=exercise is not exercise_images):
        exercise()


def _stamp_of(exercise: Callable[[], None]) -> Path:
    return _stamp().with_suffix(f".{exercise.__name__}")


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
    """Take a small volume through every kernel."""
    exercise_images((np.uint8, np.uint16, np.float32))
    _exercise_for_masks()


def _exercise_for_masks() -> None:
    from vascdask.methods.extraction.convexity import hull_ratios

    exercise_masks()
    exercise_orientation()
    hull_ratios(np.zeros((1, 1, 1), np.uint8), *np.zeros((2, 0, 3), np.int64))


def exercise_images(kinds: tuple[type, ...] = (np.uint16,)) -> None:
    """The kernels that only an image needs. Some are compiled for each type of voxel."""
    from vascdask.graph.capsules import capsules_along, capsules_by_chunk, paint_mask
    from vascdask.methods.calibration.estimation import calibrate_in_memory
    from vascdask.methods.segmentation.block import segment
    from vascdask.methods.segmentation.stuck_pixels import remove_stuck_pixels

    box = Box.of((32, 32, 32))
    image = np.random.default_rng(0).normal(50, 2, box.shape)
    image[14:18, 14:18] += 100
    image[14:18, :, 14:18] = image[14, 14, 0]
    for kind in kinds:
        calibration, background = calibrate_in_memory(remove_stuck_pixels(image.astype(kind)), SIZE)
        calibration = replace(calibration, clipping_level=0.0)
        _extract(segment(image.astype(kind), box, background, calibration), calibration)
    capsules = capsules_along(np.ones((2, 4), np.float32), np.zeros(2, np.int64))
    paint_mask(capsules_by_chunk(capsules, Grid.of(box.shape, 32), SIZE)[0], box, SIZE)


def exercise_masks() -> None:
    """The kernels that lead from a mask to a graph."""
    from vascdask.methods.contrast_map import contrast_map_of_bits
    from vascdask.methods.extraction.program import BinaryProgram, solve
    from vascdask.methods.extraction.thinning import medial_axis, resume_thinning, thin_mask
    from vascdask.methods.segmentation.lumens import fill_balls, filled_mask

    mask = np.zeros((box := Box.of((32, 32, 32))).shape, bool)
    mask[14:18, 14:18] = mask[14:18, :, 14:18] = True
    contrast_map = contrast_map_of_bits(np.packbits(mask, axis=2), 0, box.shape[2])
    resume_thinning(thin_mask(filled_mask(contrast_map, SIZE), box, SIZE), box, SIZE, 1)
    fill_balls(contrast_map, box, np.empty((0, 4)), SIZE)
    medial_axis(np.pad(np.ones((4, 24, 24), bool), 4), SIZE)  # a flat wide vessel
    _extract(contrast_map, Calibration(SIZE))
    ends, pairs = np.zeros((2, 2), np.int64), np.array([(0, 0), (0, 1)])
    solve(BinaryProgram(ends, np.ones(2), np.zeros(2, bool), np.zeros((1, 4)), pairs[:0], pairs))


def exercise_orientation() -> None:
    """The kernels that the client needs."""
    from vascdask.methods.orientation.geometry import SEGMENT_GEOMETRY
    from vascdask.methods.orientation.outward import infer_directions

    infer_directions(np.array([((0, 1), 0, False, 1.0, False)], SEGMENT_GEOMETRY))


def _extract(contrast_map: np.ndarray, calibration: Calibration) -> None:
    from vascdask.methods.contrast_map import VESSEL
    from vascdask.methods.extraction.block import extract
    from vascdask.methods.extraction.skeleton import BlockContext
    from vascdask.methods.extraction.thinning import medial_axis

    context = BlockContext.whole(contrast_map, calibration)
    extract(medial_axis(contrast_map >= VESSEL, SIZE), context, context.box, np.inf)
