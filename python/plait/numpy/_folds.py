"""The methods of ufuncs that combine many elements: `reduce` and `accumulate`.

A ufunc that is not associative takes a step in Python for each term of the longest fold.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy
from numpy.lib.array_utils import normalize_axis_tuple

from .. import _arrays, _core
from .. import numpy as np
from .._core import Tensor
from ._arguments import MISSING, PLAIT_DTYPES, ArrayLike, DType, DTypeLike, Result, checked_dtype
from ._array import ndarray
from ._conversion import asarray, cast, deliver, destination

if TYPE_CHECKING:
    from ._ufunc import ufunc

Axes: TypeAlias = Any
"""One axis, a tuple of them, or None for all."""

Reduction: TypeAlias = Callable[..., Tensor]


def _parity(x: Tensor, axes: Axes, *, keepdims: bool = False) -> Tensor:
    return _core.count_nonzero(x, axes, keepdims=keepdims) % 2 == 1


# By name and by the kinds of dtype that each takes. Other reductions are made of the ufunc itself.
REDUCTIONS: dict[tuple[str, str], Reduction] = {
    (name, kind): reduction
    for names, kinds, reduction in [
        ("add", "iufc", _core.sum),
        ("multiply", "iufc", _core.prod),
        ("maximum", "iuf", _core.max),
        ("minimum", "iuf", _core.min),
        ("fmax", "iuf", _core.nanmax),
        ("fmin", "iuf", _core.nanmin),
        ("logaddexp", "f", _core.logsumexp),
        ("add maximum fmax logical_or bitwise_or", "b", _core.any),
        ("multiply minimum fmin logical_and bitwise_and", "b", _core.all),
        ("logical_xor bitwise_xor", "b", _parity),
    ]
    for name in names.split()
    for kind in kinds
}
_SCANS = {"add": _core.cumulative_sum, "multiply": _core.cumulative_prod}
EXTREMES = frozenset({"maximum", "minimum", "fmax", "fmin"})


def is_reorderable(function: ufunc) -> bool:
    return function.identity is not None or function.__name__ in EXTREMES


def is_plain_axis(x: Tensor, axis: Axes) -> bool:
    """Whether plait's own reductions can take it unchecked."""
    return axis is None or (type(axis) is int and -x.ndim <= axis < x.ndim)


def axes_of(x: Tensor, axis: Axes) -> tuple[int, ...]:
    """The argument `axis` of a reduction. NumPy lets a scalar be reduced along its axis 0."""
    if axis is None or (x.ndim == 0 and axis in (0, -1)):
        return tuple(range(x.ndim))
    return normalize_axis_tuple(axis if isinstance(axis, tuple) else (axis,), x.ndim)


def mask_of(name: str, where: ArrayLike, device: _core.Device) -> ndarray:
    """The argument `where`. Only Python's own numbers are taken for bools."""
    if hasattr(where, "dtype") and where.dtype != bool:
        raise TypeError(f"{name}: `where` must hold bools, not {where.dtype}")
    return asarray(where, bool, device=None if isinstance(where, Tensor) else device)


def with_axes_joined_first(x: ndarray, axes: tuple[int, ...]) -> ndarray:
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    length = math.prod(x.shape[axis] for axis in axes)
    moved: ndarray = x.transpose((*axes, *kept))
    return moved.reshape(length, *(x.shape[axis] for axis in kept))


def reduced_shape(x: Tensor, axes: tuple[int, ...], keepdims: bool) -> tuple[int, ...]:
    return tuple(1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes)


@functools.cache
def _resolve(function: ufunc, own: DType, dtype: DType | None, out: DType | None) -> DType:
    if dtype is not None:
        return function.resolve_dtypes(
            (None, own, None), signature=(dtype, None, None), reduction=True, casting="unsafe"
        )[0]
    return function.resolve_dtypes((out, own, None), reduction=True, casting="unsafe")[0]


@functools.cache
def _plain_reduction(function: ufunc, own: DType) -> Reduction | None:
    """One that needs no cast, since plait widens to integers and narrows to bools as NumPy does."""
    wanted = _resolve(function, own, None, None)
    needs_cast = wanted.kind == "f" and wanted != own
    return None if needs_cast else REDUCTIONS.get((function.__name__, wanted.kind))


def prepared(function: ufunc, array: ArrayLike, dtype: DTypeLike, out: Any) -> tuple[ndarray, Any]:
    """The array in the dtype that it is combined in, and `out` without a tuple around it."""
    x = asarray(array)
    if isinstance(out, tuple):
        (out,) = out
    of_out = None if out is None or out is ... else destination(function.__name__, out).dtype
    wanted = _resolve(function, x.dtype, None if dtype is None else checked_dtype(dtype), of_out)
    return (x if wanted == x.dtype else _arrays.array(cast(x, wanted))), out


def delivered(function: ufunc, value: Tensor, dtype: DType, out: Any) -> Result:
    fresh = cast(value, dtype, copy=True)
    return _arrays.array(fresh) if out is ... else deliver(function.__name__, fresh, out, "unsafe")


def combined(function: ufunc, a: ndarray, b: ndarray) -> ndarray:
    """It keeps the dtype, and stays an array even with no axes."""
    return asarray(function(a, b), a.dtype, device=a.device)


def constant(value: Any, like: ndarray) -> ndarray:
    """An identity may wrap, as -1 does for `bitwise_and`."""
    return asarray(numpy.array(value).astype(like.dtype), device=like.device)


def reduce(
    function: ufunc,
    array: ArrayLike,
    axis: Axes,
    dtype: DTypeLike,
    out: Any,
    keepdims: bool,
    initial: Any,
    where: ArrayLike,
) -> Result:
    if type(array) is ndarray and dtype is out is None and initial is MISSING and where is True:
        plain = _plain_reduction(function, array.dtype)
        if plain is not None and array.size > 0:
            if axis is not None and not is_plain_axis(array, axis):
                axis = axes_of(array, axis)
            value = plain(array, axis, keepdims=True) if keepdims else plain(array, axis)
            return _arrays.result(value)

    name = function.__name__
    x, out = prepared(function, array, dtype, out)
    axes = axes_of(x, axis)
    is_empty = any(x.shape[each] == 0 for each in axes)
    if len(axes) > 1 and not is_reorderable(function):
        raise ValueError(f"reduction operation '{name}' is not reorderable: give at most one axis")
    has_start = function.identity is not None if initial is MISSING else initial is not None
    if not has_start and (where is not True or is_empty):
        what = "a `where` mask for" if where is not True else "zero-size array to"
        raise ValueError(f"{what} reduction operation {name} which has no identity; give `initial`")

    start = None
    if has_start and initial is not MISSING:
        start = asarray(initial, x.dtype, device=x.device)
        if start.ndim > 0:
            raise ValueError(f"{name}: `initial` must be a scalar, not of shape {start.shape}")
    elif has_start and (is_empty or (name, x.dtype.kind) not in REDUCTIONS):
        start = constant(function.identity, x)
    mask = None if where is True else np.broadcast_to(mask_of(name, where, x.device), x.shape)
    shape = reduced_shape(x, axes, keepdims)
    if is_empty:
        value = np.broadcast_to(start, shape)
    elif is_reorderable(function):
        value = _reduce_in_any_order(function, x, axes, start, mask)
    else:
        picks = None if mask is None else with_axes_joined_first(mask, axes)
        value = _reduce_in_turn(function, with_axes_joined_first(x, axes), start, picks)
    return delivered(function, _core.reshape(value, shape), x.dtype, out)


def _reduce_in_any_order(
    function: ufunc, x: ndarray, axes: tuple[int, ...], start: ndarray | None, mask: ndarray | None
) -> ndarray:
    if mask is not None:
        neutral = start if function.identity is None else constant(function.identity, x)
        x = np.where(mask, x, neutral)
    if (reduction := REDUCTIONS.get((function.__name__, x.dtype.kind))) is not None:
        value = asarray(reduction(x, axes, keepdims=False), x.dtype)
    else:
        x = with_axes_joined_first(x, axes)
        while len(x) > 1:
            pairs = combined(function, x[:-1:2], x[1::2])
            x = np.concatenate([pairs, x[-1:]]) if len(x) % 2 else pairs
        value = x[0, ...]
    return value if start is None else combined(function, start, value)


def _reduce_in_turn(
    function: ufunc, terms: ndarray, start: ndarray | None, mask: ndarray | None
) -> ndarray:
    if start is None:
        start, terms = terms[0, ...], terms[1:]
    if function.__name__ == "subtract":
        picked = True if mask is None else mask
        return combined(function, start, np.add.reduce(terms, 0, terms.dtype, ..., where=picked))
    for i in range(len(terms)):
        following = combined(function, start, terms[i, ...])
        start = following if mask is None else np.where(mask[i, ...], following, start)
    return start


def along_first(vector: ndarray, like: ndarray) -> ndarray:
    return vector.reshape(len(vector), *(1,) * (like.ndim - 1))


def scanned(function: ufunc, x: ndarray, heads: ndarray | None = None) -> ndarray:
    """Along the first axis, afresh from each of `heads`. Scanning pairs keeps the work linear."""
    if len(x) < 2:
        return x

    def continued(before: ndarray, part: slice) -> ndarray:
        joined = combined(function, before, x[part])
        return joined if heads is None else np.where(along_first(heads[part], x), x[part], joined)

    pairs = continued(x[:-1:2], slice(1, None, 2))
    odd = scanned(function, pairs, None if heads is None else heads[:-1:2] | heads[1::2])
    running: ndarray = x.copy()
    running[1::2] = odd
    running[2::2] = continued(odd[: (len(x) - 1) // 2], slice(2, None, 2))
    return running


def one_axis(method: str, x: ndarray, axis: Axes) -> int:
    if x.ndim == 0:
        raise TypeError(f"cannot {method} on a scalar")
    if len(axes := axes_of(x, axis)) != 1:
        raise ValueError(f"{method} does not allow multiple axes")
    return axes[0]


def accumulate(function: ufunc, array: ArrayLike, axis: int, dtype: DTypeLike, out: Any) -> Result:
    scan = _SCANS.get(function.__name__)
    is_plain = type(array) is ndarray and dtype is out is None and axis is not None
    if scan and is_plain and is_plain_axis(array, axis):
        return _arrays.array(scan(array, axis))
    x, out = prepared(function, array, dtype, out)
    axis = one_axis("accumulate", x, axis)
    if scan and x.dtype.kind != "b":
        running = scan(x, axis, dtype=PLAIT_DTYPES[x.dtype])
        return delivered(function, running, x.dtype, out)
    rows = np.moveaxis(x, axis, 0)
    if function.__name__ == "subtract":
        rows = np.add.accumulate(np.concatenate([rows[:1], -rows[1:]]), 0, x.dtype)
    elif is_reorderable(function):
        rows = scanned(function, rows)
    elif len(rows) > 0:
        terms = (rows[i, ...] for i in range(len(rows)))
        rows = np.stack(list(itertools.accumulate(terms, functools.partial(combined, function))))
    return delivered(function, _core.moveaxis(rows, 0, axis), x.dtype, out)
