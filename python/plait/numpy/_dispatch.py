"""NumPy's own functions, given plait.numpy's arrays, call plait's if there is one."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Collection
from typing import Any

import numpy

from .. import numpy as np
from .._core import Tensor
from .._numpy import call_on_copies, call_ufunc_on_copies
from ._arguments import Unsupported

_HOMES = {
    "numpy": "",
    "numpy.fft": "fft",
    "numpy.lib.scimath": "emath",
    "numpy.lib.stride_tricks": "lib.stride_tricks",
    "numpy.linalg": "linalg",
}


@functools.cache
def _counterpart(function: Any) -> Any:
    """Or None. A ufunc that is not NumPy's may be SciPy's."""
    name = function.__name__
    if isinstance(function, numpy.ufunc):
        if getattr(numpy, name, None) is function:
            return getattr(np, name, None)
        return np.special.counterpart_of(function)
    if (home := _HOMES.get(function.__module__)) is None:
        return None
    own = getattr(functools.reduce(getattr, filter(None, home.split(".")), np), name, None)
    return None if own is function else own


def call_function(
    self: Tensor,
    function: Callable[..., Any],
    types: Collection[type],
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
) -> Any:
    if not all(issubclass(each, Tensor | numpy.ndarray) for each in types):
        return NotImplemented
    if (own := _counterpart(function)) is not None:
        with contextlib.suppress(Unsupported):
            return own(*arguments, **keywords)
    return call_on_copies(function, arguments, keywords)


def call_ufunc(self: Tensor, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
    if (own := _counterpart(ufunc)) is not None:
        try:
            return (own if method == "__call__" else getattr(own, method))(*inputs, **keywords)
        except Unsupported:
            pass
    return call_ufunc_on_copies(ufunc, method, inputs, keywords)
