"""Writes src/ops/special_fits.h, the polynomials of the special functions. It needs mpmath.

python scripts/fit_special_functions.py | clang-format-19 > src/ops/special_fits.h
"""

from collections.abc import Callable
from typing import Any

import mpmath as mp

mp.mp.dps = 60
NODES = 64
PRECISIONS = {"float32": 24, "float64": 53}

Real = Any
Function = Callable[[Real], Real]

HEAD = """\
// Written by scripts/fit_special_functions.py. Each polynomial is a Chebyshev series, from values
// with 60 digits, cut where the rest is below a quarter of a rounding and written out in powers.
#pragma once

#include <array>

#include "ops/polynomial.h"

// NOLINTBEGIN(modernize-use-std-numbers)
namespace plait::fitted {
"""


def fitted(function: Function, low: Real, high: Real, error: Real) -> tuple[float, list[float]]:
    """A centre, and the coefficients of the powers of the distance from it, lowest first."""
    # A short centre is the same number in every dtype.
    centre = mp.nint((low + high) * 512) / 1024
    middle, radius = (low + high) / 2, (high - low) / 2
    angles = [mp.pi * (j + 0.5) / NODES for j in range(NODES)]
    values = [function(middle + radius * mp.cos(angle)) for angle in angles]
    series = [2 * mp.fdot(values, [mp.cos(k * a) for a in angles]) / NODES for k in range(NODES)]
    series[0] /= 2
    count = next(k for k in range(NODES) if mp.fsum(series[k:], absolute=True) < error)

    shift, zero = (centre - middle) / radius, [mp.mpf(0)] * count
    total = zero
    # T(-1) is T(1), which starts the recurrence.
    before, chebyshev = [shift, 1 / radius, *zero][:count], [1, *zero][:count]
    for weight in series[:count]:
        total = [own + weight * term for own, term in zip(total, chebyshev, strict=True)]
        terms = zip(chebyshev, [0, *chebyshev[:-1]], before, strict=True)
        before, chebyshev = chebyshev, [2 * (shift * a + b / radius) - c for a, b, c in terms]
    return float(centre), [float(each) for each in total]


def emit(name: str, doc: str, function: Function, ends: list[Real], size: float) -> None:
    """`ends` has the low end, and a high end or one for each dtype. Errors count beside `size`."""
    low, *highs = map(mp.mpf, ends)
    rows = []
    for (dtype, bits), high in zip(PRECISIONS.items(), highs * 2, strict=False):
        centre, coefficients = fitted(function, low, high, size * mp.mpf(2) ** (-bits - 2))
        digits = 9 if bits == 24 else 17
        numbers = ", ".join(repr(float(f"{each:.{digits}g}")) for each in coefficients)
        array = f"{name}{dtype.capitalize()}"
        print(f"inline constexpr std::array {array}{{{numbers}}};")
        rows.append(f"{{{centre}, {array}}}")
    print(f"/// {doc}\ninline constexpr Fit {name}{{{', '.join(rows)}}};\n")


def erfc(t: Real) -> Real:
    x = 3 * t / (1 - t)
    return ((1 + 2 * x) * mp.erfc(x) * mp.exp(x * x) - 1) / t


def erfinv(r: Real) -> Real:
    x = mp.sqrt(-mp.expm1(2 - 1 / r**2))
    return r * mp.erfinv(x) / x


def gammaln(t: Real) -> Real:
    x = mp.exp(t)
    return mp.loggamma(x) * (x + 2) / ((x - 1) * (x - 2))


def gammaln_tail(t: Real) -> Real:
    x = 1 / mp.sqrt(t)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def digamma(t: Real) -> Real:
    x = mp.expm1(t)
    return mp.digamma(x) * x / (x - DIGAMMA_ROOT)


def digamma_tail(t: Real) -> Real:
    x = 1 / mp.sqrt(t)
    return (mp.log(x) - 1 / (2 * x) - mp.digamma(x)) / t


def bessel_tail(order: int) -> Function:
    return lambda t: mp.besseli(order, 1 / t) * mp.exp(-1 / t) / mp.sqrt(t)


def erfinv_variable(w: Real) -> Real:
    return 1 / mp.sqrt(2 + w)


DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.5)

print(HEAD)
emit(
    "kErfc",
    "((1 + 2x) exp(x^2) erfc(x) - 1) / t, in t = x / (x + 3), until erfc underflows.",
    erfc,
    [0, 10.5 / 13.5, 28 / 31],
    1,
)
emit(
    "kErfinv",
    "r erfinv(x) / x, in r = 1 / sqrt(2 + w), where w = -log(1 - x^2) is up to 6.",
    erfinv,
    [erfinv_variable(6), erfinv_variable(0)],
    0.6,
)
emit(
    "kErfinvTail",
    "The same from there to the last float below one.",
    erfinv,
    [erfinv_variable(6), erfinv_variable(16), erfinv_variable(36.1)],
    0.8,
)
emit(
    "kGammaln",
    "gammaln(x) (x + 2) / ((x - 1) (x - 2)), in log(x), for x from 1/2 to 8.",
    gammaln,
    [mp.log(0.5), mp.log(8)],
    1.7,
)
emit(
    "kGammalnTail",
    "x times what Stirling's formula lacks of gammaln(x), in 1 / x^2, for x from 8.",
    gammaln_tail,
    [0, 1 / 64],
    64,
)
emit(
    "kDigamma",
    "digamma(x) x / (x - root), in log(1 + x), for x from 0 to 8.",
    digamma,
    [0, mp.log(9)],
    0.7,
)
emit(
    "kDigammaTail",
    "x^2 (log(x) - 1 / 2x - digamma(x)), in 1 / x^2, for x from 8.",
    digamma_tail,
    [0, 1 / 64],
    128,
)
for n in (0, 1):
    emit(
        f"kI{n}Tail",
        f"sqrt(x) exp(-x) I{n}(x), in 1 / x, for x from 8.",
        bessel_tail(n),
        [0, 1 / 8],
        0.4,
    )
print("/// The positive root of digamma, as the sum of a short number and the rest.")
head = mp.nint(DIGAMMA_ROOT * 2**23) / 2**23
print(f"inline constexpr double kDigammaRoot = {float(head)!r};")
middle = mp.mpf(float(DIGAMMA_ROOT)) - head
print(f"inline constexpr std::array kDigammaRootRest{{{float(middle)!r}, ", end="")
print(f"{float(DIGAMMA_ROOT - head - middle)!r}}};")
print("\n}  // namespace plait::fitted\n// NOLINTEND(modernize-use-std-numbers)")
