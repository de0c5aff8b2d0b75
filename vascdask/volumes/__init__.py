"""Files and arrays in, as volumes in micrometres; OME-Zarr out."""

from vascdask.volumes.labelled import open_volume
from vascdask.volumes.source import Source, open_source

__all__ = ["Source", "open_source", "open_volume"]
