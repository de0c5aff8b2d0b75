"""The work of a run: where each part of it is kept, what can be reused, and how it becomes a result."""

from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from vascdask.core.storage import StorePath
from vascdask.engine.checkpoints import FencingToken, as_json
from vascdask.results.guard import OutputFolder
from vascdask.results.layouts import RESULT, list_derived_outputs
from vascdask.results.owned_files import file_patterns
from vascdask.results.result import SUMMARY_NAME
from vascdask.settings import GRAPH, MASK

RECIPE_NAME = "recipe.json"
FINISHED_NAME = "finished"  # among the work on the segmentation, an empty file that is written after its last chunk


@dataclass(frozen=True)
class Workspace:
    """Work on the segmentation and on the graph is kept apart, each beside a record of the recipe that it follows.

    The new result is made in the staging folder. All of it, the mask included, belongs to the work on the graph.
    """

    folder: StorePath
    is_revised: bool = False

    @property
    def output(self) -> OutputFolder:
        return OutputFolder(self.folder, RESULT)

    @property
    def work(self) -> StorePath:
        return self.output.work

    @property
    def staging(self) -> StorePath:
        return self.output.staging

    @property
    def tables(self) -> StorePath:
        """Where tracing writes its tables. Those that are to be revised are kept apart, so that it can be redone."""
        return self.staging / "traced" if self.is_revised else self.staging

    def of(self, part: str, name: str) -> StorePath:
        return self.work / part / name

    @property
    def is_segmented(self) -> bool:
        return self.of(MASK, FINISHED_NAME).is_file()

    def mark_segmented(self) -> None:
        self.of(MASK, FINISHED_NAME).write(b"")

    def issue_token(self) -> FencingToken:
        token = FencingToken(self.work / "token", uuid4().hex.encode())
        token.place.write(token.token)
        return token

    def read_recipe(self, part: str) -> dict[str, Any]:
        place = self.of(part, RECIPE_NAME)
        return place.read_json() if place.is_file() else {}

    def prepare(self, recipes: dict[str, dict[str, Any]]) -> None:
        """Discard the work that followed other recipes. A finished result stays."""
        self.issue_token()
        if self.read_recipe(MASK) != as_json(recipes[MASK]):
            self._discard_work(GRAPH)
            self._discard_work(MASK)
            self.of(MASK, RECIPE_NAME).write_json(recipes[MASK])
        was_deleted = bool(self.of(GRAPH, "written").names()) and not self.tables.names()
        if was_deleted or self.read_recipe(GRAPH) != as_json(recipes[GRAPH]):
            self._discard_work(GRAPH)
            self.staging.delete()
            self.of(GRAPH, RECIPE_NAME).write_json(recipes[GRAPH])

    def finish(self, summary: dict[str, Any]) -> None:
        """Put the new result in place. An earlier one goes, with its measures, exports and registration."""
        if self.is_revised:
            self.tables.delete()
        (self.staging / SUMMARY_NAME).write_json(summary)
        for derived in list_derived_outputs(self.folder):
            derived.clear_up()
        self.output.swap((), file_patterns(f"{GRAPH}/{RECIPE_NAME}"))
        self.discard_finished_work()

    def discard_finished_work(self) -> None:
        """Work on a graph is of no use once its tables are in place, which is when it loses its recipe."""
        if not self.read_recipe(GRAPH):
            self._discard_work(GRAPH)

    def _discard_work(self, part: str) -> None:
        self.of(part, RECIPE_NAME).delete_file()  # first, so that half of the work is never reused
        (self.work / part).delete()
