"""Grids of coordinates, and arrays that are written as subscripts."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy

from .. import _core
from .. import numpy as np
from ._arguments import ArrayLike, DeviceLike, DTypeLike, checked_dtype, refuse
from ._array import ndarray
from ._conversion import arrays_of, asarray, cast, device_of, promoted
from ._layout import as_array

__all__ = ["c_", "indices", "ix_", "meshgrid", "mgrid", "ogrid", "r_"]


def _crossed(vectors: list[ndarray], axes: Iterable[int] | None = None) -> tuple[ndarray, ...]:
    """Each vector along an axis of its own."""
    rank = len(vectors)
    return tuple(
        x.reshape([x.size if each == axis else 1 for each in range(rank)])
        for x, axis in zip(vectors, axes or range(rank), strict=True)
    )


def _dense(crossed: tuple[ndarray, ...], dtype: DTypeLike) -> ndarray:
    return np.stack(np.broadcast_arrays(*crossed)) if crossed else np.empty(0, dtype)


def meshgrid(
    *xi: ArrayLike, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[ndarray, ...]:
    """A grid with an axis for each vector, and each vector's values all over it."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: `indexing` must be 'xy' or 'ij', not {indexing!r}")
    axes = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else None
    grids = _crossed(arrays_of(*xi), axes)
    grids = grids if sparse else np.broadcast_arrays(*grids)
    return tuple(x.copy() for x in grids) if copy else grids


def indices(dimensions: Iterable[int], dtype: DTypeLike = int, sparse: bool = False) -> Any:
    """For each axis of a shape, the position along it of every element."""
    extents = numpy.broadcast_shapes(tuple(dimensions))
    crossed = _crossed([np.arange(extent, dtype=dtype) for extent in extents])
    return crossed if sparse else _dense(crossed, dtype)


def ix_(*args: ArrayLike) -> tuple[ndarray, ...]:
    """A subscript that picks every combination of the positions, or masks, given for each axis."""
    vectors = []
    for given, x in zip(args, arrays_of(*args), strict=True):
        if x.ndim != 1:
            raise ValueError(f"ix_: expected vectors, not shape {x.shape}")
        if x.size == 0 and not hasattr(given, "dtype"):
            vectors.append(asarray(x, int))
        else:
            vectors.append(as_array(_core.nonzero(x)[0]) if x.dtype == bool else x)
    return _crossed(vectors)


def _bounds(key: slice) -> tuple[Any, Any, Any, bool]:
    """An imaginary step stands for a count of points, with the stop among them."""
    step = 1 if key.step is None else key.step
    is_count = np.iscomplexobj(step)
    return (
        0 if key.start is None else key.start,
        key.stop,
        abs(step) if is_count else step,
        is_count,
    )


class _Grid:
    """Subscripted with slices, it gives the coordinates of the grid that they span."""

    def __init__(self, *, sparse: bool) -> None:
        self.sparse = sparse

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        slices = [key] if isinstance(key, slice) else list(key)
        if not all(isinstance(each, slice) for each in slices):
            raise TypeError("a grid takes slices, such as [0:5, 0:1:10j]")
        ranges = [_bounds(each) for each in slices]
        if isinstance(key, slice) and not ranges[0][3]:
            return np.arange(*ranges[0][:3])
        dtype, device = np.result_type(0, *(x for each in ranges for x in each)), device_of(ranges)
        lines = []
        for start, stop, step, is_count in ranges:
            count = int(step) if is_count else math.ceil((stop - start) / step)
            stride = (stop - start) / max(count - 1, 1) if is_count else step
            positions = cast(_core.arange(max(count, 0), device=device), checked_dtype(dtype))
            lines.append(asarray(as_array(positions) * stride + start, dtype))
        if isinstance(key, slice):
            return lines[0]
        return _crossed(lines) if self.sparse else _dense(_crossed(lines), dtype)


mgrid = _Grid(sparse=False)
ogrid = _Grid(sparse=True)


def _spelled_out(item: Any, device: DeviceLike) -> Any:
    if isinstance(item, str):
        raise ValueError(f"r_: a directive such as {item!r} must come first")
    if not isinstance(item, slice):
        return item
    start, stop, step, is_count = _bounds(item)
    if is_count:
        return np.linspace(start, stop, int(step), device=device)
    return np.arange(start, stop, step, device=device)


class _Joiner:
    """Subscripted with arrays, numbers and slices, it joins them along an axis.

    A first string gives that axis, the fewest axes that a piece has, and where among those the
    piece's own begin: "0,2,1".
    """

    def __init__(self, axis: int, rank: int, first: int) -> None:
        self._defaults = axis, rank, first

    def _directed(self, directive: str) -> tuple[int, ...]:
        if directive in ("r", "c"):
            refuse(
                "r_", "matrix class", "use the directive '1,2,1' for a row, '0,2,0' for a column"
            )
        try:
            given = tuple(int(part) for part in directive.split(",", 2))
        except ValueError:
            raise ValueError(f"r_: {directive!r} is no directive, as '0' and '1,2,0' are") from None
        return given + self._defaults[len(given) :]

    def __getitem__(self, key: Any) -> ndarray:
        if isinstance(key, str):
            refuse("r_", "matrix class", "use block")
        items = key if isinstance(key, tuple) else (key,)
        axis, rank, first = self._defaults
        if items and isinstance(items[0], str):
            (axis, rank, first), items = self._directed(items[0]), items[1:]
        device = device_of(*items)
        pieces = promoted(*(_spelled_out(item, device) for item in items)) if items else []
        for i, x in enumerate(pieces):
            if (missing := rank - x.ndim) > 0:
                before = min(first if first >= 0 else max(first + missing + 1, 0), missing)
                pieces[i] = x.reshape((1,) * before + x.shape + (1,) * (missing - before))
        return np.concatenate(pieces, axis)


r_ = _Joiner(0, 1, -1)
c_ = _Joiner(-1, 2, 0)
