"""The generator of NumPy's present interface."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy
import numpy.random

from ... import numpy as np
from ..._core import Tensor
from .._arguments import ArrayLike, DTypeLike, Result
from .._array import ndarray
from .._conversion import asarray, deliver
from . import _multivariate, _selection
from ._distributions import NUMBER_TYPES, Distributions, sized
from ._draw import Size, forbid

# Other libraries take nothing but NumPy's class, or a subclass, as their `random_state`.
if TYPE_CHECKING:
    _Recognised = object
else:
    _Recognised = numpy.random.Generator


def on_host(seed: Any) -> Any:
    """A seed as NumPy takes it."""
    if isinstance(seed, list | tuple):
        return [on_host(item) for item in seed]
    return seed.tolist() if isinstance(seed, Tensor) else seed


class Generator(Distributions, _Recognised):
    """Random numbers from one of NumPy's bit generators. Arrays are drawn on the device."""

    def __init__(self, bit_generator: numpy.random.BitGenerator) -> None:
        self._host = numpy.random.Generator(bit_generator)
        super().__init__(bit_generator)  # type: ignore[call-arg]

    def __reduce__(self) -> tuple[Any, ...]:
        return Generator, (self.bit_generator,)

    @property
    def bit_generator(self) -> numpy.random.BitGenerator:
        """What holds the state."""
        own: numpy.random.BitGenerator = self._host.bit_generator
        return own

    def spawn(self, n_children: int) -> list[Generator]:
        """New generators with independent streams."""
        return list(map(Generator, self.bit_generator.spawn(n_children)))

    def integers(
        self,
        low: ArrayLike,
        high: ArrayLike = None,
        size: Size = None,
        dtype: DTypeLike = numpy.int64,
        endpoint: bool = False,
    ) -> Result:
        """Integers from [low, high), or with one bound from zero up to it."""
        if (
            size is None
            and type(low) in NUMBER_TYPES
            and (high is None or type(high) in NUMBER_TYPES)
        ):
            return self._for_one_number.integers(low, high, None, dtype, endpoint)
        return self._integers(low, high, size, dtype, endpoint=endpoint)

    def uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Size = None) -> Result:
        """Numbers from [low, high)."""
        values = super().uniform(low, high, size)
        is_plain = type(low) in NUMBER_TYPES and type(high) in NUMBER_TYPES
        forbid(high < low if is_plain else np.less(high, low), "high - low < 0")
        return values

    def choice(
        self,
        a: ArrayLike,
        size: Size = None,
        replace: bool = True,
        p: ArrayLike = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Result:
        """Slices of `a`, or integers below it. Their order is random even if `shuffle` is false."""
        return self._choice(a, size, replace, p, axis)

    def permuted(self, x: ArrayLike, *, axis: int | None = None, out: Any = None) -> ndarray:
        """Each line along an axis in a random order of its own, or else all elements."""
        items = asarray(x)
        values = _selection.permuted(self._start((), items), items, axis)
        return values if out is None else deliver("permuted", values, out, "safe")

    def multivariate_hypergeometric(
        self, colors: ArrayLike, nsample: int, size: Size = None, method: str = "marginals"
    ) -> ndarray:
        """How many of each colour are among `nsample` items that are taken without replacement."""
        forbid(method not in ("marginals", "count"), "method must be 'count' or 'marginals'")
        forbid(not hasattr(nsample, "__index__"), "nsample must be an integer")
        counts = asarray(colors)
        is_valid = counts.ndim == 1 and (counts.size == 0 or counts.dtype.kind in "iu")
        forbid(not is_valid, "colors must be a sequence of integers")
        draw, taken = self._start(sized(size), counts), operator.index(nsample)
        return asarray(_multivariate.multivariate_hypergeometric(draw, counts.astype(int), taken))


def default_rng(seed: Any = None) -> Generator:
    """A generator from any seed that NumPy takes. Without one, the operating system gives it."""
    if isinstance(seed, Generator):
        return seed
    return Generator(numpy.random.default_rng(on_host(seed)).bit_generator)
