"""What each command writes into its output folder, and so what it may replace there."""

from functools import partial

from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.graph.tables import TABLES
from vascdask.results.export_layouts import EXPORTS_NAME, list_exports_in_result
from vascdask.results.guard import OutputFolder, OutputLayout
from vascdask.results.measures import MAPS_NAME, MEASURES_NAME, MEASURES_RECORD_NAME
from vascdask.results.owned_files import (
    LEVEL_PATTERNS,
    file_patterns,
    image_patterns,
    patterns_within,
    table_patterns,
)
from vascdask.results.records import Record, read_record
from vascdask.results.result import (
    EXCLUSION_NAME,
    MASK_NAME,
    REPORT_NAME,
    SUMMARY_NAME,
    TISSUE_NAME,
    WORK_NAME,
    read_summary,
)
from vascdask.volumes.fingerprints import CONVERSION_WORK_NAME
from vascdask.volumes.ome import OUR_KEY

ARCHIVE_RECORD_NAME = "vascdask-archive.json"
COMPARISON_RECORD_NAME = "comparison.json"
COMPARISON_FILES = ("animals.csv", "groups.csv", "differences.csv", "groups.png", "groups.pdf")  # of every comparison
OPTIONAL_COMPARISON_FILES = (  # its record lists those that it has
    "tests.csv",
    *(f"{name}.{extension}" for name in ("diameters", "depths") for extension in ("csv", "png", "pdf")),
)
TRACKING_RECORD_NAME, TRACKS_NAME = "tracks.json", "tracks.parquet"
PHANTOM_IMAGE_NAME, PHANTOM_TRUTH_NAME = "image.ome.zarr", "truth"
REGISTRATION_NAME, REGISTRATION_RECORD_NAME = "registration", "registration.json"
TRANSFORM_NAME, CHANGES_NAME, OVERLAY_NAME = "transform.json", "changes.csv", "overlay.png"
MOVED_GRAPH_NAME, MOVED_IMAGE_NAME = "moved", "moved.ome.zarr"
REVISION_RECORD_NAME = "graph.json"  # in place of a summary, in the revised copy of a graph that is no result
CHANGED_FIXED_NAME = "changed_fixed_points.parquet"
MATCH_TABLES = ("node_matches", "segment_matches")

MASK_FILES = image_patterns(MASK_NAME)
GRAPH_FILES = [*file_patterns(SUMMARY_NAME, REPORT_NAME), *table_patterns(*TABLES)]
TISSUE_FILES = image_patterns(TISSUE_NAME)


def list_derived_outputs(result: StorePath) -> list[OutputFolder]:
    """What has been made from a result's graph and kept in its folder, and so must go when the graph is replaced."""
    layouts = [layout for layout in (MEASURES, REGISTRATION) if layout.name_in_result in result.names()]
    return [OutputFolder(result / layout.name_in_result, layout, is_shared=True) for layout in layouts]


def _list_result(folder: StorePath, summary: Record) -> list[str]:
    has_volumes = not summary.get("settings", {}).get("segmented")
    owns_mask = has_volumes and "mask" not in summary  # an oriented copy of 0.2.0 refers to its source's
    patterns = [*GRAPH_FILES, *MASK_FILES * owns_mask, *TISSUE_FILES * has_volumes]
    patterns += image_patterns(EXCLUSION_NAME) * any(edit["exclude"] for edit in summary.get("edits", ()))
    for output in list_derived_outputs(folder):
        patterns += patterns_within(output.folder.name, output.list_files())
    return patterns + patterns_within(EXPORTS_NAME, list_exports_in_result(folder))


def _list_measures(folder: StorePath, record: Record) -> list[str]:
    if not record:
        return []
    options = record.get("options", {})  # an option that an early record does not state may have been given
    sheets = ["regions", "diameters", *["segments", "junctions"] * options.get("csv", True)]
    sheets += ["depths"] * bool(record.get("surface")) + ["cells"] * bool(options.get("cells"))
    patterns = [*file_patterns(MEASURES_RECORD_NAME), *table_patterns("segments", "junctions")]
    if options.get("map-cell", True):
        sheets.append("distances")
        patterns += patterns_within(MAPS_NAME, [r"zarr\.json", r"\w+/zarr\.json", r"\w+/c/"])
    return patterns + file_patterns(*(f"{name}.csv" for name in sheets))


def _list_registration(folder: StorePath, record: Record) -> list[str]:
    volumes = image_patterns(MOVED_IMAGE_NAME) * record.get("settings", {}).get("resample", True)
    if not record:
        return volumes
    files = file_patterns(REGISTRATION_RECORD_NAME, TRANSFORM_NAME, CHANGES_NAME, OVERLAY_NAME, CHANGED_FIXED_NAME)
    return [
        *files,
        *table_patterns(*MATCH_TABLES),
        *patterns_within(MOVED_GRAPH_NAME, table_patterns(*TABLES)),
        *volumes,
    ]


def _list_comparison(folder: StorePath, record: Record) -> list[str]:
    optional = [name for name in OPTIONAL_COMPARISON_FILES if name in record.get("files", ())]
    return file_patterns(COMPARISON_RECORD_NAME, *COMPARISON_FILES, *optional) if record else []


def _read_conversion(folder: StorePath) -> Record:
    """The input and options that an image was converted from."""
    if not (metadata := folder / "zarr.json").is_file():
        return {}
    with explain_failure(f"cannot read {metadata}"):
        return metadata.read_json().get("attributes", {}).get(OUR_KEY, {}).get("converted_from") or {}


def _list_image(folder: StorePath, record: Record) -> list[str]:
    return [*file_patterns("zarr.json"), *LEVEL_PATTERNS]


def _read_archive(folder: StorePath) -> Record:
    return (folder / ARCHIVE_RECORD_NAME).read_json() if (folder / ARCHIVE_RECORD_NAME).is_file() else {}


def _revision_layouts(command: str, work_name: str) -> tuple[OutputLayout, OutputLayout]:
    """For the copies of a result and of any other graph, by a command that replaces no output but its own."""

    def read_own(name: str, folder: StorePath) -> Record:
        record = read_record(folder / name, "made_by")
        return record if record.get("made_by") == command else {}

    def list_copy(folder: StorePath, summary: Record) -> list[str]:
        return _list_result(folder, summary) if summary else []

    def list_graph(folder: StorePath, record: Record) -> list[str]:
        return [*file_patterns(REVISION_RECORD_NAME), *table_patterns(*TABLES)] if record else []

    return (
        OutputLayout("a result", SUMMARY_NAME, work_name, partial(read_own, SUMMARY_NAME), list_copy),
        OutputLayout("a graph", REVISION_RECORD_NAME, work_name, partial(read_own, REVISION_RECORD_NAME), list_graph),
    )


RESULT = OutputLayout(
    "a result", SUMMARY_NAME, WORK_NAME, read_summary, _list_result, is_resumable=True, keeps_work=True
)
MEASURES = OutputLayout(
    "measures",
    MEASURES_RECORD_NAME,
    "vascdask-measuring",
    lambda folder: read_record(folder / MEASURES_RECORD_NAME, "finished"),
    _list_measures,
    name_in_result=MEASURES_NAME,
)
REGISTRATION = OutputLayout(
    "a registration",
    REGISTRATION_RECORD_NAME,
    "vascdask-registering",
    lambda folder: read_record(folder / REGISTRATION_RECORD_NAME, "alignment"),
    _list_registration,
    name_in_result=REGISTRATION_NAME,
)
COMPARISON = OutputLayout(
    "a comparison",
    COMPARISON_RECORD_NAME,
    "vascdask-comparing",
    lambda folder: read_record(folder / COMPARISON_RECORD_NAME, "finished"),
    _list_comparison,
)
TRACKING = OutputLayout(
    "tracks",
    TRACKING_RECORD_NAME,
    "vascdask-tracking",
    lambda folder: read_record(folder / TRACKING_RECORD_NAME, "times"),
    lambda folder, record: file_patterns(TRACKING_RECORD_NAME, TRACKS_NAME, "tracks.png", "tracks.pdf") * bool(record),
)
CONVERSION = OutputLayout(
    "a conversion", "zarr.json", CONVERSION_WORK_NAME, _read_conversion, _list_image, is_resumable=True
)
ARCHIVE = OutputLayout("an archive", ARCHIVE_RECORD_NAME, "vascdask-archiving", _read_archive)
EDITED = _revision_layouts("edit", "vascdask-editing")
CLASSIFIED = _revision_layouts("classify", "vascdask-classifying")

# These are written only into a new or empty folder.
RESAMPLED_IMAGE = OutputLayout("an image", "zarr.json", "vascdask-resampling", list_files=_list_image)
ORIENTED_GRAPH = OutputLayout("a graph", "nodes.parquet", "vascdask-orienting")
ORIENTED_RESULT = OutputLayout("a result", SUMMARY_NAME, "vascdask-orienting")
PHANTOM = OutputLayout("a phantom", PHANTOM_TRUTH_NAME, "vascdask-synthesising")
