"""The operators of arrays, each of which calls a ufunc.

The extension module puts short ways in front of most of them (`slots.cpp`).
"""

from __future__ import annotations

import array
import collections
import numbers
from collections.abc import Callable
from typing import Any

import numpy

from .. import numpy as np
from .._core import Tensor

Method = Callable[[Any, Any], Any]


def _is_operand(other: Any) -> bool:
    """Anything else is left to its own methods, as a sparse matrix asks to be by its priority."""
    if isinstance(other, Tensor | numbers.Complex | list | tuple | range | numpy.generic):
        return True
    if isinstance(other, collections.deque | array.array):
        return True
    if hasattr(type(other), "__array_ufunc__"):
        return type(other).__array_ufunc__ is not None
    return hasattr(other, "__array__") and not hasattr(other, "__array_priority__")


def _is_dense_sum(name: str, other: Any) -> bool:
    """SciPy's sparse matrices add only NumPy's own arrays."""
    return name in ("add", "subtract") and hasattr(other, "toarray")


def _forward(name: str) -> Method:
    def method(self: Any, other: Any) -> Any:
        if _is_operand(other):
            return getattr(np, name)(self, other)
        return method(self, other.toarray()) if _is_dense_sum(name, other) else NotImplemented

    return method


def _reflected(name: str) -> Method:
    def method(self: Any, other: Any) -> Any:
        if _is_operand(other):
            return getattr(np, name)(other, self)
        return method(self, other.toarray()) if _is_dense_sum(name, other) else NotImplemented

    return method


def _in_place(name: str, stem: str) -> Method:
    tensors_own = getattr(Tensor, f"__i{stem}__")

    def method(self: Any, other: Any) -> Any:
        # Python then rebinds the name, as it must for a scalar.
        if not isinstance(self, np.ndarray) or not _is_operand(other):
            return NotImplemented
        ufunc = getattr(np, name)
        ufunc._learn(self, other)
        if ufunc._updates_as_tensors_do(self, other):
            return tensors_own(self, other)
        return ufunc._update(self, other)

    return method


def _equality(name: str, if_unlike: bool) -> Method:
    compare = _forward(name)

    def method(self: Any, other: Any) -> Any:
        if other is None or isinstance(other, str | bytes):
            return np.full_like(self, if_unlike, bool)[()]
        return compare(self, other)

    return method


def _arithmetic(name: str, stem: str) -> tuple[Method, Method, Method]:
    return _forward(name), _reflected(name), _in_place(name, stem)


class Operators(Tensor):
    __slots__ = ()

    __lt__, __le__ = _forward("less"), _forward("less_equal")
    __gt__, __ge__ = _forward("greater"), _forward("greater_equal")
    __eq__, __ne__ = _equality("equal", False), _equality("not_equal", True)
    __add__, __radd__, __iadd__ = _arithmetic("add", "add")
    __sub__, __rsub__, __isub__ = _arithmetic("subtract", "sub")
    __mul__, __rmul__, __imul__ = _arithmetic("multiply", "mul")
    __matmul__, __rmatmul__, __imatmul__ = _arithmetic("matmul", "matmul")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic("divide", "truediv")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic("floor_divide", "floordiv")
    __mod__, __rmod__, __imod__ = _arithmetic("remainder", "mod")
    __pow__, __rpow__, __ipow__ = _arithmetic("power", "pow")
    __and__, __rand__, __iand__ = _arithmetic("bitwise_and", "and")
    __or__, __ror__, __ior__ = _arithmetic("bitwise_or", "or")
    __xor__, __rxor__, __ixor__ = _arithmetic("bitwise_xor", "xor")
    __lshift__, __rlshift__, __ilshift__ = _arithmetic("left_shift", "lshift")
    __rshift__, __rrshift__, __irshift__ = _arithmetic("right_shift", "rshift")
    __divmod__, __rdivmod__ = _forward("divmod"), _reflected("divmod")

    def __neg__(self) -> Any:
        return np.negative(self)

    def __pos__(self) -> Any:
        return np.positive(self)

    def __abs__(self) -> Any:
        return np.absolute(self)

    def __invert__(self) -> Any:
        return np.invert(self)

    def __contains__(self, value: Any) -> bool:
        return bool(np.any(self == value))
