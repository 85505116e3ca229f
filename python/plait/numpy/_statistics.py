"""Means, variances and covariances."""

from __future__ import annotations

import math
from typing import Any

import numpy
from numpy.lib.array_utils import normalize_axis_tuple

from .. import _arrays, _core
from .. import numpy as np
from ._arguments import MISSING, ArrayLike, DType, DTypeLike, Result, checked_dtype
from ._array import ndarray
from ._conversion import arrays_of, asarray, cast, deliver
from ._folds import Axes, axes_of, is_plain_axis, mask_of
from ._reductions import call_own, has_own

__all__ = ["average", "corrcoef", "cov", "mean", "std", "var"]


def inexact(x: ndarray) -> ndarray:
    """Bools and integers as float64."""
    return x if x.dtype.kind in "fc" else asarray(x, numpy.float64)


def _widened(x: ndarray) -> ndarray:
    return asarray(x, numpy.float32) if x.dtype == numpy.float16 else x


def count_of(x: ndarray, axes: tuple[int, ...], keepdims: bool, where: ArrayLike) -> Any:
    """How many elements go into each result."""
    if where is True:
        return math.prod(x.shape[axis] for axis in axes)
    mask = np.broadcast_to(mask_of("mean", where, x.device), x.shape)
    return _arrays.array(_core.count_nonzero(mask, axes, keepdims=bool(keepdims)))


def _mean(
    x: ndarray, axes: tuple[int, ...], dtype: DTypeLike, keepdims: bool, where: Any, ddof: Any = 0
) -> ndarray:
    """The total in `dtype`, over the count less `ddof`."""
    total = np.add.reduce(x, axes, dtype, ..., keepdims, where=where)
    wide = inexact(_widened(total))
    divisor = count_of(x, axes, keepdims, where) - ddof
    divisor = asarray(divisor, numpy.finfo(wide.dtype).dtype, device=x.device)
    return asarray(_core.divide(wide, _core.maximum(divisor, 0)), total.dtype)


def mean(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Result:
    """The mean over some axes, or all. Bools and integers give float64."""
    if type(a) is not ndarray and has_own(a, "mean"):
        return call_own(a, "mean", axis=axis, dtype=dtype, out=out, keepdims=keepdims, where=where)
    x = asarray(a) if dtype is not None else inexact(asarray(a))
    if dtype is None and where is True:
        axes = axis if is_plain_axis(x, axis) else _strict_axes(x, axis)
        return deliver("mean", _core.mean(x, axes, keepdims=bool(keepdims)), out, "unsafe")
    value = _mean(_widened(x), _strict_axes(x, axis), dtype, keepdims, where)
    return deliver("mean", value if dtype is not None else cast(value, x.dtype), out, "unsafe")


def _strict_axes(x: ndarray, axis: Axes) -> tuple[int, ...]:
    """Here a scalar has no axis 0."""
    return axes_of(x, axis if axis is None or isinstance(axis, tuple) else (axis,))


def degrees_lost(ddof: Any, correction: Any) -> Any:
    if correction is MISSING:
        return ddof
    if ddof != 0:
        raise ValueError("ddof and correction can't be provided simultaneously.")
    return correction


def spread(
    name: str,
    x: ndarray,
    axis: Axes,
    dtype: DTypeLike,
    ddof: Any,
    keepdims: bool,
    where: ArrayLike,
    center: ArrayLike,
) -> _core.Tensor:
    """The variance, or for "std" its root."""
    axes = _strict_axes(x, axis)
    x = inexact(x) if dtype is None else x
    if dtype is center is None and where is True and count_of(x, axes, False, True) > ddof:
        function = _core.std if name == "std" else _core.var
        return function(x, axes, correction=float(ddof), keepdims=bool(keepdims))
    wide = _widened(x)
    center = _mean(wide, axes, dtype, True, where) if center is None else center
    gap = np.subtract(wide, center, out=...)
    if where is not True:
        gap = np.where(mask_of(name, where, x.device), gap, 0)
    squares = gap.real**2 + gap.imag**2 if gap.dtype.kind == "c" else gap * gap
    value = _mean(asarray(squares, device=x.device), axes, dtype, keepdims, where, ddof)
    if dtype is None:
        dtype = x.dtype if wide is not x and value.dtype == wide.dtype else value.dtype
    return cast(_core.sqrt(inexact(value)) if name == "std" else value, checked_dtype(dtype))


def _var_or_std(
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
    if has_own(a, name):
        rarer = {"keepdims": keepdims, "where": where, "mean": center}
        return call_own(a, name, axis=axis, dtype=dtype, out=out, ddof=ddof, **rarer)
    value = spread(name, asarray(a), axis, dtype, ddof, keepdims, where, center)
    return deliver(name, value, out, "unsafe")


def var(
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
    """The sum of squared distances from the mean, over the count less `ddof` or `correction`."""
    lost = degrees_lost(ddof, correction)
    return _var_or_std("var", a, axis, dtype, out, lost, keepdims, where, mean)


def std(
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
    """The standard deviation: the root of `var`."""
    lost = degrees_lost(ddof, correction)
    return _var_or_std("std", a, axis, dtype, out, lost, keepdims, where, mean)


def listed_axes(x: ndarray, axis: Axes) -> tuple[int, ...]:
    """As `axes_of`, for the functions that take any sequence of axes."""
    return normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim, "axis")


def weights_for(name: str, x: ndarray, weights: ArrayLike, axis: Axes) -> ndarray:
    """In the shape of `x`. They are given in that, or in the shape of the axes to be reduced."""
    given = arrays_of(x, weights)[1]
    if given.shape == x.shape:
        return given
    if axis is None:
        raise TypeError(f"{name}: weights of shape {given.shape} for {x.shape} need an axis")
    axes = listed_axes(x, axis)
    if given.shape != tuple(x.shape[each] for each in axes):
        raise ValueError(f"{name}: weights of shape {given.shape} do not fit {axes} of {x.shape}")
    in_order = given.transpose([axes.index(each) for each in sorted(axes)])
    shape = [extent if each in axes else 1 for each, extent in enumerate(x.shape)]
    return np.broadcast_to(in_order.reshape(shape), x.shape)


def average(
    a: ArrayLike,
    axis: Axes = None,
    weights: ArrayLike = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Result:
    """The weighted mean, and with `returned` the total weight too. It waits to check that total."""
    x = asarray(a) if weights is None else arrays_of(a, weights)[0]
    axes = listed_axes(x, axis)
    if weights is None:
        value = mean(x, axes, keepdims=keepdims)
        if not returned:
            return value
        return value, np.full_like(value, count_of(x, axes, keepdims, True))[()]
    each = weights_for("average", x, weights, axis)
    each = asarray(each, numpy.result_type(inexact(x).dtype, each.dtype))
    total = each.sum(axes, keepdims=keepdims)
    if (total == 0).any():
        raise ZeroDivisionError("average: the weights sum to zero")
    value = np.sum(x * each, axes, keepdims=keepdims) / total
    return (value, total) if returned else value


def _variables(name: str, m: ArrayLike, y: ArrayLike, rowvar: bool, dtype: DTypeLike) -> ndarray:
    """A row for each variable of `m`, and then of `y`."""
    parts = arrays_of(m) if y is None else arrays_of(m, y)
    if any(part.ndim > 2 for part in parts):
        raise ValueError(f"{name}: the observations have more than 2 dimensions")
    common: DType = np.result_type(*parts, numpy.float64) if dtype is None else dtype
    rows = [x.reshape(1, x.size) if x.ndim < 2 else x if rowvar else x.T for x in parts]
    return asarray(rows[0] if y is None else np.concatenate(rows, dtype=common), common)


def _observation_weights(name: str, weights: ArrayLike, x: ndarray) -> ndarray:
    each = asarray(weights, numpy.float64, device=x.device)
    if name == "fweights" and (each != np.rint(each)).any():
        raise TypeError("cov: fweights must be integers")
    if each.shape != x.shape[1:]:
        raise RuntimeError(
            f"cov: {name} of shape {each.shape} do not fit {x.shape[1]} observations"
        )
    if (each < 0).any():
        raise ValueError(f"cov: {name} cannot be negative")
    return each


def cov(
    m: ArrayLike,
    y: ArrayLike = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike = None,
    aweights: ArrayLike = None,
    *,
    dtype: DTypeLike = None,
) -> Result:
    """The covariances of variables that are rows, or columns, with weights for the observations."""
    if ddof is not None and ddof != int(ddof):
        raise ValueError("cov: ddof must be an integer")
    lost = (0 if bias else 1) if ddof is None else int(ddof)
    x = _variables("cov", m, y, rowvar, dtype)
    if fweights is None and aweights is None:
        return _arrays.array(_core.cov(inexact(x), ddof=lost))
    counts = 1 if fweights is None else _observation_weights("fweights", fweights, x)
    trust = 1 if aweights is None else _observation_weights("aweights", aweights, x)
    each = counts * trust
    center, total = average(x, 1, each, returned=True, keepdims=True)
    gaps = x - center
    freedom = total.real - lost * np.sum(each * trust) / total.real
    return np.squeeze(gaps @ (gaps * each).conj().T / np.maximum(freedom, 0))


def corrcoef(
    x: ArrayLike, y: ArrayLike = None, rowvar: bool = True, *, dtype: DTypeLike = None
) -> Result:
    """Pearson's correlations of variables that are rows, or columns."""
    return _arrays.result(_core.corrcoef(inexact(_variables("corrcoef", x, y, rowvar, dtype))))
