"""Do all that the options of a run ask for: start its cluster, trace, measure and export."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from vascdask.commands.export import export
from vascdask.commands.measure.command import measure
from vascdask.commands.run.settings_file import Options, list_named_files, merge_options
from vascdask.commands.run.tracing import make_result
from vascdask.core.devices import dask_resources
from vascdask.core.storage import Location, StorePath
from vascdask.engine.dashboard import Dashboard
from vascdask.engine.slurm import Slurm, on_slurm
from vascdask.errors import VascdaskError
from vascdask.results.export_layouts import EXPORT_STEM, EXPORTS_NAME
from vascdask.results.formats.registry import FILES, FOLDERS, module_for
from vascdask.results.result import Result


@contextmanager
def start_slurm(options: Options) -> Iterator[Options]:
    """Start the workers of any table [slurm], and give the options with their scheduler in its place."""
    if "slurm" not in options:
        yield options
    elif "workers" in options or "scheduler" in options:
        raise VascdaskError("[slurm] starts its own workers, so it cannot go with workers or scheduler")
    else:
        slurm, dashboard = Slurm(**options["slurm"]), Dashboard.of(options.get("dashboard"))
        with on_slurm(slurm, dashboard, dask_resources(options.get("device"))) as workers:
            yield merge_options(options, {"scheduler": workers, "dashboard": False})


def run_workflow(input: Any, output: Location | StorePath, options: Options) -> Result:
    """Trace, then measure if there is a table [measure], then export."""
    check_workflow(options)
    result = make_result(input, output, options)
    if "measure" in options:
        measure(result, **options["measure"])
    for name in _export_names(options):
        export(result, result.folder / EXPORTS_NAME / name, overwrite=True)
    return result


def check_workflow(options: Options) -> None:
    """Refuse, before hours of tracing, what would be refused after."""
    for name in _export_names(options):
        module_for(StorePath(name), FILES | FOLDERS, f"cannot export {name}; the formats are")
    for path, key in list_named_files(options).items():
        if not (place := StorePath.of(path)).is_web and not (place.is_file() or place.names()):
            raise VascdaskError(f"{path}, which is {key}, does not exist")


def _export_names(options: Options) -> list[str]:
    return [f"{EXPORT_STEM}.{str(ending).lower().rpartition('.')[2]}" for ending in options.get("exports", ())]
