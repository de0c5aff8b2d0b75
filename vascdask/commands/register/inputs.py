"""What `register` is given: two graphs, the images that they came from, and perhaps landmarks."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from vascdask.commands.register.images import levels_at
from vascdask.commands.register.outputs import MOVED_COLUMNS
from vascdask.core.sheets import read_sheet
from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import POSITION
from vascdask.methods.registration.alignment import PreparedGraph
from vascdask.methods.registration.networks import build_network, evenly_spaced_rows, spacing_of
from vascdask.methods.registration.transforms import Transform
from vascdask.methods.registration.visibility import CORNERS, ImagedVolume
from vascdask.results.exclusion import open_exclusion, read_exclusion
from vascdask.results.loading import GraphLike, place_of, summary_of
from vascdask.results.measures import open_measures, recorded_options
from vascdask.results.streaming import StreamedGraph
from vascdask.volumes.rasters import Frame, Raster

if TYPE_CHECKING:
    from vascdask.volumes import Source

FEWEST_SEGMENTS = 5
SAMPLE_POINTS = 10_000  # enough to tell where a graph lies
THINNEST = 0.01  # of its length; a set of points that is narrower leaves the rotation about its axis open
CONVERT_FIRST = "; first `vascdask convert` it with --"  # in place of advice about options that `register` lacks
LANDMARK_COLUMNS = [f"{side}_{axis}" for side in ("fixed", "moving") for axis in POSITION]

log = logging.getLogger("vascdask")


@dataclass(frozen=True, eq=False)
class RegistrationInput:
    """One of the two graphs, with what is known of its origin."""

    graph: StreamedGraph
    place: StorePath | None
    summary: dict[str, Any]  # of the run that traced it; empty for any other graph
    image: "Source | None"
    exclusions: Sequence[Raster] = ()

    @classmethod
    def of(cls, given: GraphLike, image: Any, role: str) -> "RegistrationInput":
        """The points of a result or of a large graph are never held in memory."""
        place, summary = place_of(given), summary_of(given)
        graph = StreamedGraph.of(given, place)
        graph = graph.with_segments(graph.segments.filter([*MOVED_COLUMNS, "mean_radius_um"]))
        name = f"the {role} graph" + (f" ({place})" if place else "")
        if (count := len(graph.segments)) < FEWEST_SEGMENTS:
            raise VascdaskError(
                f"{name} is too small to register: it has {count} segments, of {FEWEST_SEGMENTS} needed"
            )
        nodes = graph.nodes[POSITION].to_numpy()[np.flatnonzero(np.bincount(graph.ends.ravel()))]
        points = next(graph.batches())[1].points[:3].T
        sample = np.vstack([part[evenly_spaced_rows(len(part), SAMPLE_POINTS)] for part in (nodes, points)])
        if _is_thin(sample):
            raise VascdaskError(f"{name} lies along one line, which leaves its rotation open")
        if not spacing_of(nodes) > 0:
            raise VascdaskError(f"{name} is degenerate: most of its nodes lie on top of each other")
        excluded = read_exclusion(place) if place and summary else None
        opened = cls(graph, place, summary, _image(image, summary), [excluded] if excluded else [])
        if opened.image and not summary and opened.imaged_volume(Transform()).holds(sample).mean() < 0.5:
            raise VascdaskError(f"{name} lies mostly outside {opened.image.name}; it must be in that image's µm")
        return opened

    def excluding(self, mask: Any, voxel_size: Sequence[float] | None, advice: str) -> "RegistrationInput":
        """Also with this mask, or else the one that a result was measured with. `advice` is for if that is lost."""
        frame, measures = Frame.of(self.summary), self.place and self.summary and open_measures(self.place)
        if mask is not None:
            return replace(self, exclusions=[*self.exclusions, open_exclusion(mask, frame, voxel_size)])
        if not measures or not (options := recorded_options(measures.summary)["options"])["exclude"]:
            return self
        try:
            if options["exclude"] == "array":
                raise VascdaskError("an array is not stored")
            return self.excluding(options["exclude"], options.get("mask_voxel_size"), advice)
        except VascdaskError as error:
            fault = f"{self.place} was measured with an exclusion mask, which cannot be read again ({error})"
            raise VascdaskError(f"{fault}; {advice}") from error

    @property
    def is_left_handed(self) -> bool | None:
        """Whether the file's affine mirrors the graph's frame; None if it had no affine."""
        affine = self.summary.get("input", {}).get("affine")
        return None if affine is None else bool(np.linalg.det(np.array(affine)[:3, :3]) < 0)

    def prepare(self) -> PreparedGraph:
        batches = ((steps.points.T, steps.offsets) for _, steps in self.graph.batches())
        return build_network(self.graph.nodes[POSITION].to_numpy(float), self.graph.ends, batches)

    def imaged_volume(self, transform: Transform) -> ImagedVolume:
        """The box that was imaged, or failing that the graph's own convex hull. `transform` is to the fixed frame."""
        read_excluded = partial(_is_excluded, self.exclusions) if self.exclusions else None
        return replace(self._imaged_box(), read_excluded=read_excluded, transform=transform)

    def _imaged_box(self) -> ImagedVolume:
        if self.image:
            shape, size, origin = self.image.array.shape, self.image.voxel_size, self.image.origin
        elif self.summary:
            settings = self.summary["settings"]
            shape, size, origin = self.summary["input"]["shape"], settings["voxel-size"], settings["origin"]
        else:
            return ImagedVolume.around(self.graph.nodes[POSITION].to_numpy(float))
        # The outermost voxels are left out: a vessel there may have drifted out of the other stack.
        middle = (np.array(shape) - 1) / 2
        corners = np.add(origin, (middle + CORNERS * np.maximum(middle - 0.5, 0.5)) * size)
        return ImagedVolume(corners, partial(levels_at, self.image) if self.image else None, max(size))


def check_false_discovery_rate(rate: float) -> None:
    if not 0 < rate < 1:
        raise VascdaskError(f"--false-discovery-rate is a share between 0 and 1, such as 0.05, not {rate:g}")


def warn_of_mixed_releases(graphs: Sequence[GraphLike]) -> None:
    """Two releases trace one image differently, which would pass for a change in its vessels."""
    releases = dict.fromkeys(filter(None, (summary_of(graph).get("vascdask_version") for graph in graphs)))
    if len(releases) > 1:
        log.warning(
            f"the graphs were traced by vascdask {' and '.join(releases)}, so some changes may be the releases'; "
            "trace them all with one"
        )


def _is_excluded(masks: Sequence[Raster], points: np.ndarray) -> np.ndarray:
    return np.any([mask.holds(points.T) for mask in masks], axis=0)


def read_landmarks(path: Location | StorePath) -> np.ndarray:
    """The fixed points and the moving ones, shape (2, k, 3)."""
    table = read_sheet(path, dict.fromkeys(LANDMARK_COLUMNS, float))
    points = table[LANDMARK_COLUMNS].to_numpy(float).reshape(-1, 2, 3).swapaxes(0, 1)
    if len(table) < 3 or any(map(_is_thin, points)):
        raise VascdaskError(f"{StorePath.of(path)} must give three landmarks or more, not all on one line")
    return points


def _is_thin(points: np.ndarray) -> bool:
    length, width, *_ = np.linalg.svd(points - points.mean(0), compute_uv=False)
    return bool(width <= THINNEST * length)


def _image(given: Any, summary: dict[str, Any]) -> "Source | None":
    """The image given, or else the one that a result was traced from, if it is still there and unchanged.

    A mask is no such image: it cannot show a vessel that its maker missed.
    """
    if given is None and (not summary or summary["settings"]["segmented"]):
        return None
    from vascdask.results.traced_input import open_traced
    from vascdask.volumes import Source, open_source

    if isinstance(given, Source):
        return given
    try:
        return open_traced(summary, given) if summary else open_source(given)
    except VascdaskError as error:
        if given is None:
            return None
        raise VascdaskError(re.sub(r"; (pass|choose one with) --", CONVERT_FIRST, str(error))) from error
