"""The functions of elements that are no ufuncs.

As with ufuncs, NumPy itself serves for plain numbers wherever its answer is exact.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy

from .. import _arrays, _core
from .. import numpy as np
from .._core import Tensor
from .._numpy import call_on_copies
from ._arguments import MISSING, ArrayLike, DType, Result
from ._array import ndarray
from ._conversion import WEAK_TYPES, arrays_of, asarray, deliver, destination, promoted
from ._indexing import beside, flat_or_along
from ._reductions import has_own

__all__ = [
    "allclose",
    "angle",
    "around",
    "array_equal",
    "array_equiv",
    "clip",
    "fix",
    "i0",
    "imag",
    "isclose",
    "iscomplex",
    "isneginf",
    "isposinf",
    "isreal",
    "nan_to_num",
    "packbits",
    "real",
    "real_if_close",
    "round",
    "sinc",
    "unpackbits",
]

_NUMBER = int | float | complex | numpy.number | numpy.bool


def _operand(x: ArrayLike) -> Any:
    """A scalar as it is, and anything else as an array."""
    return x if isinstance(x, _NUMBER) else asarray(x)


def _by_parts(function: Callable[[ndarray], Tensor], x: ndarray) -> Tensor:
    if x.dtype.kind != "c":
        return function(x)
    return _arrays.complex_of(function(x.real), function(x.imag))


def _is_no_bound(bound: Any, x: ndarray, side: int) -> bool:
    """One of Python's integers may lie beyond all that the dtype holds, on its own side."""
    if type(bound) is not int or x.dtype.kind not in "iu":
        return bound is None
    limits = numpy.iinfo(x.dtype)
    return bool(bound > limits.max if side > 0 else bound < limits.min)


def _holds(dtype: DType, bound: Any) -> bool:
    """Whether the bound is none, or one of Python's numbers that plainly fits."""
    if type(bound) is int and dtype.kind in "iu":
        return (bound >= 0 or dtype.kind == "i") and bound.bit_length() < 8 * dtype.itemsize
    return bound is None or (dtype.kind == "f" and type(bound) in (int, float))


def _clipped(x: ndarray, low: ArrayLike, high: ArrayLike) -> Tensor:
    if _holds(x.dtype, low) and _holds(x.dtype, high):
        return _core.clip(x, low, high)
    given = {-1: low, 1: high}
    given = {side: each for side, each in given.items() if not _is_no_bound(each, x, side)}
    x, *typed = promoted(x, *given.values())
    bounds = dict(zip(given, typed, strict=True))
    if x.dtype.kind in "iuf" or not bounds:
        return _core.clip(x, bounds.get(-1), bounds.get(1))
    for side, bound in bounds.items():
        x = (np.minimum if side > 0 else np.maximum)(x, bound, out=...)
    return x


def clip(
    a: ArrayLike,
    a_min: ArrayLike = MISSING,
    a_max: ArrayLike = MISSING,
    out: Any = None,
    *,
    min: ArrayLike = MISSING,
    max: ArrayLike = MISSING,
    **kwargs: Any,
) -> Result:
    """Each element brought within bounds, of which None is none. It takes a ufunc's keywords."""
    if (a_min is MISSING) != (a_max is MISSING):
        raise TypeError("clip: give both a_min and a_max, with None for no bound")
    if a_min is MISSING:
        a_min, a_max = (None if bound is MISSING else bound for bound in (min, max))
    elif min is not MISSING or max is not MISSING:
        raise ValueError("clip: give a_min and a_max, or min and max, but not both pairs")
    is_plain = out is None and not kwargs
    if is_plain and all(isinstance(x, _NUMBER | None) for x in (a, a_min, a_max)):
        return numpy.clip(a, a_min, a_max)
    if type(a) is not ndarray and has_own(a, "clip"):
        return call_on_copies(numpy.clip, (a, a_min, a_max, out), kwargs)
    value = _clipped(beside(a, a_min, a_max), a_min, a_max)
    # This ufunc changes no value of any dtype, and brings the keywords.
    return _arrays.result(value) if is_plain else np.minimum(value, value, out=out, **kwargs)


def round(a: ArrayLike, decimals: int = 0, out: Any = None) -> Result:
    """Rounds to so many decimal places, and halves to even."""
    if isinstance(a, _NUMBER) and out is None:
        return numpy.round(a, decimals)
    if type(a) is not ndarray and has_own(a, "round"):
        return numpy.round(a, decimals, out)
    x, places = asarray(a), operator.index(decimals)
    if x.dtype.kind in "iu" and places >= 0:
        return deliver("round", x.copy("K"), out)
    if places == 0:
        return np.rint(x, out=out)
    if x.dtype == bool:
        raise TypeError("round: bools have no decimal places")
    scale = float(f"1e{abs(places)}")

    def rounded(part: ndarray) -> Tensor:
        if places > 0:
            return _core.divide(_core.round(_core.multiply(part, scale)), scale)
        return _core.multiply(_core.round(_core.divide(part, scale)), scale)

    value = _by_parts(rounded, asarray(x, numpy.result_type(x.dtype, 1.0)))
    return deliver("round", asarray(value, x.dtype), out)


def around(a: ArrayLike, decimals: int = 0, out: Any = None) -> Result:
    """As `round`."""
    return round(a, decimals, out)


def fix(x: ArrayLike, out: Any = None) -> Result:
    """Rounds towards zero."""
    return np.trunc(x, out=out)


def real(val: ArrayLike) -> Result:
    """The real parts."""
    return (val if np.isscalar(val) else asarray(val)).real


def imag(val: ArrayLike) -> Result:
    """The imaginary parts."""
    return (val if np.isscalar(val) else asarray(val)).imag


def angle(z: ArrayLike, deg: bool = False) -> Result:
    """The angle from the positive real axis, in radians or in degrees."""
    x = asarray(z)
    radians = np.arctan2(x.imag if x.dtype.kind == "c" else 0, x.real)
    return radians * (180 / math.pi) if deg else radians


def real_if_close(a: ArrayLike, tol: float = 100) -> ndarray:
    """The real parts, if all imaginary ones are below `tol`. Above 1 that counts epsilons."""
    x = asarray(a)
    if x.dtype.kind != "c":
        return x
    limit = tol * numpy.finfo(x.dtype).eps if tol > 1 else tol
    return asarray(x.real) if (abs(x.imag) < limit).all() else x


def iscomplex(x: ArrayLike) -> Result:
    """Whether each element has an imaginary part."""
    return np.not_equal(imag(x), 0)


def isreal(x: ArrayLike) -> Result:
    """Whether each element lacks an imaginary part."""
    return imag(x) == 0


def _is_infinity(name: str, x: ArrayLike, infinity: float, out: Any) -> Result:
    values = _operand(x)
    if np.iscomplexobj(values):
        raise TypeError(f"{name}: a complex infinity has no sign")
    return np.equal(values, infinity, out=out)


def isposinf(x: ArrayLike, out: Any = None) -> Result:
    """Whether each element is positive infinity."""
    return _is_infinity("isposinf", x, math.inf, out)


def isneginf(x: ArrayLike, out: Any = None) -> Result:
    """Whether each element is negative infinity."""
    return _is_infinity("isneginf", x, -math.inf, out)


def nan_to_num(
    x: ArrayLike,
    copy: bool | None = True,
    nan: ArrayLike = 0.0,
    posinf: ArrayLike = None,
    neginf: ArrayLike = None,
) -> Result:
    """Replaces NaN, and infinities by default with the dtype's limits. In place without `copy`."""
    in_place = not copy and isinstance(x, ndarray | numpy.ndarray)
    values = destination("nan_to_num", x) if in_place else asarray(x, copy=True)

    def mended(part: ndarray) -> Tensor:
        limits, result = numpy.finfo(part.dtype), part
        for is_odd, given, default in [
            (np.isnan(part), nan, 0),
            (part == math.inf, posinf, limits.max),
            (part == -math.inf, neginf, limits.min),
        ]:
            number = beside(default if given is None else given, part, dtype=part.dtype)
            result = np.where(is_odd, number, result)
        return result

    if values.dtype.kind in "fc":
        values[...] = _by_parts(mended, values)
    return values if values.ndim else values[()]


def sinc(x: ArrayLike) -> Result:
    """`sin(pi * x) / (pi * x)`, which is 1 at 0."""
    turn = np.multiply(asarray(x), math.pi, out=...)
    is_zero = turn == 0
    divisor, small = np.where(is_zero, 1, turn), np.where(is_zero, turn, 0)
    # The series gives the derivatives at zero.
    return _arrays.result(np.where(is_zero, 1 - small * small / 6, np.sin(divisor) / divisor))


def i0(x: ArrayLike) -> ndarray:
    """The modified Bessel function of the first kind and of order 0."""
    values = asarray(x)
    if values.dtype.kind == "c":
        raise TypeError("i0 not supported for complex values")
    return asarray(_core.i0(asarray(values, numpy.result_type(values.dtype, 1.0))))


def isclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-05,
    atol: ArrayLike = 1e-08,
    equal_nan: bool = False,
) -> Result:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`, for each pair."""
    given = a, b, rtol, atol
    if all(isinstance(each, _NUMBER) for each in given):
        return numpy.isclose(*given, equal_nan)
    x, y, relative, absolute = (
        each if type(each) in WEAK_TYPES else beside(each, *given) for each in given
    )
    # Integers could wrap round when they are subtracted.
    y = y if np.result_type(y).kind in "fc" else y * 1.0
    is_close = ((abs(x - y) <= absolute + relative * abs(y)) & np.isfinite(y)) | (x == y)
    return is_close | (np.isnan(x) & np.isnan(y)) if equal_nan else is_close


def allclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-05,
    atol: ArrayLike = 1e-08,
    equal_nan: bool = False,
) -> bool:
    """Whether `isclose` holds for every pair."""
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def _comparable(a: ArrayLike, b: ArrayLike) -> list[ndarray] | None:
    """Both as arrays that broadcast, if they can be. None and ragged lists equal no array."""
    if a is None or b is None:
        return None
    try:
        x, y = arrays_of(a, b)
        if x.shape != y.shape:
            numpy.broadcast_shapes(x.shape, y.shape)
    except ValueError:
        return None
    return [x, y]


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool:
    """Whether the two have the same shape and the same elements."""
    if (both := _comparable(a1, a2)) is None:
        return a1 is a2 is None
    x, y = both
    if x.shape != y.shape:
        return False
    return bool(((x == y) | (np.isnan(x) & np.isnan(y)) if equal_nan else x == y).all())


def array_equiv(a1: ArrayLike, a2: ArrayLike) -> bool:
    """Whether the two broadcast, and then have the same elements."""
    both = _comparable(a1, a2)
    return a1 is a2 is None if both is None else bool((both[0] == both[1]).all())


def _bit_places(bitorder: str, like: ndarray) -> ndarray:
    if bitorder not in ("big", "little"):
        error = ValueError if isinstance(bitorder, str) else TypeError
        raise error(f"the order of bits must be 'big' or 'little', not {bitorder!r}")
    places = np.arange(8, dtype=numpy.uint8, device=like.device)
    return asarray(7 - places if bitorder == "big" else places)


def _with_length(rows: ndarray, length: int) -> ndarray:
    """Cut along the last axis, or lengthened with zeros."""
    if length <= rows.shape[-1]:
        return asarray(rows[..., :length])
    zeros = np.zeros((*rows.shape[:-1], length - rows.shape[-1]), rows.dtype, device=rows.device)
    return np.concatenate([rows, zeros], -1)


def packbits(a: ArrayLike, /, axis: int | None = None, bitorder: str = "big") -> ndarray:
    """Makes a byte of every eight elements along an axis, with a bit for each that is not zero."""
    x, axis = flat_or_along(a, axis)
    if x.dtype.kind not in "biu":
        raise TypeError(f"packbits: it takes integers or bools, not {x.dtype}")
    count = -(-x.shape[axis] // 8)
    bits = _with_length(np.moveaxis(x != 0, axis, -1), 8 * count)
    octets = bits.reshape(*bits.shape[:-1], count, 8) << _bit_places(bitorder, x)
    return asarray(np.moveaxis(octets.sum(-1, numpy.uint8), -1, axis), order="C", copy=True)


def unpackbits(
    a: ArrayLike, /, axis: int | None = None, count: int | None = None, bitorder: str = "big"
) -> ndarray:
    """The bits of bytes along an axis. `count` keeps the first so many, as a slice would."""
    x, axis = flat_or_along(a, axis)
    if x.dtype != numpy.uint8:
        raise TypeError(f"unpackbits: it takes uint8, not {x.dtype}")
    total = 8 * x.shape[axis]
    length = total if count is None else operator.index(count)
    if length < -total:
        raise ValueError(f"unpackbits: cannot leave out {-length} of {total} bits")
    octets = (np.moveaxis(x, axis, -1)[..., None] >> _bit_places(bitorder, x)) & 1
    bits = _with_length(octets.reshape(*octets.shape[:-2], total), length)
    return asarray(np.moveaxis(bits, -1, axis), order="C", copy=True)
