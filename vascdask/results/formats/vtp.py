"""VTK's XML polydata, for ParaView, Slicer and VMTK: one polyline for each segment."""

from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from xml.sax.saxutils import quoteattr

import numpy as np
import pandas as pd

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.graph import polylines
from vascdask.graph.tables import Graph
from vascdask.results.formats import foreign
from vascdask.results.formats.batches import BatchedGraph
from vascdask.results.formats.coordinates import XYZR, Coordinates, find_ends, is_first, is_inner, number_vertices
from vascdask.results.formats.shared_trunks import remove_repeats, repeats_trunks
from vascdask.results.formats.spool import Spool, open_spool
from vascdask.results.formats.texts import join_rows, spell_values
from vascdask.volumes.files import import_extra

RADII = ("radius", "radii", "maximuminscribedsphereradius")  # the last is VMTK's
TYPES = {"i": "Int64", "u": "Int64", "b": "Int64", "f": "Float64"}  # by NumPy's kind
DTYPES = {"Int64": "<i8", "Float64": "<f8"}
TEXT, TEXT_TAG = "String", '<Array type="String" Name={} NumberOfTuples="{}" format="ascii">'
HEAD = """<?xml version="1.0"?>
<VTKFile type="PolyData" version="1.0" byte_order="LittleEndian" header_type="UInt64"><PolyData>
"""


@dataclass
class _Array:
    """An array of the file, whose pieces wait in a spool. Their types can differ, where only some lack values."""

    spool: Spool
    name: str
    width: int = 1
    count: int = 0
    pieces: list[tuple[int, str]] = field(default_factory=list)  # the number in the spool, and VTK's type

    def add(self, values: np.ndarray) -> None:
        kind = TYPES[values.dtype.kind]
        self.pieces.append((self.spool.add(values.astype(DTYPES[kind]).tobytes()), kind))
        self.count += len(values)

    def add_column(self, column: pd.Series) -> None:
        """Dates and other kinds that VTK has no array for are left out."""
        is_nullable = column.dtype.kind in TYPES and column.hasnans
        values = column.to_numpy(float, na_value=np.nan) if is_nullable else column.to_numpy()
        if values.dtype.kind in TYPES:
            self.add(values)
        elif values.dtype.kind == "O":
            spelt = join_rows(spell_values(column, _spell).fill_null(_spell("")), " ")
            self.pieces.append((self.spool.add(b" " * bool(self.count) + spelt), TEXT))
            self.count += len(values)

    @property
    def kind(self) -> str | None:
        return next((kind for kind in (TEXT, "Float64", "Int64") if any(kind == own for _, own in self.pieces)), None)

    def format(self) -> Iterator[bytes]:
        name, numbers = quoteattr(self.name), np.array([number for number, _ in self.pieces])
        if self.kind == TEXT:
            yield TEXT_TAG.format(name, self.count).encode()
            yield from self.spool.read(numbers)
            yield b"</Array>"
        elif kind := self.kind:
            yield f'<DataArray type="{kind}" Name={name} NumberOfComponents="{self.width}" format="binary">'.encode()
            left = int(self.spool.sizes(numbers).sum()).to_bytes(8, "little")
            for number, own in self.pieces:
                values = np.frombuffer(b"".join(self.spool.read(np.array([number]))), DTYPES[own])
                data = left + values.astype(DTYPES[kind], copy=False).tobytes()
                whole = len(data) - len(data) % 3  # base64 takes three bytes at a time
                yield b64encode(memoryview(data)[:whole])
                left = data[whole:]
            yield b64encode(left) + b"</DataArray>\n"


def stream(graph: BatchedGraph, coordinates: Coordinates, file: StorePath) -> list[str]:
    """The vertices are the nodes, and then the points between them."""
    with open_spool(file) as spool:
        points, radii = _Array(spool, "Points", 3), _Array(spool, "radius")
        paths, offsets, cells = _Array(spool, "connectivity"), _Array(spool, "offsets"), dict[str, _Array]()

        def add_vertices(table: pd.DataFrame) -> None:
            vertices = coordinates.to_world(table)
            points.add(vertices[:, :3])
            radii.add(vertices[:, 3])

        ids = []
        for nodes in graph.nodes():
            add_vertices(nodes)
            ids.append(nodes.node_id.to_numpy(copy=True))
        node_ids = pd.Index(np.concatenate(ids))
        for batch in graph.batches():
            offsets.add(paths.count + batch.offsets[1:])
            paths.add(number_vertices(batch.offsets, find_ends(batch.segments, node_ids), points.count))
            add_vertices(batch.points[is_inner(batch.offsets)])
            for name, column in batch.segments.items():
                cells.setdefault(str(name), _Array(spool, str(name))).add_column(column)

        unit = TEXT_TAG.format('"unit"', 1) + _spell(coordinates.unit or "unknown") + "</Array>"
        parts: list[str | _Array] = [
            f"{HEAD}<FieldData>{unit}</FieldData>\n",
            f'<Piece NumberOfPoints="{points.count}" NumberOfLines="{offsets.count}">\n',
            *('<PointData Scalars="radius">', radii, "</PointData>\n"),
            "<CellData>",
            *sorted(cells.values(), key=lambda array: array.kind == TEXT),
            "</CellData>\n",
            *("<Points>", points, "</Points>\n"),
            *("<Lines>", paths, offsets, "</Lines>\n"),
            "</Piece></PolyData></VTKFile>\n",
        ]
        with file.open_to_write() as output:
            for part in parts:
                output.writelines([part.encode()] if isinstance(part, str) else part.format())
    return []


def _spell(value: object) -> str:
    """VTK spells out each byte of a string, and ends it with 0."""
    return " ".join(map(str, f"{value}\0".encode()))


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
    units = data.GetFieldData().GetAbstractArray("unit")
    stated = str(units.GetValue(0)) if units and units.GetNumberOfValues() else None
    vertices = np.column_stack([to_numpy(data.GetPoints().GetData()), radii[0]]).astype(float)
    paths, offsets = to_numpy(data.GetLines().GetConnectivityArray()), to_numpy(data.GetLines().GetOffsetsArray())
    edges = pd.DataFrame(columns(data.GetCellData()))
    if {"segment_id", "source", "target"} <= set(edges) and len(edges) == len(offsets) - 1:
        ids, first = np.unique(edges[["source", "target"]], return_index=True)
        rows = paths[polylines.end_rows(offsets).ravel()[first]]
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
