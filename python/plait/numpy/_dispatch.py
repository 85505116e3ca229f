"""NumPy's own functions, given plait.numpy's arrays, call plait's if there is one."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Collection
from typing import Any

import numpy

from .. import numpy as np
from .._core import Tensor
from .._numpy import call_on_copies, call_ufunc_on_copies
from ._arguments import CPU, Unsupported, refuse
from ._layout import is_row_major, memory_of, on_host

_HOMES = {
    "numpy": "",
    "numpy.fft": "fft",
    "numpy.lib.scimath": "emath",
    "numpy.lib.stride_tricks": "lib.stride_tricks",
    "numpy.linalg": "linalg",
}

# Where these call NumPy by name, they go on to hand the result to compiled code that takes only
# NumPy's own arrays.
_HOST_LIBRARIES = frozenset({"matplotlib", "mpl_toolkits", "pandas", "scipy", "sklearn"})


def _calling_module() -> str:
    """Whose code called NumPy, and so the function that asks."""
    frame = sys._getframe(1).f_back
    return "" if frame is None else str(frame.f_globals.get("__name__"))


def array_interface(self: Tensor) -> dict[str, Any]:
    """For two callers only. NumPy would take it for shared memory, which a copy is not."""
    caller = _calling_module()
    # Pillow asks for nothing else. Given strides, it calls `tobytes`.
    if caller == "PIL.Image":
        host = self.__array__()
    # This module converts the `output` of SciPy's filters, which then write to what they get.
    elif caller != "scipy.ndimage._ni_support":
        raise AttributeError("__array_interface__: use numpy.asarray or numpy.from_dlpack")
    elif self.device == CPU and is_row_major(self) and not self.requires_grad:
        host = memory_of(self)
    else:
        refuse("output", "memory to lend but a CPU's row-major arrays", "assign the result")
    return {**host.__array_interface__, "data": host, "strides": host.strides}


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
            result = own(*arguments, **keywords)
            is_for_host = _calling_module().partition(".")[0] in _HOST_LIBRARIES
            return on_host(result, keeps_gradients=True) if is_for_host else result
    return call_on_copies(function, arguments, keywords)


def call_ufunc(self: Tensor, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
    if (own := _counterpart(ufunc)) is not None:
        try:
            return (own if method == "__call__" else getattr(own, method))(*inputs, **keywords)
        except Unsupported:
            pass
    return call_ufunc_on_copies(ufunc, method, inputs, keywords)
