"""Medians and quantiles. None changes its input, though `overwrite_input` would allow that."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy

from .. import _core
from .. import numpy as np
from .._core import Tensor
from ._arguments import CPU, ArrayLike, DType, Result
from ._array import ndarray
from ._conversion import WEAK_TYPES, arrays_of, asarray, cast, deliver
from ._folds import Axes, reduced_shape, with_axes_joined_first
from ._statistics import inexact, listed_axes, weights_for

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]

Place = Callable[[Any, ndarray], Any]


def _plotting_position(alpha: float) -> Place:
    return lambda n, q: n * q + (alpha + q * (1 - 2 * alpha)) - 1


# Where the fraction q of n sorted numbers lies, counted from 0. The first nine are the definitions
# of Hyndman and Fan (1996).
_PLACES: dict[str, Place] = {
    "inverted_cdf": lambda n, q: np.ceil(n * q) - 1,
    "averaged_inverted_cdf": lambda n, q: (np.ceil(n * q) + np.floor(n * q) - 1) / 2,
    "closest_observation": lambda n, q: np.rint(n * q) - 1,
    "interpolated_inverted_cdf": lambda n, q: n * q - 1,
    "hazen": _plotting_position(1 / 2),
    "weibull": _plotting_position(0),
    "linear": lambda n, q: (n - 1) * q,
    "median_unbiased": _plotting_position(1 / 3),
    "normal_unbiased": _plotting_position(3 / 8),
    "lower": lambda n, q: np.floor((n - 1) * q),
    "higher": lambda n, q: np.ceil((n - 1) * q),
    "nearest": lambda n, q: np.rint((n - 1) * q),
    "midpoint": lambda n, q: (np.floor((n - 1) * q) + np.ceil((n - 1) * q)) / 2,
}
_PICKING = frozenset({"inverted_cdf", "closest_observation", "lower", "higher", "nearest"})
_NATIVE = frozenset({"linear", "lower", "higher", "nearest", "midpoint"})


def _rows_at(columns: ndarray, places: Any) -> ndarray:
    rows: ndarray = asarray(_core.take_along_axis(columns, asarray(places, numpy.int64), axis=0))
    return rows


def _by_place(columns: ndarray, q: ndarray, method: str, skips_nans: bool) -> ndarray:
    """`q` is a column, and the result has a row for each of its fractions."""
    ordered = np.sort(columns, axis=0)
    count = np.count_nonzero(~np.isnan(ordered), 0) if skips_nans else len(ordered)
    place = np.maximum(np.minimum(_PLACES[method](count, q), count - 1), 0)
    place = np.broadcast_to(place, (len(q), columns.shape[1]))
    value = _rows_at(ordered, place)
    if method not in _PICKING:
        above = _rows_at(ordered, np.minimum(np.floor(place) + 1, np.maximum(count - 1, 0)))
        low, high, share = inexact(value), inexact(above), place - np.floor(place)
        # The first form is exact between equal numbers, and the second takes an infinity.
        blend = np.where(share == 0, low, low * (1 - share) + high * share)
        value = np.where(np.isfinite(high - low), low + (high - low) * share, blend)
    return value if skips_nans else np.where(np.isnan(ordered[-1]), ordered[-1], value)


def _by_weight(name: str, columns: ndarray, q: ndarray, each: ndarray, skips_nans: bool) -> ndarray:
    """The first element with which the weight so far reaches each fraction of the total."""
    order = np.argsort(columns, axis=0)
    ordered, each = _rows_at(columns, order), _rows_at(each, order)
    are_nans = np.isnan(ordered)
    shares = np.cumsum(np.where(are_nans, 0, each) if skips_nans else each, 0, numpy.float64)
    if (each < 0).any():
        raise ValueError(f"{name}: Weights must be non-negative.")
    if not ((np.isfinite(shares[-1]) & (shares[-1] > 0)) | (are_nans[0] & skips_nans)).all():
        raise ValueError(f"{name}: Weights included NaN, inf or were all zero.")
    shares = asarray(shares / shares[-1], q.dtype)
    # A binary search of all columns at once.
    place = np.zeros_like(order, shape=(len(q), columns.shape[1]))
    for power in reversed(range((len(ordered) - 1).bit_length())):
        probe = np.minimum(place + (1 << power), len(ordered))
        share = _rows_at(shares, probe - 1)
        place = np.where((share < q) | (share == 0), probe, place)
    value = _rows_at(ordered, place)
    return value if skips_nans else np.where(are_nans[-1], ordered[-1], value)


def _result_dtype(x: ndarray, q: Any, method: str) -> DType:
    given = q if type(q) in WEAK_TYPES else q.dtype
    if method in _PICKING or (method == "linear" and numpy.result_type(given).kind != "f"):
        own: DType = x.dtype
        return own
    return numpy.result_type(x.dtype, given, 0.5)


def _quantile(
    name: str,
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes,
    out: Any,
    method: str,
    keepdims: bool,
    weights: ArrayLike,
) -> Result:
    x = arrays_of(a, weights)[0] if weights is not None else asarray(a)
    has_gradient = isinstance(q, Tensor) and q.requires_grad
    if type(q) not in WEAK_TYPES:
        q = asarray(q, device=x.device if has_gradient else CPU)
    whole = 100 if name.endswith("percentile") else 1
    q = q / whole if whole != 1 else q
    fractions = asarray(q, numpy.float64, device=x.device if has_gradient else CPU)
    if x.dtype.kind == "c":
        raise TypeError(f"{name}: a must be an array of real numbers")
    if not ((fractions >= 0) & (fractions <= 1)).all():
        raise ValueError(f"{name}: q must be in the range [0, {whole}]")
    if method not in _PLACES:
        raise ValueError(f"{name}: {method!r} is not a valid method; use one of {list(_PLACES)}")
    if weights is not None and method != "inverted_cdf":
        raise ValueError(f"{name}: Only method 'inverted_cdf' supports weights, not {method!r}")
    if fractions.ndim > 2:
        raise ValueError(f"{name}: q has more than two axes")
    axes, skips_nans = listed_axes(x, axis), name.startswith("nan")
    dtype, shape = _result_dtype(x, q, method), fractions.shape + reduced_shape(x, axes, keepdims)
    if any(x.shape[each] == 0 for each in axes) and not skips_nans:
        raise IndexError(f"{name}: there is nothing to pick from in shape {x.shape}")

    value: Tensor
    if 0 in x.shape or 0 in shape:
        dtype = numpy.result_type(dtype, 0.5) if skips_nans else dtype
        value = np.full_like(x, numpy.nan, float, shape=shape)
    elif method in _NATIVE and not has_gradient:
        native = _core.nanquantile if skips_nans else _core.quantile
        wide = x if dtype == x.dtype else asarray(x, numpy.result_type(inexact(x), dtype))
        picks = method == "linear" and dtype.kind != "f"
        value = native(wide, fractions, axes, method="lower" if picks else method)
    else:
        column = asarray(fractions, device=x.device).reshape(-1, 1)
        columns = _as_columns(x, axes)
        if weights is None:
            value = _by_place(columns, column, method, skips_nans)
        else:
            each = _as_columns(weights_for(name, x, weights, axis), axes)
            column = asarray(column, np.result_type(q, 0.5))
            value = _by_weight(name, columns, column, each, skips_nans)
    return deliver(name, _core.reshape(cast(value, dtype), shape, copy=True), out)


def _as_columns(x: ndarray, axes: tuple[int, ...]) -> ndarray:
    joined = with_axes_joined_first(x, axes)
    return joined.reshape(len(joined), -1)


def quantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike = None,
) -> Result:
    """The value below which each fraction `q` of the elements lies. Any NaN gives NaN."""
    return _quantile("quantile", a, q, axis, out, method, keepdims, weights)


def percentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike = None,
) -> Result:
    """As `quantile`, with `q` in hundredths."""
    return _quantile("percentile", a, q, axis, out, method, keepdims, weights)


def nanquantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike = None,
) -> Result:
    """As `quantile`, without the NaNs."""
    return _quantile("nanquantile", a, q, axis, out, method, keepdims, weights)


def nanpercentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike = None,
) -> Result:
    """As `percentile`, without the NaNs."""
    return _quantile("nanpercentile", a, q, axis, out, method, keepdims, weights)


def _median(name: str, a: ArrayLike, axis: Axes, out: Any, keepdims: bool) -> Result:
    x, skips_nans = inexact(asarray(a)), name == "nanmedian"
    axes = listed_axes(x, axis)
    if x.dtype.kind == "f" or x.size == 0:
        value = (_core.nanmedian if skips_nans else _core.median)(x.real, axes)
    else:
        half = np.full_like(x, 0.5, float, shape=(1, 1))
        value = _by_place(_as_columns(x, axes), half, "linear", skips_nans)
    shape = reduced_shape(x, axes, keepdims)
    return deliver(name, _core.reshape(cast(value, x.dtype), shape, copy=True), out, "unsafe")


def median(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Result:
    """The middle element, or the mean of the middle two. Any NaN gives NaN."""
    return _median("median", a, axis, out, keepdims)


def nanmedian(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Result:
    """As `median`, without the NaNs."""
    return _median("nanmedian", a, axis, out, keepdims)
