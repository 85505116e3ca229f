"""Evenly spaced numbers. They are rounded step by step as NumPy's are, for the same bits."""

from __future__ import annotations

import math
from typing import Any

import numpy

from .. import _core
from .. import numpy as np
from .._core import Tensor
from ._arguments import ArrayLike, DeviceLike, DTypeLike, checked_dtype, plait_dtype
from ._array import ndarray
from ._conversion import WEAK_TYPES, arrays_of, asarray, cast, device_of, promoted
from ._creation import chosen_device
from ._layout import as_array, extent_of

__all__ = ["arange", "geomspace", "linspace", "logspace"]

_INT64 = range(-(2**63), 2**63)


def _number(value: Any) -> Any:
    if type(value) in WEAK_TYPES:
        return value
    if isinstance(value, Tensor):
        # A copy requires a gradient only while they are being recorded.
        if Tensor.__copy__(value).requires_grad:
            raise ValueError("arange: no gradient can reach its bounds; detach, or use linspace")
        value = value.__array__()
    if numpy.ndim(value) > 0:
        raise ValueError(f"arange: expected a number, not an array of shape {numpy.shape(value)}")
    return value[()] if isinstance(value, numpy.ndarray) else value


def _count(start: Any, stop: Any, step: Any) -> int:
    """How many steps fall short of `stop`."""
    span = stop - start
    steps = span / step
    if isinstance(steps, complex | numpy.complex64):
        steps = min(steps.real, steps.imag)
    elif steps == 0 and span != 0:
        return int(math.copysign(1, steps) > 0)
    if not abs(steps) < _INT64.stop:
        raise ValueError(f"arange: cannot count the steps of {step} from {start} to {stop}")
    return max(math.ceil(steps), 0)


def arange(
    start: Any = None,
    stop: Any = None,
    step: Any = 1,
    dtype: DTypeLike = None,
    *,
    device: DeviceLike = None,
    like: ArrayLike = None,
) -> ndarray:
    """`start`, `start + step` and so on, short of `stop`. With one number, from zero up to it."""
    if start is None and stop is None:
        raise TypeError("arange: it needs a number to stop at")
    if start is None or stop is None:
        start, stop = 0, start if stop is None else stop
    bounds = start, stop, 1 if step is None else step
    device = chosen_device(device, like)
    are_integers = type(start) is type(stop) is type(step) is int
    if are_integers and dtype is None and step and abs(start) | abs(stop) | abs(step) in _INT64:
        return as_array(_core.arange(*bounds, _core.int64, device=device))

    device = device or device_of(*bounds)
    start, stop, step = bounds = tuple(map(_number, bounds))
    if dtype is None:
        dtype = numpy.result_type(int, *(checked_dtype(numpy.asarray(x).dtype) for x in bounds))
    dtype, count = checked_dtype(dtype), _count(start, stop, step)
    head = numpy.array([start, start + step][:count], dtype)
    if count <= 2:
        return asarray(head, device=device)
    if dtype.kind == "b":
        raise TypeError("arange: there are only two bools to count through")
    # The step that is taken is the distance between the first two, once those are in the dtype.
    head = head.astype(numpy.float32) if dtype == numpy.float16 else head
    values = cast(_core.arange(count, device=device), head.dtype)
    if (stride := (head[1:] - head[0]).item()) != 1:
        values = values * stride
    return as_array(cast(values + head.item(0) if head[0] else values, dtype))


def _lines(
    start: ArrayLike, stop: ArrayLike, num: int, endpoint: bool, device: DeviceLike
) -> tuple[ndarray, Any]:
    """The numbers along a new first axis, and the step."""
    device = device or device_of(start, stop)
    ends = [x if type(x) in WEAK_TYPES else asarray(x, device=device) for x in (start, stop)]
    dtype = np.result_type(*ends, 0.0)
    first, last = np.broadcast_arrays(*(asarray(x, dtype, device=device) for x in ends))
    first, last = first[None], last[None]
    positions = _core.reshape(_core.arange(num, device=device), (num,) + (1,) * (first.ndim - 1))
    counts, span = as_array(cast(positions, dtype)), last - first
    gaps = num - 1 if endpoint else num
    if gaps <= 0:
        return counts * span + first, math.nan
    step = span / gaps
    # A step may underflow where its multiples do not.
    offsets = _core.where(_core.any(step == 0, keepdims=True), counts / gaps * span, counts * step)
    return as_array(_core.where(positions == gaps, last, as_array(offsets) + first)), step[0]


def _finished(values: ndarray, axis: int, dtype: DTypeLike) -> ndarray:
    values = asarray(values, dtype)
    return values if axis == 0 else np.moveaxis(values, 0, axis)


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike = None,
    axis: int = 0,
    *,
    device: DeviceLike = None,
) -> Any:
    """`num` evenly spaced numbers from `start` to `stop`, or to one step short of it."""
    if (num := extent_of(num)) < 0:
        raise ValueError(f"linspace: the number of samples, {num}, must be non-negative")
    are_plain = isinstance(start, int | float) and isinstance(stop, int | float)
    if are_plain and not retstep and 0 < abs(float(stop) - float(start)) / (num + 1) < math.inf:
        ends = float(start), float(stop)
        line = _core.linspace(*ends, num, bool(endpoint), plait_dtype(float), device=device)
        values, step = as_array(line), None
    else:
        values, step = _lines(start, stop, num, endpoint, device)
    if dtype is not None and checked_dtype(dtype).kind in "iu":
        values = np.floor(values)
    values = _finished(values, axis, dtype)
    return (values, step) if retstep else values


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    base: ArrayLike = 10.0,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> ndarray:
    """The powers of `base` whose exponents are evenly spaced from `start` to `stop`."""
    if type(base) not in WEAK_TYPES:
        start, stop, base = np.broadcast_arrays(start, stop, base)
    return _finished(np.power(base, linspace(start, stop, num, endpoint)), axis, dtype)


def geomspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> ndarray:
    """`num` numbers from `start` to `stop`, each the same multiple of the one before."""
    ends = arrays_of(start, stop)
    if any(0 in end for end in ends):
        raise ValueError("geomspace: a geometric sequence cannot include zero")
    common = np.result_type(*ends, checked_dtype(dtype), 0.0)
    first, last = (end[None] for end in np.broadcast_arrays(*promoted(*ends, dtype=common)))
    # Turned so that it begins on the positive axis, the way crosses no branch cut.
    turn = np.sign(first)
    values = logspace(np.log10(first / turn), np.log10(last / turn), num, endpoint)[:, 0] * turn
    values[:1] = first
    if endpoint and num > 1:
        values[-1:] = last
    return _finished(values, axis, dtype)
