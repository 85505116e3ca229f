"""The elements of arrays in row-major order: to loop over, and in `flatiter` to index too."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, NoReturn, Self

import numpy

from .. import numpy as np
from .._core import Tensor
from ._arguments import ArrayLike, DTypeLike, Result
from ._array import ndarray
from ._conversion import arrays_of, asarray
from ._indexing import beside, cycled
from ._layout import is_row_major
from ._positions import coordinates_of
from ._scalar import LazyScalar

__all__ = ["broadcast", "flatiter", "ndenumerate"]


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda self, other: compare(self.copy(), other)


class flatiter:
    """An array as if it had one axis. Subscripts give copies, and assignments reach the array."""

    __slots__ = ("_array", "_index", "_line")
    __hash__ = None  # type: ignore[assignment]
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __init__(self, array: Tensor) -> None:
        x = self._array = asarray(array)
        self._index = 0
        # Without a view that has one axis, positions are turned into coordinates.
        self._line = x if x.ndim == 1 else x.reshape(-1) if is_row_major(x) else None

    @property
    def base(self) -> ndarray:
        """The array."""
        return self._array

    @property
    def index(self) -> int:
        """The position of the next element."""
        return self._index

    @property
    def coords(self) -> tuple[int, ...]:
        """The coordinates of the next element."""
        return coordinates_of(self._index, [max(extent, 1) for extent in self._array.shape])

    def copy(self) -> ndarray:
        """All the elements, along one axis."""
        return self._array.flatten()

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> Any:
        return numpy.asarray(self.copy(), dtype, copy=copy)

    def __len__(self) -> int:
        return self._array.size

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Result:
        if self._index >= self._array.size:
            raise StopIteration
        element = self._array[self.coords] if self._line is None else self._line[self._index]
        self._index += 1
        return element

    def _checked(self, key: Any) -> Any:
        """An integer, a slice, or an array of positions."""
        if isinstance(key, tuple):
            if len(key) > 1:
                raise IndexError(f"flat: it has one axis, so {len(key)} indices are too many")
            key = key[0] if key else ...
        if key is ...:
            return slice(None)
        if isinstance(key, slice | int | numpy.integer) and not isinstance(key, bool):
            return key
        if isinstance(key, Tensor | numpy.ndarray | list | tuple | range | flatiter):
            picks = beside(key, self._array)
            if picks.dtype == bool and picks.shape == (len(self),):
                return np.flatnonzero(picks)
            if picks.dtype.kind in "iu" or (picks.size == 0 and isinstance(key, list | tuple)):
                return asarray(picks, numpy.int64)
        raise IndexError(
            f"flat: the index must be an integer, a slice, integers or a mask of {len(self)} bools"
        )

    def _located(self, key: Any) -> tuple[ndarray, Any]:
        """An array and its subscript."""
        if self._line is not None:
            return self._line, key
        if isinstance(key, slice):
            key = np.arange(*key.indices(len(self)), device=self._array.device)
        elif not isinstance(key, ndarray):
            key = operator.index(key)
        return self._array, coordinates_of(key, self._array.shape)

    def __getitem__(self, key: Any) -> Result:
        source, subscript = self._located(self._checked(key))
        return source[subscript].copy() if isinstance(subscript, slice) else source[subscript]

    def __setitem__(self, key: Any, value: ArrayLike) -> None:
        if isinstance(key, tuple) and not key:
            raise IndexError("flat: an assignment needs an index")
        key = self._checked(key)
        target, subscript = self._located(key)
        if isinstance(key, slice | ndarray) and not isinstance(value, int | float | LazyScalar):
            shape = key.shape if isinstance(key, ndarray) else (len(range(len(self))[key]),)
            given = beside(value, target, dtype=target.dtype)
            if given.size == 0:
                return
            value = cycled(given, math.prod(shape)).reshape(shape)
        target[subscript] = value

    def __delitem__(self, key: Any) -> NoReturn:
        raise TypeError("flat: elements cannot be deleted")


class ndenumerate:
    """Gives the coordinates and the value of each element."""

    def __init__(self, arr: ArrayLike) -> None:
        self.iter = flatiter(asarray(arr))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[tuple[int, ...], Result]:
        coordinates = self.iter.coords
        return coordinates, next(self.iter)


class broadcast:
    """The common shape of some arrays, and an iterator over tuples of their elements."""

    def __init__(self, *arrays: ArrayLike) -> None:
        groups = [each._arrays if isinstance(each, broadcast) else [each] for each in arrays]
        self._arrays: list[ndarray] = arrays_of(*(x for group in groups for x in group))
        self.shape = numpy.broadcast_shapes(*(x.shape for x in self._arrays))
        self.nd = self.ndim = len(self.shape)
        self.size = math.prod(self.shape)
        self.numiter = len(self._arrays)
        self.reset()

    def reset(self) -> None:
        """Goes back to the first elements."""
        self.index = 0
        self.iters = tuple(flatiter(np.broadcast_to(x, self.shape)) for x in self._arrays)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[Result, ...]:
        if self.index >= self.size:
            raise StopIteration
        self.index += 1
        return tuple(map(next, self.iters))
