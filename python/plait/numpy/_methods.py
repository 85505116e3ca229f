"""The attributes and methods that arrays and lazy scalars share."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy

from .. import _arrays, _core
from .. import numpy as np
from .._core import Tensor
from . import _dispatch
from ._arguments import (
    ArrayLike,
    DeviceLike,
    DTypeLike,
    Result,
    check_cast,
    checked_copy,
    checked_dtype,
    checked_order,
)
from ._drafts import drafted
from ._layout import as_array, as_view, axes_as_read, given_shape, try_reshape
from ._operators import Operators

if TYPE_CHECKING:
    from ._array import ndarray


Method = Callable[..., Any]


def is_under_scipy() -> bool:
    """Whether SciPy and scikit-learn have been told to compute with their arguments' library."""
    return bool(os.environ.get("SCIPY_ARRAY_API"))


def spread(items: tuple[Any, ...]) -> Any:
    """Methods take `(2, 3)` or `2, 3`."""
    return items[0] if len(items) == 1 else items


class Array(Operators):
    """What arrays and lazy scalars have in common."""

    __slots__ = ()

    __array_function__: Any = _dispatch.call_function
    __array_ufunc__ = _call_ufunc = _dispatch.call_ufunc
    dtype: Any = property(_arrays.dtype_of, doc="The type of the elements, as NumPy's own object.")

    # These are the functions of the same names, once `borrow_functions` has run.
    all: Method
    any: Method
    argmax: Method
    argmin: Method
    argpartition: Method
    argsort: Method
    cumprod: Method
    cumsum: Method
    diagonal: Method
    dot: Method
    max: Method
    mean: Method
    min: Method
    nonzero: Method
    prod: Method
    put: Method
    ravel: Method
    repeat: Method
    round: Method
    searchsorted: Method
    squeeze: Method
    std: Method
    sum: Method
    swapaxes: Method
    take: Method
    trace: Method
    var: Method

    def __array_namespace__(self, *, api_version: str | None = None) -> ModuleType:
        Tensor.__array_namespace__(self, api_version=api_version and str(api_version))
        # SciPy and scikit-learn then refuse one of NumPy's scalars beside an array of plait's.
        _arrays.keep_scalars_lazy(is_under_scipy())
        return np

    # Gives a tensor that stands for this one the same guise. The transforms use this and the next.
    _wrap: Callable[[Tensor], Result]

    def _lazy(self, item: Any) -> Any:
        """One of NumPy's scalars as a lazy one on this device, and anything else as it is."""
        if not isinstance(item, numpy.inexact):
            return item
        return _arrays.lazy_scalar(_core.asarray(item, device=self.device))

    def __getitem__(self, key: Any) -> Result:
        picked = Tensor.__getitem__(self, key)
        entries = key if isinstance(key, tuple) else (key,)
        if not picked.shape and all(entry is not ... for entry in entries):
            return _arrays.result(picked)
        if any(isinstance(entry, np.ndarray | numpy.ndarray) for entry in entries):
            return _arrays.array(_core.astype(picked, picked.dtype))
        return _arrays.view(picked, self)

    def __setitem__(self, key: Any, value: ArrayLike) -> None:
        try:
            Tensor.__setitem__(self, key, value)
        except TypeError:
            # NumPy takes more: None as NaN, fractions, digits, and the real parts of arrays.
            Tensor.__setitem__(self, key, np.asarray(value, self.dtype, device=self.device))

    def __repr__(self) -> str:
        return repr(self._on_host())

    def __str__(self) -> str:
        return str(self._on_host())

    def __format__(self, specification: str) -> str:
        return format(self._on_host(), specification)

    def _on_host(self) -> Any:
        return self.__array__()

    def __copy__(self) -> Result:
        return self.copy("K")

    def __deepcopy__(self, memo: Any) -> Result:
        copied = self._wrap(Tensor.__deepcopy__(self, memo))
        return copied if copied.ndim < 2 or self.requires_grad else self.copy("K")

    @property
    def T(self) -> Result:
        """A view with the axes reversed."""
        return self

    @property
    def mT(self) -> Result:
        """A view with the last two axes exchanged."""
        return np.matrix_transpose(self)

    def _part(self, is_imaginary: bool) -> Result:
        part = _arrays.part(self, is_imaginary)
        return as_view(part, self) if isinstance(self, np.ndarray) else _arrays.result(part)

    @property
    def real(self) -> Result:
        """A view of the real parts."""
        return self._part(False) if self.dtype.kind == "c" else self

    @real.setter
    def real(self, value: ArrayLike) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Result:
        """A view of the imaginary parts. Those of real numbers are read-only zeros."""
        if self.dtype.kind == "c":
            return self._part(True)
        return self._wrap(_core.broadcast_to(_core.zeros_like(self), self.shape))

    @imag.setter
    def imag(self, value: ArrayLike) -> None:
        if self.dtype.kind != "c":
            raise TypeError("imag: an array of real numbers has no imaginary part to set")
        self.imag[...] = value

    @property
    def strides(self) -> tuple[int, ...]:
        """The bytes from one element to the next, along each axis."""
        _, _, strides, unit = _arrays.placement(self)
        return tuple(stride * unit for stride in strides)

    @property
    def flat(self) -> Any:
        """The elements in row-major order, to iterate over, index or assign to."""
        return np.flatiter(self)

    @flat.setter
    def flat(self, value: ArrayLike) -> None:
        np.flatiter(self)[:] = value

    @property
    def grad(self) -> Any:
        """The gradient that `backward` has left, or None."""
        found = vars(Tensor)["grad"].fget(self)
        return None if found is None else _arrays.array(found)

    @grad.setter
    def grad(self, value: ArrayLike) -> None:
        vars(Tensor)["grad"].fset(self, value)

    def detach(self) -> Result:
        """The same values, through which no gradient passes."""
        return self._wrap(_core.detach(self))

    def to_device(self, device: DeviceLike, *, stream: Any = None) -> Result:
        """The same values on a device; this array itself if it is there."""
        moved = Tensor.to_device(self, str(device), stream=stream)
        return self if moved is self else self._wrap(moved)

    to = to_device

    def astype(  # type: ignore[override]
        self,
        dtype: DTypeLike,
        order: str | None = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Result:
        """The values in another dtype."""
        is_plain = order == "K" and casting == "unsafe" and copy is True
        if is_plain and (result := _arrays.try_astype(self, dtype)) is not None:
            return result
        wanted = checked_dtype(dtype)
        if casting != "same_value":
            check_cast("astype", self.dtype, wanted, casting)
        result = np.asarray(self, wanted, order, copy=bool(copy) or None)
        if casting == "same_value" and not np.array_equal(result, self, equal_nan=True):
            raise ValueError(f"astype: some values would change as {wanted}")
        return result if isinstance(self, np.ndarray) else _arrays.result(result)

    def copy(self, order: str | None = "C") -> Result:
        """The same values in an array of their own."""
        if order == "C" and (copied := _arrays.try_copy(self)) is not None:
            return copied
        return self.astype(self.dtype, checked_order(order, "C"))

    def clip(
        self, min: ArrayLike = None, max: ArrayLike = None, out: Any = None, **kwargs: Any
    ) -> Result:
        """As `plait.numpy.clip`."""
        return np.clip(self, min, max, out, **kwargs)

    def choose(self, *choices: Any, out: Any = None, mode: str = "raise") -> Result:
        """As `plait.numpy.choose`."""
        return np.choose(self, spread(choices), out, mode)

    def compress(self, condition: ArrayLike, axis: int | None = None, out: Any = None) -> Result:
        """As `plait.numpy.compress`."""
        return np.compress(condition, self, axis, out)

    def conjugate(self) -> Result:
        """The complex conjugates; for real numbers, this array itself."""
        return np.conjugate(self) if self.dtype.kind == "c" else self

    conj = conjugate

    def reshape(self, *shape: Any, order: str | None = "C", copy: bool | None = None) -> ndarray:
        """The same elements in another shape: a view if strides allow."""
        if not shape:
            raise TypeError("reshape: it needs a shape")
        extents = shape[0] if len(shape) == 1 else shape
        is_plain = order == "C" and copy is None
        if is_plain and (view := try_reshape(self, extents)) is not None:
            return view
        if copy is not None:
            copy = checked_copy("reshape", copy)
        if order != "C" and (order := checked_order(order, "C", "CFA")) != "C":
            x = np.asarray(self)
            if order == "F" or x.flags.fnc:
                backwards = tuple(extents)[::-1] if np.iterable(extents) else extents
                result: ndarray = x.T.reshape(backwards, copy=copy).T
                return result
        return as_view(_core.reshape(self, given_shape(extents), copy=copy), self)

    def transpose(self, *axes: Any) -> Result:
        """A view with the axes in the given order, or reversed."""
        if not isinstance(self, np.ndarray):
            return self
        if not axes or (order := spread(axes)) is None:
            return self.T
        order = numpy.lib.array_utils.normalize_axis_tuple(order, self.ndim)
        return _arrays.view(_core.permute_dims(self, order), self)

    def flatten(self, order: str | None = "C") -> ndarray:
        """A copy with the elements along one axis."""
        in_order = _core.permute_dims(self, axes_as_read(self, checked_order(order, "C")))
        return as_array(Tensor.flatten(in_order))

    def item(self, *position: Any) -> Any:
        """An element as one of Python's numbers: the only one, or that at a position."""
        if not position:
            return Tensor.item(self)
        index = spread(position)
        return (self[index] if isinstance(index, tuple) else self.flat[index]).item()

    def tobytes(self, order: str | None = "C") -> bytes:
        """The bytes of the elements."""
        data: bytes = (
            self.flatten(checked_order(order, "C").replace("K", "C")).__array__().tobytes()
        )
        return data

    def tofile(self, fid: Any, sep: str = "", format: str = "%s") -> None:
        """Writes the elements as bytes, or with `sep` as text."""
        with drafted(fid) as draft:
            self.__array__().tofile(draft, sep, format)

    def dumps(self) -> bytes:
        """Its pickle."""
        return pickle.dumps(self)

    def dump(self, file: Any) -> None:
        """Writes its pickle to a path or to an open file."""
        (file.write if hasattr(file, "write") else Path(file).write_bytes)(self.dumps())


def borrow_functions() -> None:
    """Gives the class those methods that are functions of the package, which needs it first."""
    for name, annotation in Array.__annotations__.items():
        if annotation == "Method":
            setattr(Array, name, getattr(np, name))
