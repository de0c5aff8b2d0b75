"""Do all that a settings file asks: start its cluster, trace, measure and export."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

import vascdask
from vascdask.commands.run.derived_outputs import EXPORT_STEM, EXPORTS_NAME
from vascdask.commands.run.settings_file import Options, merged, read_settings
from vascdask.core.storage import StorePath
from vascdask.engine.slurm import Slurm, on_slurm
from vascdask.errors import VascdaskError
from vascdask.results.formats.registry import FILES, FOLDERS, module_for
from vascdask.results.result import Result

Run = TypeVar("Run", bound=Callable[..., Result])

_NOT_OF_THE_RUN = {"measure", "exports", "ingest"}


def takes_settings_file(run: Run) -> Run:
    """Give `run` the option `settings_file`. What is passed to it wins over the file."""

    @wraps(run)
    def running(input: Any, output: Any, *, settings_file: Any = None, **given: Any) -> Result:
        if settings_file is None:
            return run(input, output, **given)
        options = merged(read_settings(settings_file), {k: v for k, v in given.items() if v is not None})
        with with_slurm(options) as options:
            return follow(input, output, options)

    return cast(Run, running)


@contextmanager
def with_slurm(options: Options) -> Iterator[Options]:
    """The options, with any table [slurm] turned into a scheduler."""
    if "slurm" not in options:
        yield options
    elif "workers" in options or "scheduler" in options:
        raise VascdaskError("[slurm] starts its own workers, so it cannot go with workers or scheduler")
    else:
        with on_slurm(Slurm(**options["slurm"])) as workers:
            yield merged(options, {"scheduler": workers})


def follow(input: Any, output: Any, options: Options) -> Result:
    """Trace, then measure if there is a table [measure], then export."""
    check(options)
    result = vascdask.run(input, output, **{name: options[name] for name in options.keys() - _NOT_OF_THE_RUN})
    if "measure" in options:
        vascdask.measure(result, **options["measure"])
        if "atlas" in options["measure"]:
            vascdask.report(result.folder)  # again, to show how the atlas fits
    for name in _export_names(options):
        vascdask.export(result, result.folder / EXPORTS_NAME / name, overwrite=True)
    return result


def check(options: Options) -> None:
    """Refuse, before hours of tracing, what would be refused after."""
    for name in _export_names(options):
        module_for(StorePath(name), FILES | FOLDERS, f"cannot export {name}; the formats are")
    for name, path in options.get("measure", {}).items():
        if (
            isinstance(path, str)
            and not (place := StorePath.of(path)).is_web
            and not (place.is_file() or place.names())
        ):
            raise VascdaskError(f"{path}, which is {name} under [measure], does not exist")


def _export_names(options: Options) -> list[str]:
    return [f"{EXPORT_STEM}.{str(ending).lower().rpartition('.')[2]}" for ending in options.get("exports", ())]
