"""Measured graphs from 3-D images of blood vessels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vascdask.commands.classify.command import classify as classify
    from vascdask.commands.compare.command import compare as compare
    from vascdask.commands.convert import convert as convert
    from vascdask.commands.demo import demo as demo
    from vascdask.commands.edit.command import edit as edit
    from vascdask.commands.export import export as export
    from vascdask.commands.info import info as info
    from vascdask.commands.ingest.command import ingest as ingest
    from vascdask.commands.ingest.overview import status as status
    from vascdask.commands.measure.command import measure as measure
    from vascdask.commands.orient.command import orient as orient
    from vascdask.commands.plan import Plan as Plan
    from vascdask.commands.plan import plan as plan
    from vascdask.commands.register.command import register as register
    from vascdask.commands.register.outputs import Registration as Registration
    from vascdask.commands.register.outputs import open_registration as open_registration
    from vascdask.commands.report import report as report
    from vascdask.commands.run.command import run as run
    from vascdask.commands.score import score as score
    from vascdask.commands.serve import serve as serve
    from vascdask.commands.synth import synth as synth
    from vascdask.commands.track.command import track as track
    from vascdask.commands.view.command import view as view
    from vascdask.errors import VascdaskError as VascdaskError
    from vascdask.graph.tables import Graph as Graph
    from vascdask.results.loading import load_graph as load_graph
    from vascdask.results.result import Result as Result
    from vascdask.results.result import open_result as open_result
    from vascdask.volumes import open_volume as open_volume

    __version__: str

# Each name is imported when it is first used, so that `vascdask --help` is quick. Type checkers and editors
# read the imports above instead.
_HOMES = {
    "Graph": "graph.tables",
    "Plan": "commands.plan",
    "Registration": "commands.register.outputs",
    "Result": "results.result",
    "VascdaskError": "errors",
    "classify": "commands.classify.command",
    "convert": "commands.convert",
    "compare": "commands.compare.command",
    "demo": "commands.demo",
    "edit": "commands.edit.command",
    "export": "commands.export",
    "info": "commands.info",
    "ingest": "commands.ingest.command",
    "load_graph": "results.loading",
    "open_registration": "commands.register.outputs",
    "measure": "commands.measure.command",
    "open_result": "results.result",
    "open_volume": "volumes",
    "orient": "commands.orient.command",
    "plan": "commands.plan",
    "register": "commands.register.command",
    "report": "commands.report",
    "run": "commands.run.command",
    "score": "commands.score",
    "serve": "commands.serve",
    "status": "commands.ingest.overview",
    "synth": "commands.synth",
    "track": "commands.track.command",
    "view": "commands.view.command",
}
__all__ = list(_HOMES)


if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelt name

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version("vascdask")
        if name not in _HOMES:
            raise AttributeError(f"module 'vascdask' has no attribute {name!r}")
        return getattr(import_module(f"vascdask.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
