"""Align each graph of a series with the first, list the vessels of them all, and find those in each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vascdask.commands.register.inputs import RegistrationInput
from vascdask.errors import VascdaskError
from vascdask.methods.registration.alignment import MIRROR, NoAlignment, PreparedGraph, align
from vascdask.methods.registration.evidence import Evidence
from vascdask.methods.registration.growth import refine_alignment
from vascdask.methods.registration.poses import POSE_TOLERANCE
from vascdask.methods.registration.tracking import (
    Catalogue,
    extend_catalogue,
    find_tolerance,
    locate_vessels,
    mean_by,
)
from vascdask.methods.registration.transforms import Transform
from vascdask.methods.registration.visibility import ImagedVolume
from vascdask.results.loading import GraphLike
from vascdask.volumes.source import path_of

LOST_MASK = "put it back, or measure that result again without it"


@dataclass(eq=False)
class Scan:
    """One time point. Its arrays have an entry for each vessel of the catalogue, once that is complete."""

    name: str | None
    volume: ImagedVolume
    evidence: Evidence | None  # of its alignment with the first
    tolerance: float = 0.0  # in µm
    is_judged: np.ndarray = field(init=False)  # it lies mostly where the scan could show it
    is_traced: np.ndarray = field(init=False)
    segment_ids: np.ndarray = field(init=False)
    radii: np.ndarray = field(init=False)
    is_missing: np.ndarray = field(init=False)  # for each sample: it was imaged, and no vessel is near


def follow_vessels(
    graphs: Sequence[GraphLike], images: Sequence[Any], exclude: Any, mask_voxel_size: Sequence[float] | None
) -> tuple[Catalogue, list[Scan]]:
    """Each graph is read three times, so that no more than two are ever in memory."""

    def open_graph(time: int) -> RegistrationInput:
        opened = RegistrationInput.of(graphs[time], images[time], f"time {time}")
        return opened.excluding(None if time else exclude, mask_voxel_size, LOST_MASK)

    opened, times = open_graph(0), range(len(graphs))
    scans = [Scan(path_of(opened.place), opened.imaged_volume(Transform()), None)]
    first, is_left_handed = opened.prepare(), opened.is_left_handed
    del opened
    scans += [_align_scan(first, is_left_handed, open_graph(time), time) for time in times[1:]]
    catalogue = Catalogue(first[1], np.zeros(len(first[0].ends), int))
    del first
    for time in times[1:]:
        catalogue = _add_scan(catalogue, scans[time], open_graph(time), time)
    scans[0].tolerance = max(scan.tolerance for scan in scans)
    for time in times:
        _locate_in_scan(catalogue, scans[time], open_graph(time))
    return catalogue, scans


def _align_scan(first: PreparedGraph, is_left_handed: bool | None, opened: RegistrationInput, time: int) -> Scan:
    mirror = MIRROR if {is_left_handed, opened.is_left_handed} == {False, True} else None
    fixed = (first[0].apply_transform(mirror), first[1].apply_transform(mirror)) if mirror else first
    try:
        transform, evidence = align(fixed, moving := opened.prepare())
    except NoAlignment as error:
        graph, advice = opened.place or "its graph", "`vascdask register` can align the two, and its `moved` be tracked"
        raise VascdaskError(f"time {time} ({graph}) does not fit the first graph: {error}. {advice}") from error
    tolerance = max(evidence.tolerance, POSE_TOLERANCE * fixed[0].spacing)
    transform = refine_alignment(transform, moving[1], fixed[1], tolerance)
    volume = opened.imaged_volume(transform.then(mirror.matrix) if mirror else transform)
    return Scan(path_of(opened.place), volume, evidence)


def _add_scan(catalogue: Catalogue, scan: Scan, opened: RegistrationInput, time: int) -> Catalogue:
    lines = opened.prepare()[1].apply_transform(scan.volume.transform)
    scan.tolerance = find_tolerance(lines, catalogue.lines)
    return extend_catalogue(catalogue, lines, opened.graph.ends, time, scan.tolerance)


def _locate_in_scan(catalogue: Catalogue, scan: Scan, opened: RegistrationInput) -> None:
    (network, lines), points, transform = opened.prepare(), catalogue.lines.points, scan.volume.transform
    radii, lines = network.radius * transform.scale, lines.apply_transform(transform)
    del network
    is_imaged = scan.volume.holds(points)
    segments, scan.radii, is_apart = locate_vessels(catalogue, lines, radii, is_imaged, scan.tolerance)
    excluded, imaged = (
        mean_by(catalogue.lines.segment, chosen, len(catalogue)) for chosen in (scan.volume.excludes(points), is_imaged)
    )
    scan.is_judged, scan.is_traced = imaged > 0.5, (segments >= 0) & (excluded <= 0.5)
    scan.segment_ids, scan.is_missing = (
        opened.graph.segments.segment_id.to_numpy(np.int64)[segments],
        is_apart & is_imaged,
    )
