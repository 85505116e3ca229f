"""New values for a tensor, drawn from the generator of `plait.random`. Nothing is recorded.

Each returns the tensor. Fans are counted as for a weight of shape (out, in, kernel...).
"""

import math

from .. import _nn
from .._autograd import no_grad
from .._core import Tensor, full_like

_RELU_GAIN = math.sqrt(2)


def _fill(x: Tensor, values: Tensor) -> Tensor:
    with no_grad():
        x[...] = values
    return x


def _fan(mode: str) -> _nn._Fan:
    if mode not in _nn._Fan.__members__:
        raise ValueError(f"init: the mode is 'fan_in' or 'fan_out', not {mode!r}")
    return _nn._Fan[mode]


def constant(x: Tensor, value: float) -> Tensor:
    """Fills `x` with one value."""
    # A parameter's values are stored at their first use. A bare constant never is.
    return _fill(x, _nn.Parameter(full_like(x, value), False))


def uniform(x: Tensor, low: float = 0.0, high: float = 1.0) -> Tensor:
    """Fills `x` with draws from [low, high)."""
    return _fill(x, _nn._uniform(x, low, high))


def normal(x: Tensor, mean: float = 0.0, std: float = 1.0) -> Tensor:
    """Fills `x` with normal draws."""
    return _fill(x, _nn._normal(x, mean, std))


def trunc_normal(
    x: Tensor, mean: float = 0.0, std: float = 1.0, low: float = -2.0, high: float = 2.0
) -> Tensor:
    """A normal distribution without what lies outside [low, high]."""
    return _fill(x, _nn._trunc_normal(x, mean, std, low, high))


def xavier_uniform(x: Tensor, gain: float = 1.0) -> Tensor:
    """With a deviation of `gain * sqrt(2 / (fan in + fan out))`."""
    return _fill(x, _nn._xavier_uniform(x, gain))


def xavier_normal(x: Tensor, gain: float = 1.0) -> Tensor:
    """With a deviation of `gain * sqrt(2 / (fan in + fan out))`."""
    return _fill(x, _nn._xavier_normal(x, gain))


def kaiming_uniform(x: Tensor, gain: float = _RELU_GAIN, mode: str = "fan_in") -> Tensor:
    """With a deviation of `gain / sqrt(fan)`. The default gain is that of `relu`."""
    return _fill(x, _nn._kaiming_uniform(x, gain, _fan(mode)))


def kaiming_normal(x: Tensor, gain: float = _RELU_GAIN, mode: str = "fan_in") -> Tensor:
    """With a deviation of `gain / sqrt(fan)`. The default gain is that of `relu`."""
    return _fill(x, _nn._kaiming_normal(x, gain, _fan(mode)))
