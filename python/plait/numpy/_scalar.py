"""Scalars that may be pending."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy

from .. import _arrays
from .. import numpy as np
from ._methods import Array, is_under_scipy


class LazyScalar(Array):
    """A scalar that is on a GPU or has a gradient. Any other scalar is one of NumPy's own."""

    __slots__ = ()
    __iter__: Callable[[], Iterator[Any]] = None  # type: ignore[assignment]
    _wrap = staticmethod(_arrays.result)
    base = None

    def __new__(cls, number: Any = 0.0) -> Any:
        """For `type(x)(number)`, as in the module `statistics`. The class names no dtype."""
        return numpy.array(number if isinstance(number, int | complex) else float(number))[()]

    def _on_host(self) -> Any:
        return self.__array__()[()]

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self.item())

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (np.asarray(self), ())

    def __setitem__(self, key: Any, value: Any) -> None:
        # Code written to the standard takes it for an array, and mends its own results by masks.
        is_mask = isinstance(key, Array | numpy.bool_) and key.dtype == bool
        if not is_mask or not is_under_scipy():
            raise TypeError("a scalar does not support item assignment")
        changed = np.array(self)
        changed[key] = value
        _arrays.become(self, changed)

    def fill(self, value: Any) -> NoReturn:
        raise TypeError("a scalar cannot be filled")

    def _repeats(self, other: Any) -> bool:
        return isinstance(other, list | tuple) and self.dtype.kind in "iu"

    def __mul__(self, other: Any) -> Any:
        return other * int(self) if self._repeats(other) else super().__mul__(other)

    def __rmul__(self, other: Any) -> Any:
        return other * int(self) if self._repeats(other) else super().__rmul__(other)

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self.item()) if ndigits is None else np.round(self, ndigits)

    def __trunc__(self) -> int:
        return int(self)

    def is_integer(self) -> bool:
        return float(self).is_integer()

    def as_integer_ratio(self) -> tuple[int, int]:
        ratio: tuple[int, int] = self.item().as_integer_ratio()
        return ratio


numbers.Complex.register(LazyScalar)
