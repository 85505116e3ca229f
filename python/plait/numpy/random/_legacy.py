"""The generator of NumPy's old interface, and the shared one behind the module's functions."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy
import numpy.random

from ... import numpy as np
from .._arguments import ArrayLike, DTypeLike, Result
from . import _forks
from ._distributions import NUMBER_TYPES, Distributions
from ._draw import Size, forbid
from ._generator import on_host

if TYPE_CHECKING:
    _Recognised = object
else:
    _Recognised = numpy.random.RandomState

_GLOBAL = numpy.random.mtrand._rand


class RandomState(Distributions, _Recognised):
    """Random numbers with the state of NumPy's `RandomState`. Arrays are drawn on the device."""

    def __init__(self, seed: Any = None) -> None:
        is_host = type(seed) is numpy.random.RandomState
        self._host = seed if is_host else numpy.random.RandomState(on_host(seed))
        super().__init__(self._host._bit_generator)  # type: ignore[call-arg]

    def __reduce__(self) -> tuple[Any, ...]:
        return RandomState, (self._host,)

    def seed(self, seed: Any = None) -> None:
        """Starts afresh, from a seed or from the operating system's entropy."""
        self._host.seed(on_host(seed))

    def get_state(self, legacy: bool = True) -> Any:
        """What `set_state` takes to go on from here."""
        return self._host.get_state(legacy)

    def set_state(self, state: Any) -> None:
        """Goes on from where `get_state` was called."""
        self._host.set_state(state)

    def random_sample(self, size: Size = None) -> Result:
        """Numbers from [0, 1)."""
        return self.random(size)

    def rand(self, *shape: int) -> Result:
        """Numbers from [0, 1), with an argument for each axis."""
        return self.random(shape) if shape else self._for_one_number.random()

    def randn(self, *shape: int) -> Result:
        """Standard normal numbers, with an argument for each axis."""
        return self.standard_normal(shape) if shape else self._for_one_number.standard_normal()

    def randint(
        self, low: ArrayLike, high: ArrayLike = None, size: Size = None, dtype: DTypeLike = int
    ) -> Result:
        """Integers from [low, high), or with one bound from zero up to it."""
        if (
            size is None
            and type(low) in NUMBER_TYPES
            and (high is None or type(high) in NUMBER_TYPES)
        ):
            return self._for_one_number.randint(low, high, None, dtype)
        return self._integers(low, high, size, dtype, endpoint=False)

    def random_integers(self, low: int, high: int | None = None, size: Size = None) -> Result:
        """Integers from [low, high], or with one bound from one through it."""
        warnings.warn(
            "random_integers is deprecated; use randint", DeprecationWarning, stacklevel=2
        )
        first, last = (1, low) if high is None else (low, high)
        return self.randint(first, int(last) + 1, size, numpy.long)

    def tomaxint(self, size: Size = None) -> Result:
        """Integers from zero through the largest of int64."""
        return self.randint(0, 2**63, size)

    def choice(
        self, a: ArrayLike, size: Size = None, replace: bool = True, p: ArrayLike = None
    ) -> Result:
        """Elements of a vector, or integers below `a`."""
        forbid(type(a) is not int and np.ndim(a) > 1, "a must be 1-dimensional")
        return self._choice(a, size, replace, p, 0)


class _Shared(RandomState):
    """Its state is NumPy's own global one, so a seed also holds for SciPy and the like.

    In a forked process it has a stream of its own, which follows from the parent's state and from
    how many forks came before. That is made at the first draw, so a child that does not draw from
    plait.numpy finds NumPy's state as it was.
    """

    @property
    def _host(self) -> Any:
        if _forks.lineage:
            kind = type(_GLOBAL._bit_generator)
            entropy = numpy.random.SeedSequence(list(_GLOBAL.bytes(16)), spawn_key=_forks.lineage)
            _GLOBAL.set_state(numpy.random.RandomState(kind(entropy)).get_state(legacy=False))
            _forks.forget()
        return _GLOBAL

    @_host.setter
    def _host(self, host: Any) -> None:
        assert host is _GLOBAL

    def seed(self, seed: Any = None) -> None:
        """Starts afresh, from a seed or from the operating system's entropy."""
        numpy.random.seed(on_host(seed))
        _forks.forget()


shared = _Shared(_GLOBAL)
