"""Measured graphs from 3-D images of blood vessels."""

from importlib import import_module
from typing import Any

# Each name is imported when it is first used, so that `vascdask --help` is quick.
_HOMES = {
    "Graph": "graph.tables",
    "Plan": "planning",
    "Registration": "registering.outputs",
    "Result": "result",
    "VascdaskError": "errors",
    "convert": "conversion",
    "compare": "measures.comparing",
    "demo": "demonstration",
    "export": "exchange.exporting",
    "info": "description",
    "ingest": "ingestion.passes",
    "load_graph": "exchange.loading",
    "open_registration": "registering.outputs",
    "measure": "measures.measuring",
    "open_result": "result",
    "open_volume": "volumes",
    "orient": "orienting",
    "plan": "planning",
    "register": "registering.procedure",
    "report": "reporting.remaking",
    "run": "running",
    "score": "evaluation.scoring",
    "status": "ingestion.overview",
    "synth": "evaluation.synthesis",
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
