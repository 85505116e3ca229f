"""The ufuncs that plait has no function for, as formulas over tensors of one dtype."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy

from .. import _arrays
from .. import _core as xp
from .._core import Tensor

Formula = Callable[..., Any]

# Euclid's steps between two looks at whether all elements are done. Each look waits for the device.
_STEPS_BETWEEN_READS = 12


def _is_of(x: Tensor, kinds: str) -> bool:
    return _arrays.dtype_of(x).kind in kinds


def _plain(x: Tensor) -> Tensor:
    """Its operators are then plait's own, which need not ask NumPy for dtypes."""
    return xp.asarray(x)


def in_float32(formula: Formula) -> Formula:
    """Computes float16 in float32, as NumPy does, so that it is rounded once."""

    @functools.wraps(formula)
    def widened(*operands: Tensor) -> Any:
        return formula(
            *(x.astype(xp.float32) if x.dtype == xp.float16 else x for x in map(_plain, operands))
        )

    return widened


def as_bytes(function: Formula) -> Formula:
    """For bools, which it takes as 0 and 1."""
    return lambda *operands: function(*(xp.astype(x, xp.uint8) for x in operands))


def unchanged(x: Tensor) -> Tensor:
    return x


def scaled_by(factor: float) -> Formula:
    return in_float32(lambda x: x * factor)


@in_float32
def cbrt(x: Tensor) -> Tensor:
    root = xp.copysign(abs(x) ** (1 / 3), x)
    # 1 / 3 is rounded, which one of Newton's steps makes up for.
    better = root - (root - x / (root * root)) / 3
    return xp.where(xp.isfinite(better), better, root)


@in_float32
def exp2(x: Tensor) -> Tensor:
    return xp.exp(x * math.log(2)) if _is_of(x, "c") else xp.pow(2, x)


@in_float32
def logaddexp2(a: Tensor, b: Tensor) -> Tensor:
    rest = xp.log1p(xp.pow(2, -abs(a - b))) / math.log(2)
    return xp.where(a == b, a / 2 + b / 2 + 1, xp.maximum(a, b) + rest)


@in_float32
def heaviside(x: Tensor, at_zero: Tensor) -> Tensor:
    return xp.where(x == 0, at_zero, xp.maximum(xp.sign(x), 0))


@in_float32
def fmod(a: Tensor, b: Tensor) -> Tensor:
    if _is_of(a, "f"):
        return xp.copysign(abs(a) % abs(b), a)
    rest = a % b
    return xp.where((rest != 0) & ((a < 0) != (b < 0)), rest - b, rest)


def floor_divide(a: Tensor, b: Tensor) -> Tensor:
    """At infinities the standard, and so plait, differs from NumPy."""
    quotient = xp.floor_divide(a, b)
    if not _is_of(a, "f"):
        return quotient
    is_just_below_zero = xp.isinf(b) & (xp.sign(a) * xp.sign(b) < 0)
    quotient = xp.where(is_just_below_zero, -1, quotient)
    return xp.where(xp.isinf(a) & xp.not_equal(b, 0), math.nan, quotient)


def divmod(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    return floor_divide(a, b), xp.remainder(a, b)


@in_float32
def modf(x: Tensor) -> tuple[Tensor, Tensor]:
    whole = xp.trunc(x)
    return xp.copysign(xp.where(xp.isinf(x), 0, x - whole), x), whole


@in_float32
def ldexp(x: Tensor, exponent: Tensor) -> Tensor:
    """In three exact factors, of which only the last can round."""
    limits = numpy.finfo(_arrays.dtype_of(x))
    rest, factors = xp.clip(exponent, 3 * limits.minexp, 3 * (limits.maxexp - 1)), []
    for _ in range(3):
        part = xp.clip(rest, limits.minexp, limits.maxexp - 1)
        factors.append(xp.pow(2, part.astype(x.dtype)))
        rest = rest - part
    return x * factors[2] * factors[1] * factors[0]


@in_float32
def frexp(x: Tensor) -> tuple[Tensor, Tensor]:
    is_ordinary = xp.isfinite(x) & (x != 0)
    guess = xp.floor(xp.log2(xp.where(is_ordinary, abs(x.detach()), 1))).astype(xp.int32) + 1
    # Next to a power of two the logarithm may be off by one.
    size = abs(ldexp(x.detach(), -guess))
    exponent = guess + (size >= 1).astype(xp.int32) - (size < 0.5).astype(xp.int32)
    exponent = xp.where(is_ordinary, exponent, 0)
    return ldexp(x, -exponent), exponent


def spacing(x: Tensor) -> Tensor:
    x = _plain(x)
    away = xp.full_like(x, math.inf)
    # NumPy's goes away from zero, except in float16.
    towards = away if x.dtype == xp.float16 else xp.where(x < 0, -away, away)
    return xp.where(xp.isinf(x), math.nan, xp.nextafter(x, towards) - x)


def reciprocal_of_integers(x: Tensor) -> Tensor:
    return xp.where(xp.equal(xp.abs(x), 1), x, 0)


def _magnitude(x: Tensor) -> Tensor:
    """Unsigned, so that the lowest integer has one too."""
    return xp.astype(xp.abs(x), f"uint{8 * x.itemsize}")


def gcd(first: Tensor, second: Tensor) -> Tensor:
    a, b = xp.broadcast_arrays(_magnitude(first), _magnitude(second))
    while xp.any(b):
        for _ in range(_STEPS_BETWEEN_READS):
            a, b = xp.where(b == 0, a, b), a % b
    return a


def lcm(a: Tensor, b: Tensor) -> Tensor:
    return _magnitude(a) // gcd(a, b) * _magnitude(b)


def bitwise_count(x: Tensor) -> Tensor:
    """Each field of bits is added to its neighbour, until a byte has the count."""
    bits = _magnitude(x)
    everything = (1 << 8 * x.itemsize) - 1
    for width in (1 << power for power in range((8 * x.itemsize).bit_length() - 1)):
        lower_fields = everything // ((1 << width) + 1)
        bits = (bits & lower_fields) + ((bits >> width) & lower_fields)
    return bits


def ordered(compare: Formula) -> Formula:
    """A comparison of complex numbers: by their real parts, and then by their imaginary ones."""

    def lexicographic(a: Tensor, b: Tensor) -> Tensor:
        is_tied = xp.equal(xp.real(a), xp.real(b))
        by_parts = xp.where(
            is_tied, compare(xp.imag(a), xp.imag(b)), compare(xp.real(a), xp.real(b))
        )
        return by_parts & ~xp.isnan(a) & ~xp.isnan(b)

    return lexicographic


def extreme(compare: Formula, *, nan_wins: bool) -> Formula:
    """The first operand where `compare` holds, and otherwise the second."""

    def pick(a: Tensor, b: Tensor) -> Tensor:
        is_first = (ordered(compare) if _is_of(a, "c") else compare)(a, b)
        return xp.where(is_first | xp.isnan(a if nan_wins else b), a, b)

    return pick
