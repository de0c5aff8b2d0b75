"""NIfTI-1 and NIfTI-2. The file's i, j and k are our x, y and z, however they lie in the patient."""

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.axes import choose_view
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.files import open_file
from vascdask.volumes.readers.raw import CODECS, Layout, RawArray
from vascdask.volumes.units import micrometres
from vascdask.volumes.world import World

_AXES = ("x", "y", "z", "time", "channel", None, None)
_UNITS = {1: "m", 2: "mm", 3: "um"}  # by the lowest three bits of xyzt_units
_SPACING_TOLERANCE = 1e-4  # relative; more than the rounding of a float32 matrix


def read(place: StorePath, choice: Choice) -> Contents:
    codec = "gzip" if place.name.lower().endswith(".gz") else "raw"
    with open_file(place) as file, CODECS[codec](file) as stream:
        block = stream.read(Nifti2Header.sizeof_hdr)
    kind = next((kind for kind in (Nifti2Header, Nifti1Header) if kind.may_contain_header(block)), None)
    if kind is None:
        raise VascdaskError(f"{place} is not a NIfTI file")
    header = kind(block[: kind.sizeof_hdr], check=False)  # its checks would turn a voxel size of 0 into 1
    shape = header.get_data_shape()[::-1]
    view = choose_view(str(place), shape, _AXES[: len(shape)][::-1], choice)
    layout = Layout(shape, header.get_data_dtype(), codec, skip=max(header.get_data_offset(), kind.single_vox_offset))
    scaling = header.get_slope_inter()
    array = RawArray.of(place, layout, view, None if scaling in ((None, None), (1, 0)) else scaling)

    unit = _UNITS.get(int(header["xyzt_units"]) & 7)
    header["pixdim"][:4] = -1 if header["pixdim"][0] < 0 else 1, *np.abs(header["pixdim"][1:4])  # as the qform needs
    spacing = tuple(float(str(length)) for length in header["pixdim"][3:0:-1])  # a float32's shortest decimal
    is_placed = header["sform_code"] or header["qform_code"]
    affine = header.get_best_affine() if is_placed else np.diag([*spacing[::-1], 1])
    space = "RAS" if is_placed else None
    world = World.of(affine[:3, 2::-1].T, affine[:3, 3], unit, space) if np.linalg.det(affine) else None
    if world and world.is_blank:
        return Contents(array, files=(place,), world=world)
    if world and not np.allclose(spacing, world.spacing, _SPACING_TOLERANCE, 0):
        spacing = world.spacing
    return Contents(array, tuple(micrometres(length, unit) for length in spacing), files=(place,), world=world)
