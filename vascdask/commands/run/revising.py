"""Edit and classify the graph of a run, before its report is made."""

import json
from dataclasses import dataclass

from vascdask.commands.classify.options import ClassifyOptions
from vascdask.commands.edit.options import EditOptions
from vascdask.commands.run.settings_file import Options, options_of_table
from vascdask.core.storage import StorePath
from vascdask.engine.runner import StageRunner
from vascdask.errors import VascdaskError
from vascdask.graph.tables import TABLES, write_table
from vascdask.results.exclusion import open_exclusion
from vascdask.results.measured_space import space_of_result
from vascdask.results.records import Record
from vascdask.results.result import EXCLUSION_NAME
from vascdask.results.streaming import StreamedGraph
from vascdask.settings import Settings
from vascdask.volumes import Source
from vascdask.volumes.rasters import Frame

REVISING_OPTIONS = ("edits", "exclude", "edit", "classify")


@dataclass(frozen=True)
class RunRevision:
    edit: EditOptions | None
    classify: ClassifyOptions | None

    @classmethod
    def of(cls, options: Options) -> "RunRevision | None":
        """None if a run's options ask for none. A table [classify] with no keys asks for capillaries to be found."""
        edit = EditOptions(**table) if (table := options_of_table("edit", options)) else None
        classify = ClassifyOptions(**options["classify"]) if "classify" in options else None
        return cls(edit, classify) if edit or classify else None

    @property
    def files(self) -> list[StorePath]:
        return [file for step in (self.edit, self.classify) if step for file in step.files]

    @property
    def record(self) -> Record:
        return {name: step.record for name, step in (("edit", self.edit), ("classify", self.classify)) if step}

    def check(self, source: Source, settings: Settings) -> None:
        """Refuse, before hours of tracing, what would be refused after."""
        placing = {"voxel-size": source.voxel_size, "origin": source.origin} | source.chosen
        frame = Frame.of({"input": source.identity(), "settings": placing, "placement": source.placement()})
        if self.edit and self.edit.least_confidence is not None and settings.segmented:
            raise VascdaskError("least-confidence needs an image; segments that are traced from a mask have none")
        if self.edit and self.edit.exclude is not None:
            open_exclusion(self.edit.exclude, frame, self.edit.mask_voxel_size)
        if self.classify:
            self.classify.open_stain(frame)

    def apply(self, traced: StorePath, staging: StorePath, summary: Record, runner: StageRunner) -> Record:
        from vascdask.commands.classify.classifying import classify_graph
        from vascdask.commands.edit.repainting import repaint_mask
        from vascdask.commands.edit.writing import edit_into

        for name in (EXCLUSION_NAME, *(f"{table}.parquet" for table in TABLES)):
            (staging / name).delete()  # an earlier attempt may have had other edits
        if self.edit:
            summary = edit_into(
                staging, StreamedGraph.read(traced), self.edit, summary, space_of_result(staging, summary)
            )
        else:
            StreamedGraph.read(traced).write(staging)
        repaint_mask(staging, summary, runner)
        if self.classify:
            segments, summary = classify_graph(StreamedGraph.read(staging), self.classify, summary)
            write_table(segments, staging / "segments.parquet")
        return summary


def describe_revision(options: Options) -> str:
    """A text that changes with the contents of the files that revise a run. It is empty if nothing does."""
    return json.dumps(revision.record) if (revision := RunRevision.of(options)) else ""
