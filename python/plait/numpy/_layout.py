"""The order of an array's elements in its base, which is itself always row-major."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy

from .. import _arrays, _core
from .._core import Tensor
from .._trees import mapped
from ._arguments import CPU, refuse

if TYPE_CHECKING:
    from ._array import ndarray

# The same functions, with the type of their results.
as_array: Callable[[Tensor], ndarray] = _arrays.array
as_view: Callable[[Tensor, Tensor], ndarray] = _arrays.view
try_full: Callable[..., ndarray | None] = _arrays.try_full
try_full_like: Callable[..., ndarray | None] = _arrays.try_full_like
try_join: Callable[..., ndarray | None] = _arrays.try_join
try_reshape: Callable[..., ndarray | None] = _arrays.try_reshape


def given_shape(shape: Any) -> Any:
    """plait's functions check all else about a shape, but None does not reach them."""
    if shape is None:
        raise TypeError("expected a shape, not None; use () for one with no axes")
    return shape


def extent_of(number: Any) -> int:
    """A whole number, as plait's functions take it."""
    if abs(whole := operator.index(number)) >= 2**63:
        raise ValueError(f"{whole} is too large for an extent or an offset")
    return whole


def memory_of(x: Any) -> Any:
    """One of NumPy's arrays in a tensor's memory. Anything else is given as it is."""
    if isinstance(x, Tensor) and x.device != CPU:
        refuse("buffer", "way to lend a GPU's memory", 'move the array with .to("cpu")')
    export: Any = numpy.from_dlpack
    return export(x, copy=False) if isinstance(x, Tensor) else x


def on_host(tree: Any, *, keeps_gradients: bool = False) -> Any:
    """Nested tuples, lists and dicts, with NumPy's own arrays and scalars in place of plait's."""

    def copied(item: Any) -> Any:
        if not isinstance(item, Tensor) or (keeps_gradients and item.requires_grad):
            return item
        return getattr(item, "_on_host", item.__array__)()

    return mapped(copied, tree)


def _is_packed(x: Tensor, direction: int) -> bool:
    """Whether the elements follow one another, with the fastest axis first in that direction."""
    _, _, strides, unit = _arrays.placement(x)
    run = x.itemsize
    for extent, stride in zip(x.shape[::direction], strides[::direction], strict=True):
        if extent != 1 and stride * unit != run:
            return x.size == 0
        run *= extent
    return True


def is_row_major(x: Tensor) -> bool:
    return not _arrays.is_view(x) or _is_packed(x, -1)


def is_column_major(x: Tensor) -> bool:
    return _is_packed(x, 1)


def fits_order(x: Tensor, order: str) -> bool:
    return order in "AK" or (is_row_major(x) if order == "C" else is_column_major(x))


def axes_in_order(x: Tensor, order: str) -> tuple[int, ...]:
    """The axes of a copy of `x` in one of NumPy's orders, from the slowest to the fastest."""
    axes = tuple(range(x.ndim))
    if order == "C" or len(axes) < 2 or (order != "F" and is_row_major(x)):
        return axes
    if order == "F" or is_column_major(x):
        return axes[::-1]
    strides = _arrays.placement(x)[2]
    return axes if order == "A" else tuple(sorted(axes, key=lambda axis: -abs(strides[axis])))


def axes_as_read(x: Tensor, order: str) -> tuple[int, ...]:
    """As `axes_in_order`, for flattening. There a broadcast axis stays where it is."""
    axes = axes_in_order(x, order)
    if order != "K" or is_row_major(x):
        return axes
    strides = _arrays.placement(x)[2]
    moving = (axis for axis in axes if strides[axis])
    return tuple(next(moving) if stride else axis for axis, stride in enumerate(strides))


def laid_out(values: Tensor, axes: tuple[int, ...]) -> ndarray:
    """The array of a new tensor, with its axes in that order in memory."""
    if axes != tuple(range(len(axes))):
        base = _core.astype(_core.permute_dims(values, axes), values.dtype)
        values = _core.permute_dims(base, [axes.index(axis) for axis in range(len(axes))])
    return as_array(values)


_KEYS = ("C_CONTIGUOUS", "F_CONTIGUOUS", "OWNDATA", "WRITEABLE", "ALIGNED", "WRITEBACKIFCOPY")
_SHORT_KEYS = dict(zip("CFOWAX", _KEYS, strict=True), B="BEHAVED", CA="CARRAY", FA="FARRAY")


class Flags:
    """What `ndarray.flags` gives. Only `writeable` can be set."""

    __slots__ = ("_array",)
    aligned = True
    writebackifcopy = False

    def __init__(self, array: ndarray) -> None:
        self._array = array

    @property
    def c_contiguous(self) -> bool:
        return is_row_major(self._array)

    @property
    def f_contiguous(self) -> bool:
        return is_column_major(self._array)

    contiguous = c_contiguous
    fortran = f_contiguous

    @property
    def fnc(self) -> bool:
        return self.f_contiguous and not self.c_contiguous

    @property
    def forc(self) -> bool:
        return self.f_contiguous or self.c_contiguous

    @property
    def carray(self) -> bool:
        return self.c_contiguous and self.writeable

    @property
    def farray(self) -> bool:
        return self.fnc and self.writeable

    @property
    def owndata(self) -> bool:
        return self._array.base is None

    @property
    def writeable(self) -> bool:
        return _arrays.is_writable(self._array)

    @writeable.setter
    def writeable(self, value: bool) -> None:
        self._array.setflags(write=value)

    behaved = writeable

    def _attribute(self, key: str) -> str:
        name = _SHORT_KEYS.get(key, key).lower()
        if not key.isupper() or not hasattr(type(self), name):
            raise KeyError(f"Unknown flag {key!r}")
        return name

    def __getitem__(self, key: str) -> Any:
        return getattr(self, self._attribute(key))

    def __setitem__(self, key: str, value: bool) -> None:
        setattr(self, self._attribute(key), value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Flags) and repr(self) == repr(other)

    def __repr__(self) -> str:
        return "".join(f"  {key} : {self[key]}\n" for key in _KEYS)
