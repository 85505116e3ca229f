"""Picking elements by conditions and by indices, and writing to them."""

from __future__ import annotations

from typing import Any, overload

import numpy
from numpy.lib.array_utils import normalize_axis_index

from .. import _arrays, _core
from .. import numpy as np
from .._core import Tensor
from ._arguments import MISSING, ArrayLike, DTypeLike, Result, check_cast, plait_dtype
from ._array import ndarray
from ._conversion import arrays_of, asarray, deliver, destination, device_of, promoted

__all__ = [
    "argwhere",
    "choose",
    "compress",
    "extract",
    "fill_diagonal",
    "flatnonzero",
    "nonzero",
    "place",
    "put",
    "put_along_axis",
    "putmask",
    "select",
    "take",
    "take_along_axis",
    "where",
]

_MODES = ("clip", "wrap", "raise")


def beside(x: ArrayLike, *others: ArrayLike, dtype: DTypeLike = None) -> ndarray:
    """An array of `x`. If that is on no device yet, it joins the first of the others that is."""
    return asarray(x, dtype, device=None if isinstance(x, Tensor) else device_of(*others))


def flat_or_along(a: ArrayLike, axis: int | None) -> tuple[ndarray, int]:
    """The array and its axis. It is flattened for None, or if it has no axes."""
    x = asarray(a)
    if axis is None or x.ndim == 0:
        x = x.reshape(-1)
    return x, 0 if axis is None else normalize_axis_index(axis, x.ndim)


def _converted(name: str, values: ArrayLike, like: ndarray, dtype: Any, casting: Any) -> ndarray:
    """Arrays must obey the rule of casting. Lists and numbers need not."""
    if isinstance(values, ndarray | numpy.ndarray):
        check_cast(name, values.dtype, numpy.dtype(dtype), casting)
    return beside(values, like, dtype=dtype)


def _positions(name: str, indices: ArrayLike, like: ndarray, extent: int, mode: Any) -> ndarray:
    """Indices along an axis of that extent. In the mode "raise" they are yet to be checked."""
    if mode is None or type(mode) is int:
        mode = dict(enumerate(_MODES)).get(2 if mode is None else mode)
    if mode not in _MODES:
        raise ValueError(f"{name}: the mode must be 'clip', 'wrap' or 'raise'")
    picks = _converted(name, indices, like, numpy.int64, "same_kind")
    if mode == "raise" or extent == 0:
        return picks
    return asarray(picks % extent if mode == "wrap" else _core.clip(picks, 0, extent - 1))


def cycled(values: ndarray, count: int) -> ndarray:
    """So many of the elements, of which there must be some, starting over as often as need be."""
    line = values.reshape(-1)
    if line.size == 1:
        return np.broadcast_to(line, (count,))
    if line.size >= count:
        return asarray(line[:count])
    return asarray(line[np.arange(count, device=line.device) % line.size])


def _keeps_dtype(x: Any, other: Any) -> bool:
    """Whether `x` is an array whose dtype is the common one, by plait's rules and by NumPy's."""
    if type(x) is not ndarray:
        return False
    if type(other) is ndarray:
        return bool(other.dtype == x.dtype)
    return x.dtype.kind in {int: "iufc", float: "fc"}.get(type(other), "")


@overload
def where(condition: ArrayLike, /) -> tuple[ndarray, ...]: ...
@overload
def where(condition: ArrayLike, x: ArrayLike, y: ArrayLike, /) -> ndarray: ...
def where(condition: ArrayLike, x: ArrayLike = MISSING, y: ArrayLike = MISSING, /) -> Any:
    """`x` where the condition holds, and `y` elsewhere. Without those two, as `nonzero`."""
    if x is MISSING:
        return nonzero(condition)
    if y is MISSING:
        raise ValueError("where: give both x and y, or neither")
    mask = condition if type(condition) is ndarray else beside(condition, x, y)
    if type(x) is type(y) and type(x) in (int, float):
        x = _core.asarray(x, dtype=plait_dtype(type(x)), device=mask.device)
    elif not _keeps_dtype(x, y) and not _keeps_dtype(y, x):
        # Bools change no common dtype, and the mask brings its device.
        _, x, y = promoted(asarray(mask, bool), x, y)
    return _arrays.array(_core.where(mask, x, y))


def nonzero(a: ArrayLike) -> tuple[ndarray, ...]:
    """For each axis, the coordinates of the elements that are not zero."""
    return tuple(map(_arrays.array, _core.nonzero(asarray(a))))


def flatnonzero(a: ArrayLike) -> ndarray:
    """The row-major positions of the elements that are not zero."""
    return nonzero(asarray(a).reshape(-1))[0]


def argwhere(a: ArrayLike) -> ndarray:
    """A row of coordinates for each element that is not zero."""
    x = asarray(a)
    if x.ndim == 0:
        return np.zeros((int(bool(x)), 0), numpy.int64, device=x.device)
    return asarray(_core.stack(_core.nonzero(x), axis=1))


def take(
    a: ArrayLike, indices: ArrayLike, axis: int | None = None, out: Any = None, mode: Any = "raise"
) -> Result:
    """The elements at some indices along an axis, or of the flattened array."""
    x, axis = flat_or_along(beside(a, indices), axis)
    picks = _positions("take", indices, x, x.shape[axis], mode)
    return deliver("take", _core.take(x, picks, axis=axis), out)


def _check_along(name: str, x: ndarray, picks: ndarray) -> None:
    if picks.dtype.kind not in "iu":
        raise IndexError(f"{name}: the indices must be integers, not {picks.dtype}")
    if picks.ndim != x.ndim:
        raise ValueError(f"{name}: the indices have {picks.ndim} dimensions, and need {x.ndim}")


def take_along_axis(arr: ArrayLike, indices: ArrayLike, axis: int | None = -1) -> ndarray:
    """Picks from each line along an axis, by the same line of `indices`."""
    x, picks = arrays_of(arr, indices)
    x, axis = flat_or_along(x, axis)
    _check_along("take_along_axis", x, picks)
    extents = enumerate(zip(x.shape, picks.shape, strict=True))
    if any(i != axis and m != n and 1 not in (m, n) for i, (m, n) in extents):
        raise IndexError(f"take_along_axis: indices of shape {picks.shape} do not fit {x.shape}")
    return asarray(_core.take_along_axis(x, picks, axis=axis))


def put(a: Any, ind: ArrayLike, v: ArrayLike, mode: Any = "raise") -> None:
    """Writes values, repeated if they are too few, at row-major positions."""
    x = destination("put", a)
    x.flat[_positions("put", ind, x, x.size, mode).reshape(-1)] = v


def put_along_axis(arr: Any, indices: ArrayLike, values: ArrayLike, axis: int | None) -> None:
    """Writes values to the elements that `take_along_axis` would pick."""
    x = destination("put_along_axis", arr)
    picks = beside(indices, x)
    _check_along("put_along_axis", x if axis is not None else x.reshape(-1), picks)
    if axis is None:
        x.flat[picks] = np.broadcast_to(beside(values, x, dtype=x.dtype), picks.shape)
        return
    key = [
        np.arange(extent, device=x.device).reshape(extent, *(1,) * (x.ndim - 1 - i))
        for i, extent in enumerate(x.shape)
    ]
    key[normalize_axis_index(axis, x.ndim)] = picks
    x[tuple(key)] = values


def _masked_write(name: str, a: Any, mask: ArrayLike, values: ArrayLike) -> tuple[ndarray, ...]:
    """The three as arrays, with the mask in the shape of the first."""
    x = destination(name, a)
    picks = beside(mask, x, dtype=bool)
    if picks.size != x.size:
        raise ValueError(f"{name}: the mask has {picks.size} elements, and the array {x.size}")
    return x, picks.reshape(x.shape), _converted(name, values, x, x.dtype, "safe")


def putmask(a: Any, /, mask: ArrayLike, values: ArrayLike) -> None:
    """Under a mask, gives each element the value at its own position. Too few values repeat."""
    x, picks, given = _masked_write("putmask", a, mask, values)
    if given.size > 0:
        x[...] = where(picks, cycled(given, x.size).reshape(x.shape), x)


def place(arr: Any, mask: ArrayLike, vals: ArrayLike) -> None:
    """Gives the values in turn to the elements under a mask. Too few values repeat."""
    x, picks, given = _masked_write("place", arr, mask, vals)
    if given.size == 0 and picks.any():
        raise ValueError("place: cannot insert from an empty array")
    x.flat[picks.reshape(-1)] = given


def compress(
    condition: ArrayLike, a: ArrayLike, axis: int | None = None, out: Any = None
) -> ndarray:
    """The slices along an axis for which a condition holds. It may be shorter than the axis."""
    mask, x = arrays_of(condition, a)
    if mask.ndim != 1:
        raise ValueError(f"compress: the condition must have one axis, not shape {mask.shape}")
    kept: ndarray = take(x, flatnonzero(mask), axis, out)
    return kept


def extract(condition: ArrayLike, arr: ArrayLike) -> ndarray:
    """The elements for which a condition holds, with both flattened."""
    return compress(beside(condition, arr).reshape(-1), arr)


def choose(a: ArrayLike, choices: Any, out: Any = None, mode: Any = "raise") -> Result:
    """Takes each element from the array that `a` names for it."""
    options = list(choices)
    if not options:
        raise ValueError("choose: there is nothing to choose from")
    which = beside(a, options)
    picks = _positions("choose", which, which, len(options), mode)
    _, value, *others = promoted(asarray(picks, bool), *options)
    if mode not in ("clip", "wrap") and ((picks < 0) | (picks >= len(options))).any():
        raise ValueError(f"choose: an index is outside of [0, {len(options)})")
    value = where(picks == 0, value, value)
    for number, option in enumerate(others, 1):
        value = where(picks == number, option, value)
    return deliver("choose", value, out, "unsafe")


def select(condlist: Any, choicelist: Any, default: ArrayLike = 0) -> ndarray:
    """Takes each element from the first choice whose condition holds, or else from the default."""
    if len(condlist) != len(choicelist) or len(condlist) == 0:
        raise ValueError("select: it needs a condition for each choice, and at least one")
    masks = [beside(each, condlist, choicelist, default) for each in condlist]
    if any(mask.dtype != bool for mask in masks):
        raise TypeError("select: the conditions must hold bools")
    _, value, *options = promoted(masks[0], default, *choicelist)
    for mask, option in zip(masks[::-1], options[::-1], strict=True):
        value = where(mask, option, value)
    return value


def fill_diagonal(a: Any, val: ArrayLike, wrap: bool = False) -> None:
    """Writes values to the main diagonal. With `wrap` that starts over down a tall matrix."""
    x = destination("fill_diagonal", a)
    if x.ndim < 2 or (x.ndim > 2 and len(set(x.shape)) > 1):
        raise ValueError(f"fill_diagonal: shape {x.shape} is neither a matrix's nor a cube's")
    step = sum(x.shape[-1] ** power for power in range(x.ndim))
    x.flat[: None if wrap else min(x.shape) * step : step] = val
