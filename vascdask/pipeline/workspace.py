"""The work of a run: where each part of it is kept, what can be reused, and how it becomes a result."""

from dataclasses import dataclass, replace
from typing import Any
from uuid import uuid4

from vascdask.core.storage import StorePath
from vascdask.engine.checkpoints import FencingToken, as_json
from vascdask.results.guard import OutputFolder
from vascdask.results.layouts import MASK_FILES, RESULT, list_derived_outputs
from vascdask.results.owned_files import delete_owned, file_patterns, is_link
from vascdask.results.result import MASK_NAME, SUMMARY_NAME, is_result
from vascdask.settings import GRAPH, MASK

RECIPE_NAME = "recipe.json"
STAGED_NAME = "staged"  # among the work on a mask, a file that says that the mask is in the staging folder


@dataclass(frozen=True)
class Workspace:
    """Work on the mask and on the graph is kept apart, each beside a record of the recipe that it follows.

    The new result is made in the staging folder. The mask is large, so it is staged only to spare a finished result.
    """

    folder: StorePath
    is_mask_staged: bool = False

    @property
    def output(self) -> OutputFolder:
        return OutputFolder(self.folder, RESULT)

    @property
    def work(self) -> StorePath:
        return self.output.work

    @property
    def staging(self) -> StorePath:
        return self.output.staging

    def of(self, part: str, name: str) -> StorePath:
        return self.work / part / name

    @property
    def mask(self) -> StorePath:
        return (self.staging if self.is_mask_staged else self.folder) / MASK_NAME

    @property
    def has_mask(self) -> bool:
        """The mask's OME metadata is written after its last chunk, so that no viewer opens half of one."""
        return (self.mask / "zarr.json").is_file()

    def issue_token(self) -> FencingToken:
        token = FencingToken(self.work / "token", uuid4().hex.encode())
        token.place.write(token.token)
        return token

    def read_recipe(self, part: str) -> dict[str, Any]:
        place = self.of(part, RECIPE_NAME)
        return place.read_json() if place.is_file() else {}

    def prepare(self, recipes: dict[str, dict[str, Any]]) -> "Workspace":
        """Discard the work that followed other recipes, and return the workspace to use. A finished result stays."""
        self.issue_token()
        prepared = replace(self, is_mask_staged=self.of(MASK, STAGED_NAME).is_file())
        if not prepared._can_reuse_mask(recipes[MASK]):
            self._discard_work(GRAPH)
            self._discard_work(MASK)
            self.staging.delete()
            prepared = replace(self, is_mask_staged=is_result(self.folder))
            if prepared.is_mask_staged:
                self.of(MASK, STAGED_NAME).write(b"")
            else:
                delete_owned(self.folder, MASK_FILES)
            self.of(MASK, RECIPE_NAME).write_json(recipes[MASK])
        if self.read_recipe(GRAPH) != as_json(recipes[GRAPH]):
            self._discard_work(GRAPH)
            for name in set(self.staging.names()) - {MASK_NAME}:
                (self.staging / name).delete()
            self.of(GRAPH, RECIPE_NAME).write_json(recipes[GRAPH])
        return prepared

    def finish(self, summary: dict[str, Any]) -> None:
        """Put the new result in place. An earlier one goes, with its measures, exports and registration."""
        (self.staging / SUMMARY_NAME).write_json(summary)
        for derived in list_derived_outputs(self.folder):
            derived.clear_up()
        stale_work = file_patterns(f"{GRAPH}/{RECIPE_NAME}", f"{MASK}/{STAGED_NAME}")
        self.output.swap(() if self.is_mask_staged else MASK_FILES, stale_work)
        self.discard_finished_work()

    def discard_finished_work(self) -> None:
        """Work on a graph is of no use once its tables are in place, which is when it loses its recipe."""
        if not self.read_recipe(GRAPH):
            self._discard_work(GRAPH)

    def _can_reuse_mask(self, recipe: dict[str, Any]) -> bool:
        has_markers, has_chunks = bool(self.of(MASK, "segmented").names()), bool(self.mask.names())
        is_scratch = not is_link(self.mask) and (self.is_mask_staged or not is_result(self.folder))
        was_deleted = has_markers and not has_chunks
        would_be_rewritten = has_chunks and not has_markers and not is_scratch
        return self.read_recipe(MASK) == as_json(recipe) and not was_deleted and not would_be_rewritten

    def _discard_work(self, part: str) -> None:
        self.of(part, RECIPE_NAME).delete_file()  # first, so that half of the work is never reused
        (self.work / part).delete()
