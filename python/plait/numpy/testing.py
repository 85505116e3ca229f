"""`numpy.testing`, whose assertions are given copies of plait's arrays."""

import functools
from collections.abc import Callable
from typing import Any

import numpy.testing

from .._core import Tensor
from ._scalar import LazyScalar

__all__ = list(numpy.testing.__all__)


def _on_host(value: Any) -> Any:
    if isinstance(value, Tensor):
        host = value.detach().__array__()
        return host[()] if isinstance(value, LazyScalar) else host
    if isinstance(value, dict):
        return {key: _on_host(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_on_host, value))
    return value


def _given_copies(assertion: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(assertion)
    def compare(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return assertion(*_on_host(args), **_on_host(kwargs))

    return compare


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    found = getattr(numpy.testing, name)
    compares = name.startswith("assert_") and name.endswith(("equal", "close", "less", "ulp"))
    return _given_copies(found) if compares else found
