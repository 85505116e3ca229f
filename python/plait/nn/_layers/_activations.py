"""Activation functions as modules."""

from collections.abc import Callable
from typing import Unpack

from ... import _core, _nn
from ..._core import Tensor
from ..._types import TensorLike
from .._module import Module
from ._base import Applied, InPlace, Layer, Placement

__all__ = [
    "CELU",
    "ELU",
    "GELU",
    "GLU",
    "SELU",
    "Hardsigmoid",
    "Hardswish",
    "Hardtanh",
    "LeakyReLU",
    "LogSigmoid",
    "LogSoftmax",
    "Mish",
    "PReLU",
    "ReLU",
    "ReLU6",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "Softplus",
    "Softsign",
    "Tanh",
]


class _Plain(InPlace):
    _function: Callable[[TensorLike], Tensor]

    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace

    def __init_subclass__(cls, function: Callable[..., Tensor] | None = None) -> None:
        super().__init_subclass__()
        if function is not None:
            cls._function = staticmethod(function)
            cls.__doc__ = f"See `{function.__name__}`."

    def _apply_to(self, x: TensorLike) -> Tensor:
        return self._function(x)


class ReLU(_Plain, function=_core.relu): ...


class ReLU6(_Plain, function=_core.relu6): ...


class SELU(_Plain, function=_core.selu): ...


class SiLU(_Plain, function=_core.silu): ...


class Mish(_Plain, function=_core.mish): ...


class Hardswish(_Plain, function=_core.hard_swish): ...


class Hardsigmoid(_Plain, function=_nn.hardsigmoid): ...


class Sigmoid(Applied, function=_core.sigmoid): ...


class LogSigmoid(Applied, function=_nn.logsigmoid): ...


class Tanh(Applied, function=_core.tanh): ...


class Softsign(Applied, function=_nn.softsign): ...


class GLU(Applied, function=_nn.glu): ...


class LeakyReLU(InPlace):
    """See `leaky_relu`."""

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        self.negative_slope, self.inplace = negative_slope, inplace

    def _apply_to(self, x: TensorLike) -> Tensor:
        return _core.leaky_relu(x, negative_slope=self.negative_slope)


class ELU(InPlace):
    """See `elu`."""

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        self.alpha, self.inplace = alpha, inplace

    def _apply_to(self, x: TensorLike) -> Tensor:
        return _core.elu(x, alpha=self.alpha)


class CELU(InPlace):
    """See `celu`."""

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        self.alpha, self.inplace = alpha, inplace

    def _apply_to(self, x: TensorLike) -> Tensor:
        return _nn.celu(x, self.alpha)


class Hardtanh(InPlace):
    """See `hardtanh`."""

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        self.min_val, self.max_val, self.inplace = min_val, max_val, inplace

    def _apply_to(self, x: TensorLike) -> Tensor:
        return _nn.hardtanh(x, self.min_val, self.max_val)


class GELU(Module):
    """See `gelu`."""

    def __init__(self, approximate: str = "none") -> None:
        if approximate not in ("none", "tanh"):
            raise ValueError(f"GELU: approximate is 'none' or 'tanh', not {approximate!r}")
        self.approximate = approximate

    def forward(self, x: TensorLike) -> Tensor:
        return _core.gelu(x, approximate=self.approximate)


class Softplus(Module):
    """`softplus(beta * x) / beta`, or `x` where `beta * x` is above the threshold."""

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        self.beta, self.threshold = beta, threshold

    def forward(self, x: TensorLike) -> Tensor:
        return _nn._softplus(x, self.beta, self.threshold)


class _AlongAxis(Module):
    def __init__(self, dim: int | None = None) -> None:
        self.dim = dim

    def _axis_of(self, x: TensorLike) -> int:
        """By default that of the channels, where three axes are an image with no batch."""
        if self.dim is not None:
            return self.dim
        return 0 if _core.asarray(x).ndim in (1, 3) else 1


class Softmax(_AlongAxis):
    """See `softmax`."""

    def forward(self, x: TensorLike) -> Tensor:
        return _core.softmax(x, self._axis_of(x))


class LogSoftmax(_AlongAxis):
    """See `log_softmax`."""

    def forward(self, x: TensorLike) -> Tensor:
        return _core.log_softmax(x, self._axis_of(x))


class PReLU(Layer):
    """A leaky ReLU that learns one slope, or one for each channel."""

    weight: Tensor

    def __init__(
        self, num_parameters: int = 1, init: float = 0.25, **placement: Unpack[Placement]
    ) -> None:
        self.num_parameters = num_parameters
        self._adopt(self._first_state(_nn._prelu, num_parameters, init), "weight")
        self._place(placement)

    def forward(self, x: TensorLike) -> Tensor:
        return _nn._channel_prelu(x, self.weight)
