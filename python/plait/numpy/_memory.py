"""Which arrays lie in the same memory, and writes from one to another."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any

import numpy
from numpy.lib.stride_tricks import as_strided

from .. import _arrays, _core
from .. import numpy as np
from .._core import Tensor
from ._arguments import CPU, ArrayLike, DeviceLike, DTypeLike, check_cast
from ._array import ndarray
from ._conversion import WEAK_TYPES, array, asarray, destination
from ._layout import memory_of
from ._scalar import LazyScalar

__all__ = ["copyto", "may_share_memory", "require", "shares_memory"]

_ORIGIN = numpy.zeros(1, numpy.uint8)


def _footprint(x: Tensor) -> Any:
    """One of NumPy's arrays with a byte wherever `x` has an element of its base. Never read it."""
    _, offset, strides, _ = _arrays.placement(x)
    return as_strided(as_strided(_ORIGIN, (offset + 1,), (1,))[offset:], x.shape, strides)


def _overlap(test: Any, a: ArrayLike, b: ArrayLike, max_work: int | None) -> bool:
    tensors = [x for x in (a, b) if isinstance(x, Tensor)]
    if any(isinstance(x, LazyScalar) or x.size == 0 for x in tensors):
        return False
    if len(tensors) == 2 and _arrays.placement(a)[0] == _arrays.placement(b)[0]:
        return bool(test(_footprint(a), _footprint(b), max_work))
    if any(x.device != CPU or not _arrays.is_shared(x) for x in tensors):
        return False
    if any(isinstance(x, list | tuple) for x in (a, b)):
        return False
    # Two bases may lie in memory that was shared through NumPy, as only their addresses show.
    return bool(test(numpy.asarray(memory_of(a)), numpy.asarray(memory_of(b)), max_work))


def shares_memory(a: ArrayLike, b: ArrayLike, /, max_work: int | None = -1) -> bool:
    """Whether some element of one lies where an element of the other does."""
    return _overlap(numpy.shares_memory, a, b, max_work)


def may_share_memory(a: ArrayLike, b: ArrayLike, /, max_work: int | None = 0) -> bool:
    """Whether the stretches of memory that they span overlap."""
    return _overlap(numpy.may_share_memory, a, b, max_work)


def over_memory(host: Any, device: DeviceLike = None, *, may_share: bool = True) -> ndarray:
    """An array in the memory of one of NumPy's; failing that a copy, which refuses writes."""
    if may_share and _core.Device(str(device or _core.default_device())) == CPU:
        # It may be misaligned, or in the other byte order.
        with contextlib.suppress(ValueError):
            return asarray(host, copy=False)
    copied = asarray(host, device=device)
    _arrays.set_writable(copied, False)
    return copied


_REQUIREMENTS = {
    "ALIGNED": "A",
    "CONTIGUOUS": "C",
    "C_CONTIGUOUS": "C",
    "ENSUREARRAY": "E",
    "FORTRAN": "F",
    "F_CONTIGUOUS": "F",
    "OWNDATA": "O",
    "WRITEABLE": "W",
}
_REQUIREMENTS |= {letter: letter for letter in _REQUIREMENTS.values()}


def require(
    a: ArrayLike,
    dtype: DTypeLike = None,
    requirements: Iterable[str] | None = None,
    *,
    like: ArrayLike = None,
) -> ndarray:
    """An array with the given flags set, which is a copy only if it must be."""
    letters = {_REQUIREMENTS[name.upper()] for name in requirements or ()}
    if {"C", "F"} <= letters:
        raise ValueError("require: it cannot give both 'C' and 'F' order")
    order = next(iter(letters & {"C", "F"}), "A")
    x = asarray(a, dtype, order, like=like)
    return x if all(x.flags[each] for each in letters & {"O", "W"}) else array(x, order=order)


def stretched(x: ndarray, shape: tuple[int, ...]) -> ndarray:
    """Broadcast as a value that is assigned is, which may have more axes if their extent is one."""
    extra = x.ndim - len(shape)
    if extra > 0 and set(x.shape[:extra]) == {1}:
        x = x.reshape(x.shape[extra:])
    return x if x.shape == shape else np.broadcast_to(x, shape)


def copyto(dst: Any, src: ArrayLike, casting: Any = "same_kind", where: ArrayLike = True) -> None:
    """Writes `src` into `dst`: all over it, or where a mask is true."""
    target = destination("copyto", dst)
    if type(src) in WEAK_TYPES:
        number, src = src, numpy.empty((), target.dtype)
        numpy.copyto(src, number, casting)
    source = asarray(src, device=target.device)
    check_cast("copyto", source.dtype, target.dtype, casting)
    values: Tensor = stretched(asarray(source, target.dtype), target.shape)
    if where is not True:
        if isinstance(where, Tensor | numpy.ndarray):
            check_cast("copyto", np.result_type(where), numpy.dtype(bool), "safe")
        mask = np.broadcast_to(asarray(where, bool, device=target.device), target.shape)
        values = _core.where(mask, values, target)
    target[...] = values
