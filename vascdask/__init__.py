"""Measured graphs from 3-D images of blood vessels."""

from importlib import import_module
from typing import Any

# Each name is imported when it is first used, so that `vascdask --help` is quick.
_HOMES = {
    "Graph": "graph.tables",
    "Plan": "commands.plan",
    "Registration": "commands.register.outputs",
    "Result": "results.result",
    "VascdaskError": "errors",
    "convert": "commands.convert",
    "compare": "commands.compare.command",
    "demo": "commands.demo",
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
    "status": "commands.ingest.overview",
    "synth": "commands.synth",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("vascdask")
    if name not in _HOMES:
        raise AttributeError(f"module 'vascdask' has no attribute {name!r}")
    return getattr(import_module(f"vascdask.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
