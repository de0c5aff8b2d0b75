"""An atlas over the three middle planes of the whole image, where a flipped or swapped axis shows."""

from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

import numpy as np
from scipy.ndimage import distance_transform_edt

from vascdask.reporting.encoding import encode_grey_png, encode_png
from vascdask.volumes.lazy import read_regions

MOST_PIXELS = 400  # along an edge of a picture
MOST_CHUNKS = 32  # read along an edge of a plane; an image with more is a mosaic of some of them
NAMED_REGIONS = 12  # the largest in each plane
FILL, BORDER = 45, 255  # opacities


def draw_atlas_overlay(
    image: Any,
    shape: list[int],
    voxel_size: np.ndarray,
    labels_at: Callable[[np.ndarray], Any],
    names: Mapping[int, tuple[str, str]],
) -> list[dict[str, Any]]:
    """`labels_at` takes rows of z, y, x, in micrometres from the first voxel. `image` may be None.

    `names` gives each region's acronym and its whole name.
    """
    extent, planes = voxel_size * shape, []
    for axis in range(3):
        counts = np.clip(np.round(MOST_PIXELS * extent / np.delete(extent, axis).max()), 1, shape).astype(int)
        counts[axis] = 1
        voxels = [
            ((np.arange(count) + 0.5) * size / count).astype(int) for count, size in zip(counts, shape, strict=True)
        ]
        labels = labels_at(np.stack(np.meshgrid(*voxels, indexing="ij"), -1).squeeze(axis) * voxel_size)
        planes.append(
            {
                "axis": axis,
                "voxel": int(voxels[axis][0]),
                "image": encode_grey_png(
                    np.zeros(labels.shape) if image is None else _sample_image(image, voxels).squeeze(axis)
                ),
                **_paint_regions(labels, names),
            }
        )
    return planes


def _sample_image(image: Any, voxels: list[np.ndarray]) -> np.ndarray:
    """The image on a grid of voxels, or as near to them as can be had from a bounded number of its chunks."""
    edges = getattr(image, "chunksize", None) or getattr(image, "chunks", image.shape)
    if edges[0] == 1 and edges[2] == image.shape[2]:  # a file of planes, even if it could be read by rows
        edges = (1, *image.shape[1:])
    counts = -(np.negative(image.shape) // edges)
    spare = max(int(np.ceil(np.sqrt(np.sort(counts)[1:].prod()) / MOST_CHUNKS)), 1)
    runs = []
    for wanted, edge, count in zip(voxels, edges, counts, strict=True):
        step = min(spare, count) if len(wanted) > 1 else 1  # one chunk stands for this many, stretched over them
        chunk, within = np.divmod(wanted, edge * step)
        runs.append(np.split(chunk * edge * step + within // step, np.flatnonzero(np.diff(chunk)) + 1))
    picks, pieces = list(product(*runs)), np.empty([len(along) for along in runs], object)
    blocks = read_regions(image, [tuple(slice(run[0], run[-1] + 1) for run in picked) for picked in picks])
    for index, picked, block in zip(np.ndindex(pieces.shape), picks, blocks, strict=True):
        pieces[index] = block[np.ix_(*(run - run[0] for run in picked))]
    return np.block(pieces.tolist())


def _paint_regions(labels: np.ndarray, names: Mapping[int, tuple[str, str]]) -> dict[str, Any]:
    """The regions as a translucent picture, and as runs of pixels in raster order.

    The largest have a `place` for a label, given as shares of the picture's height and width.
    """
    ids, index, areas = np.unique(labels, return_inverse=True, return_counts=True)
    colours = np.array([np.random.default_rng(label).integers(70, 256, 3) for label in ids.tolist()])
    padded = np.pad(labels, 1, "edge")
    border = (padded[2:, 1:-1] != labels) | (padded[1:-1, 2:] != labels)
    opacity = np.where(border, BORDER, FILL * (labels != 0))
    regions: list[dict[str, Any]] = []
    for label, colour in zip(ids.tolist(), colours.tolist(), strict=True):
        acronym, name = names.get(label, ("", f"region {label}")) if label else ("", "no region")
        regions.append({"acronym": acronym, "name": name, "colour": colour})
    to_border = distance_transform_edt(np.pad(~border, 1))[1:-1, 1:-1]
    for region in [region for region in np.argsort(-areas) if ids[region]][:NAMED_REGIONS]:
        distances = (to_border + 1) * (index == region)
        ties = np.argwhere(distances == distances.max())
        innermost = ties[len(ties) // 2]
        regions[region]["place"] = (np.add(innermost, 0.5) / labels.shape).tolist()
    starts = np.flatnonzero(np.diff(index.ravel(), prepend=-1))
    return {
        "paint": encode_png(np.dstack([colours[index], opacity]).astype(np.uint8)),
        "regions": regions,
        "runs": {"shape": labels.shape, "starts": starts.tolist(), "regions": index.ravel()[starts].tolist()},
    }
