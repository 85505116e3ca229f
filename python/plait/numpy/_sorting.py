"""Sorting, and searching in what is sorted. Every sort is stable."""

from __future__ import annotations

import math
from typing import Any

import numpy
from numpy.lib.array_utils import normalize_axis_index

from .. import _arrays, _core
from .. import numpy as np
from ._arguments import ArrayLike, Result
from ._array import ndarray
from ._conversion import arrays_of, asarray, promoted
from ._indexing import beside, flat_or_along

__all__ = [
    "argpartition",
    "argsort",
    "digitize",
    "lexsort",
    "partition",
    "searchsorted",
    "sort",
    "sort_complex",
]

_VALUES = ndarray | numpy.number | int | float


def _check_method(kind: Any, order: Any, stable: bool | None) -> None:
    """One sort serves for every kind, but NumPy's errors are kept."""
    if not (kind is order is None):
        numpy.empty(0).sort(kind=kind, order=order, stable=stable)


def _order_of(x: ndarray, axis: int, descending: bool = False) -> ndarray:
    if x.dtype.kind == "c" and not descending:
        # Numbers with a NaN come last, grouped by which parts have one.
        group = np.isnan(x.real) * numpy.uint8(2) + np.isnan(x.imag)
        return asarray(lexsort([x.imag, x.real, group], axis))
    return asarray(_core.argsort(x, axis=axis, descending=descending))


def sort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> ndarray:
    """A copy that is sorted along an axis, with NaN last. `descending` is the standard's."""
    _check_method(kind, order, stable)
    x = asarray(a) if axis is not None else asarray(a).reshape(-1)
    axis = normalize_axis_index(0 if axis is None else axis, x.ndim)
    if x.dtype.kind == "c":
        return np.take_along_axis(x, _order_of(x, axis, bool(descending)), axis)
    return asarray(_core.sort(x, axis=axis, descending=bool(descending)))


def argsort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> ndarray:
    """The indices that would sort along an axis."""
    _check_method(kind, order, stable)
    return _order_of(*flat_or_along(a, axis), bool(descending))


def lexsort(keys: Any, axis: int = -1) -> Result:
    """The indices that would sort by the last key, with ties settled by those before it."""
    columns = arrays_of(*keys)
    if not columns:
        raise TypeError("lexsort: it needs at least one key")
    if len({key.shape for key in columns}) > 1:
        raise ValueError("lexsort: all keys must have the same shape")
    first, axis = flat_or_along(columns[0], axis)
    order = _order_of(first, axis)
    if columns[0].ndim == 0:
        return order[0]
    for key in columns[1:]:
        refined = _order_of(np.take_along_axis(key, order, axis), axis)
        order = np.take_along_axis(order, refined, axis)
    return order


def sort_complex(a: ArrayLike) -> ndarray:
    """Complex numbers, sorted by their real parts and then by their imaginary ones."""
    x = sort(a)
    is_short = x.dtype.kind in "iu" and x.itemsize <= 2
    return x if x.dtype.kind == "c" else asarray(x, numpy.complex64 if is_short else complex)


def _check_partition(x: ndarray, kth: Any, axis: int, kind: Any, order: Any) -> None:
    numpy.zeros(1).partition(0, kind=kind, order=order)
    ranks, extent = numpy.asarray(kth), x.shape[axis]
    if ranks.dtype == bool or ranks.ndim > 1:
        raise ValueError("partition: kth must be an integer, or a list of integers")
    if ranks.dtype.kind not in "iu":
        raise TypeError(f"partition: kth must hold integers, not {ranks.dtype}")
    if x.size > 0 and ((ranks < -extent) | (ranks >= extent)).any():
        raise ValueError(f"partition: kth {kth} is out of bounds for {extent} elements")


def partition(
    a: ArrayLike, kth: Any, axis: int | None = -1, kind: str = "introselect", order: Any = None
) -> ndarray:
    """A copy with element `kth` where a sort puts it, and none larger before it. It is sorted."""
    x, along = flat_or_along(a, axis)
    _check_partition(x, kth, along, kind, order)
    return sort(x if x.size > 1 else a, axis)


def argpartition(
    a: ArrayLike, kth: Any, axis: int | None = -1, kind: str = "introselect", order: Any = None
) -> ndarray:
    """The indices that would partition along an axis. They are those that would sort."""
    x, axis = flat_or_along(a, axis)
    _check_partition(x, kth, axis, kind, order)
    return _order_of(x, axis)


def searchsorted(
    a: ArrayLike, v: ArrayLike, side: str = "left", sorter: ArrayLike = None
) -> Result:
    """Where each of the values would go in a sorted vector."""
    if side not in ("left", "right"):
        error = ValueError if isinstance(side, str) else TypeError
        raise error(f"searchsorted: the side must be 'left' or 'right', not {side!r}")
    dtype = v.dtype if isinstance(v, ndarray | numpy.number) else type(v)
    is_ready = type(a) is ndarray and isinstance(v, _VALUES) and a.dtype == dtype
    line, values = (a, v) if is_ready else promoted(*arrays_of(a, v))
    if line.ndim != 1:
        raise ValueError(f"searchsorted: the sorted array must have one axis, not {line.ndim}")
    if sorter is not None:
        line = _in_order(line, beside(sorter, line))
    if line.dtype.kind != "c":
        return _arrays.result(_core.searchsorted(line, values, side=side))
    # plait orders by the parts alone. That is NumPy's order among numbers with a NaN, and among
    # those without, so each sort of value is sought with the other sort moved to its own end.
    has_nan = np.isnan(line)
    early = np.where(has_nan, complex(math.nan, math.nan), line)
    late = np.where(has_nan, line, complex(-math.inf, -math.inf))
    found = [_core.searchsorted(each, values, side=side) for each in (late, early)]
    return _arrays.result(_core.where(asarray(np.isnan(values), device=line.device), *found))


def _in_order(line: ndarray, sorter: ndarray) -> ndarray:
    if sorter.dtype.kind not in "iu" or sorter.ndim != 1:
        raise TypeError("searchsorted: the sorter must be a vector of integers")
    if sorter.size != line.size or ((sorter < 0) | (sorter >= line.size)).any():
        raise ValueError(f"searchsorted: the sorter must hold {line.size} indices, all in range")
    return asarray(line[sorter])


def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> Result:
    """The bin of each element, given edges that rise or that fall."""
    values, edges = arrays_of(x, bins)
    if "c" in (values.dtype.kind, edges.dtype.kind):
        raise TypeError("digitize: it cannot take complex numbers")
    if edges.ndim != 1:
        raise ValueError(f"digitize: the edges must have one axis, not {edges.ndim}")
    side = "left" if right else "right"
    if not (edges[1:] < edges[:-1]).any():
        return searchsorted(edges, values, side)
    if (edges[1:] > edges[:-1]).any():
        raise ValueError("digitize: bins must be monotonically increasing or decreasing")
    return edges.size - searchsorted(edges[::-1], values, side)
