"""Functions that give complex numbers if any element is outside of their real domain.

The dtype depends on the elements, so each call waits for its operand.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy

from .. import numpy as np
from ._arguments import ArrayLike, Result
from ._conversion import arrays_of

__all__ = ["arccos", "arcsin", "arctanh", "log", "log2", "log10", "logn", "power", "sqrt"]


def _complex_if(is_outside: Callable[[Any], Any], x: ArrayLike) -> Any:
    values = np.asarray(x)
    dtype = values.dtype
    if dtype.kind in "bc" or not is_outside(values).any():
        return values
    is_single = dtype == numpy.float32 or (dtype.kind in "iu" and dtype.itemsize <= 2)
    return values.astype(numpy.complex64 if is_single else numpy.complex128)


def _any_sign(x: ArrayLike) -> Any:
    return _complex_if(lambda values: values < 0, x)


def _any_size(x: ArrayLike) -> Any:
    return _complex_if(lambda values: abs(values) > 1, x)


def sqrt(x: ArrayLike) -> Result:
    """The square root, of negative numbers too."""
    return np.sqrt(_any_sign(x))


def log(x: ArrayLike) -> Result:
    """The natural logarithm, of negative numbers too."""
    return np.log(_any_sign(x))


def log2(x: ArrayLike) -> Result:
    """The logarithm to base 2, of negative numbers too."""
    return np.log2(_any_sign(x))


def log10(x: ArrayLike) -> Result:
    """The logarithm to base 10, of negative numbers too."""
    return np.log10(_any_sign(x))


def logn(n: ArrayLike, x: ArrayLike) -> Result:
    """The logarithm of `x` to base `n`. Either may be negative."""
    base, values = arrays_of(n, x)
    return log(values) / log(base)


def power(x: ArrayLike, p: ArrayLike) -> Result:
    """`x` to the power `p`, for negative bases too, and for integers to negative powers."""
    base, exponent = arrays_of(x, p)
    if exponent.dtype.kind == "i" and (exponent < 0).any():
        exponent = exponent.astype(float)
    return np.power(_any_sign(base), exponent)


def arccos(x: ArrayLike) -> Result:
    """The inverse cosine, beyond -1 and 1 too."""
    return np.arccos(_any_size(x))


def arcsin(x: ArrayLike) -> Result:
    """The inverse sine, beyond -1 and 1 too."""
    return np.arcsin(_any_size(x))


def arctanh(x: ArrayLike) -> Result:
    """The inverse hyperbolic tangent, beyond -1 and 1 too."""
    return np.arctanh(_any_size(x))
