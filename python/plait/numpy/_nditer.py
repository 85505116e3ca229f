"""`nditer`, for its common uses."""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Sequence
from typing import Any, Self

import numpy

from .. import numpy as np
from ._arguments import ArrayLike, checked_order, refuse
from ._array import ndarray
from ._conversion import asarray, destination, device_of
from ._indexing import beside
from ._layout import is_column_major
from ._positions import coordinates_of

__all__ = ["nditer"]

_FLAGS = {"multi_index", "c_index", "f_index", "reduce_ok", "zerosize_ok"}
# These only allow what is never needed here.
_FLAGS |= {"buffered", "refs_ok", "grow_inner", "delay_bufalloc"}
_ACCESS = {"readonly", "readwrite", "writeonly"}
_OPERAND_FLAGS = _ACCESS | {"allocate", "no_broadcast", "no_subtype", "aligned", "nbo"}


def _checked_flags(flags: Collection[str] | None, known: set[str]) -> set[str]:
    given = set(flags or ())
    if unknown := given - known:
        refuse("nditer", f"flag {min(unknown)!r}", "write the loop as an operation on arrays")
    return given


def _flags_of_operands(op_flags: Any, operands: Sequence[Any]) -> list[set[str]]:
    if op_flags is None:
        return [{"writeonly", "allocate"} if x is None else {"readonly"} for x in operands]
    lists = [op_flags] * len(operands) if all(isinstance(x, str) for x in op_flags) else op_flags
    if len(lists) != len(operands):
        raise ValueError("nditer: `op_flags` must have a list for each operand")
    flags = [_checked_flags(each, _OPERAND_FLAGS) for each in lists]
    for x, own in zip(operands, flags, strict=True):
        if len(own & _ACCESS) != 1:
            raise ValueError(f"nditer: each operand needs just one of {sorted(_ACCESS)}")
        if x is None and ("allocate" not in own or "readonly" in own):
            raise ValueError("nditer: an operand that is None must be allocated, and written to")
    return flags


def _in_memory_order(strides: list[tuple[int, ...]]) -> list[int]:
    """The axes from the slowest on, given each one's strides. In a dispute row-major wins."""

    def compare(first: int, second: int) -> int:
        votes = [
            abs(a) < abs(b) for a, b in zip(strides[first], strides[second], strict=True) if a * b
        ]
        return 1 if votes and all(votes) else -1

    def in_either_order(a: int, b: int) -> int:
        return compare(a, b) if a < b else -compare(b, a)

    return sorted(range(len(strides)), key=functools.cmp_to_key(in_either_order))


class nditer:
    """Goes over arrays together, and gives a view with no axes of each one's element."""

    def __init__(
        self,
        op: ArrayLike,
        flags: Collection[str] | None = None,
        op_flags: Any = None,
        op_dtypes: Any = None,
        order: str | None = "K",
        casting: Any = "safe",
        op_axes: Any = None,
        itershape: Any = None,
        buffersize: int = 0,
    ) -> None:
        """Nothing is cast or buffered, so `casting` and `buffersize` have nothing to govern."""
        if not (op_dtypes is op_axes is itershape is None):
            refuse("nditer", "op_dtypes, op_axes or itershape", "cast or reshape the operands")
        self._flags = _checked_flags(flags, _FLAGS)
        if {"c_index", "f_index"} <= self._flags:
            raise ValueError("nditer: it cannot keep both c_index and f_index")
        given = list(op) if isinstance(op, list | tuple) else [op]
        uses = _flags_of_operands(op_flags, given)
        arrays = {
            i: beside(x, given) if "readonly" in uses[i] else destination("nditer", x)
            for i, x in enumerate(given)
            if x is not None
        }
        if not arrays:
            raise ValueError("nditer: it needs at least one array")
        self.shape = numpy.broadcast_shapes(*(x.shape for x in arrays.values()))
        self.ndim, self.itersize, self.nop = len(self.shape), math.prod(self.shape), len(given)
        if self.itersize == 0 and "zerosize_ok" not in self._flags:
            raise ValueError("nditer: without elements it needs the flag 'zerosize_ok'")
        self._choose_route(list(arrays.values()), checked_order(order, "K"), len(arrays) < self.nop)
        read = [x for i, x in arrays.items() if "writeonly" not in uses[i]]
        self.operands = tuple(
            arrays[i]
            if i in arrays
            else np.empty(self.shape, np.result_type(*read), device=device_of(read))
            for i in range(self.nop)
        )
        self.dtypes = tuple(x.dtype for x in self.operands)
        self._views = list(map(self._view, self.operands, uses))
        self.has_multi_index = "multi_index" in self._flags
        self.has_index = bool(self._flags & {"c_index", "f_index"})
        self.reset()

    def _choose_route(self, arrays: list[ndarray], order: str, allocates: bool) -> None:
        self._axes, self._backwards = list(range(self.ndim)), set()
        if order == "F" or (order == "A" and all(map(is_column_major, arrays))):
            self._axes.reverse()
        elif order == "K":
            strides = list(
                zip(*(np.broadcast_to(x, self.shape).strides for x in arrays), strict=True)
            )
            strides = [
                own if n > 1 else (0,) * len(own)
                for own, n in zip(strides, self.shape, strict=True)
            ]
            self._axes = _in_memory_order(strides)
            if not allocates:
                self._backwards = {i for i, own in enumerate(strides) if min(own) < 0 >= max(own)}

    def _view(self, x: ndarray, use: set[str]) -> ndarray:
        """With all the axes. Those of extent 1 stand for any."""
        if "no_broadcast" in use and x.shape != self.shape:
            raise ValueError(f"nditer: shape {x.shape} may not be broadcast to {self.shape}")
        if "readonly" in use:
            return np.broadcast_to(x, self.shape)
        if not x.flags.writeable:
            raise ValueError("nditer: an operand that is to be written to is read-only")
        if x.size < self.itersize and not ("reduce_ok" in self._flags and "readwrite" in use):
            raise ValueError("nditer: to write to a broadcast takes 'reduce_ok' and 'readwrite'")
        return asarray(x[(None,) * (self.ndim - x.ndim) + (...,)])

    def reset(self) -> None:
        """Goes back to the first elements."""
        self.iterindex = 0
        self._has_started = False

    @property
    def finished(self) -> bool:
        """Whether it is past the last elements."""
        return self.iterindex >= self.itersize

    def iternext(self) -> bool:
        """Takes a step, and says whether there are elements there."""
        self.iterindex = min(self.iterindex + 1, self.itersize)
        return not self.finished

    def _coordinates(self) -> tuple[int, ...]:
        if self.finished or not self._views:
            raise ValueError("nditer: the iterator is past the end, or closed")
        steps = coordinates_of(self.iterindex, [self.shape[axis] for axis in self._axes])
        return tuple(
            self.shape[axis] - 1 - step if axis in self._backwards else step
            for axis, step in sorted(zip(self._axes, steps, strict=True))
        )

    @property
    def multi_index(self) -> tuple[int, ...]:
        """The coordinates of the elements."""
        if not self.has_multi_index:
            raise ValueError("nditer: coordinates need the flag 'multi_index'")
        return self._coordinates()

    @property
    def index(self) -> int:
        """The row-major or column-major position of the elements."""
        if not self.has_index:
            raise ValueError("nditer: a position needs the flag 'c_index' or 'f_index'")
        order: Any = "C" if "c_index" in self._flags else "F"
        return int(
            numpy.ravel_multi_index(self._coordinates() or (0,), self.shape or 1, order=order)
        )

    def _elements(self) -> tuple[ndarray, ...]:
        at = self._coordinates()
        return tuple(
            x[*(i % n for i, n in zip(at, x.shape, strict=True)), ...] for x in self._views
        )

    @property
    def value(self) -> Any:
        """The element, or with several operands a tuple of them."""
        return self._elements() if self.nop > 1 else self[0]

    def __len__(self) -> int:
        return self.nop

    def __getitem__(self, key: int | slice) -> Any:
        return self._elements()[key]

    def __setitem__(self, key: int | slice, value: ArrayLike) -> None:
        pairs = (
            zip(self[key], value, strict=True) if isinstance(key, slice) else [(self[key], value)]
        )
        for element, given in pairs:
            element[...] = given

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self.finished or not self._views or (self._has_started and not self.iternext()):
            raise StopIteration
        self._has_started = True
        return self.value

    def close(self) -> None:
        """Ends its use. Writes have reached the operands already."""
        self._views = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
