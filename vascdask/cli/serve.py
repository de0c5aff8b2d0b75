"""`vascdask serve`."""

import logging
import time
from contextlib import suppress
from typing import Annotated

from typer import Argument

import vascdask


def serve(export: Annotated[str, Argument(metavar="NAME.precomputed", help="A folder that `export` wrote.")]) -> None:
    """Show an export beside its image in Neuroglancer, in a browser on this machine."""
    logging.getLogger("tornado.access").setLevel(logging.ERROR)  # empty chunks have no file, and each would be logged
    with vascdask.serve(export) as address, suppress(KeyboardInterrupt):
        print(f"open {address}", "Ctrl-C stops the server", sep="\n", flush=True)
        while True:
            time.sleep(60)
