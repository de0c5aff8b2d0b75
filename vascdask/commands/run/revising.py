"""Edit the graph of a run, before its report is made."""

import json
from dataclasses import dataclass

from vascdask.commands.edit.options import EditOptions
from vascdask.commands.run.settings_file import Options, options_of_table
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import TABLES, read_table
from vascdask.results.exclusion import open_exclusion
from vascdask.results.measured_space import space_of_result
from vascdask.results.records import Record
from vascdask.results.result import EXCLUSION_NAME
from vascdask.results.streaming import StreamedGraph
from vascdask.settings import Settings
from vascdask.volumes import Source
from vascdask.volumes.rasters import Frame

REVISING_OPTIONS = ("edits", "exclude", "edit")


@dataclass(frozen=True)
class RunRevision:
    edit: EditOptions

    @classmethod
    def of(cls, options: Options, source: Source, settings: Settings) -> "RunRevision | None":
        """None if a run's options ask for none. What can be refused before hours of tracing is refused here."""
        if not (table := options_of_table("edit", options)):
            return None
        edit = EditOptions(**table)
        if edit.least_confidence is not None and settings.segmented:
            raise VascdaskError("least-confidence needs an image; segments that are traced from a mask have none")
        if edit.exclude is not None:
            placing = {"voxel-size": source.voxel_size, "origin": source.origin} | source.chosen
            open_exclusion(
                edit.exclude,
                Frame.of({"input": source.identity(), "settings": placing, "placement": source.placement()}),
                edit.mask_voxel_size,
            )
        return cls(edit)

    @property
    def files(self) -> list[StorePath]:
        return self.edit.files

    @property
    def record(self) -> Record:
        return {"edit": self.edit.record}

    def apply(self, traced: StorePath, staging: StorePath, summary: Record) -> Record:
        from vascdask.commands.edit.writing import edit_into

        for name in (EXCLUSION_NAME, *(f"{table}.parquet" for table in TABLES)):
            (staging / name).delete()  # an earlier attempt may have had other edits
        graph = StreamedGraph.with_stored_points(read_table(traced, "nodes"), read_table(traced, "segments"), traced)
        return edit_into(staging, graph, self.edit, summary, space_of_result(staging, summary))


def describe_revision(options: Options) -> str:
    """A text that changes with the contents of the files that revise a run. It is empty if none does."""
    return json.dumps(EditOptions(**table).record) if (table := options_of_table("edit", options)) else ""
