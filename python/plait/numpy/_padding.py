"""`pad`. It goes axis by axis, so a corner is made from the borders of the axes before."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy

from .. import _core
from .. import numpy as np
from ._arguments import ArrayLike
from ._array import ndarray
from ._conversion import asarray, first_tensor
from ._layout import as_array
from ._views import cut

__all__ = ["pad"]

Border = Callable[[ndarray, int, int, Any], ndarray]
"""Given an array, an axis, a width and the mode's option, what comes before the array."""


def _widened(slab: ArrayLike, x: ndarray, axis: int, width: int) -> ndarray:
    shape = (*x.shape[:axis], width, *x.shape[axis + 1 :])
    return np.broadcast_to(asarray(slab, x.dtype, device=x.device), shape)


def _constant(x: ndarray, axis: int, width: int, value: Any) -> ndarray:
    if isinstance(value, numpy.generic):
        # An assignment refuses NaN for an integer, which a cast would let through.
        number, value = value, numpy.empty(1, x.dtype)
        value[:] = number
    return _widened(value, x, axis, width)


def _ramp(x: ndarray, axis: int, width: int, end: Any) -> ndarray:
    edge = asarray(np.squeeze(cut(x, axis, 0, 1), axis))
    ramp: ndarray = np.linspace(end, edge, width, False, dtype=x.dtype, axis=axis)
    return ramp


def _statistic(name: str, x: ndarray, axis: int, width: int, length: Any) -> ndarray:
    count = None if length is None else round(float(length))
    if count is not None and count < (name in ("max", "min")):
        raise ValueError(f"pad: a stat_length of {count} yields no value")
    slab = getattr(np, name)(cut(x, axis, 0, count), axis=axis, keepdims=True)
    is_fraction = x.dtype.kind in "iu" and slab.dtype.kind == "f"
    return _widened(np.rint(slab) if is_fraction else slab, x, axis, width)


def _mirror(skipped: int, x: ndarray, axis: int, width: int, kind: str) -> ndarray:
    """With `skipped` at 1 the edge is not repeated. Each reflection doubles what there is."""
    if x.shape[axis] == 1:
        return _widened(x, x, axis, width)
    whole, made = cut(x, axis, 0, width + skipped), 0
    while True:
        image = np.flip(cut(whole, axis, skipped, skipped + width - made), axis)
        if kind == "odd":
            image = asarray(2 * cut(whole, axis, 0, 1) - image, x.dtype)
        if made == 0 and image.shape[axis] == width:
            return asarray(image)
        whole, made = np.concatenate([image, whole], axis), made + image.shape[axis]
        if made == width:
            return cut(whole, axis, 0, width)


# For each mode: its keyword, that keyword's default, and its border unless plait's `pad` has it.
_MODES: dict[str, tuple[str | None, Any, Border | None]] = {
    "constant": ("constant_values", 0, _constant),
    "edge": (None, None, None),
    "empty": (None, 0, _constant),
    "linear_ramp": ("end_values", 0, _ramp),
    "maximum": ("stat_length", None, functools.partial(_statistic, "max")),
    "mean": ("stat_length", None, functools.partial(_statistic, "mean")),
    "median": ("stat_length", None, functools.partial(_statistic, "median")),
    "minimum": ("stat_length", None, functools.partial(_statistic, "min")),
    "reflect": ("reflect_type", "even", functools.partial(_mirror, 1)),
    "symmetric": ("reflect_type", "even", functools.partial(_mirror, 0)),
    "wrap": (None, None, None),
}


def _widths(pad_width: Any, rank: int) -> list[list[int]]:
    if isinstance(pad_width, dict):
        by_axis, pad_width = pad_width, [(0, 0)] * rank
        for axis, width in by_axis.items():
            pad_width[axis] = numpy.broadcast_to(numpy.asarray(width), 2).tolist()
    given = numpy.asarray(pad_width)
    if given.dtype.kind != "i":
        raise TypeError(f"pad: `pad_width` must be of integral type, not {given.dtype}")
    if (given < 0).any():
        raise ValueError(f"pad: `pad_width` has negative values: {given.tolist()}")
    pairs: list[list[int]] = numpy.broadcast_to(given, (rank, 2)).tolist()
    return pairs


def _pairs(option: Any, rank: int) -> Any:
    """For each axis, the option before and after. A GPU's are views: an element may be fetched."""
    if first_tensor(option) is None:
        return numpy.broadcast_to(option, (rank, 2))
    return [(pair[0, ...], pair[1, ...]) for pair in np.broadcast_to(option, (rank, 2))]


def _by_function(
    x: ndarray, widths: list[list[int]], function: Callable[..., Any], options: dict[str, Any]
) -> ndarray:
    padded = pad(x, widths) if widths else x.copy()
    for axis, pair in enumerate(widths):
        lines = np.moveaxis(padded, axis, -1)
        for position in numpy.ndindex(lines.shape[:-1]):
            function(lines[(*position, ...)], tuple(pair), axis, options)
    return padded


def pad(array: ArrayLike, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> ndarray:
    """A copy with elements added at both ends of each axis, in one of NumPy's modes."""
    x = asarray(array)
    widths = _widths(pad_width, x.ndim)
    if callable(mode):
        return _by_function(x, widths, mode, kwargs)
    if not isinstance(mode, str) or mode not in _MODES:
        raise ValueError(f"pad: mode {mode!r} is not one of {', '.join(_MODES)}")
    keyword, option, border = _MODES[mode]
    if others := kwargs.keys() - {keyword}:
        raise ValueError(f"pad: mode {mode!r} does not take {', '.join(sorted(others))}")
    option = kwargs.get(keyword or "", option)
    if keyword == "reflect_type" and option not in ("even", "odd"):
        raise ValueError(f"pad: `reflect_type` must be 'even' or 'odd', not {option!r}")
    options = _pairs(option, x.ndim)

    if not any(map(any, widths)):
        return np.copy(x, "C")
    if border is _constant and type(option) is int and option == 0:
        return as_array(_core.pad(x, widths, "constant", False))
    if border is not _constant and x.size == 0:
        if any(any(pair) for pair, extent in zip(widths, x.shape, strict=True) if extent == 0):
            raise ValueError(f"pad: mode {mode!r} cannot extend an empty axis of {x.shape}")
        return pad(x, widths)
    if border is None or (mode == "reflect" and option == "even"):
        return as_array(_core.pad(x, widths, mode))
    for axis, (before, after) in enumerate(widths):
        pieces = [border(x, axis, before, options[axis][0]), x] if before else [x]
        if after:
            pieces.append(np.flip(border(np.flip(x, axis), axis, after, options[axis][1]), axis))
        x = np.concatenate(pieces, axis)
    return x
