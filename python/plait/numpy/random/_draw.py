"""An array that is being drawn on a device, and the means by which samplers fill it."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy

from ... import _core
from ... import numpy as np
from ..._core import Tensor
from .._arguments import DTypeLike, plait_dtype, refuse
from .._array import ndarray
from .._conversion import asarray

Values: TypeAlias = Any
"""An array that broadcasts to the draw's shape, or one of NumPy's scalars."""

Size: TypeAlias = Any
"""None, an integer, or a sequence of integers."""

Sampler: TypeAlias = Callable[..., Values]
"""It takes a `Draw`, and then a distribution's parameters."""

# `random()` of any of NumPy's generators is a multiple of the inverse of this.
_STEPS = 2**53


def shape_of(size: Size) -> tuple[int, ...]:
    shape = tuple(map(operator.index, size)) if np.iterable(size) else (operator.index(size),)
    if min(shape, default=0) < 0:
        raise ValueError(f"negative dimensions are not allowed, as in {shape}")
    return shape


def broadcast_size(size: Size, *shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of a draw whose parameters have these shapes."""
    if size is None:
        return numpy.broadcast_shapes(*shapes)
    shape = shape_of(size)
    if any(shapes) and numpy.broadcast_shapes(shape, *shapes) != shape:
        raise ValueError(f"size {shape} is not compatible with parameters of shapes {shapes}")
    return shape


def holds_anywhere(condition: Values) -> bool:
    return bool(condition.any() if isinstance(condition, Tensor) else condition)


def choose(condition: Values, chosen: Values, other: Values) -> Values:
    """As `where`, but what is made of scalars stays one, and off the device."""
    if isinstance(condition, Tensor):
        return np.where(condition, chosen, other)
    return chosen if condition else other


def forbid(is_wrong: Values, message: str) -> None:
    if holds_anywhere(is_wrong):
        raise ValueError(message)


def check_positive(**parameters: Values) -> None:
    for name, value in parameters.items():
        forbid(value <= 0, f"{name} <= 0")


def check_not_negative(**parameters: Values) -> None:
    for name, value in parameters.items():
        forbid(np.signbit(value) & (value == value), f"{name} < 0")


def refuse_gradient(name: str, *parameters: Values) -> None:
    """A derivative that passed over the choice among proposals would be biased."""
    if any(getattr(each, "requires_grad", False) for each in parameters):
        refuse(name, "gradient of this distribution's shape", "detach the parameter")


class Draw(NamedTuple):
    """Each call of a method gives new numbers."""

    stream: _core.Generator
    shape: tuple[int, ...]
    device: _core.Device

    @classmethod
    def keyed_by(cls, host: Any, shape: tuple[int, ...], device: _core.Device | None) -> Draw:
        """Its stream follows from one of NumPy's generators, which so holds all of the state."""
        stream = _core.Generator(int(host.random() * _STEPS), int(host.random() * _STEPS))
        return cls(stream, shape, device or _core.default_device())

    def of_shape(self, *shape: int) -> Draw:
        return Draw(self.stream, shape, self.device)

    def uniform(self, dtype: DTypeLike = float) -> ndarray:
        """From [0, 1)."""
        return asarray(self.stream.random(self.shape, dtype=plait_dtype(dtype), device=self.device))

    def open_uniform(self) -> Values:
        """From (0, 1)."""
        return np.maximum(self.uniform(), 0.5 / _STEPS)

    def normal(self, dtype: DTypeLike = float) -> ndarray:
        own = plait_dtype(dtype)
        return asarray(self.stream.standard_normal(self.shape, dtype=own, device=self.device))

    def exponential(self, dtype: DTypeLike = float) -> Values:
        return -np.log1p(-self.uniform(dtype))

    def integers(self, low: int, high: int, dtype: DTypeLike = int) -> ndarray:
        own = plait_dtype(dtype)
        return asarray(self.stream.integers(low, high, self.shape, dtype=own, device=self.device))

    def bits(self) -> ndarray:
        return self.integers(0, 2**64, numpy.uint64)

    def permutation(self, count: int) -> ndarray:
        return asarray(self.stream.permutation(count, device=self.device), int)

    def replaced(
        self, values: Values, mask: Values, sampler: Sampler, *parameters: Values
    ) -> Values:
        """The values, but where the mask is set, what the sampler draws for only those places."""
        places = np.flatnonzero(np.broadcast_to(mask, self.shape))
        if places.size == 0:
            return values
        picked = [
            np.broadcast_to(each, self.shape).ravel()[places] if isinstance(each, Tensor) else each
            for each in parameters
        ]
        elements = values.reshape(math.prod(self.shape))
        elements[places] = sampler(self.of_shape(places.size), *picked)
        return elements.reshape(self.shape)

    def accepted(self, propose: Sampler, *parameters: Values) -> Values:
        """Rejection sampling, in as many rounds as it takes.

        `propose` gives candidates and which of them are rejected. It must not reject because a
        parameter is NaN, or the rounds would never end.
        """
        candidates, is_rejected = propose(self, *parameters)
        _core.eval(candidates, is_rejected)
        return self.replaced(
            candidates, is_rejected, lambda rest, *own: rest.accepted(propose, *own), *parameters
        )

    def either(
        self,
        mask: Values,
        where_set: Sampler,
        otherwise: Sampler,
        *parameters: Values,
        dtype: DTypeLike,
    ) -> Values:
        """Neither sampler sees the parameters of the other's places."""
        if not holds_anywhere(mask):
            return otherwise(self, *parameters)
        if not holds_anywhere(~mask):
            return where_set(self, *parameters)
        values = np.zeros(self.shape, dtype, device=self.device)
        values = self.replaced(values, mask, where_set, *parameters)
        return self.replaced(values, ~mask, otherwise, *parameters)
