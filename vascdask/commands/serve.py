"""`serve`: show an export in a Neuroglancer that runs on this machine."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.results.formats.neuroglancer.view import read_view
from vascdask.volumes.files import import_extra

LOOPBACK = "127.0.0.1"


@contextmanager
def serve(export: Location | StorePath) -> Iterator[str]:
    """Serve Neuroglancer, an export and its image to a browser on this machine, until the `with` block ends.

    It needs the extra `neuroglancer`. Each address holds a random token, and no other folder can be read through it.

    Parameters
    ----------
    export : path or URL
        A folder that `export` wrote, whose name ends in .precomputed. The browser reads what is in a bucket by itself.

    Returns
    -------
    context manager
        It gives the address to open.

    Examples
    --------
    >>> with vascdask.serve("brain.precomputed") as address:
    ...     input(f"Open {address}, and press Enter to stop.")
    """
    neuroglancer = import_extra("neuroglancer", "neuroglancer")
    servers = import_extra("neuroglancer.static_file_server", "neuroglancer")
    state, places = read_view(StorePath.of(export))
    with ExitStack() as stack:
        for layer, place in zip(state["layers"], places, strict=True):
            if place.path:
                if not any(name in place.names() for name in ("info", "zarr.json", ".zattrs")):
                    raise VascdaskError(f"the view's {layer['name']} is no longer in {place}; export the graph again")
                address = stack.enter_context(servers.StaticFileServer(str(place.path), LOOPBACK, daemon=True))
                layer["source"] = f"{address}/|{layer['source'].rpartition('|')[2]}"
        if not neuroglancer.is_server_running():
            stack.callback(neuroglancer.stop)
        viewer = neuroglancer.Viewer()
        viewer.set_state(state)
        yield viewer.get_viewer_url()
