"""Arrays that are put together from the pieces of others."""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Sequence
from typing import Any

import numpy
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .. import _core
from .. import numpy as np
from .._core import Tensor
from ._arguments import ArrayLike, DTypeLike, check_cast, checked_dtype
from ._array import ndarray
from ._conversion import WEAK_TYPES, arrays_of, asarray, cast, deliver, destination
from ._layout import as_array, extent_of, given_shape, try_join
from ._memory import stretched
from ._views import cut, with_depth, with_rank

__all__ = [
    "append",
    "block",
    "column_stack",
    "concat",
    "concatenate",
    "delete",
    "dstack",
    "hstack",
    "insert",
    "repeat",
    "resize",
    "roll",
    "row_stack",
    "stack",
    "tile",
    "vstack",
]

Pieces = Sequence[ArrayLike] | ndarray


def _pieces(name: str, arrays: Pieces) -> list[ndarray]:
    if not hasattr(arrays, "__getitem__") or isinstance(arrays, dict):
        raise TypeError(
            f"{name}: arrays to stack must be a list or a tuple, not {type(arrays).__name__}"
        )
    if not (pieces := arrays_of(*arrays)):
        raise ValueError(f"{name}: need at least one array")
    return pieces


def _joined(
    name: str,
    pieces: list[ndarray],
    axis: int,
    out: Any = None,
    dtype: DTypeLike = None,
    casting: Any = "same_kind",
    *,
    on_new_axis: bool = False,
) -> ndarray:
    is_plain = out is dtype is None and casting == "same_kind"
    if is_plain and (joined := try_join(pieces, axis, on_new_axis)) is not None:
        return joined
    if pieces[0].ndim == 0 and not on_new_axis:
        raise ValueError(f"{name}: zero-dimensional arrays have no axis to join along; use stack")
    axis = normalize_axis_index(axis, pieces[0].ndim + on_new_axis)
    if out is not None:
        if dtype is not None:
            raise TypeError(f"{name}: give `out` or `dtype`, but not both")
        dtype = destination(name, out).dtype
    dtypes = {x.dtype for x in pieces}
    parts: Sequence[Tensor] = pieces
    if len(dtypes) > 1 or dtype is not None or casting != "same_kind":
        common = numpy.result_type(*dtypes) if dtype is None else checked_dtype(dtype)
        for each in dtypes:
            check_cast(name, each, common, casting)
        parts = [cast(x, common) for x in pieces]
    result: ndarray = deliver(
        name, (_core.stack if on_new_axis else _core.concat)(parts, axis), out
    )
    return result


def concatenate(
    arrays: Pieces,
    /,
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: DTypeLike = None,
    casting: Any = "same_kind",
) -> ndarray:
    """The arrays one after another along an axis; with None, flattened."""
    is_plain = out is dtype is None and casting == "same_kind"
    if is_plain and (joined := try_join(arrays, axis, False)) is not None:
        return joined
    pieces = _pieces("concatenate", arrays)
    if axis is None:
        weak = {i: x for i, x in enumerate(arrays) if type(x) in WEAK_TYPES}
        common = np.result_type(*(weak.get(i, x) for i, x in enumerate(pieces)))
        pieces = [asarray(x, common if i in weak else None).ravel() for i, x in enumerate(pieces)]
    return _joined("concatenate", pieces, 0 if axis is None else axis, out, dtype, casting)


concat = concatenate


def stack(
    arrays: Pieces,
    axis: int = 0,
    out: Any = None,
    *,
    dtype: DTypeLike = None,
    casting: Any = "same_kind",
) -> ndarray:
    """Arrays of one shape along a new axis."""
    return _joined("stack", _pieces("stack", arrays), axis, out, dtype, casting, on_new_axis=True)


def hstack(tup: Pieces, *, dtype: DTypeLike = None, casting: Any = "same_kind") -> ndarray:
    """Matrices side by side, or vectors end to end."""
    pieces = [with_rank(x, 1) for x in _pieces("hstack", tup)]
    return _joined("hstack", pieces, min(pieces[0].ndim - 1, 1), None, dtype, casting)


def vstack(tup: Pieces, *, dtype: DTypeLike = None, casting: Any = "same_kind") -> ndarray:
    """The arrays one below another, with vectors as rows."""
    pieces = [with_rank(x, 2) for x in _pieces("vstack", tup)]
    return _joined("vstack", pieces, 0, None, dtype, casting)


def row_stack(tup: Pieces, *, dtype: DTypeLike = None, casting: Any = "same_kind") -> ndarray:
    """An old name for `vstack`."""
    warnings.warn("row_stack is deprecated; use vstack", DeprecationWarning, stacklevel=2)
    return vstack(tup, dtype=dtype, casting=casting)


def dstack(tup: Pieces) -> ndarray:
    """The arrays one behind another along the third axis."""
    return _joined("dstack", [with_depth(x) for x in _pieces("dstack", tup)], 2)


def column_stack(tup: Pieces) -> ndarray:
    """The arrays side by side, with vectors as columns."""
    pieces = [x if x.ndim > 1 else x.reshape(x.size, 1) for x in _pieces("column_stack", tup)]
    return _joined("column_stack", pieces, 1)


def block(arrays: Any) -> ndarray:
    """One array from nested lists of blocks. The innermost lists run along the last axis."""
    level = [arrays]
    lengths: list[list[int]] = []
    while True:
        if any(isinstance(item, tuple) for item in level):
            raise TypeError("block: only lists can arrange blocks, and there is a tuple")
        are_lists = {isinstance(item, list) for item in level}
        if are_lists == {False}:
            break
        if False in are_lists:
            raise ValueError("block: the lists' depths are mismatched")
        if not all(level):
            raise ValueError("block: a list is empty")
        if len(lengths) == 64:
            raise ValueError("block: the lists are nested more than 64 deep")
        lengths.append([len(item) for item in level])
        level = [inner for item in level for inner in item]
    level = arrays_of(*level)
    rank = max(len(lengths), *(x.ndim for x in level))
    level = [with_rank(x, rank) for x in level]
    for depth, counts in enumerate(reversed(lengths), 1):
        blocks = iter(level)
        level = [_joined("block", [next(blocks) for _ in range(n)], -depth) for n in counts]
    return asarray(level[0], copy=not lengths)


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> ndarray:
    """A copy with values added at the end of an axis; with None, flattened."""
    pieces = arrays_of(arr, values)
    if axis is None:
        pieces, axis = [x.reshape(-1) for x in pieces], 0
    return _joined("append", pieces, axis)


def _along(a: ArrayLike, axis: int | None) -> tuple[ndarray, int]:
    x = asarray(a)
    return (x.reshape(-1), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))


def _position(name: str, given: Any, extent: int, last: int) -> int:
    position = operator.index(given)
    if not -extent <= position <= last:
        raise IndexError(f"{name}: index {position} is out of bounds for an axis of {extent}")
    return position + extent if position < 0 else position


def _selection(name: str, obj: Any, x: ndarray) -> ndarray:
    """Positions or a mask, on the device of `x`."""
    chosen = asarray(obj, device=x.device)
    if chosen.size == 0 and not hasattr(obj, "dtype"):
        return asarray(chosen, int)
    if chosen.dtype.kind not in "biu":
        raise IndexError(f"{name}: positions must be integers or a mask, not {chosen.dtype}")
    return chosen


def insert(arr: ArrayLike, obj: Any, values: ArrayLike, axis: int | None = None) -> ndarray:
    """A copy with values put before the given positions of an axis; with None, flattened."""
    x, axis = _along(arrays_of(arr, values)[0], axis)
    extent, added = x.shape[axis], asarray(values, x.dtype, device=x.device)
    if type(obj) is not int:
        if isinstance(obj, slice):
            obj = np.arange(*obj.indices(extent), device=x.device)
        obj = _selection("insert", obj, x)
        if obj.ndim > 1 or (obj.dtype == bool and obj.ndim == 0):
            raise ValueError(f"insert: positions or a mask cannot have shape {obj.shape}")
        obj = as_array(_core.nonzero(obj)[0]) if obj.dtype == bool else obj
        if obj.size != 1:
            return _scattered(x, asarray(obj, int), added, axis)
    added = with_rank(added, x.ndim)
    if type(obj) is int or obj.ndim == 0:
        # Each of the values is then a whole slice, as if it were assigned at that position.
        added = np.moveaxis(added, 0, axis)
    at = _position("insert", obj if type(obj) is int else obj.item(), extent, extent)
    added = stretched(added, (*x.shape[:axis], added.shape[axis], *x.shape[axis + 1 :]))
    return _joined("insert", [cut(x, axis, 0, at), added, cut(x, axis, at, None)], axis)


def _scattered(x: ndarray, positions: ndarray, added: ndarray, axis: int) -> ndarray:
    extent, count = x.shape[axis], positions.size
    added = stretched(added, (*x.shape[:axis], count, *x.shape[axis + 1 :]))
    if count and not -extent <= int(_core.min(positions)) <= int(_core.max(positions)) <= extent:
        raise IndexError(f"insert: an index is out of bounds for an axis of {extent}")
    # Old elements and new are sorted together by position. At a tie the new ones come first.
    places = _core.where(positions < 0, positions + extent, positions)
    order = _core.argsort(_core.concat([places, np.arange(extent, device=x.device)]), stable=True)
    return as_array(_core.take(_core.concat([added, x], axis), order, axis=axis))


def delete(arr: ArrayLike, obj: Any, axis: int | None = None) -> ndarray:
    """A copy without the given positions of an axis; with None, flattened."""
    x, axis = _along(arr, axis)
    extent = x.shape[axis]
    if type(obj) is int or isinstance(obj, numpy.integer):
        at = _position("delete", obj, extent, extent - 1)
        obj = slice(at, at + 1)
    if not isinstance(obj, slice):
        obj = _selection("delete", obj, x)
        if obj.dtype == bool and obj.shape != (extent,):
            raise ValueError(f"delete: a mask of shape {obj.shape} does not fit {extent} positions")
    elif (run := range(extent)[obj]).step == 1:
        pieces = [cut(x, axis, 0, run.start), cut(x, axis, run.start + len(run), None)]
        return _joined("delete", pieces, axis)
    is_kept = np.ones(extent, bool, device=x.device)
    is_kept[obj] = False
    return as_array(_core.take(x, _core.nonzero(is_kept)[0], axis=axis))


def resize(a: ArrayLike, new_shape: Any) -> ndarray:
    """A copy in any shape, for which the elements are cut short or begun again."""
    x, shape = asarray(a).reshape(-1), numpy.broadcast_shapes(new_shape)
    size = math.prod(shape)
    if x.size == 0 or size == 0:
        return np.zeros(shape, x.dtype, device=x.device)
    return cut(tile(x, -(-size // x.size)), 0, 0, size).reshape(shape, copy=True)


def tile(A: ArrayLike, reps: Any) -> ndarray:
    """The whole array, repeated along each axis."""
    return as_array(_core.tile(asarray(A), given_shape(reps)))


def repeat(a: ArrayLike, repeats: ArrayLike, axis: int | None = None) -> ndarray:
    """Each element repeated along an axis; with None, flattened."""
    x = asarray(a) if type(repeats) is int else arrays_of(a, repeats)[0]
    x, axis = _along(with_rank(x, 1), axis)
    if type(repeats) is not int:
        if isinstance(repeats, Tensor | numpy.ndarray) and np.result_type(repeats).kind in "fc":
            raise TypeError(f"repeat: counts must be integers, not {repeats.dtype}")
        repeats = asarray(repeats, int, device=x.device)
    return as_array(_core.repeat(x, extent_of(repeats) if type(repeats) is int else repeats, axis))


def roll(a: ArrayLike, shift: Any, axis: Any = None) -> ndarray:
    """A copy with the elements moved on along axes, and round from the end to the front."""
    x, shifts = asarray(a), numpy.asarray(shift, object)
    if shifts.ndim > 1:
        raise ValueError(f"roll: `shift` must be a number or a vector, not of shape {shifts.shape}")
    if axis is not None:
        axis = normalize_axis_tuple(axis, x.ndim, allow_duplicate=True)
    # The size is a multiple of every extent, and fits 64 bits.
    return as_array(_core.roll(x, [int(each) % max(x.size, 1) for each in shifts.flat], axis))
