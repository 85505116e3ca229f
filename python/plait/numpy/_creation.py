"""New arrays: filled ones, matrices with a pattern, and those from Python's objects."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy

from .. import _core
from .. import numpy as np
from .._core import Tensor
from .._scopes import DeviceScope
from . import _layout
from ._arguments import (
    ArrayLike,
    DeviceLike,
    DTypeLike,
    checked_dtype,
    checked_order,
    plait_dtype,
)
from ._array import ndarray
from ._conversion import WEAK_TYPES, asarray, device_of, first_tensor, promoted
from ._layout import as_array, axes_in_order, extent_of, given_shape, laid_out, memory_of
from ._memory import over_memory, stretched

__all__ = [
    "diag",
    "diagflat",
    "empty",
    "empty_like",
    "eye",
    "frombuffer",
    "fromfunction",
    "fromiter",
    "fromstring",
    "full",
    "full_like",
    "identity",
    "ones",
    "ones_like",
    "tri",
    "tril",
    "triu",
    "vander",
    "zeros",
    "zeros_like",
]


def chosen_device(device: DeviceLike, like: ArrayLike) -> DeviceLike:
    """What the keywords `device` and `like` ask for. None stands for the default."""
    if like is None:
        return device
    if not hasattr(like, "__array_function__"):
        raise TypeError(f"`like` must be an array, not {type(like).__name__}")
    return device or device_of(like)


def _in_order(values: Tensor, order: str | None) -> ndarray:
    if order == "C" or checked_order(order, "C", "CF") == "C":
        return as_array(values)
    return laid_out(values, axes_in_order(values, "F"))


def _filled(shape: Any, value: ArrayLike, dtype: DTypeLike, device: DeviceLike) -> Tensor:
    if type(value) in WEAK_TYPES or isinstance(value, numpy.generic):
        number = numpy.full((), value, None if dtype is None else checked_dtype(dtype))
        return _core.full(shape, number.item(), plait_dtype(number.dtype), device=device)
    values = stretched(asarray(value, dtype, device=device), numpy.broadcast_shapes(shape))
    return _core.astype(values, plait_dtype(values.dtype))


def _new(
    number: int, shape: Any, dtype: DTypeLike, order: str | None, device: DeviceLike, like: Any
) -> ndarray:
    """Zeros or ones."""
    is_plain = order == "C" and device is like is None
    if is_plain and (array := _layout.try_full(shape, number, dtype)) is not None:
        return array
    return full(shape, number, checked_dtype(dtype), order, device=device, like=like)


def _new_like(
    number: int, a: ArrayLike, dtype: DTypeLike, order: str | None, shape: Any, device: DeviceLike
) -> ndarray:
    is_plain = order == "K" and shape is device is None
    if is_plain and (array := _layout.try_full_like(a, number, dtype)) is not None:
        return array
    return full_like(a, number, dtype, order, shape=shape, device=device)


def zeros(
    shape: Any,
    dtype: DTypeLike = None,
    order: str | None = "C",
    *,
    device: DeviceLike = None,
    like: ArrayLike = None,
) -> ndarray:
    """An array of zeros."""
    return _new(0, shape, dtype, order, device, like)


def empty(
    shape: Any,
    dtype: DTypeLike = None,
    order: str | None = "C",
    *,
    device: DeviceLike = None,
    like: ArrayLike = None,
) -> ndarray:
    """An array to be written to. It holds zeros, which cost nothing until they are needed."""
    return _new(0, shape, dtype, order, device, like)


def ones(
    shape: Any,
    dtype: DTypeLike = None,
    order: str | None = "C",
    *,
    device: DeviceLike = None,
    like: ArrayLike = None,
) -> ndarray:
    """An array of ones."""
    return _new(1, shape, dtype, order, device, like)


def full(
    shape: Any,
    fill_value: ArrayLike,
    dtype: DTypeLike = None,
    order: str | None = "C",
    *,
    device: DeviceLike = None,
    like: ArrayLike = None,
) -> ndarray:
    """An array with a number everywhere, or with another array repeated."""
    return _in_order(
        _filled(given_shape(shape), fill_value, dtype, chosen_device(device, like)), order
    )


def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike = None,
    order: str | None = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: DeviceLike = None,
) -> ndarray:
    """As `full`, with the shape, dtype, order and device of `a` unless others are given."""
    x, order = asarray(a), checked_order(order, "K")
    dtype = x.dtype if dtype is None else dtype
    values = _filled(x.shape if shape is None else shape, fill_value, dtype, device or x.device)
    if values.ndim == x.ndim:
        return laid_out(values, axes_in_order(x, order))
    return _in_order(values, "F" if order == "F" or (order == "A" and x.flags.fnc) else "C")


def zeros_like(
    a: ArrayLike,
    dtype: DTypeLike = None,
    order: str | None = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: DeviceLike = None,
) -> ndarray:
    """Zeros, with the shape, dtype, order and device of `a` unless others are given."""
    return _new_like(0, a, dtype, order, shape, device)


def empty_like(
    prototype: ArrayLike,
    dtype: DTypeLike = None,
    order: str | None = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: DeviceLike = None,
) -> ndarray:
    """As `zeros_like`."""
    return _new_like(0, prototype, dtype, order, shape, device)


def ones_like(
    a: ArrayLike,
    dtype: DTypeLike = None,
    order: str | None = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: DeviceLike = None,
) -> ndarray:
    """Ones, with the shape, dtype, order and device of `a` unless others are given."""
    return _new_like(1, a, dtype, order, shape, device)


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike = float,
    order: str | None = "C",
    *,
    device: DeviceLike = None,
    like: ArrayLike = None,
) -> ndarray:
    """Ones on the diagonal that lies `k` above the main one, and zeros elsewhere."""
    rows, columns, k = extent_of(N), extent_of(N if M is None else M), extent_of(k)
    matrix = _core.eye(rows, columns, k, plait_dtype(dtype), device=chosen_device(device, like))
    return _in_order(matrix, order)


def identity(n: int, dtype: DTypeLike = None, *, like: ArrayLike = None) -> ndarray:
    """The identity matrix."""
    return eye(n, dtype=dtype, like=like)


def diag(v: ArrayLike, k: int = 0) -> ndarray:
    """A matrix with a vector on diagonal `k`, or a read-only view of that diagonal of a matrix."""
    x, k = asarray(v), operator.index(k)
    if x.ndim == 2:
        return np.diagonal(x, k)
    if x.ndim != 1:
        raise ValueError(f"diag: expected a vector or a matrix, not shape {x.shape}")
    by_column = _core.pad(x, (max(k, 0), max(-k, 0)), "constant", False) if k else x
    is_on_it = eye(by_column.size, None, k, bool, device=x.device)
    return as_array(_core.where(is_on_it, by_column, False))


def diagflat(v: ArrayLike, k: int = 0) -> ndarray:
    """A matrix with all the elements of `v` on diagonal `k`."""
    return diag(asarray(v).reshape(-1), k)


def tri(
    N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float, *, like: ArrayLike = None
) -> ndarray:
    """Ones on and below diagonal `k`, and zeros above it."""
    return tril(ones((max(N, 0), max(N if M is None else M, 0)), dtype, like=like), k)


def _matrices(name: str, m: ArrayLike) -> ndarray:
    """A vector stands for the square matrix that has it in each row."""
    x = asarray(m)
    if x.ndim == 0:
        raise TypeError(f"{name}: expected an array with axes, not a scalar")
    return np.broadcast_to(x, x.shape * 2) if x.ndim == 1 else x


def tril(m: ArrayLike, k: int = 0) -> ndarray:
    """Each matrix with zeros above diagonal `k`."""
    return as_array(_core.tril(_matrices("tril", m), extent_of(k)))


def triu(m: ArrayLike, k: int = 0) -> ndarray:
    """Each matrix with zeros below diagonal `k`."""
    return as_array(_core.triu(_matrices("triu", m), extent_of(k)))


def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> ndarray:
    """A row for each element, with its first `N` powers, by default from the highest down."""
    vector = asarray(x)
    if vector.ndim != 1:
        raise ValueError(f"vander: expected a vector, not shape {vector.shape}")
    vector = asarray(vector, numpy.promote_types(vector.dtype, int))
    count = vector.size if N is None else operator.index(N)
    if count < 2:
        return ones_like(vector, shape=(vector.size, count))
    factors = _core.broadcast_to(vector[:, None], (vector.size, count - 1))
    powers = as_array(_core.cumulative_prod(factors, axis=1, include_initial=True))
    return powers if increasing else np.copy(powers[:, ::-1])


def fromfunction(
    function: Callable[..., Any],
    shape: Any,
    *,
    dtype: DTypeLike = float,
    like: ArrayLike = None,
    **kwargs: Any,
) -> Any:
    """What a function gives for the positions along each axis of a grid."""
    with DeviceScope(chosen_device(None, like) or _core.default_device()):
        positions = np.indices(shape, dtype)
    return function(*positions, **kwargs)


def fromiter(
    iter: Iterable[Any], dtype: DTypeLike, count: int = -1, *, like: ArrayLike = None
) -> ndarray:
    """An array of the items of an iterable: all, or the first `count`."""
    item = numpy.dtype(dtype)
    checked_dtype(item.base)
    items = list(itertools.islice(iter, None if count < 0 else count))
    if first_tensor(items) is None or len(items) < count:
        return asarray(numpy.fromiter(items, item, count), device=chosen_device(None, like))
    parts = [stretched(x, item.shape) for x in promoted(*items, dtype=item.base)]
    return asarray(parts, device=chosen_device(None, like))


def frombuffer(
    buffer: Any,
    dtype: DTypeLike = None,
    count: int = -1,
    offset: int = 0,
    *,
    like: ArrayLike = None,
) -> ndarray:
    """A vector in a buffer's memory; where that cannot be shared, a read-only copy."""
    host = numpy.frombuffer(memory_of(buffer), dtype, count, offset)
    # Bytes never change, and work on a copy fuses.
    return over_memory(host, chosen_device(None, like), may_share=not isinstance(buffer, bytes))


def fromstring(
    string: str | bytes,
    dtype: DTypeLike = float,
    count: int = -1,
    sep: str = "",
    *,
    like: ArrayLike = None,
) -> ndarray:
    """A vector of the numbers in a text, which `sep` separates."""
    return asarray(
        numpy.fromstring(string, dtype, count, sep=sep), device=chosen_device(None, like)
    )
