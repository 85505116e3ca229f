"""Counting values by bins."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from .. import _core
from .. import numpy as np
from .._core import Tensor
from ._arguments import ArrayLike, DType, refuse
from ._array import ndarray
from ._conversion import arrays_of, asarray, device_of
from ._layout import extent_of

__all__ = ["bincount", "histogram", "histogram2d", "histogram_bin_edges", "histogramdd"]

Limits = tuple[Any, Any]


def bincount(x: ArrayLike, /, weights: ArrayLike = None, minlength: int = 0) -> ndarray:
    """How often each of 0, 1, 2 and so on is in a vector, or the sum of its weights."""
    device = device_of(x, weights)
    keys = asarray(x, device=device)
    if keys.dtype.kind not in "biu" and (keys.size > 0 or hasattr(x, "dtype")):
        raise TypeError(f"bincount: it counts integers, not {keys.dtype}")
    each = None if weights is None else _weights("bincount", weights, keys)
    return asarray(_core.bincount(asarray(keys, numpy.int64), each, extent_of(minlength)))


def _weights(name: str, weights: ArrayLike, beside: ndarray) -> ndarray:
    each = arrays_of(beside, weights)[1]
    if each.dtype.kind == "c":
        raise TypeError(f"{name}: the weights must be real, not {each.dtype}")
    return asarray(each, numpy.float64)


def _span(x: ndarray) -> float:
    return float(x.max().item() - x.min().item())


def _sturges(x: ndarray, limits: Limits) -> float:
    return _span(x) / (math.log2(x.size) + 1)


def _root(x: ndarray, limits: Limits) -> float:
    return _span(x) / math.sqrt(x.size)


def _freedman_diaconis(x: ndarray, limits: Limits) -> float:
    lower, upper = np.quantile(x, [0.25, 0.75]).tolist()
    return float(2 * (upper - lower) * x.size ** (-1 / 3))


def _doane(x: ndarray, limits: Limits) -> float:
    n, deviation = x.size, float(x.std())
    if n < 3 or deviation == 0:
        return 0
    skewness = float(np.mean(((x - x.mean()) / deviation) ** 3))
    its_error = math.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    return _span(x) / (1 + math.log2(n) + math.log2(1 + abs(skewness) / its_error))


def _stone(x: ndarray, limits: Limits) -> float:
    """The width with the least squared error, as leaving one out estimates that."""
    n, span = x.size, _span(x)
    if span == 0:
        return 0
    # Row i has the edges of i + 1 bins, and then of empty ones. So there are about n edges in all.
    counts = np.arange(1, max(100, math.isqrt(n)) + 1, device=x.device)
    steps = np.arange(len(counts) + 1, device=x.device)
    low, high = map(float, limits)
    edges = low + steps * ((high - low) / counts[:, None])
    below = np.where(steps < counts[:, None], np.searchsorted(np.sort(x), edges), n)
    risks = (2 - (n + 1) * np.sum((np.diff(below) / n) ** 2, 1)) / (span / counts)
    return span / (int(risks.argmin()) + 1)


def _automatic(x: ndarray, limits: Limits) -> float:
    return min(max(_freedman_diaconis(x, limits), _root(x, limits) / 2), _sturges(x, limits))


# The width of a bin, or 0 for a single one.
_RULES: dict[str, Callable[[ndarray, Limits], float]] = {
    "auto": _automatic,
    "doane": _doane,
    "fd": _freedman_diaconis,
    "rice": lambda x, limits: _span(x) / (2 * x.size ** (1 / 3)),
    "scott": lambda x, limits: (24 * math.sqrt(math.pi) / x.size) ** (1 / 3) * float(x.std()),
    "sqrt": _root,
    "stone": _stone,
    "sturges": _sturges,
}


def _limits(name: str, x: ndarray, given: Any) -> Limits:
    """The outer edges, as numbers on the host. Their dtypes have a part in that of the edges."""
    if given is None:
        given = (x.min(), x.max()) if x.size > 0 else (0, 1)
    low, high = (numpy.asarray(end)[()] if isinstance(end, Tensor) else end for end in given)
    if not (math.isfinite(low) and math.isfinite(high)):
        raise ValueError(f"{name}: the range of [{low}, {high}] is not finite")
    if low > high:
        raise ValueError(f"{name}: max must be larger than min in the range [{low}, {high}]")
    return (low - 0.5, high + 0.5) if low == high else (low, high)


def _count_by_rule(name: str, x: ndarray, rule: str, limits: Limits) -> int:
    if rule not in _RULES:
        raise ValueError(f"{name}: {rule!r} is not a valid estimator; use one of {list(_RULES)}")
    inside = x[(x >= limits[0]) & (x <= limits[1])]
    width = _RULES[rule](inside, limits) if inside.size > 0 else 0
    if width == 0:
        return 1
    low, high = (numpy.asarray(end).item() for end in limits)
    return math.ceil(float(high - low) / (max(width, 1) if x.dtype.kind in "iu" else width))


def _edges(name: str, x: ndarray, bins: Any, given: Any, *, takes_dtype: bool) -> ndarray:
    """For a vector. Equal bins are in the dtype of their limits, which may take that of `x` too."""
    if x.dtype.kind == "c":
        refuse(name, "bins for complex numbers", "count their real parts or their magnitudes")
    if not isinstance(bins, str) and np.ndim(bins) > 0:
        edges = arrays_of(x, bins)[1]
        if edges.ndim != 1:
            raise ValueError(f"{name}: `bins` must be 1d, when an array")
        if (edges[:-1] > edges[1:]).any():
            raise ValueError(f"{name}: `bins` must increase monotonically, when an array")
        return edges
    limits = _limits(name, x, given)
    count = _count_by_rule(name, x, bins, limits) if isinstance(bins, str) else operator.index(bins)
    if count < 1:
        raise ValueError(f"{name}: `bins` must be positive, when an integer")
    dtype: DType = numpy.result_type(*limits, x.dtype if takes_dtype else 0.5, 0.5)
    # These depend on two numbers alone. NumPy rounds them, so a value on an edge falls as it does.
    on_host = numpy.linspace(*limits, count + 1, dtype=dtype)
    if takes_dtype and (on_host[:-1] >= on_host[1:]).any():
        raise ValueError(f"{name}: Too many bins for data range: {count} cannot be told apart")
    return asarray(on_host, device=x.device)


def _totals(
    columns: Sequence[ndarray], edges: Sequence[ndarray], weights: ndarray | None
) -> ndarray:
    """Each axis has a bin before its first and one after its last, which are then dropped."""
    keys: Any = 0
    for column, own in zip(columns, edges, strict=True):
        number = np.searchsorted(own, column, "right") - (column == own[-1])
        keys = keys * (len(own) + 1) + number
    shape = [len(own) + 1 for own in edges]
    each = np.ones_like(keys) if weights is None else weights
    sums = _core.index_add(np.zeros_like(each, shape=math.prod(shape)), keys, each)
    return asarray(sums).reshape(shape)[(slice(1, -1),) * len(shape)].copy()  # type: ignore[no-any-return]


def _sample(name: str, a: Any, bins: Any, weights: Any) -> tuple[ndarray, ndarray | None]:
    device = device_of(a, bins, weights)
    x = asarray(a, device=None if isinstance(a, Tensor) else device)
    x = asarray(x, numpy.uint8) if x.dtype == bool else x
    if weights is None:
        return x.reshape(-1), None
    if isinstance(bins, str):
        raise TypeError(f"{name}: no rule for the number of bins takes weights")
    each = arrays_of(x, weights)[1]
    if each.shape != x.shape:
        raise ValueError(f"{name}: weights should have the same shape as a, {x.shape}")
    return x.reshape(-1), each.reshape(-1)


def histogram_bin_edges(
    a: ArrayLike, bins: Any = 10, range: Any = None, weights: ArrayLike = None
) -> ndarray:
    """The edges that `histogram` would use."""
    x, _ = _sample("histogram_bin_edges", a, bins, weights)
    return _edges("histogram_bin_edges", x, bins, range, takes_dtype=True)


def histogram(
    a: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike = None,
) -> tuple[ndarray, ndarray]:
    """The counts and the edges. `bins` is a number of equal ones, a rule's name, or the edges."""
    x, each = _sample("histogram", a, bins, weights)
    edges = _edges("histogram", x, bins, range, takes_dtype=True)
    are_doubles = x.dtype == edges.dtype == float and (each is None or each.dtype == float)
    if are_doubles and (isinstance(bins, str) or np.ndim(bins) == 0):
        # These edges are plait's own too, and it finds an equal bin with no search.
        span = float(edges[0]), float(edges[-1])
        counts = asarray(_core.histogram(x, len(edges) - 1, span, False, each)[0], copy=True)
    else:
        counts = _totals([x], [edges], each)
    if density:
        counts = counts / np.diff(edges).astype(float) / counts.sum()
    return counts, edges


def _for_each_axis(name: str, keyword: str, given: Any, count: int) -> list[Any]:
    entries = list(given) if np.iterable(given) else [given] * count
    if len(entries) != count:
        raise ValueError(f"{name}: `{keyword}` must have one entry for each of {count} dimensions")
    return entries


def histogramdd(
    sample: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike = None,
) -> tuple[ndarray, list[ndarray]]:
    """Counts points that are an array's rows, or whose coordinates are a list of vectors."""
    name = "histogramdd"
    points = asarray(sample, device=device_of(sample, bins, weights))
    if points.ndim > 2:
        raise ValueError(f"{name}: the sample has more than two axes")
    has_rows = hasattr(sample, "shape") and points.ndim == 2
    columns = list(points.T if has_rows else np.atleast_2d(points))
    all_bins = _for_each_axis(name, "bins", bins, len(columns))
    ranges = _for_each_axis(name, "range", range, len(columns))
    if any(isinstance(own, str) for own in all_bins):
        raise TypeError(f"{name}: `bins` must be integers or edges, not the name of a rule")
    edges = [
        _edges(name, *given, takes_dtype=False)
        for given in zip(columns, all_bins, ranges, strict=True)
    ]
    each = None if weights is None else _weights(name, weights, points)
    if each is not None and each.shape != columns[0].shape:
        raise ValueError(f"{name}: weights of shape {each.shape} for {len(columns[0])} points")
    counts = asarray(_totals(columns, edges, each), numpy.float64)
    if density:
        volumes = functools.reduce(np.multiply.outer, map(np.diff, edges))
        counts = counts / volumes / counts.sum()
    return counts, edges


def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike = None,
) -> tuple[ndarray, ndarray, ndarray]:
    """Counts points in a plane. It gives the counts, the edges along x, and those along y."""
    if len(x) != len(y):
        raise ValueError("histogram2d: x and y must have the same length.")
    are_edges = np.iterable(bins) and len(bins) > 2
    counts, edges = histogramdd([x, y], [bins] * 2 if are_edges else bins, range, density, weights)
    return counts, edges[0], edges[1]
