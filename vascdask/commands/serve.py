"""`serve`: show an export in a Neuroglancer that runs on this machine."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from vascdask.core.storage import Location, StorePath
from vascdask.engine.dashboard import LOOPBACK
from vascdask.results.formats.neuroglancer.view import read_view
from vascdask.results.owned_files import METADATA_NAMES
from vascdask.volumes.files import import_extra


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
        layers, state["layers"], missing = state["layers"], [], {}
        for layer, place in zip(layers, places, strict=True):
            if place.path and not set(METADATA_NAMES) & set(place.names()):
                missing[layer["name"]] = f"The layer {layer['name']} is left out, as it is no longer in {place}."
                continue
            if place.path:
                address = stack.enter_context(servers.StaticFileServer(str(place.path), LOOPBACK, daemon=True))
                layer["source"] = f"{address}/|{layer['source'].rpartition('|')[2]}"
            state["layers"].append(layer)
        if not neuroglancer.is_server_running():
            stack.callback(neuroglancer.stop)
        viewer = neuroglancer.Viewer()
        viewer.set_state(state)
        with viewer.config_state.txn() as config:
            config.status_messages = missing
        yield viewer.get_viewer_url()
