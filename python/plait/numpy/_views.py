"""Other arrangements of an array's elements, in the same memory."""

from __future__ import annotations

import itertools
from typing import Any

import numpy
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .. import _core
from ._arguments import ArrayLike, Result, checked_order
from ._array import ndarray
from ._conversion import arrays_of, asarray
from ._layout import as_view, axes_in_order, extent_of, given_shape, is_row_major
from ._reductions import has_own
from ._scalar import LazyScalar

__all__ = [
    "array_split",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "broadcast_to",
    "diagonal",
    "dsplit",
    "expand_dims",
    "flip",
    "fliplr",
    "flipud",
    "hsplit",
    "matrix_transpose",
    "moveaxis",
    "permute_dims",
    "ravel",
    "reshape",
    "rollaxis",
    "rot90",
    "split",
    "squeeze",
    "swapaxes",
    "transpose",
    "trim_zeros",
    "unstack",
    "vsplit",
]

_BACKWARDS = (slice(None, None, -1),)


def cut(x: ndarray, axis: int, start: int | None, stop: int | None) -> ndarray:
    """A slice along one axis, which is not negative."""
    part: ndarray = x[(slice(None),) * axis + (slice(start, stop),)]
    return part


def _with_axes(name: str, a: ArrayLike, fewest: int) -> ndarray:
    x = asarray(a)
    if x.ndim < fewest:
        raise ValueError(f"{name}: it needs {fewest} or more axes, and the shape is {x.shape}")
    return x


def _scalar_if(a: ArrayLike, x: ndarray) -> Result:
    """What was a scalar stays one, unless it has been given axes."""
    return x[()] if isinstance(a, numpy.generic | LazyScalar) and x.ndim == 0 else x


def reshape(
    a: ArrayLike, /, shape: Any, order: str | None = "C", *, copy: bool | None = None
) -> Result:
    """The same elements in another shape: a view if strides allow."""
    return _scalar_if(a, asarray(a).reshape(shape, order=order, copy=copy))


def ravel(a: ArrayLike, order: str | None = "C") -> ndarray:
    """The elements along one axis: a view if they follow one another in memory."""
    x = asarray(a)
    in_order = x if order == "C" else x.transpose(axes_in_order(x, checked_order(order, "C")))
    return in_order.reshape(-1) if is_row_major(in_order) else x.flatten(order)


def transpose(a: ArrayLike, axes: Any = None) -> Result:
    """A view with the axes in the given order, or reversed."""
    if not isinstance(a, ndarray | numpy.ndarray) and has_own(a, "transpose"):
        return numpy.transpose(a, axes)
    return _scalar_if(a, asarray(a).transpose(axes))


permute_dims = transpose


def matrix_transpose(x: ArrayLike, /) -> ndarray:
    """A view with the last two axes exchanged."""
    return swapaxes(_with_axes("matrix_transpose", x, 2), -1, -2)


def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> ndarray:
    """A view with two axes exchanged."""
    x = asarray(a)
    one = normalize_axis_index(axis1, x.ndim, "axis1")
    other = normalize_axis_index(axis2, x.ndim, "axis2")
    axes = list(range(x.ndim))
    axes[one], axes[other] = other, one
    return as_view(_core.permute_dims(x, axes), x)


def moveaxis(a: ArrayLike, source: Any, destination: Any) -> ndarray:
    """A view with some axes moved. The others keep their order."""
    x = asarray(a)
    source = normalize_axis_tuple(source, x.ndim, "source")
    destination = normalize_axis_tuple(destination, x.ndim, "destination")
    return as_view(_core.moveaxis(x, source, destination), x)


def rollaxis(a: ArrayLike, axis: int, start: int = 0) -> ndarray:
    """A view with an axis moved to just before the one that is at `start`."""
    x = asarray(a)
    axis = normalize_axis_index(axis, x.ndim)
    before = x.ndim if start == x.ndim else normalize_axis_index(start, x.ndim, "start")
    return moveaxis(x, axis, before - (axis < before))


def squeeze(a: ArrayLike, axis: Any = None) -> Result:
    """A view without axes of extent one: those given, or all."""
    x = asarray(a)
    if axis is not None:
        # NumPy lets these two stand for no axis at all.
        axis = () if x.ndim == 0 and axis in (0, -1) else normalize_axis_tuple(axis, x.ndim)
    return _scalar_if(a, as_view(_core.squeeze(x, axis), x))


def expand_dims(a: ArrayLike, axis: Any) -> ndarray:
    """A view with axes of extent one at these positions."""
    x = asarray(a)
    added = axis if isinstance(axis, tuple | list) else (axis,)
    return as_view(_core.expand_dims(x, normalize_axis_tuple(added, x.ndim + len(added))), x)


def _one_or_all(arrays: list[ndarray]) -> Any:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


def with_rank(x: ndarray, rank: int) -> ndarray:
    """With axes of extent one in front, if it has fewer than `rank`."""
    return x if x.ndim >= rank else x.reshape((1,) * (rank - x.ndim) + x.shape)


def with_depth(x: ndarray) -> ndarray:
    """A row or a matrix as one layer of a third axis."""
    return x if x.ndim >= 3 else x.reshape(*with_rank(x, 2).shape, 1)


def atleast_1d(*arys: ArrayLike) -> Any:
    """Each as an array with one axis or more."""
    return _one_or_all([with_rank(x, 1) for x in arrays_of(*arys)])


def atleast_2d(*arys: ArrayLike) -> Any:
    """Each as an array with two axes or more. A vector becomes a row."""
    return _one_or_all([with_rank(x, 2) for x in arrays_of(*arys)])


def atleast_3d(*arys: ArrayLike) -> Any:
    """Each as an array with three axes or more. A row or a matrix gets a new last axis."""
    return _one_or_all([with_depth(x) for x in arrays_of(*arys)])


def broadcast_to(array: ArrayLike, shape: Any, subok: bool = False) -> ndarray:
    """A read-only view that repeats an array to fill a shape."""
    x = asarray(array)
    return as_view(_core.broadcast_to(x, given_shape(shape)), x)


def broadcast_arrays(*args: ArrayLike, subok: bool = False) -> tuple[ndarray, ...]:
    """The arrays in the shape that all broadcast to. Those that had another are read-only."""
    arrays = arrays_of(*args)
    shape = _core.broadcast_shapes(*(x.shape for x in arrays))
    return tuple(x if x.shape == shape else broadcast_to(x, shape) for x in arrays)


def flip(m: ArrayLike, axis: Any = None) -> Result:
    """A view in which the given axes, or all, run backwards."""
    x = m if type(m) is ndarray else asarray(m)
    if axis is None:
        return x[_BACKWARDS * x.ndim]
    chosen = normalize_axis_tuple(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if each in chosen else 1) for each in range(x.ndim))]


def fliplr(m: ArrayLike) -> Result:
    """A view in which the second axis runs backwards."""
    return _with_axes("fliplr", m, 2)[:, ::-1]


def flipud(m: ArrayLike) -> Result:
    """A view in which the first axis runs backwards."""
    return _with_axes("flipud", m, 1)[::-1]


def rot90(m: ArrayLike, k: int = 1, axes: Any = (0, 1)) -> Result:
    """A view that is turned by `k` right angles, from the first of two axes towards the second."""
    x = asarray(m)
    if len(plane := normalize_axis_tuple(axes, x.ndim, "axes")) != 2:
        raise ValueError(f"rot90: a turn needs two axes, not {len(plane)}")
    turns = int(k % 4)
    flipped = flip(x, [(), plane[1], plane, plane[0]][turns])
    return swapaxes(flipped, *plane) if turns % 2 else flipped


def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> ndarray:
    """A read-only view in which two axes give way to a last one along a diagonal."""
    x = _with_axes("diagonal", a, 2)
    down, across = normalize_axis_tuple((axis1, axis2), x.ndim)
    return as_view(_core.diagonal(x, extent_of(offset), down, across), x)


def array_split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[ndarray]:
    """Views that cut an axis before each position, or into parts of nearly one size."""
    x = asarray(ary)
    axis = normalize_axis_index(axis, x.ndim)
    given = numpy.asarray(indices_or_sections)
    if given.ndim > 0:
        bounds = [0, *given.tolist(), None]
    elif (count := int(given)) > 0:
        size, longer = divmod(x.shape[axis], count)
        bounds = [part * size + min(part, longer) for part in range(count + 1)]
    else:
        raise ValueError(f"array_split: the number of parts must be positive, not {count}")
    return [cut(x, axis, start, stop) for start, stop in itertools.pairwise(bounds)]


def split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[ndarray]:
    """Views that cut an axis before each position, or into parts of one size."""
    x, given = asarray(ary), numpy.asarray(indices_or_sections)
    extent = x.shape[normalize_axis_index(axis, x.ndim)]
    if given.ndim == 0 and extent % given.item():
        raise ValueError(f"split: {extent} elements have no equal division in {given} parts")
    return array_split(x, given, axis)


def hsplit(ary: ArrayLike, indices_or_sections: Any) -> list[ndarray]:
    """As `split`, between columns, or between the elements of a vector."""
    x = _with_axes("hsplit", ary, 1)
    return split(x, indices_or_sections, min(x.ndim - 1, 1))


def vsplit(ary: ArrayLike, indices_or_sections: Any) -> list[ndarray]:
    """As `split`, between rows."""
    return split(_with_axes("vsplit", ary, 2), indices_or_sections, 0)


def dsplit(ary: ArrayLike, indices_or_sections: Any) -> list[ndarray]:
    """As `split`, along the third axis."""
    return split(_with_axes("dsplit", ary, 3), indices_or_sections, 2)


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Result, ...]:
    """What is at each position of an axis."""
    return tuple(moveaxis(_with_axes("unstack", x, 1), axis, 0))


def _nonzero_span(is_set: ndarray, axis: int) -> tuple[int, int]:
    """From the first position along an axis that has something set to just past the last."""
    is_used = _core.any(is_set, axis=tuple(each for each in range(is_set.ndim) if each != axis))
    used = _core.nonzero(is_used)[0]
    return (int(used[0]), int(used[-1]) + 1) if used.size else (0, 0)


def trim_zeros(filt: ArrayLike, trim: str = "fb", axis: Any = None) -> Any:
    """A view without the zeros at the front and the back of the given axes, or of all."""
    x, sides = asarray(filt), trim.lower()
    if sides not in ("f", "b", "fb", "bf"):
        raise ValueError(f"trim_zeros: `trim` must be 'f', 'b' or 'fb', not {trim!r}")
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim, "axis")
    if not axes:
        return filt
    is_set, kept = x != 0, [slice(None)] * x.ndim
    for each in axes:
        start, stop = _nonzero_span(is_set, each)
        kept[each] = slice(start if "f" in sides else 0, stop if "b" in sides or not stop else None)
    # A flat list or tuple stays what it is.
    return filt[kept[0]] if isinstance(filt, list | tuple) and x.ndim == 1 else x[tuple(kept)]
