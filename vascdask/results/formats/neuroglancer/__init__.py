"""A folder for Neuroglancer: skeletons, annotations with a spatial index, and a view that shows them by the image."""

from vascdask.core.storage import StorePath
from vascdask.results.formats.batches import BatchedGraph
from vascdask.results.formats.coordinates import Coordinates
from vascdask.results.formats.neuroglancer.annotations import ANNOTATIONS_NAME, Annotations
from vascdask.results.formats.neuroglancer.skeletons import Skeletons
from vascdask.results.formats.neuroglancer.view import VIEW_NAME, check_image, write_view
from vascdask.results.formats.spool import open_spool
from vascdask.results.owned_files import file_patterns, patterns_within

__all__ = ["check_image", "stream", "write_view"]

MARK, UNIT = ("info", b"neuroglancer_skeletons"), "nm"
CONTENTS = (
    "info",
    r"\d+",
    "properties/info",
    *file_patterns(VIEW_NAME),
    *patterns_within(ANNOTATIONS_NAME, ["info", r"by_id/[0-9a-f]+\.shard", r"spatial\d+/\d+_\d+_\d+"]),
)


def stream(graph: BatchedGraph, coordinates: Coordinates, folder: StorePath) -> list[str]:
    with open_spool(folder) as records:
        annotations = Annotations(records)
        with open_spool(folder) as vertices:
            skeletons = Skeletons(graph.nodes(), coordinates, vertices)
            for batch in graph.batches():
                skeletons.add(batch)
                annotations.add(batch)
            skeletons.write(folder)
        del skeletons  # the memory is needed
        annotations.write(folder / ANNOTATIONS_NAME)
    return []
