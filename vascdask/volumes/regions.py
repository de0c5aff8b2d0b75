"""NumPy's basic indexing, for readers that only know how to read a box."""

import operator
from typing import Any

Region = tuple[slice, ...]


def region_of(key: Any, shape: tuple[int, ...]) -> tuple[Region, tuple[int, ...]]:
    """An index as one in-bounds, rising slice per axis, and the axes that an integer drops from the result."""
    items = list(key) if isinstance(key, tuple) else [key]
    gap = next((i for i, item in enumerate(items) if item is Ellipsis), len(items))
    del items[gap : gap + 1]
    if len(items) > len(shape):
        raise IndexError(f"{len(items)} indices for {len(shape)} axes")
    items[gap:gap] = [slice(None)] * (len(shape) - len(items))
    region, dropped = [], []
    for axis, (item, size) in enumerate(zip(items, shape, strict=True)):
        if isinstance(item, slice):
            start, stop, step = item.indices(size)
            if step < 0:
                raise IndexError("a stored volume cannot be sliced with a negative step")
            region.append(slice(start, max(start, stop), step))
        else:
            position = range(size)[operator.index(item)]
            region.append(slice(position, position + 1, 1))
            dropped.append(axis)
    return tuple(region), tuple(dropped)


def shape_of(region: Region) -> tuple[int, ...]:
    return tuple(len(range(span.start, span.stop, span.step)) for span in region)


def format_region(region: Region) -> str:
    return ", ".join(f"{axis} {span.start}:{span.stop}" for axis, span in zip("zyx", region, strict=True))
