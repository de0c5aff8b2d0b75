"""The copy of a result that a command makes with other tables. It has its own volumes, so it outlasts its source."""

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.results.owned_files import copy_folder
from vascdask.results.records import Record
from vascdask.results.result import EXCLUSION_NAME, MASK_NAME, TISSUE_NAME, locate_volumes, open_result


def copy_volumes(source: StorePath, revised: Record, target: StorePath, *, with_mask: bool = True) -> Record:
    """Copy the volumes that `target` lacks. Returns the `revised` summary, as that of a copy."""
    copied, summary = revised | {"request": None}, open_result(source).summary
    wanted = [source / EXCLUSION_NAME]
    try:
        volumes = locate_volumes(source, summary)
    except VascdaskError:
        pass  # they are lost, which the copy will say as its source does
    else:
        copied.pop("mask", None)
        if not summary["settings"]["segmented"]:
            wanted += [volumes / TISSUE_NAME, *[volumes / MASK_NAME] * with_mask]
    for volume in wanted:
        if volume.names() and volume.name not in target.names():
            copy_folder(volume, target / volume.name)
    return copied
