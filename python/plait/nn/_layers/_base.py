"""What the layers share."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypedDict

from ... import _nn
from ..._core import Device, Tensor
from ..._types import DTypeLike, TensorLike
from .._module import Module

State = dict[str, Tensor]


class Placement(TypedDict, total=False):
    """The keywords that every layer with parameters takes."""

    device: Device | str | None
    dtype: DTypeLike | None


class Layer(Module):
    """Its initial values come from the library's layer of the same name."""

    def _first_state(self, make: Callable[..., State], *arguments: Any) -> State:
        try:
            return make(*arguments)
        except TypeError:
            name = type(self).__name__
            raise TypeError(f"{name}: one of the arguments {arguments} has a wrong type") from None

    def _adopt(self, state: State, *names: str) -> None:
        """Those that the state lacks are None."""
        for name in names:
            setattr(self, name, _nn.Parameter(state[name]) if name in state else None)

    def _place(self, placement: Placement) -> None:
        if unknown := placement.keys() - Placement.__annotations__.keys():
            raise TypeError(f"{type(self).__name__}: there is no argument {min(unknown)!r}")
        if any(value is not None for value in placement.values()):
            self.to(**placement)


class Affine(Layer):
    weight: Tensor
    bias: Tensor

    def _start(self, state: State, placement: Placement) -> None:
        self._adopt(state, "weight", "bias")
        self._place(placement)


class InPlace(Module):
    """With `inplace`, the result is written to the input, where other holders of it see it."""

    inplace = False

    def _apply_to(self, x: TensorLike) -> Tensor:
        raise NotImplementedError

    def forward(self, x: TensorLike) -> Tensor:
        y = self._apply_to(x)
        if not self.inplace or not isinstance(x, Tensor) or x.ndim == 0:
            return y
        _nn._overwrite(x, y)
        return x


_signature = functools.cache(inspect.signature)


class Applied(Module):
    """Takes the arguments of its function that come after the first."""

    _function: Callable[..., Tensor]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        try:
            _signature(self._function).bind(None, *args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{type(self).__name__}: {error}") from None
        self.args, self.kwargs = args, kwargs

    def __init_subclass__(cls, function: Callable[..., Tensor] | None = None) -> None:
        super().__init_subclass__()
        if function is not None:
            cls._function = staticmethod(function)
            cls.__doc__ = f"Calls `{function.__name__}` with these arguments after the first."

    def forward(self, x: TensorLike) -> Tensor:
        return self._function(x, *self.args, **self.kwargs)
