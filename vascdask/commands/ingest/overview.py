"""The ledger for people: `status`, the cohort table and the index page."""

from collections import Counter
from collections.abc import Mapping
from html import escape
from typing import Any

import pandas as pd

from vascdask.commands.ingest.inbox import Dataset
from vascdask.commands.ingest.ledger import DONE, Ledger, Record, now
from vascdask.core.sheets import write_sheet
from vascdask.core.storage import Location, StorePath

COHORT_NAME, INDEX_NAME = "cohort.csv", "index.html"
WAITING, NOT_READ = "waiting", "not read"  # states that only the index has
COLUMNS = ["dataset", "version", "state", "attempts", "started", "finished", "cause", "result", "settings"]

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<title>vascdask archive</title>
<style>
:root {{ color-scheme: light dark; font: 15px system-ui, sans-serif }}
body {{ margin: 2em }}
table {{ border-collapse: collapse }}
th, td {{ padding: .3em .8em; border-bottom: 1px solid #8884; text-align: left; vertical-align: top }}
td:first-child {{ white-space: pre-wrap; overflow-wrap: anywhere; min-width: 12em }}
td:nth-child(3) {{ white-space: nowrap }}
.number {{ text-align: right; font-variant-numeric: tabular-nums }}
.failed, .retrying, .interrupted {{ color: #d33; font-weight: 600 }}
.waiting, .not-read {{ color: #b36b00; font-weight: 600; white-space: nowrap }}
</style>
<h1>vascdask archive</h1>
<p>{counts}, at {time} UTC. Every figure is in <a href="{cohort}">{cohort}</a>.</p>
<table>
<tr><th>dataset<th>state<th>finished (UTC)<th class="number">segments<th class="number">length (mm)<th>reports<th>cause
{rows}
</table>
</html>
"""


def status(archive: Location | StorePath) -> pd.DataFrame:
    """Say what has become of each dataset in an archive.

    Parameters
    ----------
    archive : path or URL
        The output of `ingest`.

    Returns
    -------
    pandas.DataFrame
        A row for each version of each dataset, with its `state`, its `result` and the `cause` of any failure.
    """
    ledger = Ledger(StorePath.of(archive))
    rows = [_row(ledger, record) for _, history in sorted(ledger.histories.items()) for record in history]
    return pd.DataFrame(rows, columns=COLUMNS)


def publish(ledger: Ledger, waiting: Mapping[Dataset, str], not_read: Mapping[str, str]) -> None:
    """Write the cohort table and the index page, again and again until no other pass has changed the ledger.

    `waiting` and `not_read` give what else is in the inbox, each with its reason. Only the page lists them.
    """
    ledger.refresh()
    while True:
        latest = {name: history[-1] for name, history in sorted(ledger.histories.items())}
        rows = {name: _row(ledger, record) | record.figures for name, record in latest.items()}
        cohort = pd.DataFrame(list(rows.values()), columns=None if rows else COLUMNS, dtype=object)
        write_sheet(cohort, ledger.archive / COHORT_NAME)
        for dataset, cause in waiting.items():
            if dataset.name not in latest or latest[dataset.name].files != dataset.found.digest:  # no pass has begun it
                rows[dataset.name] = _row_in_inbox(dataset.name, WAITING, cause)
        rows |= {name: _row_in_inbox(name, NOT_READ, cause) for name, cause in not_read.items()}
        (ledger.archive / INDEX_NAME).write(_format_index(rows, ledger).encode())
        if not ledger.refresh():
            return


def printable(text: str) -> str:
    """With escapes for what a terminal would obey, and for the bytes of a file name that are not UTF-8."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _row(ledger: Ledger, record: Record) -> dict[str, Any]:
    row = {name: getattr(record, name) for name in COLUMNS}
    texts = {name: printable(row[name]) for name in ("dataset", "cause")}
    return row | texts | {"state": ledger.state_of(record), "result": row["result"] if record.state == DONE else ""}


def _row_in_inbox(name: str, state: str, cause: str) -> dict[str, Any]:
    return {"dataset": printable(name), "state": state, "finished": "", "cause": printable(cause)}


def _format_index(rows: dict[str, dict[str, Any]], ledger: Ledger) -> str:
    """Files that were not read come last."""
    counts = ", ".join(f"{n:,} {state}" for state, n in sorted(Counter(row["state"] for row in rows.values()).items()))
    names = sorted(rows, key=lambda name: (rows[name]["state"] == NOT_READ, name))
    lines = "\n".join(_line(rows[name], ledger.histories.get(name, [])) for name in names)
    return PAGE.format(counts=counts or "No datasets yet", time=_format_time(now()), cohort=COHORT_NAME, rows=lines)


def _format_time(time: str) -> str:
    return time[:16].replace("T", " ")


def _line(row: dict[str, Any], history: list[Record]) -> str:
    links = " ".join(f'<a href="{r.result}/report.html">v{r.version}</a>' for r in history[::-1] if r.state == DONE)
    numbers = (f"{row['segments']:,}", f"{row['length_um'] / 1000:,.2f}") if row["state"] == DONE else ("", "")
    return (
        f'<tr><td>{escape(row["dataset"])}<td class="{row["state"].replace(" ", "-")}">{row["state"]}'
        f"<td>{_format_time(row['finished'])}"
        f'<td class="number">{numbers[0]}<td class="number">{numbers[1]}<td>{links}<td>{escape(row["cause"])}'
    )
