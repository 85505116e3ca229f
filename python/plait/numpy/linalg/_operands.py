"""Matrices as `plait.linalg` takes them, and its errors as NumPy's."""

from collections.abc import Callable
from typing import Any

import numpy
from numpy.linalg import LinAlgError

from ... import _core, _linalg
from ... import numpy as np
from .._arguments import ArrayLike, DType
from .._array import ndarray
from .._conversion import asarray

_DOUBLES: dict[DType, DType] = {
    numpy.dtype(code): numpy.dtype(wide) for code, wide in [("f", "d"), ("F", "D")]
}
_SINGLES = {wide: narrow for narrow, wide in _DOUBLES.items()}


def inexact(a: ArrayLike) -> ndarray:
    x = asarray(a)
    return x if x.dtype.kind in "fc" else asarray(x, float)


def factorable(name: str, a: ArrayLike) -> ndarray:
    x = inexact(a)
    if x.dtype == numpy.float16:
        raise TypeError(f"{name}: float16 is unsupported in linalg; cast it to float32")
    return x


def check_matrices(name: str, x: ndarray, *, square: bool = False) -> None:
    if x.ndim < 2 or (square and x.shape[-1] != x.shape[-2]):
        what = "square matrices" if square else "matrices"
        raise LinAlgError(f"{name}: shape {x.shape} is not that of {what}")


def matrices(name: str, a: ArrayLike, *, square: bool = False) -> ndarray:
    x = asarray(a)
    check_matrices(name, x, square=square)
    return factorable(name, x)


def from_lower_triangle(name: str, a: ArrayLike) -> ndarray:
    """What `hermitian=True` takes the matrices to be."""
    x = matrices(name, a, square=True)
    whole: ndarray = np.tril(x.real) + np.tril(x.real, -1).mT
    if x.dtype.kind == "c":
        whole = whole + 1j * (np.tril(x.imag, -1) - np.tril(x.imag, -1).mT)
    return whole


def identity_where(mask: ArrayLike, x: ndarray) -> ndarray:
    """`mask` has an element for each matrix."""
    identity = np.eye(x.shape[-1], dtype=x.dtype, device=x.device)
    return np.where(asarray(mask, device=x.device)[..., None, None], identity, x)


def computed(function: Callable[..., Any], x: ndarray, *others: Any, **keywords: Any) -> Any:
    """The array or arrays from one of `plait.linalg`'s functions, with NumPy's class of error.

    As in NumPy, single precision is computed in double, though only if the device has that.
    """
    is_widened = x.dtype in _DOUBLES and _core.float64 in _core.device_info(x.device).dtypes
    arguments = [_recast(each, _DOUBLES) for each in (x, *others)] if is_widened else (x, *others)
    try:
        found = function(*arguments, **keywords)
    except _linalg.LinAlgError as error:
        # Programs look for NumPy's words in this one message.
        is_singular = str(error).endswith("singular")
        raise LinAlgError(f"Singular matrix ({error})" if is_singular else str(error)) from None
    dtypes = _SINGLES if is_widened else {}
    if isinstance(found, tuple):
        return [_recast(asarray(each), dtypes) for each in found]
    return _recast(asarray(found), dtypes)


def _recast(x: Any, dtypes: dict[DType, DType]) -> Any:
    return asarray(x, dtypes.get(x.dtype)) if isinstance(x, ndarray) else x
