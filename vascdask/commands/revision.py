"""What `edit` and `classify` share: a graph goes in, and a revised copy comes out. That of a result is a result."""

from collections.abc import Callable
from dataclasses import dataclass

from vascdask.commands.classify.options import ClassifyOptions
from vascdask.commands.edit.options import EditOptions
from vascdask.commands.edit.repainting import repaint_mask
from vascdask.commands.orient.loading import load_geometry
from vascdask.commands.report import report
from vascdask.commands.run.measuring import inherit_measures, measure_new_result
from vascdask.core.storage import Location, StorePath
from vascdask.engine.cluster import in_this_process
from vascdask.engine.machine import core_count
from vascdask.engine.runner import StageRunner
from vascdask.errors import VascdaskError
from vascdask.graph.tables import Graph
from vascdask.results.copies import copy_volumes
from vascdask.results.guard import OutputFolder, OutputLayout, check_outside
from vascdask.results.layouts import REVISION_RECORD_NAME, list_derived_outputs
from vascdask.results.loading import GraphLike, list_graph_files, place_of, summary_of
from vascdask.results.records import Record, write_record
from vascdask.results.result import SUMMARY_NAME, Result, identify_run, open_result
from vascdask.results.streaming import StreamedGraph


@dataclass(frozen=True)
class Revision:
    graph: GraphLike
    source: StorePath | None
    summary: Record  # empty unless the graph is a result
    destination: OutputFolder | None

    @classmethod
    def of(
        cls,
        graph: GraphLike,
        output: Location | StorePath | None,
        layouts: tuple[OutputLayout, OutputLayout],
        options: EditOptions | ClassifyOptions,
        overwrite: bool,
    ) -> "Revision":
        """Check the output. `layouts` are for a result and for any other graph."""
        _ = options.record  # reads the files that they name, so that a mistake is found before a large graph is read
        source, summary, destination = place_of(graph), summary_of(graph), None
        if output is not None:
            if source and summary:
                check_outside(source, StorePath.of(output))
            layout, inputs = layouts[not summary], [*list_graph_files(graph), *options.files]
            (destination := OutputFolder(StorePath.of(output), layout, inputs, overwrite)).check()
        return cls(graph, source, summary, destination)

    def open_graph(self) -> StreamedGraph:
        """The source, whose segments have their lengths and radii."""
        if self.summary:
            return StreamedGraph.of(self.graph, self.source)
        graph = load_geometry(self.graph, self.source, None)[0]
        return graph if isinstance(graph, StreamedGraph) else StreamedGraph.of(graph, None)

    def write(self, command: str, write_tables: Callable[[StorePath], Record]) -> Result | Graph:
        """`write_tables` fills a folder, and returns the revised summary. A result is measured as its source was."""
        assert self.destination
        folder = self.destination.folder
        with self.destination.replace() as staging:
            revised = write_tables(staging) | {"made_by": command}
            if self.source and self.summary:
                self._complete_result(self.source, revised, staging)
                for derived in list_derived_outputs(folder):
                    derived.clear_up()
            else:
                write_record(staging / REVISION_RECORD_NAME, graph=self.source and str(self.source), **revised)
        if not self.summary:
            return StreamedGraph.read(folder)
        measure_new_result(result := open_result(folder), None)
        return result

    def _complete_result(self, source: StorePath, revised: Record, staging: StorePath) -> None:
        is_edit = revised["made_by"] == "edit"
        summary = copy_volumes(source, revised, staging, with_mask=not is_edit)
        if is_edit and "mask" not in summary:  # or else its volumes are lost, as its source's are
            with in_this_process(core_count()) as threads:
                repaint_mask(staging, summary, StageRunner(threads, show_progress=False))
        summary = inherit_measures(source, summary)
        if identify_run(summary_of(source)) != identify_run(self.summary):
            raise VascdaskError(f"{source} was replaced while it was being read; repeat the command")
        (staging / SUMMARY_NAME).write_json(summary)
        report(staging)
