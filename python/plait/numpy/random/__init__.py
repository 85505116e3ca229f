"""Random numbers, as `numpy.random` has them. Arrays are drawn on the device, by Philox.

A seed gives the same numbers each time, but not NumPy's.
"""

import importlib as _importlib
import typing as _typing

from . import _forks as _forks

if _typing.TYPE_CHECKING:
    from ._names import *  # noqa: F403
else:
    # `numpy.random` is slow to import, so NumPy too leaves it until its first use.
    def __getattr__(name: str) -> _typing.Any:
        if name == "__all__" or not name.startswith("_"):
            names = _importlib.import_module("._names", __name__)
            globals().update({each: getattr(names, each) for each in ["__all__", *names.__all__]})
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return __getattr__("__all__")
