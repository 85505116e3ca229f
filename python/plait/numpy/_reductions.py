"""Totals, extremes and running totals."""

from __future__ import annotations

import operator
from typing import Any

import numpy
from numpy.lib.array_utils import normalize_axis_index

from .. import _arrays, _core
from .. import numpy as np
from .._core import Tensor
from ._arguments import MISSING, ArrayLike, DTypeLike, Result
from ._array import ndarray
from ._conversion import asarray, deliver, destination
from ._folds import Axes, axes_of, is_plain_axis, reduce
from ._ufunc import ufunc
from ._ufuncs import add, logical_and, logical_or, maximum, minimum, multiply

__all__ = [
    "all",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "max",
    "min",
    "prod",
    "ptp",
    "sum",
]

_OURS = Tensor | numpy.generic
_DEFAULTS = dict(dtype=None, out=None, keepdims=False, initial=MISSING, where=True, mean=None)


def has_own(a: ArrayLike, name: str) -> bool:
    """Whether it is another library's object with such a method, as a pandas series is."""
    is_ours = isinstance(a, _OURS) or type(a) is numpy.ndarray
    return not is_ours and hasattr(a, name)


def call_own(a: Any, name: str, **keywords: Any) -> Any:
    """The method may not know NumPy's rarer keywords, so it gets only those that were given."""
    given = {key: value for key, value in keywords.items() if value is not _DEFAULTS.get(key, ...)}
    return getattr(a, name)(**given)


def _reduced(
    name: str,
    function: ufunc,
    a: ArrayLike,
    axis: Axes,
    dtype: DTypeLike,
    out: Any,
    keepdims: bool,
    initial: Any,
    where: ArrayLike,
) -> Result:
    if type(a) is not ndarray and has_own(a, name):
        return call_own(
            a,
            name,
            axis=axis,
            dtype=dtype,
            out=out,
            keepdims=keepdims,
            initial=initial,
            where=where,
        )
    return reduce(function, a, axis, dtype, out, keepdims, initial, where)


def sum(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = MISSING,
    where: ArrayLike = True,
) -> Result:
    """The total over some axes, or all. Bools and integers are added in 64 bits."""
    return _reduced("sum", add, a, axis, dtype, out, keepdims, initial, where)


def prod(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = MISSING,
    where: ArrayLike = True,
) -> Result:
    """The product over some axes, or all. Bools and integers are multiplied in 64 bits."""
    return _reduced("prod", multiply, a, axis, dtype, out, keepdims, initial, where)


def min(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = MISSING,
    where: ArrayLike = True,
) -> Result:
    """The least element over some axes, or all. Any NaN gives NaN."""
    return _reduced("min", minimum, a, axis, None, out, keepdims, initial, where)


def max(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = MISSING,
    where: ArrayLike = True,
) -> Result:
    """The greatest element over some axes, or all. Any NaN gives NaN."""
    return _reduced("max", maximum, a, axis, None, out, keepdims, initial, where)


amin, amax = min, max


def any(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Result:
    """Whether some element is not zero."""
    return _reduced("any", logical_or, a, axis, None, out, keepdims, MISSING, where)


def all(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Result:
    """Whether no element is zero."""
    return _reduced("all", logical_and, a, axis, None, out, keepdims, MISSING, where)


def ptp(a: ArrayLike, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Result:
    """The greatest element less the least."""
    x = asarray(a)
    ends = (function.reduce(x, axis, None, ..., keepdims) for function in (maximum, minimum))
    return deliver("ptp", np.subtract(*ends), out)


def count_nonzero(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> Result:
    """How many elements are not zero."""
    x = asarray(a)
    return _arrays.result(_core.count_nonzero(x, axes_of(x, axis), keepdims=bool(keepdims)))


def _position(name: str, a: ArrayLike, axis: int | None, out: Any, keepdims: bool) -> Result:
    find = _core.argmin if name == "argmin" else _core.argmax
    if type(a) is ndarray and axis is out is None and not keepdims and a.dtype.kind != "c":
        return _arrays.result(find(a))
    if has_own(a, name):
        return call_own(a, name, axis=axis, out=out, keepdims=keepdims)
    x = asarray(a)
    axes = axis if is_plain_axis(x, axis) else axes_of(x, operator.index(axis))  # type: ignore[arg-type]
    if x.dtype.kind == "c":
        best = (min if name == "argmin" else max)(x, axes, keepdims=True)
        x, find = asarray((x == best) | np.isnan(x), device=x.device), _core.argmax
    if out is not None and not numpy.can_cast(destination(name, out).dtype, numpy.intp):
        raise TypeError(f"{name}: `out` must hold integers that fit in int64, not {out.dtype}")
    return deliver(name, find(x, axes, keepdims=bool(keepdims)), out, "unsafe")


def argmin(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> Result:
    """The position of the first least element or NaN, along an axis or else in all the array."""
    return _position("argmin", a, axis, out, keepdims)


def argmax(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> Result:
    """The position of the first greatest element or NaN, along an axis or else in all the array."""
    return _position("argmax", a, axis, out, keepdims)


def _running(
    name: str, function: ufunc, a: ArrayLike, axis: int | None, dtype: DTypeLike, out: Any
) -> Result:
    if has_own(a, name):
        return call_own(a, name, axis=axis, dtype=dtype, out=out)
    x = asarray(a)
    if x.ndim == 0 or (axis is None and x.ndim > 1):
        x = x.reshape(-1)
    return function.accumulate(x, 0 if axis is None else operator.index(axis), dtype, out)


def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None
) -> Result:
    """Running sums along an axis, or of the flattened array."""
    return _running("cumsum", add, a, axis, dtype, out)


def cumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None
) -> Result:
    """Running products along an axis, or of the flattened array."""
    return _running("cumprod", multiply, a, axis, dtype, out)


def _cumulative(
    name: str, function: ufunc, a: ArrayLike, axis: Any, dtype: Any, out: Any, has_initial: bool
) -> Result:
    x = np.array(a, copy=None, ndmin=1)
    if axis is None and x.ndim > 1:
        raise ValueError(f"{name}: an array of shape {x.shape} needs an ``axis`` argument")
    axis = normalize_axis_index(0 if axis is None else axis, x.ndim)
    if has_initial:
        shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        x = np.concatenate([np.full_like(x, function.identity, shape=shape), x], axis)
    return function.accumulate(x, axis, dtype, out)


def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    out: Any = None,
    include_initial: bool = False,
) -> Result:
    """Running sums along an axis, which may be left out for a vector."""
    return _cumulative("cumulative_sum", add, x, axis, dtype, out, include_initial)


def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    out: Any = None,
    include_initial: bool = False,
) -> Result:
    """Running products along an axis, which may be left out for a vector."""
    return _cumulative("cumulative_prod", multiply, x, axis, dtype, out, include_initial)
