"""`register`: two graphs in; their matches, the transform and the changes out."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from importlib.metadata import version
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd

from vascdask.commands.register.images import write_resampled
from vascdask.commands.register.inputs import (
    RegistrationInput,
    check_false_discovery_rate,
    read_landmarks,
    warn_of_mixed_releases,
)
from vascdask.commands.register.matching import match_regions
from vascdask.commands.register.outputs import (
    CHANGE_COLUMNS,
    Registration,
    move_graph,
    read_moved_graph,
    write_registration,
)
from vascdask.commands.register.overlay import overlay_png
from vascdask.commands.report import keep_report_current
from vascdask.commands.run.settings_file import reads_own_table
from vascdask.core.storage import Location, StorePath
from vascdask.engine.cluster import Workers
from vascdask.errors import VascdaskError
from vascdask.methods.registration.alignment import MIRROR, PreparedGraph, align
from vascdask.methods.registration.assignment import FEWEST_MATCHES, Matches, refit
from vascdask.methods.registration.changes import CHANGE_KINDS, find_changes
from vascdask.methods.registration.evidence import Evidence
from vascdask.methods.registration.growth import refine_alignment
from vascdask.methods.registration.networks import norms
from vascdask.methods.registration.poses import POSE_TOLERANCE
from vascdask.methods.registration.transforms import Transform
from vascdask.methods.registration.vessels import match_segments
from vascdask.pipeline.sizing import start_workers
from vascdask.results.guard import OutputFolder, check_outside
from vascdask.results.layouts import MOVED_GRAPH_NAME, MOVED_IMAGE_NAME, REGISTRATION, REGISTRATION_NAME
from vascdask.results.loading import GraphLike, list_graph_files
from vascdask.results.result import Result
from vascdask.settings import FALSE_DISCOVERY_RATE
from vascdask.volumes.source import name_of, path_of

VOXELS_PER_NODE = (32, 32)  # matching a node costs about as much as tracing so many voxels


@reads_own_table
def register(
    fixed: GraphLike,
    moving: GraphLike,
    output: Location | StorePath | None = None,
    *,
    settings_file: Location | StorePath | None = None,
    landmarks: Location | StorePath | None = None,
    mirrored: bool = False,
    max_distance: float | None = None,
    fixed_image: Any = None,
    moving_image: Any = None,
    exclude: Any = None,
    moving_exclude: Any = None,
    mask_voxel_size: Sequence[float] | None = None,
    false_discovery_rate: float = FALSE_DISCOVERY_RATE,
    resample: bool = False,
    workers: int | None = None,
    scheduler: Any = None,
    dashboard: bool | str | None = None,
    overwrite: bool = False,
) -> Registration:
    """Match two vessel graphs, node by node and vessel by vessel, and list what changed.

    docs/registration.md gives the method and its limits.

    Parameters
    ----------
    fixed : Graph, Result, path or URL
        The graph whose coordinates are kept.
    moving : Graph, Result, path or URL
        The graph to align with it.
    output : path or URL, optional
        The folder for the registration. Without one, nothing is written.
    settings_file : path or URL, optional
        A TOML file whose table [register] has these options. Arguments override it.
    landmarks : path or URL, optional
        A CSV file of three or more points in both frames. Without it, the pose is searched for.
    mirrored : bool
        One graph is a mirror image of the other.
    max_distance : float, optional
        Nodes that are more micrometres apart than this, once aligned, are never matched.
    fixed_image, moving_image : path, URL or array, optional
        The images, which tell a lost vessel from a missed one. A result finds the one that it was traced from.
    exclude, moving_exclude : path, URL or array, optional
        Masks over the fixed and the moving graph that are nonzero where changes are ignored. By default a result
        has the one that it was measured with.
    mask_voxel_size : three floats, optional
        The z, y, x voxel size of both masks, in micrometres.
    false_discovery_rate : float
        The expected share of the calls that are due to measurement error alone.
    resample : bool
        Also write the moving image on the fixed one's voxels.
    workers, scheduler, dashboard : optional
        Where the tasks run, as for `run`.
    overwrite : bool
        Replace an earlier registration.

    Returns
    -------
    Registration
        The matches, the changes and the transform.

    Raises
    ------
    VascdaskError
        If no pose is reliable.
    """
    folder = None if output is None else StorePath.of(output)
    if max_distance is not None and not (isfinite(max_distance) and max_distance > 0):
        raise VascdaskError(f"--max-distance must be a number above 0, not {max_distance}")
    check_false_discovery_rate(false_discovery_rate)
    marks = None if landmarks is None else read_landmarks(landmarks)
    pair = (
        RegistrationInput.of(fixed, fixed_image, "fixed").excluding(exclude, mask_voxel_size, "give it as --exclude"),
        RegistrationInput.of(moving, moving_image, "moving").excluding(
            moving_exclude, mask_voxel_size, "give it as --moving-exclude"
        ),
    )
    images = [each.image for each in pair if each.image]
    if resample and not (folder and len(images) == 2):
        raise VascdaskError("--resample needs an output and both images; give --fixed-image and --moving-image")
    inputs = [*list_graph_files(fixed), *list_graph_files(moving), *(file for image in images for file in image.files)]
    inputs += map(StorePath.of, filter(None, map(path_of, (landmarks, exclude, moving_exclude))))
    destination = OutputFolder(folder, REGISTRATION, inputs, overwrite) if folder else None
    if destination:
        destination.check()
    warn_of_mixed_releases([fixed, moving])
    starting = start_workers((len(pair[1].graph.nodes), *VOXELS_PER_NODE), workers, scheduler, dashboard)
    mirrored ^= {each.is_left_handed for each in pair} == {False, True}

    one = pair[0].prepare()
    transform, evidence, nodes, moved = _match_nodes(one, pair[1].prepare(), marks, mirrored, max_distance, starting)
    tables = _tabulate_matches(pair, one, moved, transform, evidence, nodes, false_discovery_rate)
    shared, spacing = one[0].nodes[nodes.fixed if len(nodes) else slice(None)], max(one[0].spacing, moved[0].spacing)
    del one, moved  # a million nodes' worth must make room for the moved graph

    summary = {
        "vascdask_version": version("vascdask"),
        "inputs": [each.place and str(each.place) for each in pair],
        "settings": {
            "landmarks": landmarks and str(landmarks),
            "mirrored": mirrored,
            "max-distance": max_distance,
            "exclude": None if exclude is None else name_of(exclude),
            "moving-exclude": None if moving_exclude is None else name_of(moving_exclude),
            "false-discovery-rate": false_discovery_rate,
            "resample": bool(resample),
        },
        "alignment": asdict(evidence) | {"confirmed": evidence.is_reliable},
        "scale": transform.scale,
        "images_checked": len(images) == 2,
        **_totals(*tables),
    }
    if not destination:
        return Registration(*tables, transform, move_graph(pair[1].graph, transform), summary)
    with keep_report_current(destination.folder), destination.replace() as staging:
        graph = move_graph(pair[1].graph, transform, staging / MOVED_GRAPH_NAME)
        overlay = overlay_png(pair[0].graph, graph, shared[norms(shared - shared.mean(0)).argmin()], spacing)
        write_registration(Registration(*tables, transform, graph, summary), pair[0].graph, staging, overlay)
        if resample:
            volume = destination.folder_for_volumes() / MOVED_IMAGE_NAME
            with start_workers(images[0].array.shape, workers, scheduler, dashboard) as pool:
                write_resampled(images[1], images[0], transform, volume, 1, pool)
    return Registration(*tables, transform, read_moved_graph(destination.folder), summary)


def check_fixed(fixed: GraphLike, output: StorePath) -> None:
    """Before `run --register-to` traces anything: refuse a graph that cannot serve, or that the run would replace."""
    if place := RegistrationInput.of(fixed, None, "fixed").place:
        check_outside(place, output)


def register_result(
    fixed: GraphLike, result: Result, source: Any, workers: int | None, scheduler: Any, dashboard: bool | str | None
) -> None:
    """The last step of `run --register-to`. `source` is what the result was traced from."""
    image, folder = None if result.summary["settings"]["segmented"] else source, result.folder / REGISTRATION_NAME
    try:
        register(
            fixed,
            result,
            folder,
            moving_image=image,
            workers=workers,
            scheduler=scheduler,
            dashboard=dashboard,
            overwrite=True,
        )
    except VascdaskError as error:
        raise VascdaskError(f"the graph is in {result.folder}, but it was not registered: {error}") from error


def _match_nodes(
    fixed: PreparedGraph,
    moving: PreparedGraph,
    marks: np.ndarray | None,
    mirrored: bool,
    max_distance: float | None,
    starting: AbstractContextManager[Workers],
) -> tuple[Transform, Evidence, Matches, PreparedGraph]:
    """Align, match the nodes, and fit the final transform. Returns the moving graph in the fixed frame too."""
    # The fits know no reflection, so a mirrored pair is matched in the mirror image of the fixed frame.
    mirror = MIRROR if mirrored else Transform()
    if mirrored:
        fixed = fixed[0].apply_transform(mirror), fixed[1].apply_transform(mirror)
    transform, evidence = align(fixed, moving, None if marks is None else np.array([mirror(marks[0]), marks[1]]))
    with starting as pool:
        nodes = match_regions(fixed[0], moving[0].apply_transform(transform), evidence.tolerance, max_distance, pool)
    if evidence.is_reliable:
        transform = refit(fixed[0], moving[0], nodes) if len(nodes) >= FEWEST_MATCHES else transform
        transform = refine_alignment(
            transform, moving[1], fixed[1], max(evidence.tolerance, POSE_TOLERANCE * fixed[0].spacing)
        )
    transform = transform.then(mirror.matrix)
    return transform, evidence, nodes, (moving[0].apply_transform(transform), moving[1].apply_transform(transform))


def _tabulate_matches(
    pair: tuple[RegistrationInput, RegistrationInput],
    fixed: PreparedGraph,
    moved: PreparedGraph,
    transform: Transform,
    evidence: Evidence,
    nodes: Matches,
    false_discovery_rate: float,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The tables of node matches, of segment matches and of changes."""
    vessels = match_segments(fixed, moved, nodes, evidence)
    volumes = pair[0].imaged_volume(Transform()), pair[1].imaged_volume(transform)
    changes = find_changes(vessels, (fixed[1], moved[1]), volumes, false_discovery_rate)
    if not evidence.is_reliable:  # the landmarks alone cannot show that a vessel has changed
        changes = changes.assign(change="uncertain", visibility=np.nan, q_value=np.nan)
    distance = norms(fixed[0].nodes[nodes.fixed] - moved[0].nodes[nodes.moving])
    node_table = pd.DataFrame(asdict(nodes)).assign(distance_um=distance).sort_values("fixed", ignore_index=True)
    segment_ids = [each.graph.segments.segment_id for each in pair]
    return (
        _with_ids(node_table, [each.graph.nodes.node_id for each in pair]),
        _with_ids(vessels.matches, segment_ids),
        _with_ids(changes, segment_ids, "Int64")[list(CHANGE_COLUMNS)],
    )


def _totals(nodes: pd.DataFrame, segments: pd.DataFrame, changes: pd.DataFrame) -> dict[str, Any]:
    medians = {
        "median_distance_um": nodes.distance_um.median(),
        "median_radius_ratio": (segments.moving_radius_um / segments.fixed_radius_um).median(),
    }
    return {
        "node_matches": len(nodes),
        "segment_matches": len(segments),
        **{name: float(value) if isfinite(value) else None for name, value in medians.items()},
        "changes": {kind: int((changes.change == kind).sum()) for kind in CHANGE_KINDS},
    }


def _with_ids(table: pd.DataFrame, ids: list[pd.Series], dtype: str = "int64") -> pd.DataFrame:
    """Put the graphs' own ids in place of the rows `fixed` and `moving`. In a nullable type, row -1 is missing."""
    columns = {
        f"{role}_id": known.astype(dtype).array.take(table[role].to_numpy(), allow_fill=True)
        for role, known in zip(("fixed", "moving"), ids, strict=True)
    }
    return pd.DataFrame(columns).join(table.drop(columns=["fixed", "moving"]))
