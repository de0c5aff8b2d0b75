"""NumPy's .npy files."""

from numpy.lib import format as npy

from vascdask.core.storage import StorePath
from vascdask.volumes.axes import AxisView, choose_view
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.files import open_file
from vascdask.volumes.readers.raw import Layout, RawArray


def read(place: StorePath, choice: Choice) -> Contents:
    with open_file(place) as file:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        (shape, is_fortran, dtype), start = read_header(file), file.tell()
    view = choose_view(str(place), shape, None, choice)
    if is_fortran:
        shape, view = shape[::-1], AxisView(tuple(len(shape) - 1 - axis for axis in view.axes), view.index[::-1])
    return Contents(RawArray.of(place, Layout(shape, dtype, start=start), view), files=(place,))
