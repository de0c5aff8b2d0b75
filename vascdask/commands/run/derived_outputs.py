"""What is made from a result's graph and kept in its folder, and so must go when the graph is replaced."""

from vascdask.core.storage import StorePath
from vascdask.results import measures as measures
from vascdask.results.formats.registry import FILES, FOLDERS

EXPORTS_NAME, EXPORT_STEM = "exports", "graph"  # those that a settings file asks for


def discard_derived_outputs(result: StorePath) -> None:
    """Other people's files in the same folders stay."""
    from vascdask.commands.register import outputs

    measures.discard(result / measures.MEASURES_NAME)
    exports, registration = result / EXPORTS_NAME, result / outputs.IN_RESULT
    for ending in (*FILES, *FOLDERS, ".nodes.csv", ".points.csv") if exports.names() else ():
        (exports / f"{EXPORT_STEM}{ending}").delete()
    if {outputs.SUMMARY, outputs.UNFINISHED} & set(registration.names()):
        (registration / outputs.UNFINISHED).write(b"")
        files = (outputs.SUMMARY, outputs.TRANSFORM, outputs.CHANGES, outputs.OVERLAY, outputs.MOVED, outputs.RESAMPLED)
        for name in (*files, *(f"{table}.parquet" for table in outputs.MATCHES), outputs.UNFINISHED):
            (registration / name).delete()
