"""Reductions that leave NaNs out."""

from __future__ import annotations

import math
from typing import Any

import numpy

from .. import _arrays, _core
from .. import numpy as np
from ._arguments import MISSING, ArrayLike, DTypeLike, Result, checked_dtype
from ._array import ndarray
from ._conversion import asarray, deliver, destination
from ._folds import Axes, axes_of, mask_of
from ._statistics import count_of, degrees_lost, spread

__all__ = [
    "nanargmax",
    "nanargmin",
    "nancumprod",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
]


def _filled(a: ArrayLike, value: float) -> ndarray:
    x = asarray(a)
    return _arrays.array(_core.where(_core.isnan(x), value, x)) if x.dtype.kind in "fc" else x


def _numbers(name: str, x: ndarray, dtype: DTypeLike, out: Any, where: ArrayLike) -> ArrayLike:
    """The mask `where`, less the NaNs. What is to hold the result must be able to hold NaN."""
    if x.dtype.kind not in "fc":
        return where
    if dtype is not None and checked_dtype(dtype).kind not in "fc":
        raise TypeError(f"{name}: for an array of {x.dtype}, dtype must be inexact")
    if out is not None and destination(name, out).dtype.kind not in "fc":
        raise TypeError(f"{name}: for an array of {x.dtype}, out must be inexact")
    are_numbers = ~_core.isnan(x)
    return asarray(are_numbers if where is True else are_numbers & mask_of(name, where, x.device))


def nansum(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = MISSING,
    where: ArrayLike = True,
) -> Result:
    """As `sum`, with each NaN taken for 0."""
    return np.sum(_filled(a, 0), axis, dtype, out, keepdims, initial, where)


def nanprod(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = MISSING,
    where: ArrayLike = True,
) -> Result:
    """As `prod`, with each NaN taken for 1."""
    return np.prod(_filled(a, 1), axis, dtype, out, keepdims, initial, where)


def nancumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None
) -> Result:
    """As `cumsum`, with each NaN taken for 0."""
    return np.cumsum(_filled(a, 0), axis, dtype, out)


def nancumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None
) -> Result:
    """As `cumprod`, with each NaN taken for 1."""
    return np.cumprod(_filled(a, 1), axis, dtype, out)


def nanmin(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = MISSING,
    where: ArrayLike = True,
) -> Result:
    """The least number, or NaN where there is none."""
    return np.fmin.reduce(a, axis, None, out, keepdims, initial, where)


def nanmax(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = MISSING,
    where: ArrayLike = True,
) -> Result:
    """The greatest number, or NaN where there is none."""
    return np.fmax.reduce(a, axis, None, out, keepdims, initial, where)


def _with_numbers(name: str, a: ArrayLike, axis: int | None) -> ndarray:
    x = asarray(a)
    if x.dtype.kind in "fc" and x.size > 0 and np.isnan(x).all(axis).any():
        raise ValueError(f"{name}: All-NaN slice encountered")
    return x


def nanargmin(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> Result:
    """The position of the least number. It waits to check that each slice has one."""
    numbers = _filled(_with_numbers("nanargmin", a, axis), math.inf)
    return np.argmin(numbers, axis, out, keepdims=keepdims)


def nanargmax(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> Result:
    """The position of the greatest number. It waits to check that each slice has one."""
    numbers = _filled(_with_numbers("nanargmax", a, axis), -math.inf)
    return np.argmax(numbers, axis, out, keepdims=keepdims)


def nanmean(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Result:
    """The mean of the numbers, or NaN where there is none."""
    x = asarray(a)
    if dtype is out is None and where is True and x.dtype.kind == "f":
        return _arrays.result(_core.nanmean(x, axes_of(x, axis), keepdims=bool(keepdims)))
    mask = _numbers("nanmean", x, dtype, out, where)
    return np.mean(x, axes_of(x, axis), dtype, out, keepdims, where=mask)


def _spread_of_numbers(
    name: str,
    a: ArrayLike,
    axis: Axes,
    dtype: DTypeLike,
    out: Any,
    ddof: Any,
    keepdims: bool,
    where: ArrayLike,
    center: ArrayLike,
) -> Result:
    x = asarray(a)
    axes, mask = axes_of(x, axis), _numbers(f"nan{name}", x, dtype, out, where)
    value = spread(name, x, axes, dtype, ddof, keepdims, mask, center)
    if x.dtype.kind in "fc":
        value = np.where(count_of(x, axes, keepdims, mask) > ddof, value, numpy.nan)
    return deliver(f"nan{name}", value, out, "unsafe")


def nanvar(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    mean: ArrayLike = None,
    correction: float = MISSING,
) -> Result:
    """The variance of the numbers, or NaN where there are no more than `ddof`."""
    lost = degrees_lost(ddof, correction)
    return _spread_of_numbers("var", a, axis, dtype, out, lost, keepdims, where, mean)


def nanstd(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    mean: ArrayLike = None,
    correction: float = MISSING,
) -> Result:
    """The root of `nanvar`."""
    lost = degrees_lost(ddof, correction)
    return _spread_of_numbers("std", a, axis, dtype, out, lost, keepdims, where, mean)
