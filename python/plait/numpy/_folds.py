"""The methods of ufuncs that combine many elements: `reduce`, `accumulate`, `reduceat` and `at`."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .. import _arrays, _core
from .. import numpy as np
from .._core import Tensor
from ._arguments import MISSING, PLAIT_DTYPES, ArrayLike, DType, DTypeLike, Result, checked_dtype
from ._array import ndarray
from ._conversion import arrays_of, asarray, cast, deliver, destination

if TYPE_CHECKING:
    from ._ufunc import ufunc

Reduction = Callable[..., Tensor]

# By name and by the kinds of dtype that each takes. Other reductions are made of the ufunc itself.
_REDUCTIONS: dict[tuple[str, str], Reduction] = {
    (name, kind): reduction
    for name, kinds, reduction in [
        ("add", "iufc", lambda x, **given: _core.sum(x, dtype=x.dtype, **given)),
        ("multiply", "iufc", lambda x, **given: _core.prod(x, dtype=x.dtype, **given)),
        ("maximum", "iuf", _core.max),
        ("minimum", "iuf", _core.min),
        *((name, "b", _core.any) for name in ["add", "maximum", "logical_or", "bitwise_or"]),
        *((name, "b", _core.all) for name in ["multiply", "minimum", "logical_and", "bitwise_and"]),
    ]
    for kind in kinds
}
_SCANS = {"add": _core.cumulative_sum, "multiply": _core.cumulative_prod}
_WITHOUT_IDENTITY = frozenset({"maximum", "minimum", "fmax", "fmin"})

# `add.at` adds to a copy of the whole array if that has at most so many elements for each index.
# Otherwise it sorts the indices, and writes only what they name.
_MOST_COPIED_PER_INDEX = 64


def _is_reorderable(function: ufunc) -> bool:
    return function.identity is not None or function.__name__ in _WITHOUT_IDENTITY


def mask_of(name: str, where: ArrayLike, device: _core.Device) -> ndarray:
    """The argument `where`. Only Python's own numbers are taken for bools."""
    if hasattr(where, "dtype") and where.dtype != bool:
        raise TypeError(f"{name}: `where` must hold bools, not {where.dtype}")
    return asarray(where, bool, device=None if isinstance(where, Tensor) else device)


@functools.cache
def _resolve(function: ufunc, own: DType, dtype: DType | None, out: DType | None) -> DType:
    if dtype is not None:
        return function.resolve_dtypes(
            (None, own, None), signature=(dtype, None, None), reduction=True, casting="unsafe"
        )[0]
    return function.resolve_dtypes((out, own, None), reduction=True, casting="unsafe")[0]


def _prepared(function: ufunc, array: ArrayLike, dtype: DTypeLike, out: Any) -> tuple[ndarray, Any]:
    """The array in the dtype that it is combined in, and `out` without a tuple around it."""
    x = asarray(array)
    if isinstance(out, tuple):
        (out,) = out
    of_out = None if out is None or out is ... else destination(function.__name__, out).dtype
    wanted = _resolve(function, x.dtype, None if dtype is None else checked_dtype(dtype), of_out)
    return (x if wanted == x.dtype else _arrays.array(cast(x, wanted))), out


def _delivered(function: ufunc, value: Tensor, out: Any) -> Result:
    if out is ...:
        return _arrays.array(value)
    return deliver(function.__name__, value, out, "unsafe")


def _combined(function: ufunc, a: ndarray, b: ndarray) -> ndarray:
    """It keeps the dtype, and stays an array even with no axes."""
    return asarray(function(a, b, out=...), a.dtype)


def _constant(value: Any, like: ndarray) -> ndarray:
    """An identity may wrap, as -1 does for `bitwise_and`."""
    return asarray(numpy.array(value).astype(like.dtype), device=like.device)


def _reduce_first_axis(function: ufunc, x: ndarray) -> ndarray:
    if not _is_reorderable(function):
        return functools.reduce(
            functools.partial(_combined, function), (x[i, ...] for i in range(len(x)))
        )
    while len(x) > 1:
        half = len(x) // 2
        pairs = _combined(function, x[:half], x[half : 2 * half])
        x = np.concatenate([pairs, x[-1:]]) if len(x) % 2 else pairs
    first: ndarray = x[0, ...]
    return first


def _with_axes_joined_first(x: ndarray, axes: tuple[int, ...]) -> ndarray:
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    length = math.prod(x.shape[axis] for axis in axes)
    return x.transpose(*axes, *kept).reshape(length, *(x.shape[axis] for axis in kept))  # type: ignore[no-any-return]


def reduce(
    function: ufunc,
    array: ArrayLike,
    axis: Any,
    dtype: DTypeLike,
    out: Any,
    keepdims: bool,
    initial: Any,
    where: ArrayLike,
) -> Result:
    name = function.__name__
    x, out = _prepared(function, array, dtype, out)
    if axis is None or (x.ndim == 0 and axis in (0, -1)):
        axes = tuple(range(x.ndim))
    else:
        axes = normalize_axis_tuple(axis if isinstance(axis, tuple) else (axis,), x.ndim)
    reduction = _REDUCTIONS.get((name, x.dtype.kind))
    if reduction is not None and initial is MISSING and where is True and x.size > 0:
        return _delivered(function, reduction(x, axis=axes, keepdims=bool(keepdims)), out)

    if len(axes) > 1 and not _is_reorderable(function):
        raise ValueError(f"reduction operation '{name}' is not reorderable: give at most one axis")
    identity = None if function.identity is None else _constant(function.identity, x)
    start = identity if initial is MISSING else None
    if initial is not MISSING and initial is not None:
        start = asarray(initial, x.dtype, device=x.device)
    if start is None and (where is not True or any(x.shape[each] == 0 for each in axes)):
        what = "a `where` mask for" if where is not True else "zero-size array to"
        raise ValueError(f"{what} reduction operation {name} which has no identity; give `initial`")

    terms = _with_axes_joined_first(x, axes)
    if start is not None:
        terms = np.concatenate([np.broadcast_to(start, (1, *terms.shape[1:])), terms])
    if start is not None and where is not True:
        mask = np.broadcast_to(mask_of(name, where, x.device), x.shape)
        terms = _unmasked(function, terms, _with_axes_joined_first(mask, axes), identity)
    value = _reduce_first_axis(function, terms) if reduction is None else reduction(terms, axis=0)
    shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes]
    return _delivered(function, _core.reshape(value, shape, copy=True), out)


def _unmasked(function: ufunc, terms: ndarray, mask: ndarray, identity: ndarray | None) -> ndarray:
    """Terms that give the same as the first, followed by those of the others that the mask picks."""
    start = terms[:1]
    if _is_reorderable(function):
        neutral = start if identity is None else identity
        return np.concatenate([start, np.where(mask, terms[1:], neutral)])
    for term, picks in zip(terms[1:], mask, strict=True):
        start = np.where(picks, _combined(function, start, term), start)
    return start  # type: ignore[no-any-return]


def _scan_segments(function: ufunc, x: ndarray, ranks: ndarray | None, longest: int) -> ndarray:
    """Along the first axis, in steps that double. `ranks` count from the start of each segment."""
    for step in (1 << power for power in range((longest - 1).bit_length())):
        later = _combined(function, x[:-step], x[step:])
        if ranks is not None:
            later = np.where(_along_first(ranks[step:] >= step, x), later, x[step:])
        x = np.concatenate([x[:step], later])
    return x


def _along_first(vector: ndarray, like: ndarray) -> ndarray:
    return vector.reshape(len(vector), *(1,) * (like.ndim - 1))


def _one_axis(method: str, x: ndarray, axis: Any) -> int:
    if x.ndim == 0:
        raise TypeError(f"cannot {method} on a scalar")
    axes = normalize_axis_tuple(tuple(range(x.ndim)) if axis is None else axis, x.ndim)
    if len(axes) != 1:
        raise ValueError(f"{method} does not allow multiple axes")
    return normalize_axis_index(operator.index(axes[0]), x.ndim)


def accumulate(function: ufunc, array: ArrayLike, axis: int, dtype: DTypeLike, out: Any) -> Result:
    x, out = _prepared(function, array, dtype, out)
    axis = _one_axis("accumulate", x, axis)
    if function.__name__ in _SCANS and x.dtype.kind != "b":
        scan = _SCANS[function.__name__]
        return _delivered(function, scan(x, axis=axis, dtype=PLAIT_DTYPES[x.dtype]), out)
    rows = np.moveaxis(x, axis, 0)
    if _is_reorderable(function):
        rows = _scan_segments(function, rows, None, len(rows) or 1)
    elif len(rows) > 0:
        running = [rows[0, ...]]
        for i in range(1, len(rows)):
            running.append(_combined(function, running[-1], rows[i, ...]))
        rows = np.stack(running)
    return _delivered(function, np.moveaxis(rows, 0, axis).copy(), out)


def _fold_segments(
    function: ufunc, first: ndarray, rest: ndarray, starts: ndarray, counts: ndarray
) -> ndarray:
    """Combines each of `first` with `counts` of `rest` in turn, from `starts` on."""
    longest = int(counts.max(initial=0))
    if longest == 0:
        return first
    if not _is_reorderable(function) or first.dtype != rest.dtype:
        for step in range(longest):
            terms = rest[np.minimum(starts + step, len(rest) - 1)]
            first = np.where(
                _along_first(counts > step, first), _combined(function, first, terms), first
            )
        return first
    ends = np.cumsum(counts)
    segments = np.repeat(np.arange(len(counts), device=first.device), counts)
    ranks = np.arange(len(segments), device=first.device) - (ends - counts)[segments]
    terms = rest[starts[segments] + ranks]
    if function.__name__ == "add" and first.dtype.kind != "b":
        return asarray(_core.index_add(first, segments, terms))
    totals = _scan_segments(function, terms, ranks, longest)[np.maximum(ends - 1, 0)]
    return np.where(_along_first(counts > 0, first), _combined(function, first, totals), first)


def reduceat(
    function: ufunc, array: ArrayLike, indices: ArrayLike, axis: int, dtype: DTypeLike, out: Any
) -> Result:
    x, out = _prepared(function, array, dtype, out)
    axis = _one_axis("reduceat", x, axis)
    starts = arrays_of(x, indices)[1]
    if starts.size > 0 and starts.dtype.kind not in "iu":
        raise TypeError(f"reduceat: the indices must be integers, not {starts.dtype}")
    if starts.ndim != 1:
        raise ValueError("reduceat: the indices must have one axis")
    starts, length = starts.astype(numpy.int64), x.shape[axis]
    if ((starts < 0) | (starts >= length)).any():
        raise IndexError(f"reduceat: an index is outside of [0, {length})")
    ends = np.concatenate([starts[1:], np.full_like(starts[:1], length)])
    rows = np.moveaxis(x, axis, 0)
    counts = np.maximum(ends - starts - 1, 0)
    folded = _fold_segments(function, rows[starts], rows, starts + 1, counts)
    return _delivered(function, np.moveaxis(folded, 0, axis).copy(), out)


def at(function: ufunc, a: ndarray, indices: Any, b: ArrayLike) -> None:
    picks = asarray(np.arange(a.size, device=a.device).reshape(a.shape)[indices], device=a.device)
    terms = picks
    if b is not None:
        given = b if type(b) in (int, float, complex) else asarray(b, device=a.device).dtype
        terms = asarray(b, numpy.result_type(a.dtype, given), device=a.device)
    if picks.size == 0:
        return
    positions, terms = picks.ravel(), np.broadcast_to(terms, picks.shape).ravel()
    is_sum = function.__name__ == "add" and terms.dtype == a.dtype != bool
    if is_sum and a.size <= _MOST_COPIED_PER_INDEX * picks.size:
        a[...] = _core.reshape(_core.index_add(a.ravel(), positions, terms), a.shape)
        return
    named, counts = np.unique(positions, return_counts=True)
    values = a.flat[named]
    if b is None:
        for step in range(int(counts.max())):
            values = np.where(counts > step, function(values).astype(a.dtype), values)
    else:
        in_order = terms[np.argsort(positions, stable=True)]
        values = _fold_segments(function, values, in_order, np.cumsum(counts) - counts, counts)
    a.flat[named] = values
