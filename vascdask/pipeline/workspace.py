"""A result folder while it is being made: what is ours in it, what can be reused, and when it counts as finished."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from vascdask.core.lease import lease
from vascdask.core.storage import StorePath
from vascdask.engine.checkpoints import FencingToken, as_json
from vascdask.errors import VascdaskError
from vascdask.graph.tables import TABLES
from vascdask.results.result import MASK_NAME, SUMMARY_NAME, WORK_NAME, is_result
from vascdask.settings import GRAPH, MASK

TABLE_NAMES = [f"{table}.parquet" for table in TABLES]
PRODUCTS = {MASK: [MASK_NAME], GRAPH: [*TABLE_NAMES, "report.html"]}


@dataclass(frozen=True)
class Workspace:
    """Work on the mask and on the graph is kept apart, each beside a record of the recipe that it follows."""

    folder: StorePath

    @property
    def work(self) -> StorePath:
        return self.folder / WORK_NAME

    def of(self, part: str, name: str) -> StorePath:
        return self.work / part / name

    @property
    def summary(self) -> StorePath:
        return self.folder / SUMMARY_NAME

    @property
    def has_mask(self) -> bool:
        """The mask's OME metadata is written after its last chunk, so that no viewer opens half of one."""
        return (self.folder / MASK_NAME / "zarr.json").is_file()

    def issue_token(self) -> FencingToken:
        turn = FencingToken(self.work / "turn", uuid4().hex.encode())
        turn.place.write(turn.token)
        return turn

    def recipe(self, part: str) -> dict[str, Any]:
        place = self.of(part, "recipe.json")
        return place.read_json() if place.is_file() else {}

    @contextmanager
    def claimed(self, inputs: tuple[StorePath, ...]) -> Iterator[None]:
        """Refuse a folder that is not ours, or that overlaps the input; then keep other runs out."""
        if self.folder.is_web:
            raise VascdaskError(f"{self.folder} is a web address, which is read-only; use a path, s3:// or gs://")
        if self.folder.is_file():
            raise VascdaskError(f"{self.folder} is a file; the output must be a folder")
        ours = [self.work, self.summary, *(self.folder / name for names in PRODUCTS.values() for name in names)]
        for place in inputs:
            if self.folder.is_within(place) or any(place.is_within(own) for own in ours):
                raise VascdaskError(f"the input {place} and the output {self.folder} overlap; choose another output")
        names = [name for name in self.folder.names() if not name.startswith(".")]
        if names and WORK_NAME not in names and not is_result(self.folder):
            raise VascdaskError(f"{self.folder} already holds other files, such as {names[0]}; choose another output")
        with lease(self.work / "lease", self.folder):
            if is_result(self.folder):  # its run may have been killed while it was clearing up
                self._discard_graph_work()
            yield

    def prepare(self, recipes: dict[str, dict[str, Any]]) -> None:
        """Discard the work that followed another recipe. The summary goes first, as it marks a finished result."""
        self.summary.delete()
        self.issue_token()
        stale = bool(self.of(MASK, "segmented").names()) and not (self.folder / MASK_NAME).names()  # deleted by hand
        for part, recipe in recipes.items():
            stale = stale or self.recipe(part) != as_json(recipe)
            if stale:
                self.of(part, "recipe.json").delete()
        if not self.recipe(MASK):
            (self.folder / MASK_NAME / "zarr.json").delete()  # first, so that half a mask never opens
        for part, recipe in reversed(recipes.items()):
            if not self.recipe(part):
                for place in (self.work / part, *(self.folder / name for name in PRODUCTS[part])):
                    place.delete()
                self.of(part, "recipe.json").write_json(recipe)

    def finish(self, summary: dict[str, Any]) -> None:
        """Move the tables into place, and only then write the summary."""
        for name in TABLE_NAMES:
            self.of(GRAPH, name).move_into(self.folder / name)
        self.summary.write_json(summary)
        self._discard_graph_work()

    def _discard_graph_work(self) -> None:
        self.of(GRAPH, "recipe.json").delete()
        (self.work / GRAPH).delete()
