"""`numpy.testing`, whose assertions are given copies of plait's arrays."""

import functools
from collections.abc import Callable
from typing import Any

import numpy.testing

from ._layout import on_host

__all__ = list(numpy.testing.__all__)


def _given_copies(assertion: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(assertion)
    def compare(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return assertion(*on_host(args), **on_host(kwargs))

    return compare


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    found = getattr(numpy.testing, name)
    compares = name.startswith("assert_") and name.endswith(("equal", "close", "less", "ulp"))
    return _given_copies(found) if compares else found
