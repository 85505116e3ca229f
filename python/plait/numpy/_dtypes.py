"""Questions about dtypes and objects. NumPy answers them, given a stand-in for each array."""

from typing import Any

import numpy

from .. import _arrays, _core, _inspection
from .._core import Tensor
from ._arguments import PLAIT_DTYPES, ArrayLike, DeviceLike, DType, DTypeLike
from ._conversion import asarray
from ._scalar import LazyScalar

__all__ = [
    "__array_namespace_info__",
    "can_cast",
    "common_type",
    "iscomplexobj",
    "isfortran",
    "isrealobj",
    "isscalar",
    "iterable",
    "min_scalar_type",
    "ndim",
    "result_type",
    "shape",
    "size",
]


def _stand_in(x: Any) -> Any:
    """One of NumPy's own arrays with the same dtype and shape, which takes no memory."""
    if isinstance(x, list | tuple):
        return type(x)(map(_stand_in, x)) if type(x) in (list, tuple) else list(map(_stand_in, x))
    if isinstance(x, Tensor):
        return numpy.broadcast_to(numpy.zeros((), _arrays.dtype_of(x)), x.shape)
    return x


def _dtype_or_same(x: Any) -> Any:
    return _arrays.dtype_of(x) if isinstance(x, Tensor) else x


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype of an operation on these arrays, dtypes and numbers."""
    return numpy.result_type(*map(_dtype_or_same, arrays_and_dtypes))


def can_cast(from_: Any, to: DTypeLike, casting: Any = "safe") -> bool:
    """Whether the rule allows the cast."""
    return numpy.can_cast(_dtype_or_same(from_), to, casting)


def common_type(*arrays: ArrayLike) -> type:
    """The floating or complex scalar type that holds them all."""
    found: type = numpy.common_type(*map(_stand_in, arrays))
    return found


def min_scalar_type(a: ArrayLike, /) -> DType:
    """The smallest dtype that holds a scalar's value; for an array, its own."""
    is_number = isinstance(a, Tensor) and a.ndim == 0
    return numpy.min_scalar_type(a.__array__() if is_number else _stand_in(a))


def shape(a: ArrayLike) -> tuple[int, ...]:
    """The extent of each axis."""
    return a.shape if isinstance(a, Tensor) else numpy.shape(_stand_in(a))


def ndim(a: ArrayLike) -> int:
    """The number of axes."""
    return len(shape(a))


def size(a: ArrayLike, axis: Any = None) -> int:
    """The number of elements, or the extent of some axes."""
    return numpy.size(_stand_in(a), axis)


def iscomplexobj(x: ArrayLike) -> bool:
    """Whether its dtype is complex."""
    return numpy.iscomplexobj(_stand_in(x))


def isrealobj(x: ArrayLike) -> bool:
    """Whether its dtype is not complex."""
    return not iscomplexobj(x)


def isscalar(element: Any) -> bool:
    """Whether it is a number or a string, rather than an array."""
    return isinstance(element, LazyScalar) or numpy.isscalar(element)


def iterable(y: Any) -> bool:
    """Whether a loop can go over it."""
    return y.ndim > 0 if isinstance(y, Tensor) else numpy.iterable(y)


def isfortran(a: ArrayLike) -> bool:
    """Whether it is column-major and not row-major."""
    return asarray(a).flags.fnc


class __array_namespace_info__(_inspection.__array_namespace_info__):
    """What plait.numpy can do, and its devices and dtypes."""

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, Any]:
        kinds = {"real floating": float, "complex floating": complex}
        return {key: numpy.dtype(kinds.get(key, int)) for key in super().default_dtypes()}

    def dtypes(self, *, device: DeviceLike = None, kind: Any = None) -> dict[str, Any]:
        offered = _core.device_info(device or _core.default_device()).dtypes
        return {
            each.name: each
            for each, own in PLAIT_DTYPES.items()
            if own in offered and each != numpy.float16 and (not kind or numpy.isdtype(each, kind))
        }
