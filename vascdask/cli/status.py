"""`vascdask status`."""

import json
from typing import Annotated

from typer import Argument, Option

import vascdask


def status(
    archive: Annotated[str, Argument(metavar="ARCHIVE", help="The output of ingest.")],
    as_json: Annotated[bool, Option("--json", help="Print a JSON list.")] = False,
) -> None:
    """Show what has become of each dataset in an archive."""
    table = vascdask.status(archive)
    if as_json:
        print(json.dumps(table.to_dict("records"), indent=2))
        return
    table["result or cause"] = table.result + table.cause
    columns = ["dataset", "version", "state", "attempts", "finished", "result or cause"]
    rows = [columns, *table[columns].astype(str).to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
