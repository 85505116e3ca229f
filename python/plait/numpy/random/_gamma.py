"""The gamma distribution, of which many others are made. Nothing here checks a parameter."""

from ... import numpy as np
from ._draw import Draw, Values, choose, holds_anywhere, refuse_gradient


def _propose_gamma(draw: Draw, shape: Values) -> tuple[Values, Values]:
    """Marsaglia and Tsang's cubed normal, for a shape of one or more."""
    d, z = shape - 1 / 3, draw.normal()
    y = z / np.sqrt(9 * d)
    log_chance = z * z / 2 + d * (3 * (np.log1p(y) - y) - y * y * (3 + y))
    return d * (1 + y) ** 3, (y <= -1) | (-draw.exponential() > log_chance)


def _gamma_factors(draw: Draw, shape: Values) -> tuple[Values, Values]:
    """A factor, and the logarithm of another that a small shape needs, which may underflow."""
    refuse_gradient("gamma", shape)
    is_small = shape < 1
    large = draw.accepted(_propose_gamma, shape + is_small)
    if not holds_anywhere(is_small):
        return large, 0.0
    return large, choose(is_small, np.log(draw.open_uniform()) / shape, 0.0)


def unit_gamma(draw: Draw, shape: Values) -> Values:
    large, exponent = _gamma_factors(draw, shape)
    return large * np.exp(exponent)


def log_of_gamma(draw: Draw, shape: Values) -> Values:
    large, exponent = _gamma_factors(draw, shape)
    return np.log(large) + exponent
