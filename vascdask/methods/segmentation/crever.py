"""CREVER (Almasi, chapter 3), repaired: seeds on ridges, grown until an edge or the noise stops them.

The shares were fitted to phantoms and labelled stacks together; docs/accuracy.md says how.
"""

import numpy as np

from vascdask.core.boxes import Box, Index
from vascdask.core.jit import kernel
from vascdask.methods.contrast_map import CODES_PER_OCTAVE, VESSEL, code_of
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.background import Background
from vascdask.methods.segmentation.coarse_statistics import cell_shape
from vascdask.methods.segmentation.morphology import box_maximum
from vascdask.methods.segmentation.shapes import STRIPE_STEP, on_ridge, on_stripe

SEED_NOISE = 4.5  # noise units; white noise reaches this in 3 voxels of a million
FLOOR_NOISE = 3.0  # noise units; growth stops here whatever the edge test says
EDGE_SHARE = 0.36  # of the nearby peak; a steeper fall is an edge, the thesis's |grad m| / m test
RIDGE_SHARE = 0.65  # of the nearby peak; only voxels this close to the top can be on a ridge
STRIPE_NOISE = 12.0  # noise units; stripes count as noise, so even the brightest stay under this
BRIGHT_SHARE = 0.4  # of a typical vessel's contrast; brighter voxels are seeds whatever their shape
HAZE_SHARE = 0.14  # of the brightest thing nearby; anything dimmer is no seed
SURFACE_GLOW_FACTOR = 3.5  # times the mean glow of the surface nearby, which its brightest voxels stay under
LOCAL_MAXIMUM_SHARE = 0.35  # of the brightest thing nearby; anything dimmer may be its haze
GROWTH_STEPS = 5
WIDEST_HALF_WIDTH = 8  # voxels; bounds the halo

ALLOWED, SEED = 1, 2


def half_widths(calibration: Calibration) -> Index:
    """Of a thin vessel, in voxels along each axis."""
    reach = calibration.thin_half_widths / calibration.spacing
    return tuple(np.clip(np.round(reach), 1, WIDEST_HALF_WIDTH).astype(int).tolist())


def crever_reach(calibration: Calibration) -> Index:
    """The voxels on each side that a voxel's class depends on."""
    return tuple(
        (np.maximum(np.add(half_widths(calibration), 1), (0, 2 * STRIPE_STEP, 2 * STRIPE_STEP)) + GROWTH_STEPS).tolist()
    )


def apply_crever(codes: np.ndarray, box: Box, background: Background, calibration: Calibration) -> None:
    """Set the VESSEL bit in a block of contrast codes."""
    cell = cell_shape(calibration.voxel_size)
    cells = box.coarsened(cell)
    local_maximum, surface_glow = (
        values[cells.within(background.cells)] for values in (background.local_maximum, background.surface_glow)
    )
    seed = np.maximum(np.maximum(SEED_NOISE, HAZE_SHARE * local_maximum), SURFACE_GLOW_FACTOR * surface_glow)
    bright = np.maximum(
        BRIGHT_SHARE * calibration.contrast / calibration.noise_floor, LOCAL_MAXIMUM_SHARE * local_maximum
    )
    lumen = background.lumen[cells.within(background.cells)]  # which is no ridge, and is as long as any stripe
    bright = np.where(lumen > FLOOR_NOISE, np.minimum(bright, RIDGE_SHARE * lumen), bright)
    stripe = np.where(lumen > FLOOR_NOISE, 0, STRIPE_NOISE)
    levels = code_of(np.stack([seed * FLOOR_NOISE / SEED_NOISE, seed, bright, stripe], axis=2))
    lattice = zip(box.start, box.stop, cell, cells.start, strict=True)
    z, y, x = (np.arange(start, stop) // edge - first for start, stop, edge, first in lattice)
    state = np.empty_like(codes)
    box_maximum(codes, half_widths(calibration), state)
    shares = np.rint(-CODES_PER_OCTAVE * np.log2([EDGE_SHARE, RIDGE_SHARE])).astype(np.uint8)
    _classify_voxels(codes, state, np.take(levels, x, axis=3), z, y, tuple(shares), half_widths(calibration))
    _grow_seeds(state, GROWTH_STEPS)
    _mark_vessels(codes.ravel(), state.ravel())


@kernel
def _classify_voxels(
    codes: np.ndarray,
    state: np.ndarray,
    levels: np.ndarray,
    cell_z: np.ndarray,
    cell_y: np.ndarray,
    limits: tuple,
    widths: tuple,
) -> None:
    """Replace the nearby peak in `state` by 0, ALLOWED or SEED. `levels` has four rows for each row of cells."""
    undecided, (edge, ridge) = SEED + 1, limits
    for z in range(codes.shape[0]):
        for y in range(codes.shape[1]):
            row, out, level = codes[z, y], state[z, y], levels[cell_z[z], cell_y[y]]
            floor, seed, bright, stripe = level[0], level[1], level[2], level[3]
            any_tests = np.uint8(0)
            for x in range(len(row)):
                code, fall = row[x], np.uint8(out[x] - row[x])
                allowed, crest = (code >= floor[x]) & (fall <= edge), (code >= seed[x]) & (fall <= ridge)
                needs_test = np.uint8(crest & (code < max(bright[x], stripe[x])))
                out[x], any_tests = np.uint8(allowed) + np.uint8(crest) + needs_test, np.uint8(any_tests | needs_test)
            for x in range(len(row) if any_tests else 0):
                if out[x] == undecided:
                    shaped = row[x] >= bright[x] or on_ridge(codes, z, y, x, widths)
                    out[x] = SEED if shaped and not (row[x] < stripe[x] and on_stripe(codes, z, y, x)) else ALLOWED


@kernel
def _grow_seeds(state: np.ndarray, steps: int) -> None:
    """Grow the seeds through allowed voxels, a face at a time."""
    nz, ny, nx = state.shape
    near, waiting = np.empty(nx, np.uint8), np.ones((nz, ny), np.bool_)
    for sweep in range(nz + steps):  # all steps in one pass, each a plane behind the last, so the planes stay cached
        for step in range(max(0, sweep - nz + 1), min(steps, sweep + 1)):
            z, front = sweep - step, np.uint8(SEED + step)
            below, above = max(z - 1, 0), min(z + 1, nz - 1)
            for y in range(ny):
                if not waiting[z, y]:
                    continue
                before, after, left = max(y - 1, 0), min(y + 1, ny - 1), np.uint8(0)
                for x in range(nx):
                    along_z = (state[below, y, x] == front) | (state[above, y, x] == front)
                    near[x] = along_z | (state[z, before, x] == front) | (state[z, after, x] == front)
                for x in range(nx - 1):
                    near[x + 1] |= state[z, y, x] == front
                for x in range(nx - 1):
                    near[x] |= state[z, y, x + 1] == front
                for x in range(nx):
                    allowed = state[z, y, x] == ALLOWED
                    state[z, y, x] = np.uint8(front + 1) if allowed & (near[x] != 0) else state[z, y, x]
                    left = np.uint8(left | (allowed & (near[x] == 0)))
                waiting[z, y] = left


@kernel
def _mark_vessels(codes: np.ndarray, state: np.ndarray) -> None:
    for i in range(len(codes)):
        codes[i] |= np.uint8(VESSEL) if state[i] >= SEED else np.uint8(0)
