"""The class of arrays: tensors that follow NumPy's rules."""

from __future__ import annotations

import builtins
import math
import operator
from typing import Any, NoReturn

import numpy

from .. import _arrays, _core
from .. import numpy as np
from .._core import Tensor
from . import _dispatch
from ._arguments import (
    CPU,
    ArrayLike,
    DTypeLike,
    checked_dtype,
    refuse,
)
from ._layout import Flags, is_row_major, memory_of
from ._methods import Array, spread
from ._scalar import LazyScalar

__all__ = ["ndarray"]


def _refuse_addresses(self: ndarray) -> NoReturn:
    raise AttributeError(
        "plait.numpy gives out no addresses; share the memory with numpy.from_dlpack, or copy it "
        "with numpy.asarray"
    )


class ndarray(Array):
    """An array on one of plait's devices. Operations are recorded, and run fused."""

    __slots__ = ("_base", "_is_locked")
    _base: ndarray
    __hash__ = None  # type: ignore[assignment]
    _wrap = staticmethod(_arrays.array)

    def __new__(
        cls,
        shape: Any,
        dtype: DTypeLike = float,
        buffer: Any = None,
        offset: int = 0,
        strides: Any = None,
        order: Any = None,
    ) -> ndarray:
        if cls is not ndarray:
            refuse(cls.__name__, "subclasses of ndarray", "keep an array in an attribute")
        if buffer is None and strides is None:
            return np.empty(shape, dtype, order or "C")
        memory = memory_of(buffer)
        return np._memory.over_memory(numpy.ndarray(shape, dtype, memory, offset, strides, order))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    # By this pandas knows what wraps an array, and calls `to_numpy`. It would otherwise take a mask
    # for labels, or for the positions 0 and 1.
    _typ = "npy_extension"

    def __class_getitem__(cls, parameters: Any) -> Any:
        return cls

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (_core.asarray(self), None, "F" if self.flags.fnc else None)

    def _lender(self, is_written: bool) -> Any:
        """What serves the buffer protocol: the very memory to write to, and otherwise a copy."""
        return memory_of(self) if is_written else self.data

    __array_interface__ = property(_dispatch.array_interface)

    def __delitem__(self, key: Any) -> NoReturn:
        raise ValueError("cannot delete array elements")

    def _set_shape(self, extents: Any) -> None:
        view = self.reshape(extents)
        if view.size > 0 and view.base is None:
            raise AttributeError("shape: this change needs a copy; use reshape")
        _arrays.become(self, view)

    shape: Any = property(
        vars(Tensor)["shape"].fget,
        _set_shape,
        doc="The extent of each axis. Assigning to it reshapes this very array.",
    )

    T: Any = property(_arrays.transposed, doc="A view with the axes reversed.")

    @property
    def base(self) -> ndarray | None:
        """The array that this one is a view of, or None."""
        return getattr(self, "_base", None)

    @property
    def flags(self) -> Flags:
        """How the elements lie, and whether they may be written to."""
        return Flags(self)

    def setflags(self, write: bool | None = None, align: Any = None, uic: Any = None) -> None:
        """Makes this array and its later views read-only, or undoes that."""
        if uic or align not in (None, True):
            refuse("setflags", "flag to set but `write`", "leave the others out")
        if write is None or bool(write) == _arrays.is_writable(self):
            return
        if write and not hasattr(self, "_is_locked"):
            raise ValueError("cannot set WRITEABLE flag to True of this array; write to a copy")
        self._is_locked = not write
        _arrays.set_writable(self, bool(write))

    def view(self, dtype: DTypeLike = None, type: Any = None) -> ndarray:
        """Another array of the same memory. Only on the CPU may it have another dtype."""
        if isinstance(dtype, builtins.type) and issubclass(dtype, ndarray | numpy.ndarray):
            dtype, type = None, dtype
        if type not in (None, ndarray, numpy.ndarray):
            refuse("view", "subclasses of ndarray")
        if dtype is None or checked_dtype(dtype) == self.dtype:
            same: ndarray = self[...]
            return same
        if self.device != CPU or self.requires_grad:
            refuse("view", "other dtype for a GPU's memory, or for a gradient", "use astype")
        memory = memory_of(self).view(checked_dtype(dtype))
        result = np.asarray(memory, copy=False)
        result._base = self if self.base is None else self.base
        return result

    def fill(self, value: ArrayLike) -> None:
        """Sets all elements to one number."""
        if np.ndim(value) > 0:
            raise ValueError("fill: it takes one number; assign an array to x[...]")
        self[...] = value

    def byteswap(self, inplace: bool = False) -> ndarray:
        """The elements with their bytes reversed."""
        part = self.itemsize // (2 if self.dtype.kind == "c" else 1)
        octets = self.flatten().view(numpy.uint8).reshape(-1, part)
        swapped = octets[:, ::-1].flatten().view(self.dtype).reshape(self.shape).copy()
        if inplace:
            self[...] = swapped
        return self if inplace else swapped

    def sort(
        self, axis: int = -1, kind: str | None = None, order: Any = None, **kwargs: Any
    ) -> None:
        """Sorts in place."""
        self[...] = np.sort(self, operator.index(axis), kind, order, **kwargs)

    def partition(
        self, kth: Any, axis: int = -1, kind: str = "introselect", order: Any = None
    ) -> None:
        """Partitions in place."""
        self[...] = np.partition(self, kth, operator.index(axis), kind, order)

    def resize(self, *new_shape: Any, refcheck: bool = True) -> None:
        """Gives this very array another shape, with zeros at the end. Views keep the old one."""
        if not new_shape or (extents := spread(new_shape)) is None:
            return
        shape = numpy.broadcast_shapes(extents)
        if math.prod(shape) == self.size and is_row_major(self):
            self.shape = shape
            return
        if self.base is not None:
            raise ValueError("cannot resize this array: it does not own its data")
        order = "F" if self.flags.fnc else "C"
        elements = np.zeros_like(self, shape=math.prod(shape))
        elements[: self.size] = self.ravel(order)[: elements.size]
        _arrays.become(self, elements.reshape(shape, order=order))

    @property
    def data(self) -> memoryview:
        """A read-only copy of the elements, for what takes a buffer."""
        copied: memoryview = self.__array__().data
        return copied.toreadonly()

    ctypes = getfield = setfield = property(_refuse_addresses)


_arrays.adopt(ndarray, LazyScalar)
