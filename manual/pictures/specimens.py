"""Phantoms for the pictures, and their tracing."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
from scipy.interpolate import CubicSpline

import vascdask
from vascdask.evaluation.imaging import simulate_image
from vascdask.evaluation.phantoms import make_phantom
from vascdask.evaluation.recipes import Recipe
from vascdask.evaluation.rendering import render
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.graph.tables import POSITION

SHAPE, VOXEL, MIDDLE = (48, 80, 100), (1.0, 1.0, 1.0), 24  # of a scene of a few vessels, and the z at which they lie
_SCRATCH = TemporaryDirectory(prefix="vascdask-pictures-")


def new_folder():
    return Path(mkdtemp(dir=_SCRATCH.name))


def trace(image, voxel_size=VOXEL, **options):
    return vascdask.run(image, new_folder(), voxel_size=voxel_size, **options)


def sheet(*rows):
    """A CSV file."""
    file = new_folder() / "sheet.csv"
    file.write_text("\n".join(",".join(map(str, row)) for row in rows))
    return file


def vessel(radius, *places, z=MIDDLE):
    """A smooth vessel through x, y places, for `graph_from_paths`."""
    x, y = CubicSpline(np.linspace(0, 1, len(places)), places)(np.linspace(0, 1, 40)).round(6).T
    return radius, *zip(np.full(len(x), z), y, x, strict=True)


def dye_of(*vessels, shape=SHAPE):
    return render(graph_from_paths(vessels), shape, VOXEL)


def photograph(dye, voxel_size=VOXEL, seed=0):
    """What a microscope records of this dye."""
    recipe = Recipe(voxel_size=voxel_size, blur_um=(1.2, 0.8, 0.8), unevenness=0.05)
    return simulate_image(dye, recipe, None, np.random.default_rng(seed))


@cache
def bed(kind="lightsheet", shape=(20, 104, 104), seed=5, **recipe):
    """A slab of a capillary bed, thin enough to be read in projection."""
    return make_phantom(kind, shape, seed=seed, **{"wide_vessels": False} | recipe)


def traced_bed(**options):
    phantom = bed(**options)
    return phantom, trace(phantom.image, phantom.voxel_size)


def middles_of(graph):
    return graph.points.groupby("segment_id")[POSITION].median().to_numpy()


def extent_of(phantom):
    return np.multiply(phantom.image.shape, phantom.voxel_size)
