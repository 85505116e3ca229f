"""Differences, slopes, integrals and interpolation of samples."""

from __future__ import annotations

import math
import operator
import sys
from typing import Any

import numpy
from numpy.lib.array_utils import normalize_axis_index

from .. import _arrays, _core
from .. import numpy as np
from ._arguments import MISSING, ArrayLike, Result
from ._array import ndarray
from ._conversion import arrays_of, asarray
from ._folds import Axes
from ._layout import extent_of
from ._statistics import inexact, listed_axes
from ._views import cut

__all__ = ["diff", "ediff1d", "gradient", "interp", "trapezoid", "unwrap"]


def diff(
    a: ArrayLike,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike = MISSING,
    append: ArrayLike = MISSING,
) -> ndarray:
    """Each element less the one before it, taken `n` times. For bools, whether they differ."""
    x, n = asarray(a), operator.index(n)
    if n < 0:
        raise ValueError(f"diff: the order must be non-negative, not {n}")
    if n == 0:
        return x
    if x.ndim == 0:
        raise ValueError("diff: the input must be at least one dimensional")
    axis = normalize_axis_index(axis, x.ndim)
    if prepend is not MISSING or append is not MISSING:
        parts = arrays_of(*(part for part in (prepend, x, append) if part is not MISSING))
        edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        x = np.concatenate([p if p.ndim else np.broadcast_to(p, edge) for p in parts], axis)
    return asarray(_core.diff(x, min(n, max(x.shape[axis], 1)), axis))


def ediff1d(ary: ArrayLike, to_end: ArrayLike = None, to_begin: ArrayLike = None) -> ndarray:
    """The differences of the flattened array, with more values before and after them."""
    x = asarray(ary).reshape(-1)
    parts = arrays_of(*(part for part in (to_begin, x[1:] - x[:-1], to_end) if part is not None))
    if not all(numpy.can_cast(part.dtype, x.dtype, "same_kind") for part in parts):
        raise TypeError(f"ediff1d: `to_begin` and `to_end` must be compatible with {x.dtype}")
    return np.concatenate([asarray(part, x.dtype).reshape(-1) for part in parts])


def gradient(f: ArrayLike, *varargs: ArrayLike, axis: Axes = None, edge_order: int = 1) -> Result:
    """The slope of samples along each axis. A spacing is a number, or the samples' coordinates."""
    x, *spacings = arrays_of(f, *varargs)
    axes = listed_axes(x, axis)
    if len(spacings) == 1 and spacings[0].ndim == 0:
        spacings *= len(axes)
    if varargs and len(spacings) != len(axes):
        raise TypeError("gradient: give one number as the spacing, or a spacing for each axis")
    if x.dtype == bool or any(each.dtype.kind == "c" for each in spacings):
        raise TypeError("gradient: the samples must be numbers, and the spacings real")
    order, samples = extent_of(edge_order), inexact(x)
    slopes = tuple(
        asarray(_core.gradient(samples, *spacings[i : i + 1], axis=along, edge_order=order))
        for i, along in enumerate(axes)
    )
    return slopes[0] if len(slopes) == 1 else slopes


def trapezoid(y: ArrayLike, x: ArrayLike = None, dx: ArrayLike = 1.0, axis: int = -1) -> Result:
    """The integral of the broken line through samples that are at `x`, or else `dx` apart."""
    heights = asarray(y) if x is None else arrays_of(y, x)[0]
    along = normalize_axis_index(axis, heights.ndim)
    if x is not None:
        places = arrays_of(heights, x)[1]
        if places.ndim == 1:
            dx = diff(places).reshape(max(len(places) - 1, 0), *(1,) * (heights.ndim - along - 1))
        else:
            dx = diff(places, axis=axis)
    sides = cut(heights, along, 1, None) + cut(heights, along, None, -1)
    return np.sum(sides * dx / 2.0, axis)


def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: ArrayLike = None,
    right: ArrayLike = None,
    period: ArrayLike = None,
) -> Result:
    """The broken line through the points (xp, fp), at `x`. Without a `period`, `xp` must rise."""
    at, known, values = arrays_of(x, xp, fp)
    if "c" in (at.dtype.kind, known.dtype.kind):
        raise TypeError("interp: x and xp must be real")
    if known.ndim != 1 or values.shape != known.shape or (known.size == 0 and at.size > 0):
        raise ValueError(
            f"interp: xp and fp, of shapes {known.shape} and {values.shape}, must be vectors of "
            "the same length, and not empty"
        )
    at, known = asarray(at, numpy.float64), asarray(known, numpy.float64)
    values = asarray(values, numpy.result_type(values.dtype, numpy.float64))
    if at.size == 0:
        return np.zeros_like(at, values.dtype)
    if period is not None:
        if period == 0:
            raise ValueError("interp: period must be a non-zero value")
        period, left, right = abs(period), None, None
        order = np.argsort(known % period)
        at, known, values = np.mod(at, period, out=...), known[order] % period, values[order]
        known = np.concatenate([known[-1:] - period, known, known[:1] + period])
        values = np.concatenate([values[-1:], values, values[:1]])
    # No share of the way can be measured from minus infinity.
    known = np.maximum(known, -sys.float_info.max / 2)
    if values.dtype.kind == "c":
        # Apart, so that an infinite part leaves the other alone.
        line = _arrays.complex_of(*(_core.interp(at, known, y) for y in (values.real, values.imag)))
    else:
        line = _core.interp(at, known, values)
    if left is not None:
        line = _core.where(_core.less(at, known[0]), _like(left, values), line)
    if right is not None:
        line = _core.where(_core.greater(at, known[-1]), _like(right, values), line)
    return _arrays.result(line)


def _like(number: ArrayLike, x: ndarray) -> ndarray:
    return asarray(number, x.dtype, device=x.device).reshape(())


def unwrap(
    p: ArrayLike, discont: ArrayLike = None, axis: int = -1, *, period: Any = 2 * math.pi
) -> ndarray:
    """Adds periods to shorten each step that is beyond both half a period and `discont`."""
    x = asarray(p)
    steps = diff(x, axis=axis)
    dtype = np.result_type(steps, period)
    half = period // 2 if dtype.kind in "iu" else period / 2
    shortest = (steps + half) % period - half
    # A step of just half a period keeps its direction.
    shortest = np.where((steps > 0) & (shortest * 2 == -period), half, shortest)
    is_kept = abs(steps) < (period / 2 if discont is None else discont)
    shifts = np.cumulative_sum(
        np.where(is_kept, 0, shortest - steps), axis=axis, include_initial=True
    )
    return asarray(x + shifts, dtype)
