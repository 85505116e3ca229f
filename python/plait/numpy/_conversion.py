"""Other data as arrays, and arrays in other dtypes."""

from __future__ import annotations

import operator
import sys
import warnings
from typing import Any

import numpy

from .. import _arrays, _core
from .._core import Tensor
from ._arguments import (
    PLAIT_DTYPES,
    ArrayLike,
    DeviceLike,
    DType,
    DTypeLike,
    Result,
    check_cast,
    checked_copy,
    checked_dtype,
    checked_order,
    refuse,
)
from ._array import ndarray
from ._layout import as_array, axes_in_order, fits_order, laid_out

__all__ = [
    "array",
    "asanyarray",
    "asarray",
    "asarray_chkfinite",
    "ascontiguousarray",
    "asfortranarray",
    "astype",
    "copy",
    "from_dlpack",
]

WEAK_TYPES = frozenset({bool, int, float, complex})
LISTS = (list, tuple)
_MOST_AXES = 64


def first_tensor(data: Any, depth: int = 0) -> Tensor | None:
    """In nested lists and tuples."""
    if isinstance(data, Tensor):
        return data
    if not isinstance(data, LISTS) or WEAK_TYPES.issuperset(map(type, data)):
        return None
    if depth > _MOST_AXES:
        raise ValueError(f"array: the lists are nested more than {_MOST_AXES} deep")
    for item in data:
        if (found := first_tensor(item, depth + 1)) is not None:
            return found
    return None


def device_of(*objects: Any) -> _core.Device | None:
    """That of the first array of plait's among them. Other data beside it goes there too."""
    found = first_tensor(objects)
    return None if found is None else found.device


def cast(x: Tensor, dtype: DType, *, copy: bool = False) -> Tensor:
    own = _arrays.dtype_of(x)
    if own is dtype and not copy:
        return x
    if own.kind == "c" and dtype.kind not in "bc":
        message = "Casting complex values to real discards the imaginary part"
        warnings.warn(message, numpy.exceptions.ComplexWarning, stacklevel=3)
        x, copy = _core.real(x), True
    if own.kind in "fc" and dtype.kind in "iu" and dtype.itemsize < 4:
        # What does not fit wraps around, as NumPy's does on x86. plait's own cast saturates.
        x = _core.astype(x, _core.int32)
    return _core.astype(x, PLAIT_DTYPES[dtype], copy=copy)


def _stacked(items: Any, dtype: DType | None, device: DeviceLike) -> Tensor:
    parts = [asarray(item, dtype, device=device) for item in items]
    if len({part.shape for part in parts}) > 1:
        raise ValueError("setting an array element with a sequence: the lists are inhomogeneous")
    common = numpy.result_type(*{part.dtype for part in parts})
    return _core.stack([cast(part, common) for part in parts])


def _imported(data: Any, dtype: DType | None, device: DeviceLike) -> Tensor:
    """A copy of what is no tensor."""
    if (inner := first_tensor(data)) is not None:
        return _stacked(data, dtype, device or inner.device)
    if "numpy.ma" in sys.modules and isinstance(data, numpy.ma.MaskedArray):
        refuse("asarray", "masked arrays", "call filled(nan), and use nanmean and the like")
    if hasattr(data, "__dlpack__") and not isinstance(data, numpy.ndarray):
        x = _core.asarray(data, device=device)
        return x if dtype is None else cast(x, dtype)
    try:
        host = numpy.asarray(data, dtype)
    except ValueError:
        # NumPy takes only its own arrays from this method.
        if not hasattr(data, "__array__") or not isinstance(given := data.__array__(), Tensor):
            raise
        return array(given, dtype, device=device)
    if host.dtype not in PLAIT_DTYPES:
        checked_dtype(host.dtype if host.dtype.isnative else host.dtype.newbyteorder("="))
    return _core.asarray(host, device=device)


def asarray(
    a: ArrayLike,
    dtype: DTypeLike = None,
    order: str | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
    like: ArrayLike = None,
) -> ndarray:
    """An array of the data. One of plait's is copied only if need be.

    Another library's is copied to the device, unless `copy` is False: then its memory is shared.
    """
    if order is device is like is None and not copy:
        if type(a) is ndarray and (dtype is None or dtype is a.dtype):
            return a
        if type(a) is Tensor and dtype is None:
            return as_array(a)
    order, copy = checked_order(order, "K"), checked_copy("asarray", copy)
    wanted = None if dtype is None else checked_dtype(dtype)
    x: ndarray
    if isinstance(a, Tensor):
        x = a if type(a) is ndarray else _arrays.array(a)
    elif copy is False:
        x = _arrays.array(_core.asarray(a, copy=False))
    else:
        place = device if like is None else device or device_of(like)
        x, copy = as_array(_imported(a, wanted, place)), None
        if order != "F" and (wanted is None or wanted is x.dtype) and place is None:
            return x
    wanted = x.dtype if wanted is None else wanted
    is_there = device is None or x.device == _core.Device(str(device))
    if not copy and is_there and wanted == x.dtype and fits_order(x, order):
        return x
    if copy is False:
        raise ValueError("asarray: another dtype, order or device needs a copy")
    values = cast(x if is_there else Tensor.to(x, str(device)), wanted, copy=True)
    if order != "F" and not _arrays.is_view(x):
        return as_array(values)
    return laid_out(values, axes_in_order(x, order))


def asanyarray(
    a: ArrayLike,
    dtype: DTypeLike = None,
    order: str | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
    like: ArrayLike = None,
) -> ndarray:
    """As `asarray`, since results are never of a subclass."""
    return asarray(a, dtype, order, device=device, copy=copy, like=like)


def array(
    object: ArrayLike,
    dtype: DTypeLike = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    subok: bool = False,
    ndmin: int = 0,
    ndmax: int = _MOST_AXES,
    like: ArrayLike = None,
    device: DeviceLike = None,
) -> ndarray:
    """A new array of the data, with at least `ndmin` axes."""
    x = asarray(object, dtype, order, device=device, copy=copy, like=like)
    if 0 < ndmax < max(x.ndim, ndmin):
        raise ValueError(f"array: the result would have more axes than ndmax, which is {ndmax}")
    missing = operator.index(ndmin) - x.ndim
    return x.reshape((1,) * missing + x.shape) if missing > 0 else x


def asarray_chkfinite(a: ArrayLike, dtype: DTypeLike = None, order: str | None = None) -> ndarray:
    """As `asarray`, but raises ValueError if there is an infinity or NaN."""
    x = asarray(a, dtype, order)
    if not _core.all(_core.isfinite(x)):
        raise ValueError("array must not contain infs or NaNs")
    return x


def ascontiguousarray(a: ArrayLike, dtype: DTypeLike = None, *, like: ArrayLike = None) -> ndarray:
    """A row-major array with at least one axis."""
    return array(a, dtype, copy=None, order="C", ndmin=1, like=like)


def asfortranarray(a: ArrayLike, dtype: DTypeLike = None, *, like: ArrayLike = None) -> ndarray:
    """A column-major array with at least one axis."""
    return array(a, dtype, copy=None, order="F", ndmin=1, like=like)


def astype(
    x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike = None
) -> Result:
    """The values in another dtype."""
    if not isinstance(x, Tensor | numpy.ndarray | numpy.generic):
        raise TypeError(f"astype: expected an array or a scalar, not {type(x).__name__}")
    if isinstance(x, numpy.generic) and device is None:
        return x.astype(checked_dtype(dtype))
    converted = asarray(x, checked_dtype(dtype), device=device, copy=copy or None)
    return converted if isinstance(x, ndarray | numpy.ndarray) else _arrays.result(converted)


def copy(a: ArrayLike, order: str | None = "K", subok: bool = False) -> ndarray:
    """The same values in an array of their own."""
    return asarray(a, None, order, copy=True)


def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> ndarray:
    """An array in another library's memory."""
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"from_dlpack: a {type(x).__name__} has no __dlpack__; use asarray")
    place = None if device is None else str(device)
    copy = checked_copy("from_dlpack", copy)
    shared: ndarray = _arrays.array(_core.from_dlpack(x, device=place, copy=copy))
    return shared


def arrays_of(*objects: ArrayLike) -> list[ndarray]:
    """Each as an array of its own dtype. What is not on a device yet joins the first that is."""
    for x in objects:
        if type(x) is not ndarray:
            device = device_of(*objects)
            return [asarray(each, device=_unless(each, device)) for each in objects]
    return list(objects)


def promoted(*objects: ArrayLike, dtype: DTypeLike = None) -> list[ndarray]:
    """As `arrays_of`, but all in `dtype` or else their common one. Python's numbers are weak."""
    device = device_of(*objects)
    typed = [x if type(x) in WEAK_TYPES else asarray(x, device=_unless(x, device)) for x in objects]
    if dtype is None:
        dtype = numpy.result_type(*(x if type(x) in WEAK_TYPES else x.dtype for x in typed))
    return [asarray(x, dtype, device=_unless(x, device)) for x in typed]


def _unless(x: ArrayLike, device: DeviceLike) -> DeviceLike:
    return None if isinstance(x, Tensor) else device


def destination(name: str, a: Any) -> ndarray:
    """What a function is to write to. A write reaches one of NumPy's own arrays too."""
    if isinstance(a, numpy.ndarray):
        return asarray(a, copy=False)
    if not isinstance(a, Tensor) or (type(a) is not Tensor and not isinstance(a, ndarray)):
        raise TypeError(f"{name}: can only write to an array, not to {type(a).__name__}")
    return asarray(a)


def deliver(name: str, value: ArrayLike, out: Any, casting: Any = "same_kind") -> Result:
    """A function's result: the value, or else `out`, once that has been given the value."""
    if out is None:
        return _arrays.result(value) if isinstance(value, Tensor) else value
    target = destination(name, out)
    source = asarray(value, device=target.device)
    if source.shape != target.shape:
        raise ValueError(f"{name}: `out` has shape {target.shape}, and the result {source.shape}")
    check_cast(name, source.dtype, target.dtype, casting)
    target[...] = cast(source, target.dtype)
    return out
