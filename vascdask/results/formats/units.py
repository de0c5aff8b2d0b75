"""The unit of length of a graph file."""

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.units import micrometres


def micrometres_per_unit(file: StorePath, stated: str | None, given: str | None) -> float:
    """From what the file states or the user gives. One is needed, and they must not disagree."""
    own, factor = micrometres(1, stated), micrometres(1, given or stated)
    if factor is None:
        fault = f"'{given}' is not a unit of length" if given else f"{file} states no unit of length"
        raise VascdaskError(f"{fault}; put the unit after the name, as in {file.name}:um or {file.name}:mm")
    if own not in (None, factor):
        raise VascdaskError(f"{file} says that it is in {stated}, not {given}; leave out ':{given}'")
    return factor
