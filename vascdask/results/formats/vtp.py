"""VTK's XML polydata, for ParaView, Slicer and VMTK: one polyline for each segment."""

from base64 import b64encode
from typing import Any
from xml.sax.saxutils import quoteattr

import numpy as np
import pandas as pd

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import Graph
from vascdask.results.formats import foreign
from vascdask.results.formats.coordinates import XYZR, WorldGraph, is_first
from vascdask.results.formats.shared_trunks import remove_repeats, repeats_trunks
from vascdask.volumes.files import import_extra

RADII = ("radius", "radii", "maximuminscribedsphereradius")  # the last is VMTK's
TYPES = {"i": "Int64", "u": "Int64", "b": "Int64", "f": "Float64"}  # by NumPy's kind


def write(world: WorldGraph, file: StorePath) -> list[str]:
    segments, vertices = world.graph.segments, world.vertices
    numeric = {name: column.to_numpy() for name, column in segments.items()}
    cells = "".join(_array(str(name), values) for name, values in numeric.items() if values.dtype.kind in TYPES)
    cells += "".join(_text(str(name), segments[name]) for name, values in numeric.items() if values.dtype.kind == "O")
    text = f"""<?xml version="1.0"?>
<VTKFile type="PolyData" version="1.0" byte_order="LittleEndian" header_type="UInt64"><PolyData>
<FieldData>{_text("unit", pd.Series([world.unit or "unknown"]))}</FieldData>
<Piece NumberOfPoints="{len(vertices)}" NumberOfLines="{len(segments)}">
<PointData Scalars="radius">{_array("radius", vertices[:, 3])}</PointData>
<CellData>{cells}</CellData>
<Points>{_array("Points", vertices[:, :3])}</Points>
<Lines>{_array("connectivity", world.paths)}{_array("offsets", world.graph.offsets[1:])}</Lines>
</Piece></PolyData></VTKFile>
"""
    file.write(text.encode())
    return []


def _array(name: str, values: np.ndarray) -> str:
    kind, width = TYPES[values.dtype.kind], values.shape[1] if values.ndim > 1 else 1
    data = values.astype(np.dtype(kind.lower()).newbyteorder("<")).tobytes()
    text = b64encode(len(data).to_bytes(8, "little") + data).decode()
    tag = f'DataArray type="{kind}" Name={quoteattr(name)} NumberOfComponents="{width}" format="binary"'
    return f"<{tag}>{text}</DataArray>\n"


def _text(name: str, values: pd.Series) -> str:
    """VTK spells out each byte of a string, and ends it with 0."""
    codes, words = pd.factorize(values)
    spelt = np.array([" ".join(map(str, f"{word}\0".encode())) for word in (*words, "")], object)
    tag = f'Array type="String" Name={quoteattr(name)} NumberOfTuples="{len(values)}" format="ascii"'
    return f"<{tag}>{' '.join(spelt[codes])}</Array>"


def read(file: StorePath, unit: str | None) -> Graph:
    """Lines that name their segment and nodes are kept as they are. Others are joined where they meet or overlap."""
    data = _polydata(file)
    to_numpy = import_extra("vtkmodules.util.numpy_support", "vtk").vtk_to_numpy

    def columns(arrays: Any) -> dict[str, np.ndarray]:
        numeric = filter(None, map(arrays.GetArray, range(arrays.GetNumberOfArrays())))
        return {array.GetName(): to_numpy(array) for array in numeric if array.GetNumberOfComponents() == 1}

    radii = [values for name, values in columns(data.GetPointData()).items() if str(name).lower() in RADII]
    if not radii:
        raise VascdaskError(f"{file} has no point array named radius or MaximumInscribedSphereRadius")
    field = data.GetFieldData().GetAbstractArray("unit")
    stated = str(field.GetValue(0)) if field and field.GetNumberOfValues() else None
    vertices = np.column_stack([to_numpy(data.GetPoints().GetData()), radii[0]]).astype(float)
    paths, offsets = to_numpy(data.GetLines().GetConnectivityArray()), to_numpy(data.GetLines().GetOffsetsArray())
    edges = pd.DataFrame(columns(data.GetCellData()))
    if {"segment_id", "source", "target"} <= set(edges) and len(edges) == len(offsets) - 1:
        ids, first = np.unique(edges[["source", "target"]], return_index=True)
        rows = paths[np.column_stack([offsets[:-1], offsets[1:] - 1]).ravel()[first]]
        points = foreign.points_table(vertices[paths], edges.segment_id.to_numpy(), np.diff(offsets))
    else:
        _, rows, same = np.unique(vertices[:, :3], axis=0, return_index=True, return_inverse=True)
        ids, points = rows, None
        lines = [line for line in np.split(rows[same][paths], offsets[1:-1]) if len(line) > 1]
        if not lines:
            raise VascdaskError(f"{file} is not a graph: none of its lines has two points")
        if repeats_trunks(vertices, lines):
            lines = remove_repeats(vertices, lines)
        links = np.column_stack([np.concatenate([line[part] for line in lines]) for part in np.s_[:-1, 1:]])
        edges = pd.DataFrame(links[is_first(links)], columns=["source", "target"])
    nodes = pd.DataFrame({"node_id": ids, **dict(zip(XYZR, vertices[rows].T, strict=True))})
    return foreign.graph_of(nodes, edges, points, file, stated, unit)


def _polydata(file: StorePath) -> Any:
    core, reader = (
        import_extra("vtkmodules.vtkCommonCore", "vtk"),
        import_extra("vtkmodules.vtkIOXML", "vtk").vtkXMLPolyDataReader(),
    )
    reader.ReadFromInputStringOn()
    reader.SetInputString(file.read())
    shown = core.vtkObject.GetGlobalWarningDisplay()
    core.vtkObject.SetGlobalWarningDisplay(False)  # it would print pages about a broken file
    reader.Update()
    core.vtkObject.SetGlobalWarningDisplay(shown)
    if not reader.GetOutput().GetNumberOfLines():
        raise VascdaskError(f"{file} is not a graph: it is not VTK polydata with lines")
    return reader.GetOutput()
