"""Zarr chunks that are one Blosc buffer each, as most are: read and written without Zarr's codec pipeline.

Decoding is the largest part of a run. Blosc 2's decoder, which reads Blosc 1, takes a third less time than that of zarr
or zarrs. Writing a chunk takes a third of zarr's time.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import zarr
from imagecodecs import blosc2_decode
from numcodecs import Blosc
from zarr.codecs import BloscCodec, BytesCodec

from vascdask.core import transfers
from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath, prefetch
from vascdask.volumes.regions import Region, shape_of


def files(place: StorePath, array: zarr.Array, region: Region) -> Iterator[tuple[StorePath, Region]]:
    """Each file of an array that a region touches, and the part of the region that it holds."""
    axes = list(zip(region, array.shards or array.chunks, strict=True))
    ranges = [range(span.start // n, -(-span.stop // n)) if span.stop > span.start else () for span, n in axes]
    for index in itertools.product(*ranges):
        part = tuple(
            slice(max(i * n, s.start), min(i * n + n, s.stop), 1) for i, (s, n) in zip(index, axes, strict=True)
        )
        yield place / array.metadata.encode_chunk_key(index), part


def is_plain(array: zarr.Array) -> bool:
    """Is each file a chunk's values, in C order and little-endian, compressed by Blosc and nothing else?"""
    if array.shards or array.filters or [type(codec) for codec in array.compressors] not in ([BloscCodec], [Blosc]):
        return False
    if array.metadata.zarr_format == 2:
        return array.order == "C" and array.dtype == array.dtype.newbyteorder("<")
    return array.serializer in (BytesCodec(endian="little"), BytesCodec(endian=None))


@transfers.overlapping()
def read(place: StorePath, array: zarr.Array, region: Region) -> np.ndarray:
    """A region, without steps, of a plain array."""
    block, chunk = (np.empty(shape, array.dtype.newbyteorder("<")) for shape in (shape_of(region), array.chunks))
    parts = list(files(place, array, region))
    for number, (file, part) in enumerate(parts):
        if number % transfers.PARALLEL_REQUESTS == 0:
            prefetch(file for file, _ in parts[number : number + 2 * transfers.PARALLEL_REQUESTS])
        with explain_failure(f"cannot read the chunk {file}"):
            try:
                decoded = blosc2_decode(file.read(), numthreads=1, out=chunk.ravel().view(np.uint8).data)
            except FileNotFoundError:
                block[_within(part, region)] = array.fill_value or 0
                continue
            if len(decoded) != chunk.nbytes:
                raise ValueError(f"it holds {len(decoded)} bytes, not {chunk.nbytes}")
        block[_within(part, region)] = chunk[_in_chunk(part, array)]
    return block


@transfers.overlapping()
def write(place: StorePath, array: zarr.Array, region: Region, block: np.ndarray) -> None:
    """The same for a plain Zarr 3 array that is filled with zeros. Like zarr, it stores no chunk of zeros."""
    options: Any = array.metadata.to_dict()["codecs"]
    options = options[1]["configuration"]
    codec = Blosc(options["cname"], options["clevel"], getattr(Blosc, options["shuffle"].upper()), options["blocksize"])
    chunk = np.empty(array.chunks, array.dtype.newbyteorder("<"))
    for file, part in files(place, array, region):
        if shape_of(part) != array.chunks:
            corner = np.floor_divide([span.start for span in part], array.chunks) * array.chunks
            whole = tuple(
                slice(a, b, 1) for a, b in zip(corner, np.minimum(corner + array.chunks, array.shape), strict=True)
            )
            chunk[...] = 0
            if part != whole:
                chunk[_in_chunk(whole, array)] = read(place, array, whole)
        chunk[_in_chunk(part, array)] = block[_within(part, region)]
        if chunk.view(np.uint8).max():
            file.write(codec.encode(chunk))
        else:
            file.delete_file()


def _within(part: Region, region: Region) -> Region:
    return tuple(slice(p.start - r.start, p.stop - r.start) for p, r in zip(part, region, strict=True))


def _in_chunk(part: Region, array: zarr.Array) -> Region:
    return tuple(slice(p.start % n, (p.stop - 1) % n + 1) for p, n in zip(part, array.chunks, strict=True))
