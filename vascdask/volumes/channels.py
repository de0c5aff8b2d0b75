"""Several vessel channels as one volume."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from vascdask.errors import VascdaskError
from vascdask.volumes.fingerprints import Description
from vascdask.volumes.lazy import LazyArray, read_regions
from vascdask.volumes.regions import Region

_SAMPLE_DEPTHS = (1 / 4, 1 / 2, 3 / 4)  # of the stack; the noise is measured in the middle of these planes
_SAMPLE_VOXELS = 512  # along y and x

Weights = tuple[float, ...] | None  # None for masks, whose greatest value is taken


@dataclass(frozen=True)
class Combined(LazyArray):
    parts: tuple[Any, ...]
    weights: Weights

    @property
    def is_stream(self) -> bool:
        return getattr(self.parts[0], "is_stream", False)

    def describe(self) -> Description:
        parts = tuple(part.describe() for part in self.parts)
        return self._describe_as("Combined", {"parts": parts, "weights": self.weights})

    def _read_blocks(self, regions: list[Region]) -> Iterator[np.ndarray]:
        for blocks in zip(*(read_regions(part, regions) for part in self.parts), strict=True):
            yield _combine_blocks(blocks, self.weights)


def combine_channels(name: str, parts: Sequence[Any], are_masks: bool) -> tuple[Any, Weights]:
    """The sum of images, each scaled to the same noise so that none drowns another; or the union of masks."""
    first = parts[0]
    if any(part.shape != first.shape for part in parts):
        raise VascdaskError(f"the channels of {name} differ in size, so they cannot be combined")
    weights = None
    if not are_masks:
        noises = [_estimate_noise(part) for part in parts]
        weights = tuple(round(max(noises) / noise, 3) if all(noises) else 1.0 for noise in noises)
    if not hasattr(first, "place"):
        return _combine_blocks(parts, weights), weights
    dtype = _combine_blocks([np.empty(0, part.dtype) for part in parts], weights).dtype
    return Combined(first.place, first.shape, dtype, first.chunks, tuple(parts), weights), weights


def _combine_blocks(blocks: Iterable[Any], weights: Weights) -> Any:
    if weights is None:
        return reduce(np.fmax, blocks)
    return sum(block.astype(np.float32) * np.float32(weight) for block, weight in zip(blocks, weights, strict=True))


def _estimate_noise(array: Any) -> float:
    """The mean step between neighbouring voxels, less the largest tenth, which are edges; padding is left out."""
    window = [slice(max(size - _SAMPLE_VOXELS, 0) // 2, (size + _SAMPLE_VOXELS) // 2) for size in array.shape[1:]]
    depths = sorted({int(array.shape[0] * depth) for depth in _SAMPLE_DEPTHS})
    planes = np.concatenate(list(read_regions(array, [(slice(z, z + 1), *window) for z in depths]))).astype(float)
    steps = np.abs(np.diff(planes))[planes[..., 1:] != 0]
    steps = steps[np.isfinite(steps)]
    return float(steps[steps <= np.quantile(steps, 0.9)].mean()) if steps.size else 0.0
