"""Samplers of integers. Those under the names of NumPy's methods check their parameters."""

import math
from collections.abc import Callable
from typing import Any

import numpy

from ... import _core
from ... import numpy as np
from ..._core import Tensor
from .._arguments import DType
from .._conversion import asarray
from ._draw import Draw, Values, check_not_negative, choose, forbid, holds_anywhere
from ._gamma import unit_gamma

MOST_ARRIVALS = 2.0**63 - 10 * 2**31.5
"""The largest mean of a Poisson count: ten deviations short of overflow."""

# Below this mean a count is found by adding up probabilities, which takes time in proportion.
_LEAST_MEAN_FOR_REJECTION = 16
# How many probabilities are added between looks at whether all counts are found. Each look waits.
_TERMS_PER_ROUND = 12
# From here on, one term of Stirling's series is as exact as a difference of `gammaln`s.
_LEAST_FOR_SERIES = 1e4


def _searched(draw: Draw, chance: Values, ratio: Callable[[int], Values]) -> tuple[Values, Values]:
    """Inverts a distribution function, given the chance of 0, and of each k + 1 over that of k.

    Rounding may leave the chances short of one. A number that lies beyond them is rejected.
    """
    u, counts, total, k = draw.uniform(), 0, chance, 0
    _core.eval(u)
    while True:
        for _ in range(_TERMS_PER_ROUND):
            counts = counts + (u >= total)
            chance = chance * ratio(k)
            total, k = total + chance, k + 1
        _core.eval(counts)
        is_beyond = u >= total
        if not holds_anywhere(is_beyond & (total + chance > total)):
            return counts, is_beyond


def _log_rising(m: Values, step: Values) -> Values:
    """log((m + step)! / m!), without the cancellation of two large logarithms."""
    x, y = m + 1.0, m + 1.0 + step
    series = (y - 0.5) * np.log1p(step / x) + step * (np.log(x) - 1) + (1 / y - 1 / x) / 12
    direct = asarray(_core.gammaln(y)) - _log_gamma(x)
    return np.where(y < 1, math.inf, choose(x < _LEAST_FOR_SERIES, direct, series))


def _log_gamma(x: Values) -> Values:
    return asarray(_core.gammaln(x)) if isinstance(x, Tensor) else math.lgamma(x)


def _about_mode(
    draw: Draw, mode: Values, mean: Values, variance: Values, log_ratio: Callable[[Values], Values]
) -> tuple[Values, Values]:
    """Stadlober's ratio of uniforms, for Poisson, binomial and hypergeometric counts.

    `log_ratio(step)` is the logarithm of the chance of `mode + step` over that of the mode.
    """
    width = math.sqrt(8 / math.e) * np.sqrt(variance + 0.5) + (3 - math.sqrt(12 / math.e))
    u = draw.open_uniform()
    step = np.floor(mean - mode + 0.5 + width * (draw.uniform() - 0.5) / u)
    return mode.astype(int) + step.astype(int), ~(2 * np.log(u) <= log_ratio(step))


def _few_arrivals(draw: Draw, lam: Values) -> tuple[Values, Values]:
    return _searched(draw, np.exp(-lam), lambda k: lam / (k + 1))


def _many_arrivals(draw: Draw, lam: Values) -> tuple[Values, Values]:
    mode = np.floor(lam)
    return _about_mode(draw, mode, lam, lam, lambda d: d * np.log(lam) - _log_rising(mode, d))


def _counted(draw: Draw, mean: Values, few: Any, many: Any, *parameters: Values) -> Values:
    def by(propose: Any) -> Any:
        return lambda part, *own: part.accepted(propose, *own)

    is_few = mean < _LEAST_MEAN_FOR_REJECTION
    return draw.either(is_few, by(few), by(many), *parameters, dtype=int)


def arrivals(draw: Draw, lam: Values) -> Values:
    return _counted(draw, lam, _few_arrivals, _many_arrivals, lam)


def poisson(draw: Draw, lam: Values) -> Values:
    forbid(~(lam >= 0), "lam < 0 or lam is NaN")
    forbid(lam > MOST_ARRIVALS, "lam value too large")
    return arrivals(draw, lam)


def _few_successes(draw: Draw, n: Values, p: Values) -> tuple[Values, Values]:
    odds = p / (1 - p)
    counts, is_beyond = _searched(
        draw, np.exp(n * np.log1p(-p)), lambda k: (n - k) / (k + 1) * odds
    )
    return counts, is_beyond | (counts > n)


def _many_successes(draw: Draw, n: Values, p: Values) -> tuple[Values, Values]:
    mode, log_odds = np.floor((n + 1.0) * p), np.log(p / (1 - p))

    def log_ratio(step: Values) -> Values:
        return step * log_odds - _log_rising(mode, step) - _log_rising(n - mode, -step)

    return _about_mode(draw, mode, n * p, n * p * (1 - p), log_ratio)


def successes(draw: Draw, n: Values, p: Values) -> Values:
    if not isinstance(n, Tensor) and n == 1:
        return (draw.uniform() < p).astype(int)
    rarer = np.minimum(p, 1 - p)
    counts = _counted(draw, n * rarer, _few_successes, _many_successes, n, rarer)
    return choose(p > 0.5, n - counts, counts)


def binomial(draw: Draw, n: Values, p: Values) -> Values:
    forbid(~((p >= 0) & (p <= 1)), "p < 0, p > 1 or p is NaN")
    forbid(n < 0, "n < 0")
    return successes(draw, n, p)


def negative_binomial(draw: Draw, n: Values, p: Values) -> Values:
    forbid(~(n > 0), "n <= 0 or n is NaN")
    forbid(~((p > 0) & (p <= 1)), "p <= 0, p > 1 or p is NaN")
    odds = (1 - p) / p
    forbid(~(odds * (n + 10 * np.sqrt(n)) <= MOST_ARRIVALS), "n too large or p too small")
    return arrivals(draw, np.minimum(odds * unit_gamma(draw, n), MOST_ARRIVALS))


def _propose_good(draw: Draw, good: Values, bad: Values, taken: Values) -> tuple[Values, Values]:
    total = good + bad
    mode = (taken + 1) * (good + 1) // (total + 2)
    share = good / np.maximum(total, 1)
    variance = taken * share * (1 - share) * (total - taken) / np.maximum(total - 1, 1)

    def log_ratio(step: Values) -> Values:
        inside = _log_rising(mode, step) + _log_rising(taken - mode, -step)
        return -inside - _log_rising(good - mode, -step) - _log_rising(bad - taken + mode, step)

    return _about_mode(draw, mode, taken * share, variance, log_ratio)


def good_ones(draw: Draw, good: Values, bad: Values, taken: Values) -> Values:
    return draw.accepted(_propose_good, good, bad, taken)


def hypergeometric(draw: Draw, ngood: Values, nbad: Values, nsample: Values) -> Values:
    check_not_negative(ngood=ngood, nbad=nbad, nsample=nsample)
    forbid((ngood >= 10**9) | (nbad >= 10**9), "both ngood and nbad must be less than 10**9")
    forbid(ngood + nbad < nsample, "ngood + nbad < nsample")
    return good_ones(draw, ngood, nbad, nsample)


def _first_success(draw: Draw, log_of_failure: Values) -> Values:
    """The cast saturates, where the count would overflow."""
    return (np.floor(np.log(draw.open_uniform()) / log_of_failure) + 1).astype(int)


def geometric(draw: Draw, p: Values) -> Values:
    forbid(~((p > 0) & (p <= 1)), "p <= 0, p > 1 or p is NaN")
    return _first_success(draw, np.log1p(-p))


def logseries(draw: Draw, p: Values) -> Values:
    """Kemp's mixture of geometric distributions."""
    forbid(~((p >= 0) & (p < 1)), "p < 0, p >= 1 or p is NaN")
    return _first_success(draw, np.log1p(-np.exp(draw.uniform() * np.log1p(-p))))


def _propose_rank(draw: Draw, b: Values) -> tuple[Values, Values]:
    """Devroye's whole part of a Pareto number, here of one that int64 holds. `b` is a - 1."""
    x = np.floor(np.exp(-np.log1p(draw.uniform() * np.expm1(-b * math.log(2**63))) / b))
    is_rejected = draw.uniform() * x * np.expm1(-b * np.log1p(1 / x)) < np.expm1(-b * math.log(2))
    return x.astype(int), is_rejected


def zipf(draw: Draw, a: Values) -> Values:
    forbid(~(a > 1), "a <= 1 or a is NaN")
    return draw.accepted(_propose_rank, a - 1)


def _propose_offset(draw: Draw, span: Values) -> tuple[Values, Values]:
    """From 0 through `span`. Bits in the last, partial run of that many values are rejected."""
    bits, is_whole = draw.bits(), ~span == 0
    offset = np.where(is_whole, bits, bits % np.where(is_whole, span, span + 1))
    return offset, bits - offset > ~span


def _extreme(name: str, bound: Any) -> int:
    return int(getattr(bound, name)() if isinstance(bound, Tensor) else bound)


def integers(draw: Draw, low: Any, high: Any, dtype: DType, *, endpoint: bool) -> Values:
    """Each bound is an array of integers or one of Python's, which may be beyond all dtypes."""
    own = numpy.dtype(numpy.uint8) if dtype.kind == "b" else dtype
    least, most = (0, 1) if dtype.kind == "b" else (numpy.iinfo(own).min, numpy.iinfo(own).max)
    excess, empty = (0, "low > high") if endpoint else (1, "low >= high")
    if 0 in draw.shape:
        return np.empty(draw.shape, dtype, device=draw.device)
    forbid(_extreme("min", low) < least, f"low is out of bounds for {dtype}")
    forbid(_extreme("max", high) - excess > most, f"high is out of bounds for {dtype}")
    if not isinstance(low, Tensor) and not isinstance(high, Tensor):
        forbid(low > high - excess, empty)
        return asarray(draw.integers(low, high + 1 - excess, own), dtype)

    forbid(_extreme("max", low) > most or _extreme("min", high) - excess < least, empty)
    first, last = (asarray(bound, own, device=draw.device) for bound in (low, high - excess))
    forbid(first > last, empty)
    start = first.astype(numpy.uint64)
    return (start + draw.accepted(_propose_offset, last.astype(numpy.uint64) - start)).astype(dtype)
