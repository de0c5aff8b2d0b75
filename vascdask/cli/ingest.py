"""`vascdask ingest`."""

import json
import logging
import signal
import time
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option

import vascdask
from vascdask.cli.options import Dashboard, DashboardAddress, Scheduler, SettingsFile, Workers, given_options
from vascdask.errors import VascdaskError
from vascdask.settings import SETTLE_SECONDS

SOME_FAILED = 3
TRY_AGAIN = 75  # EX_TEMPFAIL of sysexits.h

log = logging.getLogger("vascdask")


def ingest(
    context: Context,
    inbox: Annotated[str, Argument(metavar="INBOX", help="A folder of volumes: a path or a URL.")],
    output: Annotated[str, Option("--output", "-o", metavar="ARCHIVE", help="Where results are kept.")],
    settings_file: SettingsFile = None,
    settle_seconds: Annotated[float, Option(help="Wait until a dataset is this old.")] = SETTLE_SECONDS,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Try again those that failed.")] = False,
    reprocess: Annotated[
        bool, Option("--reprocess", help="Also redo those done with other settings or by another release.")
    ] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    dashboard: Dashboard = False,
    dashboard_address: DashboardAddress = None,
    watch: Annotated[bool, Option("--watch", help="Repeat the pass until stopped.")] = False,
    interval: Annotated[float, Option(min=0, help="Seconds between passes, with --watch.")] = 300,
    as_json: Annotated[bool, Option("--json", help="Log JSON lines.")] = False,
) -> None:
    """Process each new or changed volume in a folder, and exit.

    The exit status is 0 if all went well, 3 if a dataset failed for good, 75 if a transient fault leaves work for
    the next pass, and 1 if the pass could not be made.
    """
    options = given_options(context, "watch", "interval", "as_json")
    handler, level = logging.StreamHandler(), log.level
    handler.setFormatter(_Lines(as_json))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that claims are handed back
    try:
        code = _one_pass(options)
        while watch and code != 1:
            time.sleep(interval)
            _one_pass(options | {"retry_failed": False})
    except KeyboardInterrupt:
        log.warning("stopped; the next pass resumes", extra={"event": "stopped"})
        code = TRY_AGAIN
    finally:
        signal.signal(signal.SIGTERM, before)
        log.removeHandler(handler)
        log.setLevel(level)
    raise Exit(code)


def _one_pass(options: dict[str, Any]) -> int:
    from vascdask.commands.ingest.processing import cause_of, is_transient

    try:
        outcome = vascdask.ingest(**options)
    except (VascdaskError, OSError) as error:
        log.error("error: %s", cause_of(error), extra={"event": "error"})
        return TRY_AGAIN if is_transient(error) else 1
    return SOME_FAILED if outcome.failed else TRY_AGAIN if outcome.retrying else 0


class _Lines(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        from vascdask.commands.ingest.overview import printable

        moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        if not self.as_json:
            return f"{moment} {printable(record.getMessage())}"
        facts = {name: getattr(record, name) for name in ("event", "dataset", "counts") if hasattr(record, name)}
        return json.dumps({"time": moment, "level": record.levelname.lower(), **facts, "message": record.getMessage()})
