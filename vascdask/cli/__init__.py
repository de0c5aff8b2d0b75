"""The command line: arguments in, a public function called, messages out."""

import gc
import sys
from importlib import import_module
from typing import Annotated

import typer

import vascdask
from vascdask.errors import VascdaskError

# In the order that `--help` lists them. Each is a function of its name, in a module of its name.
COMMANDS = (
    "demo",
    "info",
    "convert",
    "plan",
    "run",
    "report",
    "view",
    "edit",
    "classify",
    "measure",
    "compare",
    "orient",
    "register",
    "track",
    "export",
    "serve",
    "ingest",
    "status",
    "synth",
    "score",
)
COLLECT_AFTER = 200_000  # new objects; Python's default is 700
INTERRUPTED = 130  # what a shell reports for Ctrl-C

app = typer.Typer(
    help="Measured graphs from 3-D images of blood vessels.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in COMMANDS:
    app.command()(getattr(import_module(f"{__name__}.{name}"), name))


def _print_version(asked: bool) -> None:
    if asked:
        print("vascdask", vascdask.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_print_version)] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> int:
    """Run a command. A fault that the user can mend is one line on standard error."""
    try:
        status = app(args=(sys.argv[1:] if arguments is None else arguments) or ["--help"], standalone_mode=False)
    except typer.TyperException as error:
        return _fail(error.format_message(), error.exit_code)
    except (VascdaskError, OSError) as error:
        return _fail(str(error), 1)
    if status == INTERRUPTED:
        return _fail("interrupted; repeat the command to resume", INTERRUPTED)
    return status or 0


def program() -> int:
    """The installed command. It spares its start and its exit from searching the imported modules for garbage."""
    gc.set_threshold(COLLECT_AFTER)
    status = main()
    gc.freeze()
    return status


def _fail(message: str, status: int) -> int:
    print("error:", " ".join(message.split()), file=sys.stderr)
    return status
