"""Samplers of real numbers, under the names of NumPy's methods. Each checks its parameters.

Where a value is a formula of its parameters and of standard numbers, it fuses and has a gradient.
"""

import math

from ... import numpy as np
from .._arguments import DTypeLike
from ._discrete import MOST_ARRIVALS, arrivals
from ._draw import (
    Draw,
    Values,
    check_not_negative,
    check_positive,
    choose,
    forbid,
    holds_anywhere,
    refuse_gradient,
)
from ._gamma import log_of_gamma, unit_gamma


def random(draw: Draw, dtype: DTypeLike = float) -> Values:
    return draw.uniform(dtype)


def standard_normal(draw: Draw, dtype: DTypeLike = float) -> Values:
    return draw.normal(dtype)


def standard_exponential(draw: Draw, dtype: DTypeLike = float) -> Values:
    return draw.exponential(dtype)


def uniform(draw: Draw, low: Values, high: Values) -> Values:
    width = high - low
    if holds_anywhere(~np.isfinite(width)):
        raise OverflowError("uniform: the range from low to high is not finite")
    return low + width * draw.uniform()


def normal(draw: Draw, loc: Values, scale: Values) -> Values:
    check_not_negative(scale=scale)
    return loc + scale * draw.normal()


def lognormal(draw: Draw, mean: Values, sigma: Values) -> Values:
    check_not_negative(sigma=sigma)
    return np.exp(mean + sigma * draw.normal())


def exponential(draw: Draw, scale: Values) -> Values:
    check_not_negative(scale=scale)
    return scale * draw.exponential()


def laplace(draw: Draw, loc: Values, scale: Values) -> Values:
    check_not_negative(scale=scale)
    u = draw.open_uniform()
    return loc + scale * np.copysign(np.log(2 * np.minimum(u, 1 - u)), u - 0.5)


def logistic(draw: Draw, loc: Values, scale: Values) -> Values:
    check_not_negative(scale=scale)
    u = draw.open_uniform()
    return loc + scale * np.log(u / (1 - u))


def gumbel(draw: Draw, loc: Values, scale: Values) -> Values:
    check_not_negative(scale=scale)
    return loc - scale * np.log(-np.log(draw.open_uniform()))


def pareto(draw: Draw, a: Values) -> Values:
    check_positive(a=a)
    return np.expm1(draw.exponential() / a)


def weibull(draw: Draw, a: Values) -> Values:
    check_not_negative(a=a)
    return np.where(a == 0, 0.0, draw.exponential() ** (1 / a))


def power(draw: Draw, a: Values) -> Values:
    check_positive(a=a)
    return draw.open_uniform() ** (1 / a)


def rayleigh(draw: Draw, scale: Values) -> Values:
    check_not_negative(scale=scale)
    return scale * np.sqrt(2 * draw.exponential())


def standard_cauchy(draw: Draw) -> Values:
    return np.tan(math.pi * (draw.uniform() - 0.5))


def triangular(draw: Draw, left: Values, mode: Values, right: Values) -> Values:
    forbid(left > mode, "left > mode")
    forbid(mode > right, "mode > right")
    forbid(left == right, "left == right")
    u, width = draw.uniform(), right - left
    is_rising = u * width < mode - left
    inset = np.sqrt(width * np.where(is_rising, u * (mode - left), (1 - u) * (right - mode)))
    return np.where(is_rising, left + inset, right - inset)


def wald(draw: Draw, mean: Values, scale: Values) -> Values:
    """One of the two roots of Michael, Schucany and Haas, whose product is the mean's square."""
    check_positive(mean=mean, scale=scale)
    refuse_gradient("wald", mean, scale)
    y = mean / (2 * scale) * draw.normal() ** 2
    ratio = 1 + y + np.sqrt(y) * np.sqrt(y + 2)
    return np.where(draw.uniform() * (1 + ratio) > ratio, mean * ratio, mean / ratio)


def _propose_angle(draw: Draw, kappa: Values) -> tuple[Values, Values]:
    """Best and Fisher's wrapped Cauchy, in half angles, so that no large kappa cancels."""
    least = 0.5 + 0.5 / (np.hypot(1, 2 * kappa) + 2 * kappa)
    half = np.arctan(np.sqrt(least / (least + 2 * kappa)) * standard_cauchy(draw))
    c = least + 2 * kappa * np.sin(half) ** 2
    return 2 * half, draw.uniform() > c * np.exp(1 - c)


def vonmises(draw: Draw, mu: Values, kappa: Values) -> Values:
    check_not_negative(kappa=kappa)
    refuse_gradient("vonmises", kappa)
    angle = mu + draw.accepted(_propose_angle, kappa)
    return angle - math.tau * np.rint(angle / math.tau)


def _mean_square(draw: Draw, df: Values) -> Values:
    """Of `df` normal numbers."""
    return unit_gamma(draw, df / 2) / (df / 2)


def standard_gamma(draw: Draw, shape: Values) -> Values:
    check_not_negative(shape=shape)
    return unit_gamma(draw, shape)


def gamma(draw: Draw, shape: Values, scale: Values) -> Values:
    check_not_negative(shape=shape, scale=scale)
    return scale * unit_gamma(draw, shape)


def beta(draw: Draw, a: Values, b: Values) -> Values:
    check_positive(a=a, b=b)
    # Both logarithms would be infinite, where only the ratio of the parameters matters.
    lift = np.maximum(1e-300 / np.maximum(a, b), 1)
    return 1 / (1 + np.exp(log_of_gamma(draw, b * lift) - log_of_gamma(draw, a * lift)))


def chisquare(draw: Draw, df: Values) -> Values:
    check_positive(df=df)
    return 2 * unit_gamma(draw, df / 2)


def standard_t(draw: Draw, df: Values) -> Values:
    check_positive(df=df)
    return draw.normal() / np.sqrt(_mean_square(draw, df))


def f(draw: Draw, dfnum: Values, dfden: Values) -> Values:
    check_positive(dfnum=dfnum, dfden=dfden)
    return _mean_square(draw, dfnum) / _mean_square(draw, dfden)


def _shifted_squares(draw: Draw, df: Values, nonc: Values) -> Values:
    return 2 * unit_gamma(draw, (df - 1) / 2) + (draw.normal() + np.sqrt(nonc)) ** 2


def _mixed_squares(draw: Draw, df: Values, nonc: Values) -> Values:
    return 2 * unit_gamma(draw, df / 2 + arrivals(draw, nonc / 2))


def noncentral_chisquare(draw: Draw, df: Values, nonc: Values) -> Values:
    check_positive(df=df)
    check_not_negative(nonc=nonc)
    refuse_gradient("noncentral_chisquare", df, nonc)
    # Beyond the range of a count, one degree of freedom is lost in rounding.
    is_mixed = (df <= 1) & (nonc < MOST_ARRIVALS)
    df = choose(is_mixed, df, np.maximum(df, 1))
    return draw.either(is_mixed, _mixed_squares, _shifted_squares, df, nonc, dtype=float)


def noncentral_f(draw: Draw, dfnum: Values, dfden: Values, nonc: Values) -> Values:
    check_positive(dfnum=dfnum, dfden=dfden)
    return noncentral_chisquare(draw, dfnum, nonc) / dfnum / _mean_square(draw, dfden)
